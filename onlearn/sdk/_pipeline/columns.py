"""Numbers the hashes that a model has learned from, in bounded memory.

The first hashes get a column each. Once half the capacity is taken, later ones share the other
half, so a new field can still be learned after a million ids have gone by. Numbers, tokens and
fields never share a column with each other.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk._pipeline.hashing import NUMBER, WORD, Keyed
from onlearn.sdk._pipeline.scaling import LARGEST
from onlearn.sdk.compiling import kernel
from onlearn.sdk.errors import BadState
from onlearn.sdk.features import Entries, Floats, Integers, Sparse
from onlearn.sdk.learner import State
from onlearn.sdk.state import read_array

Hashes = NDArray[np.uint64]
Indices = NDArray[np.int32]

# The low two bits of a stored key.
_OF_NUMBER, _OF_TOKEN, _OF_FIELD = np.uint64(0), np.uint64(1), np.uint64(2)
_TWO = np.uint64(2)
_SCATTER = np.uint64(0x9E3779B97F4A7C15)
# Up to this many entries, supposing that all are new costs less than finding out.
FEW_ENTRIES = 256
# The length of a sample's words as a vector, when scaled: they weigh as much as several numbers.
_WORDS_LENGTH = 3.0


@kernel
def _slot(slots: Indices, keys: Hashes, key: np.uint64) -> int:
    """Where `key` is, or would go. At least half the slots are free, so the search ends."""
    mask = len(slots) - 1
    slot = int(np.int64((key * _SCATTER) >> np.uint64(32))) & mask
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _index(slots: Indices, keys: Hashes, count: int) -> None:
    for column in range(count):
        slots[_slot(slots, keys, keys[column])] = column


@kernel
def _column(
    slots: Indices, keys: Hashes, count: int, capacity: int, hashed: np.uint64, tag: np.uint64, add: bool
) -> int:
    """The column of a hash. That is `count` if it was just added, and -1 if it has none."""
    key = hashed << _TWO | tag
    slot = _slot(slots, keys, key)
    if slots[slot] < 0 and count >= capacity // 2:
        shared = max(capacity // 16 * (6 if tag == _OF_TOKEN else 1), 1)
        key = (hashed % np.uint64(shared)) << _TWO | tag
        slot = _slot(slots, keys, key)
    if slots[slot] < 0 and add and count < min(len(keys), capacity):
        keys[count] = key
        slots[slot] = count
    return int(slots[slot])


@kernel
def _place(
    slots: Indices,
    keys: Hashes,
    count: int,
    capacity: int,
    add: bool,
    keep: bool,
    source: Keyed,
    placed_entries: Entries,
) -> int:
    new_offsets, columns, values, fields = placed_entries
    offsets, hashes, field_hashes, amounts, roles = source
    placed, first_new = 0, count
    for sample in range(len(offsets) - 1):
        for entry in range(offsets[sample], offsets[sample + 1]):
            tag = _OF_NUMBER if roles[entry] == NUMBER else _OF_FIELD
            column = field = _column(slots, keys, count, capacity, field_hashes[entry], tag, add)
            count = max(count, field + 1)
            if roles[entry] != NUMBER:
                column = _column(slots, keys, count, capacity, hashes[entry], _OF_TOKEN, add)
                count = max(count, column + 1)
            if column >= 0 and field >= 0:
                columns[placed], values[placed], fields[placed] = column, amounts[entry], field
                placed += 1
        new_offsets[sample + 1] = placed
        # Newest first, which leaves every other key's search path as it was.
        while not keep and count > first_new:
            count -= 1
            slots[_slot(slots, keys, keys[count])] = -1
    return count


@kernel
def _level_words(offsets: Integers, values: Floats, roles: NDArray[np.uint8]) -> None:
    """Damps repeats, and gives long and short texts the same length."""
    for sample in range(len(offsets) - 1):
        square = 0.0
        for entry in range(offsets[sample], offsets[sample + 1]):
            if roles[entry] == WORD:
                values[entry] = math.log1p(abs(values[entry]))
                square += values[entry] ** 2
        for entry in range(offsets[sample], offsets[sample + 1]):
            if roles[entry] == WORD and square > 0:
                values[entry] *= _WORDS_LENGTH / math.sqrt(square)


@kernel
def _mark_unknown(slots: Indices, keys: Hashes, wanted: Hashes, unknown: NDArray[np.bool_]) -> None:
    for entry in range(len(wanted)):
        unknown[entry] = slots[_slot(slots, keys, wanted[entry])] < 0


class Columns:
    """A hash table from hash to column. Only the keys are saved, so no saved index is ever followed."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.count = 0
        self._keys: Hashes = np.zeros(0, np.uint64)
        self._slots: Indices = np.full(1, -1, np.int32)

    def place(self, entries: Keyed, *, add: bool, level: bool, keep: bool = True) -> Sparse:
        """Unless `add`, unknown hashes are left out. Unless `keep`, new columns last for one sample."""
        if add:
            self._reserve(self.foresee(entries))
        amounts = np.maximum(np.minimum(entries.values, LARGEST), -LARGEST)
        if level:
            _level_words(entries.offsets, amounts, entries.roles)
        size, offsets = len(amounts), np.zeros(len(entries.offsets), np.int64)
        placed = Entries(offsets, np.empty(size, np.int32), np.empty(size), np.empty(size, np.int32))
        source = Keyed(entries.offsets, entries.keys, entries.fields, amounts, entries.roles)
        self.count = _place(self._slots, self._keys, self.count, self.capacity, add, keep, source, placed)
        return Sparse(*placed)

    def copy(self) -> "Columns":
        twin = Columns(self.capacity)
        twin.count, twin._keys, twin._slots = self.count, self._keys.copy(), self._slots.copy()
        return twin

    def foresee(self, entries: Keyed) -> int:
        """A ceiling on `count` after these entries are added."""
        if len(entries.keys) <= FEW_ENTRIES:
            return self.at_most(len(entries.keys))
        numbers = entries.roles == NUMBER
        wanted = np.concatenate(
            [
                entries.keys << _TWO | np.where(numbers, _OF_NUMBER, _OF_TOKEN),
                entries.fields[~numbers] << _TWO | _OF_FIELD,
            ]
        )
        unknown = np.empty(len(wanted), np.bool_)
        _mark_unknown(self._slots, self._keys, wanted, unknown)
        return min(self.count + len(np.unique(wanted[unknown])), self.capacity)

    def at_most(self, entries: int) -> int:
        """The `count` if every entry were new, and of a new field too."""
        return min(self.count + 2 * entries, self.capacity)

    def names(self, words: Mapping[int, str]) -> Callable[[int], str]:
        """A column's name, given the text of some hashes. Shared columns have none."""
        # A key has lost the top two bits of its hash.
        by_key = {hashed % (1 << 62): word for hashed, word in words.items()}

        def name(column: int) -> str:
            word = by_key.get(int(self._keys[column]) >> 2) if column < self.count else None
            return word or f"column {column}"

        return name

    def state(self) -> State:
        return {"keys": self._keys[: self.count]}

    def restore(self, state: Any) -> None:
        keys = read_array(state, "keys", (None,), np.uint64)
        if len(keys) > self.capacity or len(np.unique(keys)) < len(keys):
            raise BadState(f"keys must hold at most {self.capacity} hashes, all different")
        self._keys, self.count = keys, len(keys)
        self._rebuild(self.count)

    def memory(self, count: int) -> int:
        return 16 * max(_room(count), len(self._keys))

    def _reserve(self, count: int) -> None:
        if count > len(self._keys):
            self._rebuild(count)

    def _rebuild(self, count: int) -> None:
        keys = np.zeros(_room(count), np.uint64)
        keys[: self.count] = self._keys[: self.count]
        self._keys, self._slots = keys, np.full(2 * len(keys), -1, np.int32)
        _index(self._slots, keys, self.count)


def _room(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()
