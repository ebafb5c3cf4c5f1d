"""The k-nearest-neighbour rule (Cover and Hart, 1967), condensed (Hart, 1968) or edited (Wilson, 1972)."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    Chunk,
    Context,
    Floats,
    Integers,
    Learner,
    Names,
    Reasons,
    Sparse,
    State,
    Tokens,
    Unsuitable,
    kernel,
    read_array,
)
from onlearn_plugins.neighbours.examples import Examples
from onlearn_plugins.neighbours.search import KdTree, Scan
from onlearn_plugins.neighbours.space import LARGEST, Metric, Scaling, Space

# Editing judges an example once it is as old as the model was at its birth, or this old.
_LONGEST_TRIAL = 256
# A regression target counts from no further than this many ranges outside the others' range.
_TARGET_REACH = 10.0


@kernel
def _shares(slots: Integers, distances: Floats, weights: Floats, power: float, taper: bool) -> Floats:
    """Each neighbour's share of the vote. Exact matches leave none for the others, unless `power` is 0."""
    shares, total = np.empty(len(slots)), 0.0
    for place, slot in enumerate(slots):
        nearest, own, furthest = distances[0], distances[place], distances[-1]
        shares[place] = weights[slot]
        if own > nearest:
            shares[place] *= (nearest / own) ** power
            if taper:
                shares[place] *= ((furthest - own) / (furthest - nearest)) ** 2
        total += shares[place]
    for place in range(len(slots)):
        shares[place] /= total
    return shares


@kernel
def _vote(slots: Integers, shares: Floats, targets: Floats, scores: Floats) -> None:
    for label in range(len(scores)):
        scores[label] = 0.0 if len(slots) else 1 / len(scores)
    for place, slot in enumerate(slots):
        scores[int(targets[slot])] += shares[place]


