"""Two support vector machines that learn online, after Sculley and Wachman's relaxed one (2007).

Each has `w = Σ α·y·x` over the lessons, with `y = 1` for label 1. A step on one lesson is
`α′ = clip(α + 1 − y·w·x, 0, C)`, which for a vector of unit length is the best `α` given all others.
The relaxed machine steps through every lesson that it keeps. These rehearse a few, in turn, so the cost
of a lesson is small and fixed.

Two things make the order of lessons matter little. Each label keeps its own lessons, so a long run of one
cannot push the other's out. And a rehearsed lesson's words are valued afresh, as a new message's would be.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from onlearn.sdk import Floats, State, kernel, read_array
from onlearn_plugins.spam.counts import Counts, Hashes, Singles
from onlearn_plugins.spam.evidence import MOST_TOKENS, Evidence, Slots, values_of

_C = 100.0
# A lesson with this margin in both machines is no surprise.
_SATISFIED = 0.8
# The lessons of each label that are rehearsed after one that was a surprise, and after one that was not.
_REHEARSED, _REHEARSED_ANYWAY = 4, 1
# After one is taken back: so many times, so many lessons.
_ROUNDS, _AFTER_TAKING_BACK = 4, 50
# A lesson is valued afresh once the product of the labels' lessons has changed by this factor.
_STALE = 1.15
# A smaller step is not worth its time.
_NEGLIGIBLE = 0.02
_SEARCHED = 32
_LARGEST = 1e24
_LESSON_BYTES = 600


@kernel
def _gram_response(weights: Singles, grams: Slots) -> float:
    total = 0.0
    for slot in grams:
        total += weights[slot]
    return total / math.sqrt(max(len(grams), 1))


@kernel
def _add_grams(weights: Singles, grams: Slots, amount: float) -> None:
    each = np.float32(amount / math.sqrt(max(len(grams), 1)))
    for slot in grams:
        weights[slot] += each


@kernel
def _word_response(weights: Singles, words: Hashes, values: Singles) -> float:
    """The bias has slot 0."""
    total, mask = float(weights[0] * values[-1]), np.uint64(len(weights) - 1)
    for at in range(len(words)):
        total += weights[words[at] & mask] * values[at]
    return total


@kernel
def _add_words(weights: Singles, words: Hashes, values: Singles, amount: float) -> None:
    weights[0] += amount * values[-1]
    mask = np.uint64(len(weights) - 1)
    for at in range(len(words)):
        weights[words[at] & mask] += amount * values[at]


@dataclass(slots=True, eq=False)
class _Lesson:
    grams: Slots
    words: Hashes
    values: Singles
    fingerprint: int
    weight: float
    # The `_experience` behind its values.
    valued_at: float
    # The margin that its steps aim at.
    goal: float = 1.0
    gram_alpha: float = 0.0
    word_alpha: float = 0.0

    @property
    def supports(self) -> bool:
        return self.gram_alpha > 0 or self.word_alpha > 0

    @property
    def memory(self) -> int:
        return _LESSON_BYTES + self.grams.nbytes + self.words.nbytes + self.values.nbytes


class Machines:
    def __init__(self, slots: int, capacity: int, counts: Counts) -> None:
        self._slots, self._capacity, self._counts = slots, capacity, counts
        self._grams = self._words = np.zeros(0, np.float32)
        # Per label, with the lesson that has waited longest for its rehearsal first.
        self._kept: tuple[list[_Lesson], list[_Lesson]] = [], []
        self._kept_bytes = 0

    def allocate(self) -> None:
        if not len(self._grams):
            self._grams, self._words = np.zeros((2, self._slots), np.float32)

    def responses(self, x: Evidence | _Lesson) -> tuple[float, float]:
        return _gram_response(self._grams, x.grams), _word_response(self._words, x.words, x.values)

    def word_responses(self, x: Evidence) -> Floats:
        responses: Floats = self._words[x.words % np.uint64(self._slots)] * x.values[:-1].astype(np.float64)
        return responses

    def weights(self) -> tuple[Singles, Singles]:
        """Of grams and of words."""
        return self._grams, self._words

    def fade(self, factor: float) -> None:
        """Rehearsal brings back what the kept lessons still need."""
        self._grams *= factor
        self._words *= factor
        for lesson in (*self._kept[0], *self._kept[1]):
            lesson.gram_alpha *= factor
            lesson.word_alpha *= factor

    def learn(self, x: Evidence, label: int, weight: float, overrules: bool) -> None:
        """The counts must already have the lesson. One that `overrules` ends those that say the opposite."""
        lesson = _Lesson(x.grams, x.words, x.values, x.fingerprint, weight, self._experience())
        grams, words = (response * (2 * label - 1) for response in self.responses(x))
        if words < _SATISFIED or (grams < _SATISFIED and len(x.grams)):
            # The same message under both labels would only pull against itself.
            for copy in self._copies(x.fingerprint, 1 - label) if overrules else ():
                self._remove(copy, 1 - label)
            self._step(lesson, label)
            self._rehearse(_REHEARSED)
            self._step(lesson, label)
        else:
            self._rehearse(_REHEARSED_ANYWAY)
        self._keep(lesson, label)

    def insist(self, label: int, amount: float) -> None:
        """Adds `amount` to both `α` of the lesson just learned, for good."""
        lesson = self._kept[label][-1]
        lesson.goal += amount
        self._set(lesson, label, lesson.gram_alpha + amount, lesson.word_alpha + amount)

    def take_back(self, fingerprint: int, label: int, weight: float | None) -> None:
        """A lesson that is no longer kept stays in the weights. `weight` tells it from others' copies."""
        copies = self._copies(fingerprint, label)
        if copies := [copy for copy in copies if weight in (None, copy.weight)]:
            # Of equal messages, the one that changed most.
            lesson = max(copies, key=lambda copy: copy.word_alpha)
            supported = lesson.supports
            self._remove(lesson, label)
            if supported:
                self.settle()

    def drop(self, key: int, label: int, weight: float) -> Hashes | None:
        """Removes the kept lesson whose fingerprint ends in `key`, and gives its words."""
        for lesson in self._kept[label]:
            if lesson.fingerprint & 0xFFFFFFFF == key and lesson.weight == weight:
                self._remove(lesson, label)
                return lesson.words
        return None

    def settle(self) -> None:
        """After lessons were removed that others leaned against."""
        for _ in range(_ROUNDS):
            self._rehearse(_AFTER_TAKING_BACK)

    def _step(self, lesson: _Lesson, label: int) -> None:
        sign = 2 * label - 1
        # A lesson of little weight can move its margin by about that much, and a full one by `_C`.
        most = lesson.weight / (max(1 - lesson.weight, 0.0) + 1 / _C)
        grams, words = self.responses(lesson)
        self._set(
            lesson,
            label,
            _stepped(lesson.gram_alpha, lesson.goal - sign * grams, most),
            _stepped(lesson.word_alpha, lesson.goal - sign * words, most),
        )

    def _set(self, lesson: _Lesson, label: int, gram_alpha: float, word_alpha: float) -> None:
        sign = 2 * label - 1
        if gram_alpha != lesson.gram_alpha and len(lesson.grams):
            _add_grams(self._grams, lesson.grams, sign * (gram_alpha - lesson.gram_alpha))
            lesson.gram_alpha = gram_alpha
        if word_alpha != lesson.word_alpha:
            _add_words(self._words, lesson.words, lesson.values, sign * (word_alpha - lesson.word_alpha))
            lesson.word_alpha = word_alpha

    def _rehearse(self, lessons: int) -> None:
        experience = self._experience()
        for _ in range(min(lessons, max(map(len, self._kept)))):
            for label, kept in enumerate(self._kept):
                if kept:
                    kept.append(lesson := kept.pop(0))
                    if not experience / _STALE < lesson.valued_at < experience * _STALE:
                        self._revalue(lesson, label)
                    self._step(lesson, label)

    def _experience(self) -> float:
        zeros, ones = self._counts.lessons.tolist()
        return float((zeros + 1) * (ones + 1))

    def _revalue(self, lesson: _Lesson, label: int) -> None:
        counts = self._counts.of(lesson.words)
        # Its own part in the counts would make every one of its words look telling.
        np.maximum(counts[label] - lesson.weight, 0.0, out=counts[label])
        values = values_of(counts, self._counts.lessons)
        if lesson.word_alpha:
            _add_words(self._words, lesson.words, values - lesson.values, (2 * label - 1) * lesson.word_alpha)
        lesson.values, lesson.valued_at = values, self._experience()

    def _keep(self, lesson: _Lesson, label: int) -> None:
        kept = self._kept[label]
        if len(kept) >= self._capacity:
            idle = next((at for at, other in enumerate(kept[:_SEARCHED]) if not other.supports), 0)
            self._kept_bytes -= kept.pop(idle).memory
        kept.append(lesson)
        self._kept_bytes += lesson.memory

    def _copies(self, fingerprint: int, label: int) -> list[_Lesson]:
        return [lesson for lesson in self._kept[label] if lesson.fingerprint == fingerprint]

    def _remove(self, lesson: _Lesson, label: int) -> None:
        self._kept[label].remove(lesson)
        self._kept_bytes -= lesson.memory
        self._set(lesson, label, 0.0, 0.0)

    def state(self) -> State:
        state: State = {}
        for name, weights in (("gram", self._grams), ("word", self._words)):
            used = np.flatnonzero(weights != 0)
            state[f"{name}_slots"], state[f"{name}_weights"] = used.astype(np.uint32), weights[used]
        lessons = [*self._kept[0], *self._kept[1]]
        sizes = [(len(lesson.grams), len(lesson.words)) for lesson in lessons]
        numbers = [(one.weight, one.valued_at, one.goal, one.gram_alpha, one.word_alpha) for one in lessons]
        return {
            **state,
            "kept": np.array([len(kept) for kept in self._kept], np.int64),
            "sizes": np.array(sizes, np.int64).reshape(-1, 2),
            "numbers": np.array(numbers, np.float64).reshape(-1, 5),
            "fingerprints": np.array([lesson.fingerprint for lesson in lessons], np.uint64),
            "grams": np.concatenate([np.zeros(0, np.uint32), *(lesson.grams for lesson in lessons)]),
            "words": np.concatenate([np.zeros(0, np.uint64), *(lesson.words for lesson in lessons)]),
            "values": np.concatenate([np.zeros(0, np.float32), *(lesson.values for lesson in lessons)]),
        }

    def restore(self, state: Any) -> None:
        self.allocate()
        for name, weights in (("gram", self._grams), ("word", self._words)):
            used = read_array(state, f"{name}_slots", (None,), np.uint32, high=self._slots - 1)
            weights[used] = read_array(
                state, f"{name}_weights", used.shape, np.float32, low=-_LARGEST, high=_LARGEST
            )
        first, second = read_array(state, "kept", (2,), np.int64, low=0, high=self._capacity).tolist()
        sizes = read_array(state, "sizes", (first + second, 2), np.int64, low=0, high=MOST_TOKENS)
        numbers = read_array(state, "numbers", (len(sizes), 5), low=0, high=_LARGEST).tolist()
        columns = zip(
            _pieces(state, "grams", sizes[:, 0], np.uint32, self._slots - 1),
            _pieces(state, "words", sizes[:, 1], np.uint64, None),
            _pieces(state, "values", sizes[:, 1] + 1, np.float32, 1.001),
            read_array(state, "fingerprints", (len(sizes),), np.uint64).tolist(),
            strict=True,
        )
        lessons = [_Lesson(*message, *own) for message, own in zip(columns, numbers, strict=True)]
        self._kept = lessons[:first], lessons[first:]
        self._kept_bytes = sum(lesson.memory for lesson in lessons)

    def memory(self, lessons: int, tokens: int) -> int:
        """After so many more lessons, with so many tokens in all."""
        lessons = min(lessons, 2 * self._capacity)
        added = lessons * (_LESSON_BYTES + 4) + min(12 * tokens, 16 * MOST_TOKENS * lessons)
        # A saved weight also has its slot.
        return 2 * 8 * self._slots + self._kept_bytes + added


def _stepped(alpha: float, shortfall: float, most: float) -> float:
    if abs(shortfall) < _NEGLIGIBLE or (shortfall < 0 and not alpha):
        return alpha
    return min(max(alpha + shortfall, 0.0), most)


def _pieces(state: Any, name: str, lengths: Any, dtype: Any, high: float | None) -> list[Any]:
    joined = read_array(state, name, (int(lengths.sum()),), dtype, low=0, high=high)
    # Copies, since a view would keep all the others in memory.
    return [piece.copy() for piece in np.split(joined, lengths.cumsum())[:-1]]
