"""A support vector machine that learns online, after Sculley and Wachman's relaxed one (2007).

`w = Σ α·y·x` over the lessons. A step on one of them is `α′ = clip(α + 1 − y·w·x, 0, C)`, which for a
vector of unit length is the best `α` given all others. The relaxed machine steps through every lesson
that it keeps. This one steps through a few, in turn, so a lesson's cost is small and fixed.

Each label keeps its own lessons, so a long run of one label cannot push the other's out, and these go on
being rehearsed. That is why the order of lessons matters little.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import BadState, State, kernel, read_array
from onlearn_plugins.spam.counts import Singles

Slots = NDArray[np.int32]

_SATISFIED = 0.8
_C = 100.0
_REHEARSALS = 16
_IDLE = 1
_LARGEST = 1e6
_LESSON_BYTES = 400


class Vector(NamedTuple):
    """Of unit length, or empty."""

    slots: Slots
    values: Singles


@dataclass(slots=True)
class _Kept:
    x: Vector
    fingerprint: int
    weight: float
    alpha: float = 0.0


@kernel
def _dot(weights: Singles, slots: Slots, values: Singles) -> float:
    total = 0.0
    for at in range(len(slots)):
        total += weights[np.uint32(slots[at])] * values[at]
    return total


@kernel
def _shift(weights: Singles, slots: Slots, values: Singles, amount: float) -> None:
    for at in range(len(slots)):
        weights[np.uint32(slots[at])] += np.float32(amount) * values[at]


class Machine:
    """Label 1 is the positive side."""

    def __init__(self, size: int, capacity: int) -> None:
        self._size, self._capacity = size, capacity
        self.weights: Singles = np.zeros(0, np.float32)
        # Per label, with the lesson that has waited longest for a step first.
        self._kept: tuple[list[_Kept], list[_Kept]] = [], []
        self._entries = 0

    def allocate(self) -> None:
        if not len(self.weights):
            self.weights = np.zeros(self._size, np.float32)

    def response(self, x: Vector) -> float:
        return _dot(self.weights, *x)

    def learn(self, x: Vector, response: float, fingerprint: int, label: int, weight: float) -> None:
        lesson = _Kept(x, fingerprint, weight)
        surprised = (2 * label - 1) * response < _SATISFIED
        if surprised:
            # The same message under both labels would only pull against itself.
            self._remove(fingerprint, 1 - label)
            self._step(lesson, label)
            self._rehearse(_REHEARSALS)
            self._step(lesson, label)
        else:
            self._rehearse(_IDLE)
        self._keep(lesson, label)

    def insist(self, x: Vector, fingerprint: int, label: int, amount: float) -> None:
        """Moves the response to the lesson just learned by `amount` towards its label."""
        kept = self._kept[label]
        if kept and kept[-1].fingerprint == fingerprint:
            kept[-1].alpha += amount
        _shift(self.weights, *x, (2 * label - 1) * amount)

    def take_back(self, fingerprint: int, label: int) -> None:
        """A lesson that is no longer kept stays in the weights."""
        if self._remove(fingerprint, label):
            # The others leaned against it.
            self._rehearse(4 * self._capacity)

    def _step(self, lesson: _Kept, label: int) -> None:
        sign = 2 * label - 1
        alpha = lesson.alpha + 1 - sign * _dot(self.weights, *lesson.x)
        alpha = min(max(alpha, 0.0), _C * lesson.weight)
        if abs(alpha - lesson.alpha) > 0.01:
            _shift(self.weights, *lesson.x, sign * (alpha - lesson.alpha))
            lesson.alpha = alpha

    def _rehearse(self, steps: int) -> None:
        for _ in range(min(steps, max(map(len, self._kept)))):
            for label, kept in enumerate(self._kept):
                if kept:
                    kept.append(kept.pop(0))
                    self._step(kept[-1], label)

    def _keep(self, lesson: _Kept, label: int) -> None:
        kept = self._kept[label]
        if len(kept) >= self._capacity:
            idle = next((at for at, other in enumerate(kept) if not other.alpha), None)
            if idle is None and not lesson.alpha:
                return
            self._entries -= len(kept.pop(idle or 0).x.slots)
        kept.append(lesson)
        self._entries += len(lesson.x.slots)

    def _remove(self, fingerprint: int, label: int) -> bool:
        """Whether that changed the weights."""
        kept = self._kept[label]
        for at in reversed(range(len(kept))):
            if kept[at].fingerprint == fingerprint:
                lesson = kept.pop(at)
                self._entries -= len(lesson.x.slots)
                _shift(self.weights, *lesson.x, (1 - 2 * label) * lesson.alpha)
                return lesson.alpha > 0
        return False

    def state(self) -> State:
        used = np.flatnonzero(self.weights != 0)
        lessons = [*self._kept[0], *self._kept[1]]
        return {
            "used": used.astype(np.int32),
            "weights": self.weights[used],
            "kept": np.array([len(kept) for kept in self._kept], np.int64),
            "lengths": np.array([len(lesson.x.slots) for lesson in lessons], np.int64),
            "slots": np.concatenate([np.zeros(0, np.int32), *(lesson.x.slots for lesson in lessons)]),
            "values": np.concatenate([np.zeros(0, np.float32), *(lesson.x.values for lesson in lessons)]),
            "fingerprints": np.array([lesson.fingerprint for lesson in lessons], np.uint64),
            "importance": np.array([lesson.weight for lesson in lessons], np.float64),
            "alphas": np.array([lesson.alpha for lesson in lessons], np.float64),
        }

    def restore(self, state: Any) -> None:
        used = read_array(state, "used", (None,), np.int32, low=0, high=self._size - 1)
        weights = read_array(state, "weights", used.shape, np.float32, low=-_LARGEST, high=_LARGEST)
        first, second = read_array(state, "kept", (2,), np.int64, low=0, high=self._capacity).tolist()
        shape = (first + second,)
        slots = read_array(state, "slots", (None,), np.int32, low=0, high=self._size - 1)
        values = read_array(state, "values", slots.shape, np.float32, low=0, high=1.001)
        lengths = read_array(state, "lengths", shape, np.int64, low=0, high=len(slots))
        if lengths.sum() != len(slots):
            raise BadState("lengths must add up to the number of slots")
        columns = (
            lengths.cumsum().tolist(),
            lengths.tolist(),
            read_array(state, "fingerprints", shape, np.uint64).tolist(),
            read_array(state, "importance", shape, low=0, high=_LARGEST).tolist(),
            read_array(state, "alphas", shape, low=0, high=_LARGEST).tolist(),
        )
        lessons = [
            _Kept(Vector(slots[end - length : end].copy(), values[end - length : end].copy()), *rest)
            for end, length, *rest in zip(*columns, strict=True)
        ]
        self._kept, self._entries = (lessons[:first], lessons[first:]), len(slots)
        self.allocate()
        self.weights[used] = weights

    def memory(self, lessons: int, entries: int, longest: int) -> int:
        """After so many more lessons, with so many entries in all and at most `longest` each."""
        kept = min(sum(map(len, self._kept)) + lessons, 2 * self._capacity)
        # A saved weight also has its number.
        return 8 * self._size + _LESSON_BYTES * kept + 8 * min(self._entries + entries, kept * longest)
