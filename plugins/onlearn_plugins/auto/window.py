"""The lessons that `auto` keeps, as dense rows, and the search for a sample's neighbours among them.

A row has a bounded number of slots. A number gets one at its first lesson, and a category at its second,
so ids get none. A column that has vanished gives its slot back. A vector that is wider than a row is
folded into it with random signs, which roughly keeps distances.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import BadState, Floats, Integers, Sparse, State, Table, kernel, read_array

Singles = NDArray[np.float32]
Keys = NDArray[np.int32]

MAX_SLOTS = 256
NEAREST, RECENT_NEAREST, RECENT = 12, 3, 50
# What a kept lesson has beside its values.
TARGET, WEIGHT = range(2)
# What a neighbour has beside those.
DISTANCE = 2
# Of a slot: its column plus one or 0 if free, whether that is a number, and its lessons' count and times.
_OWNER, _IS_NUMBER, _USES, _FIRST, _LAST = range(5)
# Of the window: the lessons so far, where the last one went, and then where each recent one did.
_LESSONS, _CURSOR, _PLACES = range(3)
# A column's slot is stored plus one. These two mean that it has none.
_UNSEEN, _SEEN = 0, -1
# Rare labels may hold on to this share of the window between them, and one alone to an eighth of that.
_SPARED = 0.5
_LARGEST = 1e6
MAX_CAPACITY = 1 << 15
_BLOCK, _AGE, _NO_KEY = 64, np.int32(MAX_CAPACITY - 1), np.int32(np.iinfo(np.int32).max)


class Surroundings(NamedTuple):
    """Per sample: its row, and its neighbours among all and among the recent lessons, nearest first."""

    rows: Floats
    neighbours: Floats


@kernel
def _measure_gaps(values: Singles, norms: Singles, relevance: Floats, row: Floats, gaps: Singles) -> None:
    """Squared distances, as `|r|² − 2·r·x + |x|²`, so that the zeros of x cost nothing."""
    own = 0.0
    for slot in range(len(row)):
        own += relevance[slot] * row[slot] ** 2
    for place in range(len(gaps)):
        gaps[place] = norms[place] + np.float32(own)
    for slot in range(len(row)):
        if row[slot] != 0:
            pull = np.float32(2 * relevance[slot] * row[slot])
            for place in range(len(gaps)):
                gaps[place] -= pull * values[slot, place]
    # What rounding leaves of an exact match is the same for all of them.
    least = np.float32(own * 1e-5)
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
        flat[place] = bits[place] & ~_AGE | (age if age >= 0 else np.int32(age + kept))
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
        place = cursor - (key & _AGE)
        place += kept * (place < 0)
        found[rank, TARGET], found[rank, WEIGHT] = lessons[TARGET, place], lessons[WEIGHT, place]
        found[rank, DISTANCE] = math.sqrt(gaps[place])
        if rank < NEAREST:
            flat[place] = _NO_KEY
            leaders[0, place // _BLOCK] = _least(keys, place // _BLOCK)
        else:
            for at in range(_BLOCK):
                keys[recent, at] = _NO_KEY if keys[recent, at] == key else keys[recent, at]


@kernel
def _run(
    values: Singles,
    lessons: Singles,
    norms: Singles,
    relevance: Floats,
    slots: Floats,
    slot_of: Floats,
    label_counts: Floats,
    clock: Integers,
    capacity: int,
    spared: float,
    folded: bool,
    offsets: Integers,
    columns: NDArray[np.int32],
    x: Floats,
    fields: NDArray[np.int32],
    targets: Floats,
    weights: Floats,
    rows: Floats,
    neighbours: Floats,
) -> None:
    """Looks around every sample, and keeps as many as there are `targets`."""
    width, most = rows.shape[1], min(clock[_LESSONS] + len(targets), capacity)
    gaps, row = np.empty(most, np.float32), np.empty(width)
    keys = np.full((most // _BLOCK + 2, _BLOCK), _NO_KEY)
    leaders = np.full((1, len(keys) - 1), _NO_KEY)
    for sample in range(len(rows)):
        for entry in range(offsets[sample], offsets[sample + 1]):
            column = columns[entry]
            if folded:
                mixed = np.uint64(column + 1) * np.uint64(0x9E3779B97F4A7C15)
                mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xD6E8FEB86659FD93)
                rows[sample, column % width] += x[entry] if mixed >> np.uint64(63) else -x[entry]
            elif slot_of[column] > 0:
                rows[sample, int(slot_of[column]) - 1] += x[entry]
        kept = min(clock[_LESSONS], capacity)
        _measure_gaps(values, norms, relevance, rows[sample], gaps[:kept])
        _search(lessons, clock, gaps[:kept], keys, leaders, neighbours[sample])
        if sample >= len(targets):
            continue

        clock[_LESSONS] += 1
        now, free = clock[_LESSONS], 0
        for slot in range(width):
            row[slot] = rows[sample, slot]
        for entry in range(offsets[sample], offsets[sample] if folded else offsets[sample + 1]):
            column, is_number = columns[entry], columns[entry] == fields[entry]
            if slot_of[column] <= 0:
                while free < width and slots[free, _OWNER] > 0:
                    free += 1
                if free == width or not (is_number or slot_of[column] == _SEEN):
                    slot_of[column] = _SEEN
                    continue
                slot_of[column], row[free] = free + 1, x[entry]
                slots[free, _OWNER], slots[free, _IS_NUMBER], slots[free, _FIRST] = column + 1, is_number, now
            slot = int(slot_of[column]) - 1
            slots[slot, _USES] += 1
            slots[slot, _LAST] = now

        place = kept
        if kept == capacity:
            place = (clock[_CURSOR] + 1) % capacity
            while spared > 0 and label_counts[int(lessons[TARGET, place])] <= spared:
                place = (place + 1) % capacity
            if spared > 0:
                label_counts[int(lessons[TARGET, place])] -= 1
        if spared > 0:
            label_counts[int(targets[sample])] += 1
        clock[_CURSOR] = clock[_PLACES + (now - 1) % RECENT] = place
        lessons[TARGET, place] = targets[sample]
        lessons[WEIGHT, place] = min(max(weights[sample], 1 / _LARGEST), _LARGEST)
        norm = 0.0
        for slot in range(width):
            values[slot, place] = row[slot]
            norm += relevance[slot] * row[slot] ** 2
        norms[place] = norm


@kernel
def _measure(values: Singles, relevance: Floats, width: int, kept: int, norms: Singles) -> None:
    for place in range(kept):
        norms[place] = 0
    for slot in range(width):
        share, line = np.float32(relevance[slot]), values[slot]
        for place in range(kept):
            norms[place] += share * line[place] * line[place]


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

    def __init__(self, capacity: int, classifies: bool, fixed_width: bool) -> None:
        self.capacity, self._classifies, self._fixed_width = capacity, classifies, fixed_width
        self.width = self._columns = self._labels = 0
        # A line per slot, with a place per lesson.
        self.values: Singles = np.zeros((0, 0), np.float32)
        self.lessons: Singles = np.zeros((2, 0), np.float32)
        self._norms: Singles = np.zeros(0, np.float32)
        # How much each slot counts in a distance.
        self.relevance = np.ones(MAX_SLOTS)
        self._slots, self._slot_of, self._label_counts = Table(), Table(1), Table(1)
        self._clock = np.zeros(_PLACES + RECENT, np.int64)

    @property
    def seen(self) -> int:
        return int(self._clock[_LESSONS])

    @property
    def kept(self) -> int:
        return min(self.seen, self.capacity)

    @property
    def folded(self) -> bool:
        return self._fixed_width and self._columns > MAX_SLOTS

    def columns(self) -> Integers:
        """Each slot's column, or −1."""
        return self._slots.array[: self.width, _OWNER].astype(np.int64) - 1

    def live_slots(self) -> Integers:
        return np.arange(self.width) if self.folded else self._slots.array[: self.width, _OWNER].nonzero()[0]

    def fit(self, columns: int, labels: int, coming: int) -> None:
        self._columns, self._labels, self.width = columns, labels, min(columns, MAX_SLOTS)
        self._slot_of.fit(columns)
        self._label_counts.fit(labels)
        lines = len(self._slots.fit(self.width, 5))
        places = room_for(min(self.seen + coming, self.capacity))
        if lines > len(self.values) or places > len(self._norms):
            self.values = enlarged(self.values, lines, places)
            self.lessons, self._norms = enlarged(self.lessons, 2, places), enlarged(self._norms, places)

    def run(self, x: Sparse, targets: Floats, weights: Floats) -> Surroundings:
        rows, neighbours = np.zeros((len(x), self.width)), np.zeros((len(x), NEAREST + RECENT_NEAREST, 3))
        spared = _SPARED * self.capacity / max(self._labels, 8) if self._classifies else 0.0
        kept = self.values, self.lessons, self._norms, self.relevance
        books = self._slots.array, self._slot_of.array, self._label_counts.array, self._clock
        given = x.offsets, x.columns, x.values, x.fields, targets, weights
        _run(*(*kept, *books, self.capacity, spared, self.folded, *given, rows, neighbours))
        return Surroundings(rows, neighbours)

    def free_idle_slots(self) -> Integers:
        owners, is_number, uses, first, last = self._slots.array[: self.width, :5].T
        idle = self.seen - last
        # A category may rest for a season. A number that stays away only blurs the distances.
        longest = 128 if np.count_nonzero(owners) == MAX_SLOTS else self.capacity
        overdue = (is_number > 0) & (idle * uses > 32 * (last - first + 1))
        freed = np.flatnonzero((owners > 0) & (overdue | (idle > longest)))
        if len(freed):
            self._slot_of.array[owners[freed].astype(np.int64) - 1] = _SEEN
            self._slots.array[freed] = self.values[freed] = 0
        return freed

    def weigh(self, relevance: Floats) -> None:
        self.relevance = relevance
        _measure(self.values, relevance, self.width, self.kept, self._norms)

    def state(self) -> State:
        return {
            "values": self.values[: self.width, : self.kept].copy(),
            "lessons": self.lessons[:, : self.kept].copy(),
            "norms": self._norms[: self.kept],
            "relevance": self.relevance,
            "slots": self._slots.array[: self.width, :5].reshape(self.width, 5).copy(),
            "met": self._slot_of.state() != _UNSEEN,
            "clock": self._clock,
        }

    def restore(self, state: Any, columns: int, labels: int) -> None:
        self._clock = read_array(state, "clock", (_PLACES + RECENT,), np.int64, low=0, high=1 << 53)
        self.fit(columns, labels, 0)
        width, kept = self.width, self.kept
        if self._clock[_CURSOR:].max() >= max(kept, 1):
            raise BadState("clock points outside the window")
        bounds = {"low": -_LARGEST, "high": _LARGEST}
        self.values[:width, :kept] = read_array(state, "values", (width, kept), np.float32, **bounds)
        self.lessons[:, :kept] = lessons = read_array(state, "lessons", (2, kept), np.float32, **bounds)
        read_array({"weights": lessons[WEIGHT]}, "weights", (kept,), np.float32, low=0.5 / _LARGEST)
        if self._classifies:
            read_array({"labels": lessons[TARGET]}, "labels", (kept,), np.float32, low=0, high=labels - 1)
            self._label_counts.array[:labels] = np.bincount(lessons[TARGET].astype(np.int64), None, labels)
        self._norms[:kept] = read_array(state, "norms", (kept,), np.float32, low=0)
        self.relevance = read_array(state, "relevance", (MAX_SLOTS,), low=0, high=_LARGEST)
        self._slots.restore(state, "slots", width, 5, low=0)
        owners = state["slots"][:, _OWNER]
        if (owners > columns).any() or (owners % 1).any():
            raise BadState("a slot belongs to no column")
        self._slot_of.array[:columns] = np.where(read_array(state, "met", (columns,), np.bool_), _SEEN, 0)
        self._slot_of.array[owners[owners > 0].astype(np.int64) - 1] = np.flatnonzero(owners) + 1

    def memory(self, columns: int, labels: int, kept: int) -> int:
        width = min(columns, MAX_SLOTS)
        lines = Table.memory(width) // 8 + 3
        books = Table.memory(width, 5) + Table.memory(columns) + Table.memory(labels)
        return 4 * lines * room_for(kept) + books + self.relevance.nbytes + self._clock.nbytes
