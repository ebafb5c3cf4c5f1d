"""The columns of one fit. They are numbered and scaled afresh each time, from the training set alone."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk._pipeline.hashing import CATEGORY, NUMBER, WORD, Keyed
from onlearn.sdk._pipeline.scaling import LARGEST
from onlearn.sdk.features import Floats, Integers, Sparse
from onlearn.sdk.learner import State
from onlearn.sdk.names import Names
from onlearn.sdk.state import read_array

# A value is wild if it lies outside the middle 98% of its column by this many times their range.
_REACH = 3.0
# Fewer values than this say too little about what is wild.
_SETTLED = 10
# In deviations. A question may lie far outside the lessons, but its products must stay finite.
_FARTHEST = 1e6
# The length of a sample's words as a vector, as for incremental learners.
_WORDS_LENGTH = 3.0


def standardise(groups: Integers, values: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """The values with wild ones pulled in, and each group's mean and deviation. No group may be empty."""
    order = values.argsort()
    ranked = values[order[groups[order].argsort(kind="stable")]]
    sizes = np.bincount(groups, minlength=count)
    ends = sizes.cumsum()
    outer = np.where(sizes >= _SETTLED, 1 + sizes // 100, 0)
    low, high = ranked[ends - sizes + outer], ranked[ends - 1 - outer]
    # A column that is nearly always the same has all its meaning in the exceptions.
    reach = np.where(high > low, _REACH * (high - low), np.inf)
    within = np.clip(values, low[groups], high[groups])
    tame = np.where(np.abs(values - within) > reach[groups], within, values)
    # Measured from one of its values, a constant column has a deviation of exactly 0.
    means = low + np.bincount(groups, tame - low[groups], count) / sizes
    deviations = np.sqrt(np.bincount(groups, (tame - means[groups]) ** 2, count) / sizes)
    return tame, means, deviations


class Layout:
    """A column per number, category and word, in the order of their first appearance."""

    width: int
    is_number: NDArray[np.bool_]
    is_category: NDArray[np.bool_]
    # A learner sees `(value - centre) * gain`.
    centres: Floats
    gains: Floats

    _keys: NDArray[np.uint64]
    _field_keys: NDArray[np.uint64]
    _by_position: bool

    def name(self, column: int, names: Names) -> str:
        """Such as `x[3]`, `humidity` or `outlook = sunny`."""
        key = int(self._keys[column])
        if self._by_position:
            return names.column(key)
        if self.is_category[column] and key not in names.words:
            return f"{self.field_name(column, names)} = {names.token(key)}"
        return names.token(key)

    def field_name(self, column: int, names: Names) -> str:
        """As `name`, but of a category only its field, such as `outlook`."""
        return names.token(self._field_keys[column]) if self.is_category[column] else self.name(column, names)


class FullLayout(Layout):
    """With what only the SDK uses: making one, saving it, and laying samples out in it."""

    def __init__(self, state: Any, positions: int | None, scaled: bool) -> None:
        """`positions` is the width of the model's vectors, or None if it has hashes."""
        last = None if positions is None else positions - 1
        self._keys = read_array(state, "keys", (None,), np.uint64, high=last)
        self.width = len(self._keys)
        self._field_keys = read_array(state, "field_keys", (self.width,), np.uint64)
        self._roles = read_array(state, "roles", (self.width,), np.uint8, high=WORD)
        self.centres = read_array(state, "centres", (self.width,), low=-2 * LARGEST, high=2 * LARGEST)
        self.gains = read_array(state, "gains", (self.width,), low=0, high=2 * LARGEST)
        self._by_position, self._scaled = positions is not None, scaled
        self._by_key = self._keys.argsort().astype(np.int32)
        self._sorted_keys = self._keys[self._by_key]

        self.is_number = self._roles == NUMBER
        self.is_category = self._roles == CATEGORY
        # For a category, the first column of its field. For a number or a word, its own.
        self._fields = np.arange(self.width, dtype=np.int32)
        categories = self._fields[self.is_category]
        _, firsts, groups = np.unique(self._field_keys[categories], return_index=True, return_inverse=True)
        self._fields[categories] = categories[firsts[groups]]

    @classmethod
    def of(cls, entries: Keyed, positions: int | None, scaled: bool, most: int) -> tuple[Self, Sparse]:
        """The layout of a training set, and its rows. Of hashes, only the `most` commonest get a column."""
        keys, firsts, groups, uses = np.unique(
            entries.keys, return_index=True, return_inverse=True, return_counts=True
        )
        centres, gains = np.zeros(len(keys)), np.ones(len(keys))
        if scaled and (numbers := entries.roles[firsts] == NUMBER).any():
            tame, means, deviations = standardise(groups, entries.values, len(keys))
            entries = entries._replace(values=np.where(numbers[groups], tame, entries.values))
            centres[numbers] = means[numbers]
            gains[numbers] = 1 / np.where(deviations > 1 / LARGEST, deviations, np.inf)[numbers]
        chosen = np.arange(len(keys))
        if positions is None:
            chosen = np.lexsort((firsts, -uses))[:most]
            chosen = chosen[firsts[chosen].argsort()]
        state = {
            "keys": keys[chosen],
            "field_keys": entries.fields[firsts[chosen]],
            "roles": entries.roles[firsts[chosen]],
            "centres": centres[chosen],
            "gains": gains[chosen],
        }
        layout = cls(state, positions, scaled)
        return layout, layout.rows(entries)

    def rows(self, entries: Keyed) -> Sparse:
        """What has no column is left out."""
        values = entries.values
        if self._scaled and (words := entries.roles == WORD).any():
            values = np.where(words, _level(entries.offsets, np.log1p(np.abs(values)) * words), values)
        places = np.minimum(self._sorted_keys.searchsorted(entries.keys), self.width - 1)
        known = np.flatnonzero(self._sorted_keys[places] == entries.keys) if self.width else places[:0]
        columns, values = self._by_key[places[known]], values[known]
        if self._scaled:
            values = (values - self.centres[columns]) * self.gains[columns]
            values = np.minimum(np.maximum(values, -_FARTHEST), _FARTHEST)
        return Sparse(known.searchsorted(entries.offsets), columns, values, self._fields[columns])

    def state(self) -> State:
        hashes = {"keys": self._keys, "field_keys": self._field_keys, "roles": self._roles}
        return {**hashes, "centres": self.centres, "gains": self.gains}

    @staticmethod
    def memory(width: int) -> int:
        return 51 * width


def _level(offsets: Integers, amounts: Floats) -> Floats:
    """Gives long and short texts the same length."""
    samples = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
    lengths = np.sqrt(np.bincount(samples, amounts**2))
    levelled: Floats = amounts * _WORDS_LENGTH / np.maximum(lengths, 1 / LARGEST)[samples]
    return levelled
