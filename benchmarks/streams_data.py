"""The public streams as records, two made from them with wide rows of 0 and 1, and the table of results."""

import csv
import gzip
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

LABELLED = ("elec2", "noaa", "phishing", "segments", "bananas", "shuttle", "letter", "adult", "outdoor")
WIDE = ("adult_bits", "letter_bits")
VALUED = ("trump_approval", "abalone")

Row = dict[str, Any]

# A column with more values than this is cut into quantiles.
_FEW_VALUES, _QUANTILES = 50, 8
_WIDE_ROWS = 10_000


@dataclass(frozen=True)
class Stream:
    name: str
    rows: list[Row]
    ys: list[Any]

    @property
    def regresses(self) -> bool:
        return isinstance(self.ys[0], float)

    def figure(self, answers: list[Any]) -> float:
        """Accuracy in percent, or the mean absolute error. No answer counts as wrong, or as 0."""
        pairs = zip(answers, self.ys, strict=True)
        if self.regresses:
            return float(np.mean([abs((answer or 0.0) - y) for answer, y in pairs]))
        return 100 * sum(bool(answer == y) for answer, y in pairs) / len(self.ys)


class Verdict(NamedTuple):
    subject: str
    figure: str
    target: str
    met: bool


def report(verdicts: Sequence[Verdict]) -> None:
    """Exits with 1 if a target was missed."""
    widths = [max(len(str(verdict[at])) for verdict in verdicts) for at in (0, 1, 2)]
    for *cells, met in verdicts:
        print(*map(str.ljust, map(str, cells), widths), "met" if met else "MISSED", sep="  ")
    sys.exit(not all(verdict.met for verdict in verdicts))


def load(folder: Path, name: str) -> Stream:
    if name in WIDE:
        source = load(folder, name.removesuffix("_bits"))
        return Stream(name, _as_bits(source.rows[:_WIDE_ROWS]), source.ys[:_WIDE_ROWS])
    with gzip.open(folder / "streams" / f"{name}.csv.gz", "rt", newline="") as file:
        header, *lines = csv.reader(file)
    *columns, ys = zip(*lines, strict=True)
    rows = [
        {field: cell for field, cell in zip(header, cells, strict=False) if cell is not None}
        for cells in zip(*map(_typed, columns), strict=True)
    ]
    return Stream(name, rows, list(map(float, ys) if header[-1] == "target" else ys))


def one_hot(row: Row) -> dict[str, float]:
    """For the peers that take only numbers."""
    return dict((f"{name}={x}", 1.0) if isinstance(x, str) else (name, x) for name, x in row.items())


def _typed(cells: tuple[str, ...]) -> list[Any]:
    try:
        return [float(cell) if cell else None for cell in cells]
    except ValueError:
        return [cell or None for cell in cells]


def _as_bits(rows: list[Row]) -> list[Row]:
    """A column for each value of each field. Every row has all of them, the zeros too."""
    blocks = []
    for name in sorted({name for row in rows for name in row}):
        cells = np.array([row.get(name, "") for row in rows])
        if cells.dtype.kind == "f" and len(np.unique(cells)) > _FEW_VALUES:
            cells = np.searchsorted(np.quantile(cells, np.arange(1, _QUANTILES) / _QUANTILES), cells)
        blocks.append(cells[:, None] == np.unique(cells))
    bits = np.hstack(blocks).astype(np.float64)
    names = [f"b{column}" for column in range(bits.shape[1])]
    return [dict(zip(names, row, strict=True)) for row in bits.tolist()]
