"""One user's own examples, which compete with the shared ones and change nothing about them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import (
    BadState,
    Chunk,
    Context,
    Floats,
    Integers,
    Learner,
    Names,
    Reasons,
    State,
    Vectors,
    read_array,
)
from onlearn_plugins.hull.confidence import Confidence
from onlearn_plugins.hull.distances import Distances
from onlearn_plugins.hull.examples import Examples
from onlearn_plugins.hull.familiarity import Familiarity
from onlearn_plugins.hull.space import Space

# Up to this quota every example is measured, which spares each user the axes of a sketch.
_MOST_UNSKETCHED = 2000
# The user's number is no part of the state.
_OWNER = 1


class Shared(NamedTuple):
    """What all users read and none changes."""

    examples: Examples
    familiarity: Familiarity
    confidence: Confidence
    # Per label, its number of examples.
    counts: Integers


class PersonalHull(Learner):
    name = "nearest_hull"
    abilities = frozenset({"take_back", "personalise", "explain"})

    def __init__(self, settings: Any, context: Context, shared: Callable[[], Shared]) -> None:
        super().__init__(settings, context)
        self.scaled, self.max_taught_labels = context.kind is not Vectors, settings.user_labels
        self._shared, self._is_sketched = shared, settings.user_capacity > _MOST_UNSKETCHED
        self._examples = Examples(0, self._is_sketched)
        self._labels = self._lessons = 0
        self._has_evicted = False

    def grow(self, labels: int) -> None:
        self._labels = labels

    def renumber(self, numbers: Integers) -> None:
        labels = self._examples.labels[: self._examples.count]
        labels[:] = numbers[labels]

    def learn(self, chunk: Chunk) -> Floats:
        scores, familiar = np.empty((len(chunk), self._labels)), []
        seqs = [0] * len(chunk) if chunk.seqs is None else chunk.seqs.tolist()
        for index, seq in enumerate(seqs):
            familiar.append(self._score(chunk.features, index, scores[index]))
            self.add(chunk.features.values[index], int(chunk.targets[index]), chunk.weights[index], seq)
        self.remarks = Familiarity.remarks(familiar)
        return scores

    def add(self, values: Floats, label: int, weight: float, seq: int) -> None:
        if not self._lessons:
            self._examples = Examples(len(values), self._is_sketched)
        examples, row = self._examples, np.empty(len(values), np.float32)
        self._lessons += 1
        self._space().tidy(values, row)
        examples.add(row.astype(np.float64), label, _OWNER, weight, self._lessons, seq)
        if examples.count > self.settings.user_capacity:
            place = examples.most_dispensable()
            if np.count_nonzero(examples.labels[: examples.count] == examples.labels[place]) > 1:
                examples.remove(place)
                self._has_evicted = True
        if self._lessons.bit_count() == 1 and (self._is_sketched or self._outnumbers_shared):
            examples.refit(rescale=not self.scaled)

    def score(self, features: Vectors, users: Integers) -> Floats:
        scores = np.empty((len(features), self._labels))
        self.remarks = Familiarity.remarks([self._score(features, *each) for each in enumerate(scores)])
        return scores

    def take_back(self, chunk: Chunk) -> None:
        for values, target, weight in zip(chunk.features.values, chunk.targets, chunk.weights, strict=True):
            found = self._examples.like(values, int(target), _OWNER, weight)
            if found and (found[1] or not self._has_evicted):
                self._examples.remove(found[0])

    def visible_labels(self, user: int) -> NDArray[np.bool_] | None:
        visible, shared = np.zeros(self._labels, np.bool_), self._shared().counts
        visible[: len(shared)] = shared
        visible[self._examples.labels[: self._examples.count]] = True
        return None if visible.all() else visible

    def explain(self, features: Vectors, user: int, label: int, names: Names) -> Reasons:
        if not (sources := self._sources()):
            return []
        distances = Distances(self.settings, self._space(), features, 0, _OWNER)
        return distances.reasons(sources, label, names, self.label_name)

    def state(self) -> State:
        return {"counters": np.array([self._lessons, self._has_evicted]), **self._examples.state()}

    def restore(self, state: State, labels: int) -> None:
        self._lessons, evicted = read_array(state, "counters", (2,), np.int64, low=0, high=2**53).tolist()
        self._labels, self._has_evicted = labels, bool(evicted)
        width = self.width if self._lessons else 0
        if self._lessons and not width:
            raise BadState("a learner that has had lessons must have a width")
        self._examples = Examples.restored(state, width, labels, self._lessons, self._is_sketched)

    def memory(self, labels: int, features: Any = None) -> int:
        coming, width = (0, self.width) if features is None else (len(features), features.width)
        most = max(self.settings.user_capacity, min(labels, self.settings.user_labels)) + 1
        return Examples.memory(min(self._examples.count + coming, most), width, self._is_sketched)

    @property
    def _outnumbers_shared(self) -> bool:
        return self._examples.count > self._shared().examples.count

    def _space(self) -> Space:
        """That of the larger set, since a few examples say little about the scale."""
        own, shared = self._examples.space, self._shared().examples
        return own if not shared.count or (own.length and self._outnumbers_shared) else shared.space

    def _sources(self) -> list[Examples]:
        return [examples for examples in (self._shared().examples, self._examples) if examples.count]

    def _score(self, features: Vectors, index: int, row: Floats) -> list[int]:
        """Fills in the probabilities, and returns the labels that the sample is like."""
        shared, space = self._shared(), self._space()
        if sources := self._sources():
            Distances(self.settings, space, features, index, _OWNER).fill(sources, row)
        else:
            row[:] = math.inf
        familiar = shared.familiarity.labels_like(row, space.length)
        shared.confidence.weigh(row)
        return familiar
