"""The lessons that `auto` keeps, and the search for a sample's neighbours among them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import BadState, Floats, Integers, State, Table, kernel, read_array
from onlearn_plugins.auto.slots import LARGEST, MAX_SLOTS, Change

Singles = NDArray[np.float32]
Keys = NDArray[np.int32]

MAX_CAPACITY = 1 << 15
NEAREST, RECENT_NEAREST, RECENT = 12, 3, 50
# What a kept lesson has beside its row. A neighbour has the other two as well.
TARGET, WEIGHT, DISTANCE, AGE = range(4)
# The lessons so far, where the last one went, and then where each recent one did.
_LESSONS, _CURSOR, _PLACES = range(3)
# Rare labels may hold on to this share of the window between them, and one alone to an eighth of that.
_SPARED = 0.5
_HEAVIEST = 1e6
# Of a label: its lessons here, and all that it has had. Those are halved at this interval.
_KEPT, _TAUGHT = range(2)
_LONG_MEMORY = 1 << 17
# While values are grouped, the window is an even sample of up to this many times its capacity.
_LONGEST_SPAN = 32
# Rows whose squared distance is this part of their size are taken for one sample.
_SAME = 1e-4
_BLOCK, _AGE_BITS, _NO_KEY = 64, np.int32(MAX_CAPACITY - 1), np.int32(np.iinfo(np.int32).max)


@kernel
def _measure_gaps(values: Singles, norms: Singles, relevance: Singles, row: Floats, gaps: Singles) -> None:
    """Squared distances, as `|r|² − 2·r·x + |x|²`, so that the zeros of x cost nothing."""
    slots, pulls = np.zeros(len(row) + 3, np.uint32), np.zeros(len(row) + 3, np.float32)
    own, count = np.float32(0), 0
    for slot in range(len(row)):
        value = np.float32(row[slot])
        own += relevance[slot] * value**2
        slots[count], pulls[count] = slot, 2 * relevance[slot] * value
        count += value != 0
    for place in range(len(gaps)):
        gaps[place] = norms[place] + own
    # Three slots to a pass, since writing the gaps is the slow part.
    for at in range(0, count, 3):
        a, b, c = slots[at], slots[at + 1], slots[at + 2]
        pull_a, pull_b, pull_c = pulls[at], pulls[at + 1], pulls[at + 2]
        for place in range(len(gaps)):
            gaps[place] -= pull_a * values[a, place] + pull_b * values[b, place] + pull_c * values[c, place]
    # What rounding leaves of an exact match is the same for all of them.
    least = own * np.float32(1e-5)
    for place in range(len(gaps)):
        gaps[place] = gaps[place] if gaps[place] > least else least


@kernel
def _least(keys: Keys, block: int) -> np.int32:
    least = _NO_KEY
    for at in range(keys.shape[1]):
        least = min(least, keys[block, at])
    return least


@kernel
def _search(
    lessons: Singles, clock: Integers, gaps: Singles, keys: Keys, leaders: Keys, found: Floats
) -> None:
    """A key is the bits of a gap, with the lesson's age in the lowest: they sort by gap, then newest first.

    Each block of `keys` has its least in `leaders`, so the next nearest is found without a branch to guess.
    """
    kept, cursor, bits, flat = len(gaps), clock[_CURSOR], gaps.view(np.int32), keys.reshape(-1)
    for place in range(kept):
        age = np.int32(cursor - place)
        flat[place] = bits[place] & ~_AGE_BITS | (age if age >= 0 else np.int32(age + kept))
    # The last block is for the recent lessons.
    recent = len(keys) - 1
    for at in range(min(RECENT, kept)):
        keys[recent, at] = flat[clock[_PLACES + at]]
    for block in range(recent):
        leaders[0, block] = _least(keys, block)
    for rank in range(len(found)):
        key = _least(leaders, 0) if rank < NEAREST else _least(keys, recent)
        if key == _NO_KEY:
            continue
        place = cursor - (key & _AGE_BITS)
        place += kept * (place < 0)
        found[rank, TARGET], found[rank, WEIGHT] = lessons[TARGET, place], lessons[WEIGHT, place]
        found[rank, DISTANCE], found[rank, AGE] = math.sqrt(gaps[place]), key & _AGE_BITS
        if rank < NEAREST:
            flat[place] = _NO_KEY
            leaders[0, place // _BLOCK] = _least(keys, place // _BLOCK)
        else:
            for at in range(_BLOCK):
                keys[recent, at] = _NO_KEY if keys[recent, at] == key else keys[recent, at]


@kernel
def _next_for_label(
    lessons: Singles, census: Floats, clock: Integers, capacity: int, spared: float, grouped: bool
) -> int:
    """The oldest lesson whose label can spare one. While labels are grouped, each holds on to its share."""
    place = clock[_CURSOR]
    share = (capacity - 1) / max(census[:, _TAUGHT].sum(), 1.0) if grouped else 0.0
    for _ in range(capacity):
        place = (place + 1) % capacity
        own = census[int(lessons[TARGET, place])]
        if own[_KEPT] > max(spared, share * own[_TAUGHT]):
            return int(place)
    return int((place + 1) % capacity)


@kernel
def _next_for_value(census: Floats, clock: Integers, capacity: int, grouped: bool) -> int:
    """The oldest lesson or, while values are grouped, one that leaves an even sample of all."""
    mixed = np.uint64(clock[_LESSONS]) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xD6E8FEB86659FD93)
    census[0, _TAUGHT] = min(census[0, _TAUGHT], capacity * (_LONGEST_SPAN if grouped else 1))
    if not grouped:
        return int((clock[_CURSOR] + 1) % capacity)
    # The newest always gets in, in place of the one that stops being recent unless that is drawn to stay.
    drawn = int(np.int64(mixed >> np.uint64(20)) % max(int(census[0, _TAUGHT]), 1))
    return drawn if drawn < capacity else int(clock[_PLACES + clock[_LESSONS] % RECENT])


class _Kept(NamedTuple):
    values: Singles
    lessons: Singles
    norms: Singles
    relevance: Singles
    census: Floats
    clock: Integers
    capacity: int
    spared: float


@kernel
def _run(
    window: _Kept,
    rows: Floats,
    keeping: Floats,
    targets: Floats,
    weights: Floats,
    grouped: NDArray[np.bool_],
    neighbours: Floats,
    places: Integers,
) -> None:
    """Looks around every row, and keeps as many lessons as there are `targets`."""
    values, lessons, norms, relevance, census, clock, capacity, spared = window
    classifies = spared > 0
    most = min(clock[_LESSONS] + len(targets), capacity)
    gaps = np.empty(most, np.float32)
    keys, leaders = (
        np.empty((most // _BLOCK + 2, _BLOCK), np.int32),
        np.empty((1, most // _BLOCK + 1), np.int32),
    )
    keys.fill(_NO_KEY)
    for sample in range(len(rows)):
        place = min(clock[_LESSONS], capacity)
        _measure_gaps(values, norms, relevance, rows[sample], gaps[:place])
        _search(lessons, clock, gaps[:place], keys, leaders, neighbours[sample])
        if sample >= len(targets):
            continue
        label = int(targets[sample]) if classifies else 0
        census[label, _TAUGHT] += 1
        if place == capacity and classifies:
            place = _next_for_label(lessons, census, clock, capacity, spared, grouped[sample])
            census[int(lessons[TARGET, place]), _KEPT] -= 1
        elif place == capacity:
            place = _next_for_value(census, clock, capacity, grouped[sample])
        census[label, _KEPT] += classifies
        places[sample] = clock[_CURSOR] = clock[_PLACES + clock[_LESSONS] % RECENT] = place
        clock[_LESSONS] += 1
        if clock[_LESSONS] % _LONG_MEMORY == 0:
            for other in range(len(census)):
                census[other, _TAUGHT] /= 2
        lessons[TARGET, place] = targets[sample]
        lessons[WEIGHT, place] = min(max(weights[sample], 1 / _HEAVIEST), _HEAVIEST)
        norms[place] = 0
        for slot in range(rows.shape[1]):
            values[slot, place] = keeping[sample, slot]
            norms[place] += relevance[slot] * values[slot, place] ** 2


@kernel
def _restate(values: Singles, factors: Floats, shifts: Floats, kept: int) -> None:
    bits = values.view(np.int32)
    for slot in range(len(factors)):
        factor, shift = factors[slot], shifts[slot]
        for place in range(kept if factor != 1 or shift != 0 else 0):
            value = np.float32(min(max(values[slot, place] * factor + shift, -LARGEST), LARGEST))
            value = value if value != 0 else np.float32(-0.0)
            values[slot, place] = value if bits[slot, place] else np.float32(0)


@kernel
def _measure(values: Singles, relevance: Singles, width: int, kept: int, norms: Singles) -> None:
    for place in range(kept):
        norms[place] = 0
    for slot in range(width):
        share = relevance[slot]
        for place in range(kept):
            norms[place] += share * values[slot, place] ** 2


def room_for(count: int) -> int:
    """A power of two and a little, so that the lines of a table do not all meet in the processor's cache."""
    return (1 << max(count - 1, 15).bit_length()) + 16


