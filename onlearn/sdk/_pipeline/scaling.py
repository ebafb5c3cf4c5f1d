"""A running mean and deviation per column that a wild value cannot ruin.

Two guards work together. The lowest and the highest value so far wait outside the sums, which
protects the first rows, when nothing is known yet. Later, a value enters the sums from no further
than `_REACH` deviations away, so that only a lasting change moves the scale.

Standardised, the rare 1 of a 0/1 column would outweigh all else, and every 0 would be a small number to
learn from. So a learner may ask for such columns as they are, like the categories that they stand for.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk.compiling import inline_kernel, kernel
from onlearn.sdk.features import Entries, Floats, Integers, Sparse
from onlearn.sdk.state import read_array
from onlearn.sdk.table import Table

# Numbers are cut to this size, so that sums of their products stay finite.
LARGEST = 1e50

_STATS = 7
_SEEN, _LOW, _HIGH, _MEAN, _SQUARES, _DEVIATION, _NOT_BITS = range(_STATS)
# A 0/1 column stays one despite this share of other values.
_STRAYS = 0.01
_CLIP = 6.0
_REACH = 12.0
# Fewer values than this say too little about the deviation to hold the next one back.
_SETTLED = 8
# From this many samples on, it is worth seeing whether they are whole rows.
_BATCH = 64


class RawEntries(NamedTuple):
    """The same as `Entries` for a `Standardised`, with the raw values in place of the scaled ones."""

    offsets: Integers
    columns: NDArray[np.int32]
    fields: NDArray[np.int32]
    raw: Floats
    centres: Floats
    gains: Floats


@dataclass(frozen=True, slots=True)
class Standardised(Sparse):
    """For a learner that `sees_raw`: to tell a wild number, or to bring kept samples to today's scale."""

    # Per entry that is a number: `(raw − centre) · gain` is about its value, but is not cut at any limit.
    raw: Floats
    centres: Floats
    gains: Floats

    @property
    def raw_entries(self) -> RawEntries:
        """Its arrays with the raw values, to pass to a kernel."""
        return RawEntries(self.offsets, self.columns, self.fields, self.raw, self.centres, self.gains)

    def __getitem__(self, run: slice) -> Self:
        start, stop, _ = run.indices(len(self))
        entries = self.columns, self.values, self.fields, self.raw, self.centres, self.gains
        return type(self)(self.offsets[start : stop + 1], *entries)

    def only(self, entries: Integers) -> Self:
        """One sample that is made of these entries."""
        parts = self.columns, self.values, self.fields, self.raw, self.centres, self.gains
        return type(self)(np.array([0, len(entries)]), *[part[entries] for part in parts])  # type: ignore[arg-type]


@kernel
def _standard(stats: Floats, column: int, value: float) -> float:
    if column >= len(stats):
        return 0.0
    distance, deviation = value - stats[column, _MEAN], stats[column, _DEVIATION]
    seen = stats[column, _SEEN]
    if seen == 0 or distance == 0:
        return 0.0
    if deviation == 0:
        return math.copysign(1.0, distance)
    # Among n values, none lies more than √n deviations from their mean.
    limit = _CLIP if seen >= _CLIP**2 else math.sqrt(seen)
    return float(min(max(distance / deviation, -limit), limit))


@kernel
def _observe(stats: Floats, column: int, value: float) -> None:
    stats[column, _SEEN] += 1
    stats[column, _NOT_BITS] += value != 0 and value != 1
    count = stats[column, _SEEN] - 2
    low, high, mean = stats[column, _LOW], stats[column, _HIGH], stats[column, _MEAN]
    if count < 0:
        stats[column, _LOW] = stats[column, _HIGH] = stats[column, _MEAN] = value
        return
    stats[column, _LOW], stats[column, _HIGH] = min(low, value), max(high, value)
    if count == 0:
        stats[column, _MEAN] = value if abs(value) < abs(mean) else mean
        return
    distance = min(max(value, low), high) - mean
    reach = _REACH * stats[column, _DEVIATION]
    if count > _SETTLED and reach > 0:
        distance = min(max(distance, -reach), reach)
    share = 1 / count
    stats[column, _MEAN] = mean + distance * share
    stats[column, _SQUARES] += distance * distance * (1 - share)
    stats[column, _DEVIATION] = math.sqrt(stats[column, _SQUARES] * share)


