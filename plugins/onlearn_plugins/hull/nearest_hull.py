"""The `nearest_hull` learner."""

import math
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn import sdk
from onlearn.sdk import Chunk, Context, Floats, Integers, Learner, Names, Reasons, State, Vectors, read_array
from onlearn_plugins.hull.confidence import Confidence
from onlearn_plugins.hull.examples import Examples
from onlearn_plugins.hull.familiarity import Familiarity
from onlearn_plugins.hull.search import Asker, Known, Rule, label_distances, measure, pulls_of, shortlist
from onlearn_plugins.hull.space import Singles, Space
from onlearn_plugins.hull.teachers import Teachers

# The space is fitted anew whenever the lessons have doubled, and at least this often.
_REFIT_LESSONS = 1 << 15
_REASONS = 10


class NearestHull(Learner):
    """The label whose nearest examples, and blends of them, come closest. One lesson is enough.

    It stores each lesson. To answer, it finds the nearest examples, and measures each label's distance
    to the plane through its own (Vincent and Bengio's local hyperplane rule, 2001). If the extractor
    offers a second view, such as ink drawn backwards, the nearer view counts. Columns that spread wider
    than the range from 0 to 1 are scaled down.

    A user's lessons count most for that user. Unless `share` is on, they teach nobody else, and a label
    that only some users have taught is hidden from the rest. `unfamiliar` in a prediction says whether the
    sample is like nothing learned, and `explain` lists the nearest examples of the answer.
    """

    name = "nearest_hull"
    abilities = frozenset({"take_back", "personalise", "explain", "inspect"})

    class Settings(sdk.Settings, frozen=True):
        share: Annotated[bool, Meta(description="Whether a user's lessons also teach everyone else.")] = False
        capacity: Annotated[
            int,
            Meta(
                ge=1,
                le=1_000_000,
                description="The most examples to keep. Beyond it, the commonest label loses its oldest, "
                "from whoever has taught the most of them.",
            ),
        ] = 100_000
        neighbours: Annotated[
            int, Meta(ge=1, le=1000, description="How many near examples are measured exactly.")
        ] = 100
        corners: Annotated[
            int, Meta(ge=1, le=100, description="The most of those that span one label's hull.")
        ] = 48
        ridge: Annotated[
            float,
            Meta(ge=0, le=1e6, description="Holds a hull near its corners' mean. In units of the variance."),
        ] = 0.55
        own_pull: Annotated[
            float,
            Meta(ge=0.01, le=1, description="Multiplies the squared distance of a user's own examples."),
        ] = 0.7

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self.scaled = context.kind is not Vectors
        self.keeps_users_apart = not (settings.share or self.scaled)
        self._examples = Examples(0)
        self._teachers = Teachers()
        self._familiarity = Familiarity()
        self._confidence = Confidence()
        self._lessons = 0

    def grow(self, labels: int) -> None:
        self._teachers.grow(labels)

    def learn(self, chunk: Chunk) -> Floats:
        if not self._lessons:
            self._examples = Examples(self.width)
        examples, teachers = self._examples, self._teachers
        scores, familiar = np.empty((len(chunk), len(teachers))), []
        seqs = [0] * len(chunk) if chunk.seqs is None else chunk.seqs.tolist()
        for index, user in enumerate(chunk.users.tolist()):
            label, is_shared = int(chunk.targets[index]), not user or self.settings.share
            least = self._distances(chunk.features, index, user, scores[index])
            familiar.append(self._familiarity.labels_like(scores[index], examples.space.length))
            self._confidence.weigh(scores[index], label if is_shared else -1)
            if is_shared:
                self._familiarity.note(least)
            if examples.count == self.settings.capacity:
                self._remove(examples.most_dispensable(), evicted=True)
            self._lessons += 1
            values, weight = chunk.features.values[index], chunk.weights[index]
            examples.add(values, label, user, weight, self._lessons, seqs[index])
            teachers.add(label, user)
            if self._lessons.bit_count() == 1 or self._lessons % _REFIT_LESSONS == 0:
                examples.refit(rescale=not self.scaled)
        self.remarks = self._familiarity.remarks(familiar)
        return scores

    def score(self, features: Vectors, users: Integers) -> Floats:
        scores, familiar = np.empty((len(features), len(self._teachers))), []
        for index, user in enumerate(users.tolist()):
            self._distances(features, index, user, scores[index])
            familiar.append(self._familiarity.labels_like(scores[index], self._examples.space.length))
            self._confidence.weigh(scores[index])
        self.remarks = self._familiarity.remarks(familiar)
        return scores

    def take_back(self, chunk: Chunk) -> None:
        for values, target, user, weight in zip(
            chunk.features.values, chunk.targets, chunk.users, chunk.weights, strict=True
        ):
            found = self._examples.like(values, int(target), user, weight)
            # Scaled features drift, so the nearest stands for the lesson, unless that may have been evicted.
            if found and (found[1] or not self._teachers.evicted[int(target)]):
                self._remove(found[0])

    def forget_user(self, user: int) -> list[int]:
        places = self._examples.of(user)
        taught = self._examples.labels[places]
        for place in places[::-1].tolist():
            self._remove(place)
        if places.size:
            self._examples.refit(rescale=not self.scaled)
        return self._teachers.forget(user, taught)

    def visible_labels(self, user: int) -> NDArray[np.bool_] | None:
        visible = (self._teachers.examples if self.settings.share else self._teachers.shared) > 0
        if visible.all():
            return None
        if user:
            visible[self._examples.labels[self._examples.of(user)]] = True
        return visible

    def explain(self, features: Vectors, user: int, label: int, names: Names) -> Reasons:
        """An example's contribution is its share of the listed examples' closeness."""
        if not self._examples.count:
            return []
        examples, views = self._examples, self._views(features, 0)
        owners = examples.owners[: examples.count]
        seen = (owners == 0) | (owners == user) | self.settings.share
        places = np.flatnonzero(seen & (examples.labels[: examples.count] == label))
        each_view = [self._measure(views, 2 * places + view, user)[1] for view in range(len(views))]
        distances = np.min(each_view, axis=0)
        nearest = distances.argsort(kind="stable")[:_REASONS]
        closeness = 1 / (distances[nearest] + self._floor)
        shares, seqs = (closeness / closeness.sum()).tolist(), examples.seqs[places[nearest]].tolist()
        name = self.label_name(label)
        return [({**names.example(seq), "y": name}, share) for seq, share in zip(seqs, shares, strict=True)]

    def inspect(self, names: Names) -> tuple[str, Any]:
        """Private labels are counted, and not named."""
        examples, teachers = self._examples, self._teachers
        owners = examples.owners[: examples.count]
        counts = teachers.examples if self.settings.share else teachers.shared
        labels = [[self.label_name(label), int(counts[label])] for label in np.flatnonzero(counts).tolist()]
        data = {
            "examples": examples.count,
            "capacity": self.settings.capacity,
            "users": len(np.unique(owners[owners != 0])),
            "users_examples": int(np.count_nonzero(owners)),
            "private_labels": int(np.count_nonzero(teachers.examples)) - len(labels),
            "labels": labels,
        }
        summary = (
            "examples: {examples:,} of at most {capacity:,}\nusers: {users:,}\n"
            "users' own examples: {users_examples:,}\nprivate labels: {private_labels:,}\n"
            "examples that everyone sees, by label:"
        ).format(**data)
        return "\n".join([summary, *(f"  {label!r}: {count:,}" for label, count in labels)]), data

    def state(self) -> State:
        state: State = {"lessons": np.array([self._lessons])}
        for part in (self._examples, self._teachers, self._familiarity, self._confidence):
            state |= part.state()
        return state

    def restore(self, state: State, labels: int) -> None:
        self._lessons = int(read_array(state, "lessons", (1,), np.int64, low=0, high=2**53)[0])
        # Checked first, since the width alone must not decide how much is allocated.
        read_array(state, "axes", (Space.dimensions(self.width), self.width), np.float32)
        examples = self._examples = Examples(self.width)
        examples.restore(state, labels, self.settings.capacity if self._lessons else 0)
        if self._lessons and not self.width:
            raise sdk.BadState("a learner that has had lessons must have a width")
        self._teachers.restore(state, labels, examples.labels, examples.owners)
        self._familiarity.restore(state)
        self._confidence.restore(state)

    def memory(self, labels: int, features: Any = None) -> int:
        coming, width = (0, self.width) if features is None else (len(features), features.width)
        count = min(self._examples.count + coming, self.settings.capacity)
        work: int = 4 * width * (self.settings.corners + 2)
        return Examples.memory(count, width) + work + Teachers.memory(labels) + Familiarity.MEMORY

    @property
    def _floor(self) -> float:
        """Distances below this count as none."""
        return 1e-4 * self._examples.space.variance + 1e-30

    def _remove(self, place: int, evicted: bool = False) -> None:
        self._teachers.remove(int(self._examples.labels[place]), int(self._examples.owners[place]), evicted)
        self._examples.remove(place)

    def _views(self, features: Vectors, index: int) -> Singles:
        views = np.empty((1 if features.second_view is None else 2, self.width), np.float32)
        self._examples.space.tidy(features.values[index], views[0])
        if features.second_view is not None:
            self._examples.space.tidy(features.second_view[index], views[1])
        return views

    def _measure(self, views: Singles, picks: Integers, user: int) -> tuple[Floats, Floats]:
        """The picks' pulls and exact distances."""
        examples, distances = self._examples, np.empty(len(picks))
        pulls = pulls_of(picks, examples.weights, examples.owners, user, float(self.settings.own_pull))
        measure(examples.rows, views, examples.space.scale, picks, pulls, distances)
        return pulls, distances

    def _distances(self, features: Vectors, index: int, user: int, result: Floats) -> float:
        """Fills in a sample's squared distance from each label, and returns the least."""
        examples, settings = self._examples, self.settings
        if not examples.count:
            result[:] = math.inf
            return math.inf
        views = self._views(features, index)
        asked = np.empty((len(views), len(examples.space.axes), 1), np.float32)
        examples.space.sketch(views, 0, asked)
        picks = np.empty(settings.neighbours, np.int64)
        asker, labels = (
            Asker(user, settings.share, float(settings.own_pull)),
            examples.labels[: examples.count],
        )
        count = shortlist(
            examples.sketches, asked, labels, examples.owners, asker, self._floor, picks, result
        )
        if not count:
            return math.inf
        picks = picks[:count]
        pulls, distances = self._measure(views, picks, user)
        known = Known(examples.rows, examples.space.scale, examples.labels, examples.births)
        rule = Rule(settings.corners, settings.ridge * examples.space.variance, self._floor)
        return label_distances(known, views, picks, pulls, distances, rule, result)
