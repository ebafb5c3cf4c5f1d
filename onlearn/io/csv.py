"""CSV and TSV: a header, perhaps below a title, then rows with as many cells."""

import re
from collections import Counter
from contextlib import suppress
from itertools import islice

from onlearn._text import counted, option
from onlearn.client.batches import Rows, Sample
from onlearn.io.blocks import Blocks
from onlearn.io.cells import TOTAL, Kind, kind_of
from onlearn.io.column_roles import ColumnRoles
from onlearn.io.errors import BadRow, Note
from onlearn.io.fields import SharedFields
from onlearn.io.header import check_header, find_header
from onlearn.io.lines import BOM, Lines
from onlearn.io.numbers import Numbers, looks_numeric
from onlearn.io.order import misplaced
from onlearn.io.splitting import split, split_row

# The kinds of the columns and the decimal mark are judged by the first rows.
_JUDGED_ROWS, _JUDGED_CELLS = 1000, 20_000
_DATE = re.compile(r"\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3,9})\1\d{1,4}\b")


class TableReader:
    def __init__(self, lines: Lines, fields: SharedFields, note: Note, separator: str | None = None) -> None:
        self._lines, self._fields = lines, fields
        self._header = find_header(lines, fields, separator)
        self._blocks: Blocks | None = None
        if self._header is None:
            return
        self._separator = self._header.separator
        lines.take(self._header.above)
        self._names = self._read_names()
        headless = fields.reading.no_header
        self._layout = ColumnRoles(self._names, fields, note, last_is_label=headless and fields.needs_label)
        if self._header.titles:
            note(f"passing over {counted(self._header.titles, 'line')} above the header")
        rows = self._first_rows()
        if not rows:
            note(f"there is only a header; if that line is a sample, pass {option('no_header', True)}")
        # A separator may end only the header, or only the rows.
        named = max(place for place, name in enumerate(self._names) if name) + 1
        usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        padded = usual >= named and not any(any(row[len(self._names) :]) for row in rows if len(row) == usual)
        self._widths = {len(self._names), usual if padded else len(self._names)}
        numbers = self._judge([row for row in rows if len(row) in self._widths], note)
        if fields.shape is list and fields.schema.recent:
            self._check_order([row for row in rows if len(row) in self._widths][:100], numbers, note)
        if fields.shape is list and rows and padded:
            self._blocks = Blocks(self._layout, fields, numbers, self._separator, usual)

    def read(self) -> Sample | Rows | None:
        """None at the end."""
        if self._header is None:
            return None
        if self._blocks and (block := self._blocks.take(self._lines)):
            return block
        while (line := self._lines.begin_row()) is not None:
            cells = split_row(line, self._lines, self._separator, len(self._names))
            # Files that were joined end to end repeat their header.
            if any(cells) and (cells != self._names or self._fields.reading.no_header):
                self._check(cells)
                return self._layout.sample(cells, self._fields.missing)
        return None

    def _read_names(self) -> list[str]:
        lines = self._lines
        if self._fields.reading.no_header:
            lines.take(0)
            cells = split(lines.ahead(1)[0], self._separator)
            return [str(place + 1) for place in range(len(cells))]
        names = split_row(lines.begin_row() or "", lines, self._separator, 0)
        if not any(names):
            raise BadRow("the header is empty; name the columns")
        check_header(names, self._fields)
        return names

    def _first_rows(self) -> list[list[str]]:
        text = iter(self._lines.ahead(10 * _JUDGED_ROWS))
        rows = (split(line.lstrip(BOM), self._separator, text) for line in text)
        most = min(_JUDGED_ROWS, 10 + _JUDGED_CELLS // len(self._names))
        return list(islice((row for row in rows if any(row) and row != self._names), most))

    def _judge(self, rows: list[list[str]], note: Note) -> Numbers:
        layout, fields = self._layout, self._fields
        kinds: dict[int, Kind | None] = {}
        numeric = []
        for place in layout.features:
            cells = [row[place] for row in rows if row[place] not in fields.missing]
            kinds[place] = layout.settled_kind(place) or kind_of(cells)
            if kinds[place] == "number":
                numeric += cells
            elif layout.settled_kind(place) or not kinds[place]:
                continue
            elif all(map(_DATE.match, cells)):
                note(
                    f"each date in {layout.column(place)} is a category of its own; "
                    f"{option('ignore')} leaves it out"
                )
            elif any(map(looks_numeric, cells)):
                note(f"reading {layout.column(place)} as text, although some of its cells are numbers")
        if layout.label is not None and fields.schema.label_type is float:
            numeric += [row[layout.label] for row in rows]
        mark = fields.reading.decimal
        numbers = Numbers(mark, sure=True) if mark else Numbers.judging_by(set(numeric), self._separator)
        layout.prepare(kinds, numbers)
        return numbers

    def _check_order(self, rows: list[list[str]], numbers: Numbers, note: Note) -> None:
        features, xs = self._layout.features, []
        for row in rows:
            with suppress(BadRow):
                xs.append([numbers.read(row[place] or "nan") for place in features])
        if xs and (found := misplaced(xs, self._fields.schema.recent)):
            columns = " and ".join(self._layout.column(features[index]) for index in found[:2])
            note(
                f"{columns} seem to be out of the order that the model learned; a vector goes by order alone"
            )

    def _check(self, cells: list[str]) -> None:
        layout, width = self._layout, len(self._names)
        if len(cells) not in self._widths or any(cells[width:]):
            cure = "keep the separator of an empty cell, and remove notes and totals"
            if len(cells) > width:
                cure = f"put quotes around a cell that holds {self._separator!r}"
            raise BadRow(
                f"the row has {counted(len(cells), 'cell')} but the header has {width}; {cure}",
                layout.column(min(len(cells), width)),
            )
        for place in layout.unnamed:
            if place < len(cells) and cells[place]:
                cure = f"name it, or leave it out with {option('ignore', str(place + 1))}"
                raise BadRow(f"the column has a value but no name; {cure}", layout.column(place))
        if TOTAL.fullmatch(cells[0]) and self._may_be_total():
            raise BadRow(
                f"the last row seems to hold totals; remove it, or pass {option('text', '1')}",
                layout.column(0),
            )

    def _may_be_total(self) -> bool:
        if self._layout.label == 0 or 0 in self._layout.as_text or self._fields.shape is str:
            return False
        return not any(line.strip(f" {self._separator}") for line in self._lines.ahead(10))