def enlarged(array: NDArray[Any], *shape: int) -> NDArray[Any]:
    if all(side <= have for side, have in zip(shape, array.shape, strict=True)):
        return array
    larger = np.zeros(tuple(map(max, shape, array.shape)), array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


class Window:
    """Once it is full the oldest lesson goes, unless its label has few others here."""

    def __init__(self, capacity: int, classifies: bool) -> None:
        self.capacity, self._classifies = capacity, classifies
        self.width = self._labels = 0
        # A line per slot, with a place per lesson.
        self.values: Singles = np.zeros((0, 0), np.float32)
        self.lessons: Singles = np.zeros((2, 0), np.float32)
        self._norms: Singles = np.zeros(0, np.float32)
        # How much each slot counts in a distance.
        self._relevance = np.ones(MAX_SLOTS, np.float32)
        self._census = Table()
        self._clock = np.zeros(_PLACES + RECENT, np.int64)

    @property
    def seen(self) -> int:
        return int(self._clock[_LESSONS])

    @property
    def kept(self) -> int:
        return min(self.seen, self.capacity)

    @property
    def latest(self) -> int:
        """The place of the last lesson."""
        return int(self._clock[_CURSOR])

    def grow_to(self, width: int, labels: int, coming: int) -> None:
        self.width, self._labels = width, labels
        self._census.grow_to(labels, 2)
        places = room_for(min(self.seen + coming, self.capacity))
        if width > len(self.values) or places > len(self._norms):
            self.values = enlarged(self.values, _lines(width), places)
            self.lessons, self._norms = enlarged(self.lessons, 2, places), enlarged(self._norms, places)

    def run(
        self, rows: Floats, keeping: Floats, targets: Floats, weights: Floats, grouped: NDArray[np.bool_]
    ) -> tuple[Floats, Integers]:
        """Each row's neighbours, among all lessons and then the recent ones, and each lesson's place."""
        neighbours = np.zeros((len(rows), NEAREST + RECENT_NEAREST, 4))
        places = np.empty(len(targets), np.int64)
        spared = _SPARED * self.capacity / max(self._labels, 8) if self._classifies else 0.0
        kept = self.values, self.lessons, self._norms, self._relevance, self._census.array, self._clock
        _run(
            _Kept(*kept, self.capacity, spared), rows, keeping, targets, weights, grouped, neighbours, places
        )
        return neighbours, places

    def neighbours_of(self, rows: Floats) -> Floats:
        return self.run(rows, rows[:0], np.zeros(0), np.zeros(0), np.zeros(0, np.bool_))[0]

    def mute(self, row: Floats, target: float) -> None:
        """Takes the weight off a lesson that has been corrected, if it is still here."""
        lessons, gaps = self.lessons[:, : self.kept], np.empty(self.kept, np.float32)
        _measure_gaps(self.values, self._norms, self._relevance, row, gaps)
        alike = (gaps <= _SAME * (1 + row @ row)) & (lessons[WEIGHT] > 2 / _HEAVIEST)
        found = np.flatnonzero(alike & (lessons[TARGET] == target) if self._classifies else alike)
        if len(found):
            lessons[WEIGHT, found[gaps[found].argmin()]] = 1 / _HEAVIEST

    def restate(self, change: Change) -> None:
        """`weigh` must follow."""
        _restate(self.values, change.factors, change.shifts, self.kept)
        if len(change.freed):
            self.values[change.freed] = 0

    def weigh(self, relevance: Floats) -> None:
        self._relevance[:] = relevance
        _measure(self.values, self._relevance, self.width, self.kept, self._norms)

    def state(self) -> State:
        return {
            "values": self.values[: self.width, : self.kept].copy(),
            "lessons": self.lessons[:, : self.kept].copy(),
            "norms": self._norms[: self.kept],
            "relevance": self._relevance,
            "clock": self._clock,
            "taught": self._census.state()[:, _TAUGHT].copy(),
        }

    def restore(self, state: Any, width: int, labels: int) -> None:
        self._clock = read_array(state, "clock", (_PLACES + RECENT,), np.int64, low=0, high=1 << 53)
        kept = self.kept
        if self._clock[_CURSOR:].max() >= max(kept, 1):
            raise BadState("clock points outside the window")
        self.grow_to(width, labels, 0)
        self.values[:width, :kept] = read_array(state, "values", (width, kept), np.float32)
        self.lessons[:, :kept] = lessons = read_array(state, "lessons", (2, kept), np.float32)
        read_array({"weights": lessons[WEIGHT]}, "weights", (kept,), np.float32, low=0.5 / _HEAVIEST)
        if self._classifies:
            read_array({"labels": lessons[TARGET]}, "labels", (kept,), np.float32, low=0, high=labels - 1)
            self._census.array[:labels, _KEPT] = np.bincount(lessons[TARGET].astype(np.int64), None, labels)
        self._census.array[:labels, _TAUGHT] = (
            read_array(state, "taught", (labels,), low=0, high=2.0**53)
            if "taught" in state
            else self._census.array[:labels, _KEPT]
        )
        self._norms[:kept] = read_array(state, "norms", (kept,), np.float32, low=0)
        self._relevance = read_array(state, "relevance", (MAX_SLOTS,), np.float32, low=0, high=_HEAVIEST)

    def memory(self, columns: int, labels: int, kept: int) -> int:
        tables = 4 * (_lines(min(columns, MAX_SLOTS)) + 3) * room_for(kept) + Table.memory(labels, 2)
        return tables + self._relevance.nbytes + self._clock.nbytes


def _lines(width: int) -> int:
    return -(-width // 8) * 8
