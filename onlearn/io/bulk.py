"""Arrow's parser and numpy, for tables that are long enough to repay their import."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from onlearn.protocol.spelling import ABSENT

_ABSENT = [spelling for text in ABSENT for spelling in (text, text.upper())]
_TAIL_BYTES = 8


class TextColumn(NamedTuple):
    distinct: list[str]
    # For each row, the place of its cell among those.
    places: list[int]


class ColumnParser:
    """For lines of `width` cells without quotes. The `features` are numbers, and all other cells text."""

    def __init__(self, width: int, features: Sequence[int], separator: str, mark: str) -> None:
        self._names, self._features = list(map(str, range(width))), features
        self._others = sorted(set(range(width)) - set(features))
        self._splitting = pyarrow.csv.ParseOptions(
            delimiter=separator, quote_char=False, ignore_empty_lines=False
        )
        types = dict.fromkeys(self._names, pa.dictionary(pa.int32(), pa.string()))
        self._converting = pyarrow.csv.ConvertOptions(
            column_types=types | {str(place): pa.float64() for place in features},
            null_values=_ABSENT,
            decimal_point=mark,
            check_utf8=False,
        )

    def parse(self, text: str) -> tuple[bytes, dict[int, TextColumn]] | None:
        """The numbers, packed by row, and the other columns. None unless every row is plain."""
        data = text.encode()
        reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data), column_names=self._names)
        try:
            (rows,) = pyarrow.csv.read_csv(
                pa.py_buffer(data), reading, self._splitting, self._converting
            ).to_batches()
        except ValueError:
            return None
        columns = rows.select(self._features)
        numbers = np.asarray(columns.to_tensor(null_to_nan=True))
        if not (is_finite := np.isfinite(numbers)).all():
            # Arrow takes "inf" for a number, and a blank line for a row.
            missing = sum(column.null_count for column in columns.columns)
            if np.count_nonzero(~is_finite) > missing or not is_finite.any(axis=1).all():
                return None
        return numbers.tobytes(), {place: _text_column(rows.column(place)) for place in self._others}


def _text_column(column: pa.DictionaryArray) -> TextColumn:
    # Arrow's `to_numpy` would import pandas.
    places = np.frombuffer(column.indices.buffers()[1], np.int32, len(column))
    return TextColumn(column.dictionary.to_pylist(), places.tolist())


def last_cells(text: str, separator: str) -> tuple[set[str], int] | None:
    """Of lines without quotes, and the count of those. None unless all are short and follow a separator."""
    data = text.encode(errors="replace")
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    if not len(ends) or ends[0] < _TAIL_BYTES:
        return None
    windows = np.ndarray(len(data) - _TAIL_BYTES + 1, "S8", data, strides=(1,))
    tails = windows[ends - _TAIL_BYTES].view(np.uint8).reshape(-1, _TAIL_BYTES)
    # All before the last separator is blanked, so that the same cell gives the same tail.
    is_inside = np.ones(len(tails), bool)
    for column in tails.T[::-1]:
        column *= is_inside
        is_inside &= column != ord(separator)
    if is_inside.any():
        return None
    distinct = np.unique(tails.view(np.uint64)).view("S8").tolist()
    cells = {tail.decode().partition(separator)[2] for tail in distinct}
    return None if any("\n" in cell for cell in cells) else (cells, len(ends))
