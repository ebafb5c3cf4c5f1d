"""CSV and TSV: a header, perhaps below a title, then rows with as many cells."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice

from onlearn._text import counted, option
from onlearn.client.batches import Rows, Sample
from onlearn.io.blocks import LONG_TEXT, Blocks
from onlearn.io.cells import CellReader, Kind, holds_codes, kind_of
from onlearn.io.column_roles import ColumnRoles
from onlearn.io.dates import holds_dates
from onlearn.io.durations import read_duration
from onlearn.io.errors import EMPTY, BadRow, Note
from onlearn.io.fields import SharedFields
from onlearn.io.header import check_header, find_header
from onlearn.io.lines import BOM, Lines
from onlearn.io.numbers import Numbers, looks_numeric
from onlearn.io.order import misplaced
from onlearn.io.splitting import split, split_row
from onlearn.io.totals import (
    adds_up,
    begins_with_statistic,
    begins_with_subtotal,
    begins_with_total,
    without_totals,
)

# The kinds of the columns and the decimal mark are judged by the first rows.
_JUDGED_ROWS, _JUDGED_CELLS = 1000, 20_000
_SCANNED_LINES, _LAST_CHARACTERS = 1000, 16_384


class TableReader:
    """`preview` gives all of a file's lines, or the first of a pipe. `mark` is a known decimal mark."""

    def __init__(
        self,
        lines: Lines,
        fields: SharedFields,
        note: Note,
        preview: Callable[[], Iterator[str]],
        separator: str | None = None,
        mark: str | None = None,
        is_pipe: bool = False,
    ) -> None:
        self._lines, self._fields, self._note, self._preview = lines, fields, note, preview
        if (header := find_header(lines, fields, separator)) is None:
            raise BadRow(EMPTY)
        self._blocks: Blocks | None = None
        # The line before which the labels are not worth another try in bulk.
        self._long_from = 0
        self._separator, self._mark, self._is_pipe = header.separator, mark, is_pipe
        # Whether a row with more below it has begun with Total, which is then a name like any other.
        self._has_totals_within = self._is_below_totals = False
        lines.take(header.above)
        self._names = self._read_names()
        rows = self._first_rows()
        whole = [row for row in self._sample_rows(rows) if len(row) >= len(self._names)]
        self._layout = ColumnRoles(
            self._names, fields, note, fields.reading.no_header and fields.needs_label, whole
        )
        if header.titles:
            note(f"passing over {counted(header.titles, 'line')} above the header")
        if not rows:
            note(f"there is only a header; if that line is a sample, pass {option('no_header', True)}")
        # A separator may end only the header, or only the rows.
        named = max(place for place, name in enumerate(self._names) if name) + 1
        usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        padded = usual >= named and not any(any(row[len(self._names) :]) for row in rows if len(row) == usual)
        self._widths = {len(self._names), usual if padded else len(self._names)}
        self._numbers = numbers = self._judge(
            [row for row in self._sample_rows(rows) if len(row) in self._widths], note
        )
        if fields.shape is list and self._layout.features and fields.schema.recent:
            self._check_order([row for row in rows if len(row) in self._widths][:100], numbers, note)
        if fields.shape is list and self._layout.features and rows and padded:
            self._blocks = Blocks(self._layout, fields, numbers, self._separator, usual)

    def read(self) -> Sample | Rows | None:
        """None at the end."""
        if self._blocks and (block := self._blocks.take(self._lines)):
            return block
        while (line := self._lines.begin_row()) is not None:
            cells = split_row(line, self._lines, self._separator, len(self._names))
            # Files that were joined end to end repeat their header.
            if any(cells) and (cells != self._names or self._fields.reading.no_header):
                if part := self._part_of_report(cells):
                    self._note(f"leaving out line {self._lines.start} as {part}")
                    continue
                self._check(cells)
                return self._layout.sample(cells, self._fields.missing)
        return None

    def label_cells(self) -> Iterator[str]:
        """In place of `read`, and many times faster: each label's text, at least once."""
        place, separator, lines = self._layout.label or 0, self._separator, self._lines
        # A label that is named as text is text.
        if place in self._layout.as_text:
            yield self._names[place]
        is_last = place == len(self._names) - 1 == max(self._widths) - 1
        while True:
            if is_last:
                yield from self._last_cells_of_long_text()
            if not (block := lines.ahead(_SCANNED_LINES)):
                return
            if any('"' in line for line in block):
                rows = [self._next_cells() for _ in block]
            else:
                lines.take(len(block))
                if is_last and len(lines.ahead(10, 10)) == 10:
                    # A row of totals is among the last, which get the closer look below.
                    cells = {line.rpartition(separator)[2] for line in block if separator in line}
                    yield from {cell.strip() for cell in cells} - {self._names[place]}
                    continue
                rows = [line.split(separator, place + 1) for line in block]
            found = {row[place].strip(): None for row in self._sample_rows(rows) if len(row) > max(place, 1)}
            yield from (cell for cell in found if cell != self._names[place])

    def _last_cells_of_long_text(self) -> Iterator[str]:
        """It leaves the last lines that have arrived, among which may be a row of totals."""
        lines = self._lines
        while lines.taken >= self._long_from:
            text = lines.text_ahead(more=True)
            end = text.rfind("\n", 0, -_LAST_CHARACTERS) + 1
            if end < LONG_TEXT or '"' in text:
                break
            from onlearn.io.bulk import last_cells

            if (found := last_cells(text[:end], self._separator)) is None:
                break
            yield from {cell.strip() for cell in found[0]} - {self._names[-1]}
            lines.take_text(found[1], text[end:])
        else:
            return
        self._long_from = lines.taken + text.count("\n")

    def _next_cells(self) -> list[str]:
        try:
            return split_row(self._lines.begin_row() or "", self._lines, self._separator, len(self._names))
        except BadRow:
            return []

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
        readers: dict[int, CellReader] = {}
        for place in layout.features:
            cells = [row[place] for row in rows if row[place] not in fields.missing]
            if self._holds_durations(place, cells):
                kinds[place], readers[place] = "number", partial(read_duration, name=self._names[place])
                continue
            kinds[place] = layout.settled_kind(place) or self._kind(place, cells)
            if kinds[place] == "number":
                numeric += cells
        if layout.label is not None and fields.schema.label_type is float:
            numeric += [row[layout.label] for row in rows]
        mark = fields.reading.decimal
        numbers = Numbers(mark, sure=True) if mark else Numbers.judging_by(set(numeric), self._separator)
        numbers = Numbers(self._mark, sure=bool(mark)) if self._mark else numbers
        dated = [place for place, kind in kinds.items() if kind == "date"]
        readers |= {place: self._date_reader(place, rows, dated) for place in dated}
        layout.prepare(kinds, numbers, readers)
        return numbers

    def _kind(self, place: int, cells: list[str]) -> Kind | None:
        column, name, recognises = (
            self._layout.column(place),
            self._names[place],
            self._fields.schema.recognises,
        )
        if holds_dates(name, cells):
            if recognises:
                return "date"
            self._note(
                f"this model does not recognise the dates or times in {column}; "
                "`fork` it with the extractor record"
            )
        if name in self._fields.categories:
            return "category"
        if (kind := kind_of(cells)) and recognises and holds_codes(name, cells):
            return "category"
        if kind == "category" and any(map(looks_numeric, cells)):
            self._note(f"reading {column} as text, although some of its cells are numbers")
        return kind

    def _all_cells(self, places: list[int]) -> Iterator[str]:
        lines = self._preview()
        for row in (split(line, self._separator, lines) for line in lines):
            # A row of totals is in no column's range.
            if len(row) in self._widths and not begins_with_total(row):
                yield from (row[each] for each in places)

    def _holds_durations(self, place: int, cells: list[str]) -> bool:
        kind, whole = self._layout.settled_kind(place), partial(self._all_cells, [place])
        try:
            return self._fields.holds_durations(self._names[place], kind, cells, whole, self._is_pipe)
        except BadRow as error:
            raise BadRow(str(error), self._layout.column(place)) from None

    def _date_reader(self, place: int, rows: list[list[str]], dated: list[int]) -> CellReader:
        try:
            return self._fields.date_reader([row[place] for row in rows], partial(self._all_cells, dated))
        except BadRow as error:
            raise BadRow(str(error), self._layout.column(place)) from None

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

    def _sample_rows(self, rows: list[list[str]]) -> Iterator[list[str]]:
        return (row for row in without_totals(rows) if not self._holds_subtotals(row))

    def _part_of_report(self, cells: list[str]) -> str | None:
        """What a row is, if no sample."""
        if self._holds_totals(cells) if begins_with_total(cells) else self._holds_bare_sums(cells):
            self._is_below_totals = True
            return "the totals"
        if self._is_below_totals:
            is_note = len(self._names) > 2 and sum(map(bool, cells)) == 1
            if is_note or begins_with_statistic(cells):
                return "a note below the totals"
            self._is_below_totals = False
        return "subtotals" if self._holds_subtotals(cells) else None

    def _holds_subtotals(self, cells: list[str]) -> bool:
        return begins_with_subtotal(cells) and self._fields.shape is not str and self._ends_with_totals

    def _holds_bare_sums(self, cells: list[str]) -> bool:
        """Totals with no word before them. In a pipe, a row must not wait to learn whether it is the last."""
        if cells[0] or self._is_pipe or self._fields.shape is not dict or [cells] != self._last_rows[-1:]:
            return False
        return self._last_row_adds_up

    @cached_property
    def _last_row_adds_up(self) -> bool:
        lines = self._preview()
        return adds_up(
            self._last_rows[-1], (split(line, self._separator, lines) for line in lines), self._numbers
        )

    @cached_property
    def _last_rows(self) -> list[list[str]]:
        last = deque(filter(str.strip, self._preview()), maxlen=10)
        return [row for line in last if any(row := split(line, self._separator))]

    @cached_property
    def _ends_with_totals(self) -> bool:
        rows = [row for row in self._last_rows if sum(map(bool, row)) > 1]
        return list(without_totals(rows))[-1:] != rows[-1:]

    def _holds_totals(self, cells: list[str]) -> bool:
        """Only notes, or more sums, may follow."""
        label = self._layout.label
        is_labelled = label is not None and label < len(cells) and bool(cells[label])
        may_be_text = self._has_totals_within or 0 in self._layout.as_text or self._fields.shape is str
        if may_be_text and (is_labelled or not self._fields.needs_label):
            return False
        below = (split(line, self._separator) for line in self._lines.ahead(10))
        self._has_totals_within = any(
            sum(map(bool, row)) > 1 and not (begins_with_total(row) or begins_with_statistic(row))
            for row in below
        )
        return not self._has_totals_within
