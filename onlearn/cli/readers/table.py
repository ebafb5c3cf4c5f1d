"""Plain CSV: a line of column names, then rows with as many cells, separated by commas."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from onlearn.cli.labels import parse_label
from onlearn.cli.output import counted, note
from onlearn.cli.readers.cells import NUMBER, CellReader, number_reader, undeclared_reader
from onlearn.cli.readers.lines import BadRow, Lines
from onlearn.cli.target import Target
from onlearn.client.batches import Sample
from onlearn.wire.errors import Invalid, suggest
from onlearn.wire.limits import Limits

_USUAL_LABELS = ("label", "class", "target")
_OTHER_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars"}
_HEADER_FIRST = "the first line must name the columns, with no title or comment above it"
_QUOTED_CELL = re.compile(r'(^|,)[ \t]*("(?:[^"]|"")*+"?)[ \t]*')
# What a row becomes, by extractor.
_SHAPES: dict[str, type] = {"record": dict, "vector": list, "text": str}


@dataclass(frozen=True)
class Columns:
    """What the command line says about the columns."""

    label: str | None
    id: str | None
    text: tuple[str, ...]
    missing: tuple[str, ...]


class TableReader:
    """Reads the CSV files of one command, which must agree with each other."""

    def __init__(self, target: Target, columns: Columns, needs_label: bool) -> None:
        self._target, self._columns, self._needs_label = target, columns, needs_label
        self._missing = {"", *columns.missing}
        self._readers: dict[str, CellReader] = {}
        self._order: list[str] = []

    def read(self, lines: Lines, text: Iterable[str]) -> Iterator[Sample]:
        rows = _rows(lines, text)
        header = next(rows, None)
        if header is None:
            return
        shape = self._shape()
        label = self._find_label(header)
        _check_header(header, label)
        if label is None and self._needs_label:
            raise BadRow(self._no_label(header))
        if label is not None and not (self._needs_label or self._columns.label):
            note(f"{lines.name}: leaving out column {header[label]!r} as the label; --label names another")
        id_ = None if self._columns.id is None else _require(header, self._columns.id)
        features = self._features(header, shape, {label, id_})
        unnamed = [place for place, name in enumerate(header) if not name]
        blank = math.nan if shape is list else None

        for cells in rows:
            # Files that were joined end to end repeat their header.
            if cells == header:
                continue
            _check_row(cells, header, unnamed)
            values = [
                blank if cells[place] in self._missing else read(cells[place]) for place, read in features
            ]
            x: Any = values
            if shape is dict:
                x = {
                    header[place]: v for (place, _), v in zip(features, values, strict=True) if v is not None
                }
            elif shape is str:
                x = values[0] or ""
            y = self._label(cells[label]) if label is not None and self._needs_label else None
            yield Sample(x, y, None if id_ is None else cells[id_] or None)

    def _shape(self) -> type:
        name = self._target.extractor["name"]
        if name not in _SHAPES:
            raise BadRow(
                f'this looks like CSV, which cannot feed the extractor {name!r}; use JSON Lines with "x"'
            )
        return _SHAPES[name]

    def _find_label(self, header: list[str]) -> int | None:
        if self._columns.label is not None:
            return _find(header, self._columns.label)
        # Beside an x, a y is more likely a coordinate.
        usual = _USUAL_LABELS if _find(header, "x") is not None else (*_USUAL_LABELS, "y")
        found = [place for place, name in enumerate(header) if name.casefold() in usual]
        if len(found) > 1:
            names = " or ".join(repr(header[place]) for place in found)
            raise BadRow(f"the label could be column {names}; say which with --label")
        return found[0] if found else None

    def _no_label(self, header: list[str]) -> str:
        if len(list(filter(None, header))) == 1:
            return (
                f"this line has no label column and only one name, {''.join(header)[:40]!r}; {_HEADER_FIRST}"
            )
        if self._columns.label is not None:
            return _no_column(header, self._columns.label)
        names = ", ".join(header)[:200]
        return f"no column is called label, class or target; name the label's column with --label ({names})"

    def _features(
        self, header: list[str], shape: type, taken: set[int | None]
    ) -> list[tuple[int, CellReader]]:
        places = {name: place for place, name in enumerate(header) if name and place not in taken}
        if not places:
            raise BadRow("there is no column besides the label and the id")
        if shape is str and len(places) > 1:
            raise BadRow(f"this model takes one column of text besides the label, not {len(places)}")
        if shape is list:
            # A vector's numbers are known only by their place, so the first file sets the order.
            self._order = self._order or list(places)
            if places.keys() != set(self._order):
                raise BadRow(f"the columns differ from the first file's ({', '.join(self._order)[:200]})")
            places = {name: places[name] for name in self._order}
        as_text = {header[_require(header, name)] for name in self._columns.text}
        for name in places.keys() - self._readers.keys():
            self._readers[name] = self._cell_reader(name, shape, name in as_text)
        return [(place, self._readers[name]) for name, place in places.items()]

    def _cell_reader(self, name: str, shape: type, as_text: bool) -> CellReader:
        if shape is list:
            return number_reader(name, "; for columns of text, create the model with the extractor record")
        declared = self._target.extractor.get("fields", {}).get(name)
        if declared == "number":
            return number_reader(name)
        return str if declared or as_text or shape is str else undeclared_reader(name)

    def _label(self, text: str) -> Any:
        if text in self._missing:
            raise BadRow("the label is missing; fill it in or remove the row")
        try:
            return parse_label(text, self._target.label_type)
        except Invalid as error:
            raise BadRow(error.message) from None


def _rows(lines: Lines, text: Iterable[str]) -> Iterator[list[str]]:
    csv.field_size_limit(Limits().request_bytes)
    try:
        for row in csv.reader(_tidied(lines, text), skipinitialspace=True, strict=True):
            if any(cells := [cell.strip() for cell in row]):
                yield cells
            lines.end_row()
    except csv.Error as error:
        if "new-line" in str(error):
            raise BadRow(
                "lines end in a bare carriage return; save the file with LF or CRLF line ends"
            ) from None
        raise BadRow(
            "a quoted cell is not closed, or is not followed at once by a comma; "
            'separate cells with commas, and write a quote inside a cell as ""'
        ) from None


def _tidied(lines: Lines, text: Iterable[str]) -> Iterator[str]:
    """Removes spaces around quoted cells, which the csv module would keep or refuse."""
    row_start = 0
    for line in text:
        # A row's later lines begin inside a cell.
        first, row_start = lines.start != row_start, lines.start
        yield _QUOTED_CELL.sub(r"\1\2", line) if first and '"' in line else line


def _find(header: list[str], name: str) -> int | None:
    if name in header:
        return header.index(name)
    return next((place for place, other in enumerate(header) if other.casefold() == name.casefold()), None)


def _require(header: list[str], name: str) -> int:
    if (place := _find(header, name)) is None:
        raise BadRow(_no_column(header, name))
    return place


def _no_column(header: list[str], name: str) -> str:
    return f"there is no column {name!r}; {suggest(name, filter(None, header))[:200]}"


def _check_header(header: list[str], label: int | None) -> None:
    names = [name for name in header if name]
    if any("\0" in name for name in names):
        raise BadRow("this is not UTF-8 text; save the file as UTF-8")
    # A line that holds the label's name is the header, whatever else is in it.
    if label is None:
        for separator, word in _OTHER_SEPARATORS.items():
            if any(separator in name for name in names):
                raise BadRow(f"the columns seem to be separated by {word}; save the file with commas")
        if any(map(NUMBER.fullmatch, names)):
            raise BadRow(f"this line holds numbers, so it seems to be a row; {_HEADER_FIRST}")
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise BadRow(f"two columns are called {repeated[:40]!r}; give each its own name")


def _check_row(cells: list[str], header: list[str], unnamed: list[int]) -> None:
    if len(cells) != len(header):
        cure = "keep the comma of an empty cell, and remove notes and totals"
        if len(cells) > len(header):
            cure = _HEADER_FIRST if len(header) == 1 else "put quotes around a cell that holds a comma"
        raise BadRow(f"the row has {counted(len(cells), 'cell')} but the header has {len(header)}; {cure}")
    for place in unnamed:
        if cells[place]:
            raise BadRow(f"column {place + 1} has a value but no name; name or remove it ({_HEADER_FIRST})")
