"""Turns samples into dense rows of bounded width, all on one scale.

A number gets a slot at its first lesson, and a category at its second, so ids get none. A column that has
vanished gives its slot back. Once all are taken, further numbers are added onto them with random signs,
which roughly keeps distances.

The SDK's scale moves with every lesson, and far if the lessons are sorted. Rows stay on the scale of the last
review, so that those which are kept can be moved along at the next. A missing number must stay at the mean,
so it is +0, and one that is there but happens to be zero is −0.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import BadState, Floats, Integers, RawEntries, Standardised, State, Table, kernel, read_array

MAX_SLOTS = 256
# Rows hold numbers up to here, so that a new scale can tell them apart. Their squares still fit in 32 bits.
LARGEST = 1e15

# Of a slot: its column plus one, or 0 if it is free; what it holds; its lessons' count, first and last.
_OWNER, _KIND, _USES, _FIRST, _LAST = range(5)
# And the scale that its values are on, then the latest one.
_CENTRE, _GAIN, _NEXT_CENTRE, _NEXT_GAIN, _ENTRIES = range(5, 10)
_CATEGORY, _NUMBER, _SHARED = range(3)
# A column's slot is stored plus one. These two mean that it has none.
_UNSEEN, _SEEN = 0, -1
# In this many first lessons, each may be the only one of its kind, and a category gets a slot at once.
_INFANCY = 32
_FEW = 8
# A number is gone after this many of its usual gaps, and fewer if slots are short.
_MISSED_TURNS, _MISSED_TURNS_IF_SHORT = 32, 4
# If they are, anything is gone after this many lessons.
_CROWDED_OUT = 128


class Change(NamedTuple):
    """Per slot: a value becomes `value · factor + shift`, and in a freed one 0."""

    factors: Floats
    shifts: Floats
    freed: Integers


@kernel
def _place(
    slots: Floats, slot_of: Floats, now: int, entries: RawEntries, values: Floats, rows: Floats, kept: Floats
) -> None:
    """Fills `rows` as the samples are asked, and as many of `kept` as they are once they are lessons."""
    offsets, columns, fields, raw, centres, gains = entries
    width, free = rows.shape[1], 0
    for sample in range(len(rows)):
        while free < width and slots[free, _OWNER] > 0:
            free += 1
        learns = sample < len(kept)
        now += learns
        for entry in range(offsets[sample], offsets[sample + 1]):
            column, value = columns[entry], values[entry]
            slot = int(slot_of[column]) - 1
            if slot >= 0 and slots[slot, _KIND] == _NUMBER:
                value = min(max((raw[entry] - slots[slot, _CENTRE]) * slots[slot, _GAIN], -LARGEST), LARGEST)
                rows[sample, slot] = rows[sample, slot] + value if value != 0 else -0.0
            elif slot >= 0:
                rows[sample, slot] += value
            elif free == MAX_SLOTS and column == fields[entry] and slot_of[column] == _SEEN:
                mixed = np.uint64(column + 1) * np.uint64(0x9E3779B97F4A7C15)
                mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xD6E8FEB86659FD93)
                rows[sample, column % MAX_SLOTS] += value if mixed >> np.uint64(63) else -value
        if not learns:
            continue

        for slot in range(width):
            kept[sample, slot] = rows[sample, slot]
        for entry in range(offsets[sample], offsets[sample + 1]):
            column, is_number = columns[entry], columns[entry] == fields[entry]
            if slot_of[column] <= 0:
                while free < width and slots[free, _OWNER] > 0:
                    free += 1
                if free == width or not (is_number or slot_of[column] == _SEEN or now <= _INFANCY):
                    slot_of[column] = _SEEN
                    if is_number:
                        slots[column % width, _KIND] = _SHARED
                    continue
                slot_of[column] = free + 1
                slots[free, _OWNER], slots[free, _KIND], slots[free, _FIRST] = column + 1, is_number, now
                slots[free, _CENTRE], slots[free, _GAIN] = centres[entry], gains[entry]
                value = (raw[entry] - centres[entry]) * gains[entry] if is_number else values[entry]
                kept[sample, free] = min(max(value, -LARGEST), LARGEST) if value != 0 else -0.0
            slot = int(slot_of[column]) - 1
            slots[slot, _USES] += 1
            slots[slot, _LAST] = now
            slots[slot, _NEXT_CENTRE], slots[slot, _NEXT_GAIN] = centres[entry], gains[entry]
            # The SDK's gain has not seen this number yet, which among the first few may be most of the range.
            if is_number and slots[slot, _USES] <= _FEW and raw[entry] != centres[entry]:
                slots[slot, _NEXT_GAIN] = min(gains[entry], 2 / abs(raw[entry] - centres[entry]))


@kernel
def _review(
    slots: Floats, slot_of: Floats, now: int, patience: int, needed: NDArray[np.bool_], changes: Floats
) -> None:
    """The rows of `changes` get the factors, the shifts, and 1 where a slot is freed."""
    used = 0
    for slot in range(changes.shape[1]):
        used += slots[slot, _OWNER] > 0
    turns, patience = (
        (_MISSED_TURNS, patience) if used < MAX_SLOTS else (_MISSED_TURNS_IF_SHORT, _CROWDED_OUT)
    )
    for slot in range(changes.shape[1]):
        changes[0, slot] = 1
        if slots[slot, _OWNER] == 0:
            continue
        # A category may rest for a season. A number that stays away only blurs the distances.
        idle, gap = (
            now - slots[slot, _LAST],
            (slots[slot, _LAST] - slots[slot, _FIRST] + 1) / slots[slot, _USES],
        )
        gone = slots[slot, _KIND] != _CATEGORY and idle > turns * gap
        if (gone or idle > patience) and not (needed[slot] and used < MAX_SLOTS):
            slot_of[int(slots[slot, _OWNER]) - 1], changes[2, slot] = _SEEN, 1
            for entry in range(_ENTRIES):
                slots[slot, entry] = 0
        elif slots[slot, _KIND] == _NUMBER:
            centre, gain = slots[slot, _NEXT_CENTRE], slots[slot, _NEXT_GAIN]
            changes[0, slot] = gain / slots[slot, _GAIN]
            changes[1, slot] = (slots[slot, _CENTRE] - centre) * gain
            slots[slot, _CENTRE], slots[slot, _GAIN] = centre, gain


class Slots:
    def __init__(self) -> None:
        self.width = 0
        self._slots, self._slot_of = Table(), Table(1)

    def grow_to(self, columns: int) -> None:
        self.width = min(columns, MAX_SLOTS)
        self._slots.grow_to(self.width, _ENTRIES)
        self._slot_of.grow_to(columns)

    def place(self, x: Standardised, seen: int, lessons: int) -> tuple[Floats, Floats]:
        """A row per sample, and for each of the first `lessons` the row to keep."""
        rows, kept = np.zeros((len(x), self.width)), np.empty((lessons, self.width))
        _place(self._slots.array, self._slot_of.array, seen, x.raw_entries, x.values, rows, kept)
        return rows, kept

    def review(self, seen: int, patience: int, needed: NDArray[np.bool_]) -> Change:
        """Takes up the new scale, and frees idle slots but the `needed`, at the latest after `patience`."""
        changes = np.zeros((3, self.width))
        _review(self._slots.array, self._slot_of.array, seen, patience, needed, changes)
        return Change(changes[0], changes[1], changes[2].nonzero()[0])

    def in_use(self) -> Integers:
        return self._slots.array[: self.width, _OWNER].nonzero()[0]

    def uses(self) -> Floats:
        return self._slots.array[: self.width, _USES]

    def own_columns(self) -> Integers:
        """Each slot's column, or −1 if it has none or several."""
        slots = self._slots.array[: self.width]
        return np.where(slots[:, _KIND] == _SHARED, 0, slots[:, _OWNER]).astype(np.int64) - 1

    def state(self) -> State:
        return {"slots": self._slots.state(), "met": self._slot_of.state() != _UNSEEN}

    def restore(self, state: Any, columns: int) -> None:
        self.grow_to(columns)
        self._slots.restore(state, "slots", self.width, _ENTRIES)
        owners = state["slots"][:, _OWNER]
        if ((owners < 0) | (owners > columns) | (owners % 1 != 0)).any():
            raise BadState("a slot belongs to no column")
        self._slot_of.array[:columns] = np.where(
            read_array(state, "met", (columns,), np.bool_), _SEEN, _UNSEEN
        )
        self._slot_of.array[owners[owners > 0].astype(np.int64) - 1] = owners.nonzero()[0] + 1

    @staticmethod
    def memory(columns: int) -> int:
        return Table.memory(min(columns, MAX_SLOTS), _ENTRIES) + Table.memory(columns)
