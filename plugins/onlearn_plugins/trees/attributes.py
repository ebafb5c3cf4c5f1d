"""Samples as trees and rules see them: one value per attribute.

An attribute is a number, the count of a word, or a field of categories, whose value is the category's
column. Every test has the form `low < value <= high`, which a missing value (NaN) fails.
"""

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import BadState, Floats, Integers, Layout, Names, Sparse, read_array

# Beyond every number that a learner is given.
OPEN = 1e300
# Text has far more words than a table of samples by words has room for.
_MOST_ATTRIBUTES = 512


class Attributes:
    def __init__(self, layout: Layout, columns: Integers) -> None:
        """`columns` has the first column of each attribute."""
        self._layout, self.columns = layout, columns
        self.is_category: NDArray[np.bool_] = layout.is_category[columns]
        self._is_word = ~(self.is_category | layout.is_number[columns])
        self._of_field = np.full(layout.width, -1)
        self._of_field[columns] = np.arange(len(columns))

    def __len__(self) -> int:
        return len(self.columns)

    @classmethod
    def commonest(cls, layout: Layout, rows: Sparse) -> "Attributes":
        """All attributes, unless there are very many that most samples lack."""
        uses = np.bincount(rows.fields, minlength=layout.width)
        most = max(_MOST_ATTRIBUTES, 2 * len(rows.fields) // len(rows))
        chosen = (-uses).argsort(kind="stable")[:most]
        return cls(layout, np.sort(chosen[uses[chosen] > 0]))

    @classmethod
    def load(cls, layout: Layout, model: object) -> "Attributes":
        columns = read_array(model, "attributes", (None,), np.int64, low=0, high=layout.width - 1)
        if (np.diff(columns) <= 0).any():
            raise BadState("attributes must be in order")
        return cls(layout, columns)

    def table(self, rows: Sparse) -> Floats:
        """A row per attribute, and a column per sample."""
        table = np.empty((len(self), len(rows)))
        table[:] = np.where(self._is_word, 0.0, np.nan)[:, None]
        attributes, samples = self._of_field[rows.fields], np.arange(len(rows)).repeat(np.diff(rows.offsets))
        values = np.where(self._layout.is_category[rows.columns], rows.columns, rows.values)
        used = attributes >= 0
        table[attributes[used], samples[used]] = values[used]
        return table

    @staticmethod
    def table_memory(samples: int, entries: int, width: int) -> int:
        return 8 * min(samples * width, max(samples * _MOST_ATTRIBUTES, 2 * entries))

    def check_tests(self, attributes: Integers, highs: Floats) -> None:
        categories = highs[self.is_category[attributes]]
        if ((categories < 0) | (categories >= self._layout.width)).any():
            raise BadState("a test names a category that there is not")

    def lacks(self, attribute: int, value: float) -> bool:
        """Whether the sample has no such field or word, and so cannot lend it a name."""
        return bool(np.isnan(value) or (self._is_word[attribute] and value == 0))

    def name(self, attribute: int, names: Names) -> str:
        return self._layout.field_name(int(self.columns[attribute]), names)

    def describe(self, attribute: int, low: float, high: float, names: Names) -> str:
        if self.is_category[attribute]:
            return self._layout.name(int(high), names)
        name = self.name(attribute, names)
        if self._is_word[attribute]:
            if high < 1:
                return f"not {name}"
            if high >= OPEN and 0 <= low < 1:
                return name
            name = f"count({name})"
        if low <= -OPEN:
            return f"{name} is known" if high >= OPEN else f"{name} <= {high:.10g}"
        return f"{name} > {low:.10g}" if high >= OPEN else f"{low:.10g} < {name} <= {high:.10g}"


def halfway(below: Floats, above: Floats) -> Floats:
    """Between two neighbouring floats, the mean may round up to the one that it should leave out."""
    middle = (below + above) / 2
    return np.where(middle < above, middle, below)