@kernel
def _centre_and_gain(stats: Floats, column: int, value: float) -> tuple[float, float]:
    """Unlike the deviation, the gain is usable from the first value on."""
    if column >= len(stats) or stats[column, _SEEN] == 0:
        return value, 1 / max(abs(value), 1.0)
    centre, spread = stats[column, _MEAN], stats[column, _DEVIATION]
    if spread == 0 or stats[column, _SEEN] < _SETTLED:
        spread = (stats[column, _HIGH] - stats[column, _LOW]) / 2
    return centre, 1 / (spread if spread > 1 / LARGEST else max(abs(centre), 1.0))


@kernel
def _standardise(
    stats: Floats, given: Entries, learn: bool, keep_bits: bool, scaled: Floats, rules: Floats
) -> None:
    """If `rules` has room, its two rows get each number's centre and gain."""
    offsets, columns, values, fields = given
    for sample in range(len(offsets) - 1):
        # Unsigned indices spare numba a test for negative ones at every access.
        entries = range(np.uint64(offsets[sample]), np.uint64(offsets[sample + 1]))
        for entry in entries:
            column: Any = np.uint32(columns[entry])
            value = values[entry]
            if column != fields[entry]:
                scaled[entry] = value
                continue
            is_bit = value == 0 or value == 1
            of_bits = keep_bits and column < len(stats) and (is_bit or stats[column, _SEEN] > 0)
            of_bits = of_bits and stats[column, _NOT_BITS] <= _STRAYS * stats[column, _SEEN]
            scaled[entry] = value if of_bits and is_bit else _standard(stats, column, value)
            if rules.size:
                rule = (0.0, 1.0) if of_bits else _centre_and_gain(stats, column, value)
                rules[0, entry], rules[1, entry] = rule
        if learn:
            for entry in entries:
                column = np.uint32(columns[entry])
                if column == fields[entry]:
                    _observe(stats, column, values[entry])


@kernel
def _are_whole_and_settled(stats: Floats, given: Entries, keep_bits: bool) -> bool:
    """Whether each sample is the same row of numbers, none of which needs the rules for a column's start."""
    offsets, columns, _, fields = given
    width = offsets[1] - offsets[0]
    for column in range(width):
        if column >= len(stats) or stats[column, _SEEN] < _CLIP**2:
            return False
        # It would be a 0/1 column, at least if all these values were 0 or 1.
        if keep_bits and stats[column, _NOT_BITS] <= _STRAYS * (stats[column, _SEEN] + len(offsets)):
            return False
    differences = 0
    for sample in range(len(offsets) - 1):
        if offsets[sample + 1] - offsets[sample] != width:
            return False
        for column in range(width):
            entry = np.uint64(offsets[sample] + column)
            differences |= (columns[entry] ^ column) | (fields[entry] ^ column)
    return bool(width > 0 and differences == 0)


@inline_kernel
def _learn_whole_rows(stats: Floats, rows: Floats, scaled: Floats) -> None:
    """`_standard` and `_observe` for such samples, to the last bit, in a loop that uses vector instructions.

    `stats` has a row for each statistic here.
    """
    seen, lows, highs, means = stats[_SEEN], stats[_LOW], stats[_HIGH], stats[_MEAN]
    squares, deviations, not_bits = stats[_SQUARES], stats[_DEVIATION], stats[_NOT_BITS]
    for sample in range(len(rows)):
        for at in range(rows.shape[1]):
            value, low, high = rows[sample, at], lows[at], highs[at]
            mean, deviation = means[at], deviations[at]
            distance = value - mean
            standard = min(max(distance / deviation, -_CLIP), _CLIP)
            standard = standard if deviation else math.copysign(1.0, distance)
            scaled[sample, at] = standard if distance else 0.0

            seen[at] += 1
            not_bits[at] += (value != 0) & (value != 1)
            lows[at], highs[at] = min(low, value), max(high, value)
            distance, reach = min(max(value, low), high) - mean, _REACH * deviation
            distance = min(max(distance, -reach), reach) if reach > 0 else distance
            share = 1 / (seen[at] - 2)
            means[at] = mean + distance * share
            squares[at] += distance * distance * (1 - share)
            deviations[at] = math.sqrt(squares[at] * share)


