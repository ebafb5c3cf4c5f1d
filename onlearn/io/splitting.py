"""Cuts the lines of a table into cells."""

import csv
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain

from onlearn.io.errors import Unreadable
from onlearn.io.lines import Lines
from onlearn.protocol.limits import Limits

_WHOLLY_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_LEFT_OPEN = re.compile(r'"(?:[^"]|"")*+')


@cache
def _quoted_cell(separator: str) -> re.Pattern[str]:
    space = "[ ]*+" if separator == "\t" else "[ \t]*+"
    return re.compile(rf'(^|{re.escape(separator)}){space}("(?:[^"]|"")*+"?){space}')


def _parse(line: str, later: Iterator[str], separator: str, strict: bool) -> list[str]:
    csv.field_size_limit(Limits().request_bytes)
    # The csv module would keep or refuse spaces around quoted cells.
    text = (f"{each}\n" for each in chain([_quoted_cell(separator).sub(r"\1\2", line)], later))
    return next(csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict))


def split(line: str, separator: str, later: Iterator[str] | None = None) -> list[str]:
    """For a first look, in which nothing is refused. A quoted cell may go on in the `later` lines."""
    try:
        cells = _parse(line, later or iter(()), separator, False) if '"' in line else line.split(separator)
    except csv.Error:
        cells = [line]
    return [cell.strip() for cell in cells]


def split_row(line: str, lines: Lines, separator: str, width: int) -> list[str]:
    """The cells of the row that begins with `line`."""
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    if separator == "\t" and (cells := _between_tabs(line, lines, width)):
        return cells
    try:
        return [cell.strip() for cell in _parse(line, lines, separator, strict=True)]
    except csv.Error:
        cells = split(line, separator)
        raise Unreadable(
            f"a quoted cell is not closed, or is not followed at once by {separator!r}; "
            'write a quote inside a cell as ""',
            f"column {_badly_quoted(line, separator) or len(cells)}",
        ) from None


def _badly_quoted(line: str, separator: str) -> int | None:
    for match in _quoted_cell(separator).finditer(line):
        if line[match.end() : match.end() + 1] not in ("", separator):
            return len(split(line[: match.end()], separator))
    return None


def _between_tabs(line: str, lines: Lines, width: int) -> list[str] | None:
    """Many programs write TSV with no quoting, so a line with all its cells is a row, whatever its quotes."""
    cells = [cell.strip() for cell in line.split("\t")]
    if len(cells) != width:
        return None
    if _LEFT_OPEN.fullmatch(cells[-1]) and any(later.count("\t") + 1 != width for later in lines.ahead(1)):
        return None
    return [m[1].replace('""', '"').strip() if (m := _WHOLLY_QUOTED.fullmatch(c)) else c for c in cells]
