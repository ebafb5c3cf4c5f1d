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

from onlearn._text import option
from onlearn.io.errors import BadRow, Note
from onlearn.io.reading import Reading
from onlearn.io.source import Source
from onlearn.protocol.errors import suggest

_PARQUET = re.compile(rb"PAR1\x15")
# .xlsx and .ods are zip files, and .xls is in Office's older form.
_WORKBOOK = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")


class Export(NamedTuple):
    path: str
    format: str
    # The decimal mark of its numbers.
    mark: str = "."


def is_sheet(start: bytes) -> bool:
    return bool(_PARQUET.match(start) or _WORKBOOK.match(start))


@contextmanager
def exported(source: Source, reading: Reading, note: Note) -> Iterator[Export]:
    with TemporaryDirectory(prefix="onlearn-") as folder:
        # Both formats are read from their end, which a pipe or a gzipped file does not allow.
        copy, text = Path(folder, "copy"), Path(folder, "text")
        with copy.open("wb") as file:
            copyfileobj(source, file)
        if _PARQUET.match(source.start):
            from onlearn.io.parquet import write_text

            yield Export(str(text), write_text(copy, text, reading, note))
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
        sheets = map(workbook.get_sheet_by_name, visible if reading.sheet is None else [reading.sheet])
        filled = [sheet for sheet in sheets if sheet.start is not None]
    except calamine.CalamineError as error:
        raise BadRow(
            f"this is an archive, or a workbook that is damaged or has a password ({error}); "
            "unpack it (only gzip is read), or save it anew"
        ) from None
    if len(filled) > 1:
        others = ", ".join(repr(sheet.name) for sheet in filled[1:])[:200]
        note(f"reading the sheet {filled[0].name!r}; {option('sheet')} names another ({others})")
    mark = reading.decimal or "."
    with text.open("w", encoding="utf-8", newline="") as file:
        for sheet in filled[:1]:
            # So that a line's number is the row's.
            file.write("\n" * (sheet.start or (0, 0))[0])
            csv.writer(file).writerows([_cell(each, mark) for each in row] for row in sheet.to_python())
    return Export(str(text), "csv", mark)


def _cell(value: Any, mark: str) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    return value.isoformat() if isinstance(value, date | time) else str(value)
