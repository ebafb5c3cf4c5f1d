"""Writes predictions as CSV, for a spreadsheet or a join."""

import csv
from collections.abc import Mapping
from typing import IO, Any

from onlearn._text import plain
from onlearn.io.cells import defused

# With more labels than this, only the best one's probability gets a column.
MOST_LABELS = 20
_FIELDS = {
    "classify": ["label", "probability"],
    "transcribe": ["label", "probability"],
    "regress": ["value"],
    "anomaly": ["value", "anomalous"],
}


class ScoreSheet:
    """`about` is the model's description, and `asking` the fields of the requests."""

    def __init__(
        self, file: IO[str], about: Mapping[str, Any], asking: Mapping[str, Any], first: str | None
    ) -> None:
        """`first` names the column that tells the samples apart, if there is one."""
        self._writer, self._has_first = csv.writer(file, lineterminator="\n"), first is not None
        labels = [label for label, _ in about["labels"]]
        self._labels = sorted(labels) if len(labels) <= MOST_LABELS else []
        self._fields = [*_FIELDS.get(about["task"], ["label"])]
        self._fields += ["low", "high"] * bool(asking.get("interval"))
        self._fields += ["action"] * bool(asking.get("losses") or about["losses"])
        self._fields += ["why"] * bool(asking.get("explain"))
        names = [*self._fields, *(f"probability_{label}" for label in self._labels)]
        self.header = [
            *([first] if first else []),
            *(f"predicted_{name}" if name == first else name for name in names),
        ]

    def write(self, cells: list[Any]) -> None:
        self._writer.writerow(map(_cell, cells))

    def add(self, first: str | None, prediction: Mapping[str, Any]) -> None:
        scores = prediction.get("scores") or []
        low, high = prediction.get("interval") or (None, None)
        found = {"probability": scores[0][1] if scores else None, "low": low, "high": high, **prediction}
        cells = [*map(found.get, self._fields), *map(dict(scores).get, self._labels)]
        self.write([first, *cells] if self._has_first else cells)


def _cell(value: Any) -> str:
    if isinstance(value, str | list):
        return defused(value if isinstance(value, str) else plain(value))
    return "" if value is None else plain(value)
