"""Workbooks and Parquet files. Each is written out as text, and then read by the rules of all tables."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from onlearn._text import option
from onlearn.io.errors import BadRow, Note
from onlearn.io.fields import find
from onlearn.io.formulas import unsaved_formulas
from onlearn.io.reading import Reading
from onlearn.io.source import Source
from onlearn.io.totals import begins_with_total
from onlearn.protocol.errors import suggest

_PARQUET = re.compile(rb"PAR1\x15")
# .xlsx and .ods are zip files, and .xls is in Office's older form.
_WORKBOOK = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")
_TITLE_ROWS = 20


class Export(NamedTuple):
    path: str
    format: str
    # The decimal mark of its numbers.
    mark: str = "."
    # The columns that were declared to hold categories, which text cannot show of numbers.
    categories: frozenset[str] = frozenset()


def is_sheet(start: bytes) -> bool:
    return bool(_PARQUET.match(start) or _WORKBOOK.match(start))


def refuse_partitioned(folder: Path) -> None:
    """Its parts, read one by one, would lack the columns whose values are in their folders' names."""
    columns = []
    while inner := next((each for each in folder.glob("*=*") if each.is_dir()), None):
        columns.append((folder := inner).name.partition("=")[0])
    if columns and any(folder.glob("*.parquet")):
        raise BadRow(
            f"this is Parquet that is partitioned by {', '.join(columns)[:200]}, which its files lack; "
            'join them with pandas.read_parquet(FOLDER).to_parquet("all.parquet")'
        )


@contextmanager
def exported(source: Source, reading: Reading, note: Note) -> Iterator[Export]:
    with TemporaryDirectory(prefix="onlearn-") as folder:
        # Both formats are read from their end, which a pipe or a gzipped file does not allow.
        copy, text = Path(folder, "copy"), Path(folder, "text")
        with copy.open("wb") as file:
            copyfileobj(source, file)
        if _PARQUET.match(source.start):
            from onlearn.io.parquet import write_text

            format, categories = write_text(copy, text, reading, note)
            yield Export(str(text), format, categories=categories)
        else:
            yield _from_workbook(copy, text, reading, note)


def _from_workbook(path: Path, text: Path, reading: Reading, note: Note) -> Export:
    import python_calamine as calamine

    try:
        with path.open("rb") as file:
            workbook = calamine.CalamineWorkbook.from_filelike(file)
        if reading.sheet not in (None, *workbook.sheet_names):
            raise BadRow(
                f"there is no sheet {reading.sheet!r}; {suggest(reading.sheet or '', workbook.sheet_names)}"
            )
        visible = [
            each.name
            for each in workbook.sheets_metadata
            if each.visible == calamine.SheetVisibleEnum.Visible
        ]
        names = visible if reading.sheet is None else [reading.sheet]
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        filled = [sheet for sheet in sheets if sheet.start is not None]
        unsaved = list(unsaved_formulas(path, filled[0].name)) if filled else []
    except (calamine.CalamineError, BadZipFile, KeyError, ParseError) as error:
        raise BadRow(
            f"this is an archive, or a workbook that is damaged or has a password ({error}); "
            "unpack it (only gzip is read), or save it anew"
        ) from None
    if len(filled) > 1:
        others = ", ".join(repr(sheet.name) for sheet in filled[1:])[:200]
        note(f"reading the sheet {filled[0].name!r}; {option('sheet')} names another ({others})")
    if unsaved:
        _refuse_unsaved(unsaved, filled[0].to_python(skip_empty_area=False), reading)
    mark = reading.decimal or "."
    with text.open("w", encoding="utf-8", newline="") as file:
        for sheet in filled[:1]:
            # So that a line's number is the row's.
            file.write("\n" * (sheet.start or (0, 0))[0])
            csv.writer(file).writerows([_cell(each, mark) for each in row] for row in sheet.to_python())
    return Export(str(text), "csv", mark)


def _refuse_unsaved(formulas: list[tuple[str, int, int]], rows: list[list[Any]], reading: Reading) -> None:
    """Unless they are in a row of totals or an ignored column, which are left out anyway."""
    ignored = {
        place
        for row in (rows[:_TITLE_ROWS] if reading.ignore else ())
        for name in reading.ignore
        if (place := find(list(map(str, row)), name)) is not None
    }
    for reference, row, column in formulas:
        if column not in ignored and not (row < len(rows) and begins_with_total(list(map(str, rows[row])))):
            raise BadRow(
                f"the formula in cell {reference} has no saved value, since the program that wrote the "
                "workbook does not calculate; open it in a spreadsheet and save it, "
                f"or leave the column out by its name with {option('ignore')}"
            )


def _cell(value: Any, mark: str) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    return value.isoformat() if isinstance(value, date | time) else str(value)
