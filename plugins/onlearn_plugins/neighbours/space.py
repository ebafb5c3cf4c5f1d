"""Turns samples into points, and keeps what a step along each column is worth.

Points stay raw, and the scale is applied when two are compared. So an early example is not frozen in
the poor scale of its day, and the order of the lessons hardly matters.
"""

import math
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk import Floats, Integers, Sparse, Table, kernel, read_array

Metric = Annotated[Literal["euclidean", "manhattan"], Meta(description="How distance is measured.")]
Scaling = Annotated[
    bool,
    Meta(
        description="Measures each number by its column's spread, and gives long and short texts "
        "the same weight."
    ),
]

# The SDK's numbers stay within ±LARGEST, and a state holds no NaN.
LARGEST, MISSING = 1e50, -1e60
# A mark is a category or a word: where it is absent it is 0, while an absent number is missing.
UNSEEN, NUMBER, MARK = range(3)
_FACTORS = 2
# One column adds at most this many spreads to a distance, so a wild value cannot drown the others.
_WIDEST_GAP = 10.0
# A column that is nearly always the same has a tiny deviation, which would make far too much of the rest.
_SPREADS_IN_RANGE = 4.0
# The least share of a column's variance that is taken to lie within the labels.
_LEAST_WITHIN = 0.1


@kernel
def _place(
    roles: Floats,
    columns: NDArray[np.int32],
    values: Floats,
    start: int,
    stop: int,
    level: int,
    point: Floats,
) -> bool:
    """Leaves out unseen columns, and says whether there were any. `level` is the norm that becomes 1."""
    for column in range(len(point)):
        point[column] = MISSING if roles[column] == NUMBER else 0.0
    unseen, length = False, 0.0
    for entry in range(start, stop):
        if roles[columns[entry]] == UNSEEN:
            unseen = True
        elif level:
            point[columns[entry]] += math.log1p(abs(values[entry]))
        else:
            point[columns[entry]] = values[entry]
    if level:
        for column in range(len(point)):
            length += point[column] * (point[column] if level == 2 else 1.0)
        length = math.sqrt(length) if level == 2 else length
        for column in range(len(point)):
            point[column] = point[column] / length if length > 0 else 0.0
    return unseen


class Space:
    def __init__(self, metric: str, scale: bool, of_tokens: bool) -> None:
        self.squared = metric == "euclidean"
        self.widest_gap = _WIDEST_GAP if scale else math.inf
        self._scale = scale
        self._level = (1 + self.squared) * (scale and of_tokens)
        self._table = Table()
        self.grow_to(0)

    def grow_to(self, width: int) -> None:
        """A column that has had no lesson counts for nothing, so it may be made ahead of its time."""
        self.roles, self.centres, self.factors = self._table.grow_to(3, width)[:, :width]

    def point(self, x: Sparse, sample: int) -> tuple[Floats, bool]:
        """A sample in the columns that are known, and whether it has others."""
        point = np.empty(len(self.roles))
        start, stop = x.offsets[sample], x.offsets[sample + 1]
        return point, _place(self.roles, x.columns, x.values, start, stop, self._level, point)

    def admit(self, x: Sparse, sample: int) -> Integers:
        """Takes in a sample's new columns, and returns them."""
        entries = np.arange(x.offsets[sample], x.offsets[sample + 1])
        entries = entries[self.roles[x.columns[entries]] == UNSEEN]
        columns: Integers = x.columns[entries].astype(np.int64)
        numbers = columns == x.fields[entries]
        self.roles[columns] = np.where(numbers, NUMBER, MARK)
        self.centres[columns] = np.where(numbers, x.values[entries], 0.0)
        self.factors[columns] = np.where(numbers, not self._scale, 1.0)
        return columns

    def survey(self, points: Floats, slots: Integers, labels: Floats | None) -> None:
        """Sets the numbers' centres and spreads from these examples; with `labels`, those within one."""
        columns = np.flatnonzero(self.roles == NUMBER)
        # A slice at a time, since a sample may have a million columns.
        for start in range(0, len(columns), 4096):
            some = columns[start : start + 4096]
            centred, self.centres[some], spreads = _describe(points[np.ix_(some, slots)])
            if labels is not None:
                spreads *= np.sqrt(_LEAST_WITHIN + (1 - _LEAST_WITHIN) * _within(centred, labels))
            if self._scale:
                self.factors[some] = (spreads > 0) / np.maximum(spreads, 1 / LARGEST)

    def length(self, distances: Floats) -> Floats:
        """Euclidean distances are compared as their squares."""
        return np.sqrt(distances) if self.squared else distances

    def state(self) -> Floats:
        return self._table.state()

    def restore(self, state: Any, name: str, width: int) -> None:
        saved = read_array(state, name, (3, width), low=-2 * LARGEST, high=2 * LARGEST)
        read_array({name: saved[_FACTORS]}, name, (width,), low=0)
        self._table.restore(state, name, 3, width)
        self.grow_to(width)


def _describe(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Per row: the values less their mean, with the most extreme moved in; that mean; and the spread."""
    ranked = np.sort(values, axis=1)
    rows, last = np.arange(len(values)), values.shape[1] - 1
    known = values != MISSING
    counts = known.sum(axis=1)
    first = np.minimum(last + 1 - counts, last)
    trimmed = np.where(counts < 5, 0, 1 + counts // 200)
    low, high = ranked[rows, first + trimmed], ranked[rows, last - trimmed]
    tame = np.where(known, values.clip(low[:, None], high[:, None]), 0.0)
    means = tame.sum(axis=1) / counts.clip(1)
    centred = np.where(known, tame - means[:, None], 0.0)
    deviations = np.sqrt((centred**2).sum(axis=1) / counts.clip(1))
    ranges = np.where(high > low, high - low, ranked[:, last] - ranked[rows, first])
    return centred, means, np.where(ranges > 0, np.maximum(deviations, ranges / _SPREADS_IN_RANGE), 0.0)


def _within(centred: Floats, labels: Floats) -> Floats:
    """Per row, the share of its variance that the labels do not explain."""
    _, starts, sizes = np.unique(np.sort(labels), return_index=True, return_counts=True)
    sums = np.add.reduceat(centred[:, labels.argsort(kind="stable")], starts, axis=1)
    shares: Floats = 1 - (sums**2 / sizes).sum(axis=1) / (centred**2).sum(axis=1).clip(1e-300)
    return shares.clip(0, 1)