class Knn(Learner):
    """The vote, or the mean value, of the nearest stored examples.

    It learns a new label from one example, and takes a lesson back by dropping its example. `explain` shows
    the neighbours. A missing number is ignored in the sample that is asked about, and counts as its column's
    mean in a stored example. Categories and words share at most 1,024 columns, so prefer another learner for
    long texts.

    When `capacity` is reached the oldest example goes, unless its label has too few. That is at most a
    quarter of `capacity` divided by the number of labels, or nine tenths of the room that its share of all
    lessons would give it.

    `condense` stores only the lessons that the stored ones get wrong. `edit`
    stores all, and soon afterwards drops those that their neighbours outvote, sparing new labels.

    The textbook rule is `{"vote": "uniform", "metric": "euclidean", "scale": false, "calibrate": false}`.
    After Cover and Hart (1967), Hart (1968), Wilson (1972) and, for `taper`, Dudani (1976).
    """

    name = "knn"
    abilities = frozenset({"regress", "take_back", "explain", "inspect"})
    takes = (Sparse,)
    max_columns = 1024

    class Settings(sdk.Settings, frozen=True):
        k: Annotated[int, Meta(ge=1, le=1000, description="How many neighbours vote.")] = 15
        vote: Annotated[
            Literal["uniform", "distance"],
            Meta(description="With `distance`, a neighbour's vote is divided by its distance."),
        ] = "distance"
        taper: Annotated[
            bool,
            Meta(description="Fades a `distance` vote to 0 at the k-th neighbour, which suits many columns."),
        ] = True
        metric: Metric = "manhattan"
        scale: Scaling = True
        index: Annotated[
            Literal["scan", "kd_tree"],
            Meta(description="Both give the same answers. The tree is faster on a few columns."),
        ] = "scan"
        reduce: Annotated[
            Literal["none", "condense", "edit"],
            Meta(description="`condense` keeps far fewer examples; `edit` drops wrongly labelled ones."),
        ] = "none"
        capacity: Annotated[int, Meta(ge=1, le=1_000_000, description="The most examples it keeps.")] = 10_000
        calibrate: Annotated[
            bool,
            Meta(
                description="Learns to turn votes into probabilities. Otherwise a label's score is its "
                "share of the vote."
            ),
        ] = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        if self.regresses and settings.reduce != "none":
            raise Unsuitable("`reduce` needs labels, and this model regresses; leave it out")
        self.gives = "margins" if settings.calibrate else "probabilities"
        self._weighing = (1.0, settings.taper) if settings.vote == "distance" else (0.0, False)
        self._space = Space(settings.metric, settings.scale, context.kind is Tokens)
        self._examples = Examples(self._space, settings.capacity, self.regresses)
        self._index = (KdTree if settings.index == "kd_tree" else Scan)(self._examples)
        self._target_range = np.array([-LARGEST, LARGEST])

    def grow(self, labels: int) -> None:
        if not len(self._examples.counts):
            self._index.rebuild()
        self._examples.grow(labels)

    def learn(self, chunk: Chunk) -> Floats:
        examples, x = self._examples, chunk.features
        examples.grow_to(self.width)
        scores = np.empty((len(chunk), len(examples.counts)))
        seqs = [0] * len(chunk) if chunk.seqs is None else chunk.seqs.tolist()
        for sample, lesson in enumerate(
            zip(chunk.targets.tolist(), chunk.weights.tolist(), seqs, strict=True)
        ):
            point, has_new_columns = self._space.point(x, sample)
            self._answer(point, scores[sample])
            examples.lessons += 1
            if has_new_columns:
                examples.admit(x, sample)
                point, _ = self._space.point(x, sample)
            if self.settings.reduce != "condense" or not self._is_known(scores[sample], int(lesson[0])):
                if len(examples) == examples.capacity:
                    self._remove(examples.next_to_go())
                self._index.add(examples.add(point, *lesson))
            if examples.survey_is_due:
                self._review()
        return scores

    def score(self, features: Sparse, users: Integers) -> Floats:
        scores = np.empty((len(features), len(self._examples.counts)))
        for sample, row in enumerate(scores):
            self._answer(self._space.point(features, sample)[0], row)
        return scores

    def take_back(self, chunk: Chunk) -> None:
        for sample, (target, weight) in enumerate(zip(chunk.targets, chunk.weights, strict=True)):
            slot = self._examples.find(self._space.point(chunk.features, sample)[0], target, weight)
            if slot is not None:
                self._remove(slot)

    def _neighbours(self, point: Floats) -> tuple[Integers, Floats, Floats]:
        slots, distances = self._index.nearest(point, self.settings.k)
        return slots, distances, _shares(slots, distances, self._examples.weights, *self._weighing)

    def _answer(self, point: Floats, scores: Floats) -> None:
        slots, _, shares = self._neighbours(point)
        if self.regresses:
            scores[0] = (shares * self._values(slots)).sum()
        else:
            _vote(slots, shares, self._examples.targets, scores)

    def _values(self, slots: Integers) -> Floats:
        low, high = self._target_range
        values: Floats = np.minimum(np.maximum(self._examples.targets[slots], low), high)
        return values

    def _is_known(self, scores: Floats, label: int) -> bool:
        """With few examples a vote says little: it may reach right across the other labels' ground."""
        return bool(self._examples.counts[label] >= self.settings.k and scores.argmax() == label)

    def _remove(self, slot: int) -> None:
        self._index.remove(slot)
        self._examples.remove(slot)

    def _review(self) -> None:
        examples = self._examples
        if self.settings.reduce == "edit":
            self._edit()
        examples.survey(within_labels=False)
        self._index.rebuild()
        if self.regresses and self.settings.scale and len(slots := examples.slots()) >= 5:
            targets, trimmed = np.sort(examples.targets[slots]), 1 + len(slots) // 1000
            low, high = targets[trimmed], targets[-1 - trimmed]
            reach = _TARGET_REACH * (high - low) if high > low else LARGEST
            self._target_range = np.clip([low - reach, high + reach], -LARGEST, LARGEST)

    def _edit(self) -> None:
        """Judges the examples whose trial has ended, all before any is dropped."""
        examples, k = self._examples, self.settings.k
        ends = examples.births + np.minimum(examples.births, _LONGEST_TRIAL) + 4 * k
        due = (examples.births > 0) & (ends > examples.surveyed_at) & (ends <= examples.lessons)
        outvoted = []
        for slot in np.flatnonzero(due).tolist():
            near, _ = self._index.nearest(examples.points[: self.width, slot].copy(), k + 1)
            others = near[near != slot][:k]
            votes = np.bincount(
                examples.targets[others].astype(np.int64), examples.weights[others], len(examples.counts)
            )
            if votes[examples.label(slot)] < votes.max():
                outvoted.append(slot)
        for slot in outvoted:
            if examples.counts[examples.label(slot)] > k:
                self._remove(slot)

    def explain(self, features: Sparse, user: int, label: int, names: Names) -> Reasons:
        """A neighbour adds its share of the vote, or of the value. One of another label counts against."""
        examples = self._examples
        slots, distances, shares = self._neighbours(self._space.point(features, 0)[0])
        reasons: Reasons = []
        for slot, distance, share, value in zip(slots, distances, shares, self._values(slots), strict=True):
            shown = {**names.example(int(examples.seqs[slot])), "distance": float(distance)}
            if self.regresses:
                reasons.append(({**shown, "value": float(value)}, float(share * value)))
            else:
                own = examples.label(slot)
                reasons.append(
                    ({**shown, "label": self.label_name(own)}, float(share if own == label else -share))
                )
        return reasons

    def inspect(self, names: Names) -> tuple[str, Any]:
        examples = self._examples
        counts = [[self.label_name(label), count] for label, count in enumerate(examples.counts.tolist())]
        counts = [] if self.regresses else counts
        lines = [f"{len(examples)} examples of {examples.lessons} lessons; room for {examples.capacity}"]
        lines += [f"  {label}: {count}" for label, count in counts]
        return "\n".join(lines), {"examples": len(examples), "capacity": examples.capacity, "labels": counts}

    def state(self) -> State:
        return {**self._examples.state(), "target_range": self._target_range}

    def restore(self, state: State, labels: int) -> None:
        self._examples.restore(state, self.width, labels)
        self._target_range = read_array(state, "target_range", (2,), low=-LARGEST, high=LARGEST)
        self._index.rebuild()

    def memory(self, labels: int, features: Any = None) -> int:
        width, more = (self.width, 0) if features is None else (features.width, len(features))
        return self._examples.memory(width, labels, more) + self._index.memory() + self._target_range.nbytes