@kernel
def _standardise_targets(stats: Floats, targets: Floats, learn: bool, out: Floats) -> None:
    for sample in range(len(targets)):
        target = min(max(targets[sample], -LARGEST), LARGEST)
        out[0, sample] = _standard(stats, 0, target)
        out[1, sample], out[2, sample] = stats[0, _MEAN], stats[0, _DEVIATION]
        if learn:
            _observe(stats, 0, target)


def _check(state: Any, name: str, width: int) -> None:
    stats = read_array(state, name, (width, _STATS), low=-(LARGEST**3), high=LARGEST**3)
    read_array({name: stats[:, [_SEEN, _SQUARES, _DEVIATION]]}, name, (width, 3), low=0)


class Scale:
    """Standardises each number by the samples before it."""

    def __init__(self, keep_bits: bool = False, keep_raw: bool = False) -> None:
        self._stats = Table()
        self._keep_bits, self._keep_raw = keep_bits, keep_raw

    def apply(self, features: Sparse, width: int, *, learn: bool) -> Sparse:
        stats = self._stats.grow_to(width, _STATS)
        scaled = np.empty(len(features.values))
        rules = np.zeros((2, len(scaled) * self._keep_raw))
        is_batch = learn and not self._keep_raw and len(features) >= _BATCH
        if is_batch and _are_whole_and_settled(stats, features.entries, self._keep_bits):
            own, count = slice(features.offsets[0], features.offsets[-1]), len(features)
            rows = features.values[own].reshape(count, -1)
            by_statistic = stats[: rows.shape[1]].T.copy()
            _learn_whole_rows(by_statistic, rows, scaled[own].reshape(count, -1))
            stats[: rows.shape[1]] = by_statistic.T
        else:
            _standardise(stats, features.entries, learn, self._keep_bits, scaled, rules)
        if self._keep_raw:
            return Standardised(
                features.offsets, features.columns, scaled, features.fields, features.values, *rules
            )
        return Sparse(features.offsets, features.columns, scaled, features.fields)

    def state(self, width: int) -> Floats:
        return self._stats.state() if width else np.zeros((0, _STATS))

    def restore(self, state: Any, name: str, width: int) -> None:
        _check(state, name, width)
        self._stats.restore(state, name, width, _STATS)

    @staticmethod
    def memory(width: int) -> int:
        return Table.memory(width, _STATS)


class TargetScale:
    """The same for regression targets, with the way back from a learner's answers."""

    def __init__(self) -> None:
        self._stats = np.zeros((1, _STATS))

    def apply(self, targets: Floats, *, learn: bool) -> Floats:
        """Three rows: the standardised targets, and the mean and the deviation that each one met."""
        out = np.empty((3, len(targets)))
        _standardise_targets(self._stats, targets, learn, out)
        return out

    def undo(self, answers: Floats) -> Floats:
        values: Floats = answers * self._stats[0, _DEVIATION] + self._stats[0, _MEAN]
        return values

    def mean(self) -> Floats | None:
        return self._stats[:, _MEAN] if self._stats[0, _SEEN] else None

    def state(self) -> Floats:
        return self._stats

    def restore(self, state: Any, name: str) -> None:
        _check(state, name, 1)
        self._stats = read_array(state, name, (1, _STATS))
