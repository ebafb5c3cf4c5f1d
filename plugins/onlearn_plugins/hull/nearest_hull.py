"""The `nearest_hull` learner."""

import math
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn import sdk
from onlearn.sdk import Chunk, Context, Floats, Integers, Learner, Names, Reasons, State, Vectors, read_array
from onlearn_plugins.hull.confidence import Confidence
from onlearn_plugins.hull.distances import Distances
from onlearn_plugins.hull.examples import Examples
from onlearn_plugins.hull.familiarity import Familiarity
from onlearn_plugins.hull.personal_hull import PersonalHull, Shared
from onlearn_plugins.hull.teachers import Teachers

# The space is fitted anew whenever the lessons have doubled, and at least this often.
_REFIT_LESSONS = 1 << 15


class NearestHull(Learner):
    """The label whose nearest examples, and blends of them, come closest. One lesson is enough.

    It stores each lesson as an example. To answer, it finds the nearest examples, lays a plane through those
    of each label, and measures the distance to it (Vincent and Bengio's local hyperplane rule, 2001). Ink is
    also compared as if drawn backwards, and the nearer way counts. Columns that spread wider than the range
    from 0 to 1 are scaled down.

    A user's lessons count most for that user. Unless `share` is on, they are private: they teach nobody
    else, push out nobody else's examples, and their labels are hidden from the rest. That is not possible
    with records or text, so there a lesson with a `user` is refused unless `share` is on. `unfamiliar` in a
    prediction says whether the sample is like nothing learned, and `explain` lists the nearest examples of
    the answer.
    """

    name = "nearest_hull"
    version = rules_since = 2
    abilities = frozenset({"take_back", "personalise", "explain", "inspect"})

    class Settings(sdk.Settings, frozen=True):
        share: Annotated[bool, Meta(description="Whether a user's lessons also teach everyone else.")] = False
        capacity: Annotated[
            int,
            Meta(
                ge=1,
                le=1_000_000,
                description="The most shared examples to keep. Beyond it, the commonest label loses its "
                "oldest, from whoever has taught the most of them.",
            ),
        ] = 100_000
        neighbours: Annotated[
            int, Meta(ge=1, le=1000, description="How many near examples are measured exactly.")
        ] = 100
        corners: Annotated[
            int, Meta(ge=1, le=100, description="The most of those that one label's plane goes through.")
        ] = 48
        ridge: Annotated[
            float,
            Meta(
                ge=0,
                le=1e6,
                description="How strongly a plane's nearest point is held near the mean of its examples. In "
                "units of the variance.",
            ),
        ] = 0.55
        own_pull: Annotated[
            float,
            Meta(ge=0.01, le=1, description="Multiplies the squared distance of a user's own examples."),
        ] = 0.7
        user_capacity: Annotated[
            int,
            Meta(
                ge=1,
                le=1_000_000,
                description="The most examples that each user keeps, unless `share` is on. Beyond it, that "
                "user's commonest label loses its oldest, but never its last.",
            ),
        ] = 1000
        user_labels: Annotated[
            int,
            Meta(
                ge=1,
                le=1_000_000,
                description="The most different labels that each user may teach, where lessons are private. "
                "A lesson with one more is refused.",
            ),
        ] = 500

    @classmethod
    def upgrade_settings(cls, version: int, settings: dict[str, Any]) -> dict[str, Any]:
        """A user could fill the whole capacity, and teach any number of labels, and must lose none."""
        capacity, usual = settings.get("capacity"), cls.Settings()
        most = max(capacity if type(capacity) is int else usual.capacity, usual.user_capacity)
        return {"user_capacity": most, "user_labels": 1_000_000, **settings}

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self.scaled = context.kind is not Vectors
        self.keeps_users_apart = not (settings.share or self.scaled)
        self._examples = Examples(0)
        self._teachers = Teachers()
        self._familiarity = Familiarity()
        self._confidence = Confidence()
        self._lessons = 0

    def personal(self) -> PersonalHull | None:
        return None if self.settings.share else PersonalHull(self.settings, self.context, self._shared)

    def grow(self, labels: int) -> None:
        self._teachers.grow(labels)

    def learn(self, chunk: Chunk) -> Floats:
        if not self._lessons:
            self._examples = Examples(self.width)
        examples, teachers = self._examples, self._teachers
        scores, familiar = np.empty((len(chunk), len(teachers))), []
        seqs = [0] * len(chunk) if chunk.seqs is None else chunk.seqs.tolist()
        for index, user in enumerate(chunk.users.tolist()):
            label = int(chunk.targets[index])
            least = self._distances(chunk.features, index, user, scores[index])
            familiar.append(self._familiarity.labels_like(scores[index], examples.space.length))
            self._confidence.weigh(scores[index], label)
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
        self._remove_all(places)
        return self._teachers.forget(user, taught)

    def visible_labels(self, user: int) -> NDArray[np.bool_] | None:
        counts = self._teachers.examples
        return None if np.count_nonzero(counts) == len(counts) else counts > 0

    def explain(self, features: Vectors, user: int, label: int, names: Names) -> Reasons:
        if not self._examples.count:
            return []
        distances = Distances(self.settings, self._examples.space, features, 0, user)
        return distances.reasons([self._examples], label, names, self.label_name)

    def inspect(self, names: Names) -> tuple[str, Any]:
        examples, counts = self._examples, self._teachers.examples
        owners = examples.owners[: examples.count]
        labels = [[self.label_name(label), int(counts[label])] for label in np.flatnonzero(counts).tolist()]
        data = {
            "examples": examples.count,
            "capacity": self.settings.capacity,
            "users": len(np.unique(owners[owners != 0])),
            "labels": labels,
        }
        summary = "examples that everyone sees: {examples:,} of at most {capacity:,}".format(**data)
        return "\n".join([summary, *(f"  {label!r}: {count:,}" for label, count in labels)]), data

    def state(self) -> State:
        state: State = {"lessons": np.array([self._lessons])}
        for part in (self._examples, self._teachers, self._familiarity, self._confidence):
            state |= part.state()
        return state

    def restore(self, state: State, labels: int) -> None:
        self._lessons = int(read_array(state, "lessons", (1,), np.int64, low=0, high=2**53)[0])
        if self._lessons and not self.width:
            raise sdk.BadState("a learner that has had lessons must have a width")
        width, capacity = (self.width, self.settings.capacity) if self._lessons else (0, 0)
        self._examples = Examples.restored(state, width, labels, capacity)
        self._teachers.restore(state, labels, self._examples.labels)
        self._familiarity.restore(state)
        self._confidence.restore(state)

    def memory(self, labels: int, features: Any = None) -> int:
        coming, width = (0, self.width) if features is None else (len(features), features.width)
        count = min(self._examples.count + coming, self.settings.capacity)
        work: int = 4 * width * (self.settings.corners + 2)
        return Examples.memory(count, width) + work + Teachers.memory(labels) + Familiarity.MEMORY

    def _former_users(self) -> tuple[dict[int, Learner], dict[int, set[int]]]:
        examples = self._examples
        places = np.flatnonzero(examples.owners[: examples.count])
        columns = examples.owners, examples.rows, examples.labels, examples.weights, examples.seqs
        oldest_first = places[examples.births[places].argsort()]
        lessons = zip(*(column[oldest_first] for column in columns), strict=True)
        self._remove_all(places)
        taught, learners = self._teachers.give_up_users(), dict[int, PersonalHull]()
        for user, row, label, weight, seq in lessons:
            if (user := int(user)) not in learners:
                learners[user] = PersonalHull(self.settings, self.context, self._shared)
                learners[user].width = self.width
                learners[user].grow(len(self._teachers))
            learners[user].add(row.astype(np.float64), int(label), weight, int(seq))
            taught.setdefault(user, set()).add(int(label))
        return {**learners}, taught

    def _shared(self) -> Shared:
        return Shared(self._examples, self._familiarity, self._confidence, self._teachers.examples)

    def _remove(self, place: int, evicted: bool = False) -> None:
        self._teachers.remove(int(self._examples.labels[place]), evicted)
        self._examples.remove(place)

    def _remove_all(self, places: Integers) -> None:
        """And what the space has kept of them."""
        for place in places[::-1].tolist():
            self._remove(place)
        if places.size:
            self._examples.refit(rescale=not self.scaled)

    def _distances(self, features: Vectors, index: int, user: int, result: Floats) -> float:
        """Fills in a sample's squared distance from each label, and returns the least."""
        if not self._examples.count:
            result[:] = math.inf
            return math.inf
        distances = Distances(self.settings, self._examples.space, features, index, user)
        return distances.fill([self._examples], result)
