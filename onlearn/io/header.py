"""Finds a table's separator, and its header below any title.

The header is the line that names the label or the model's fields, and the separator the one for which it
does. Only where no line names them does the shape of the lines decide.
"""

import re
from collections import Counter
from typing import NamedTuple

from onlearn._text import option
from onlearn.io.errors import BadRow
from onlearn.io.fields import SharedFields, usual_labels
from onlearn.io.lines import BOM, Lines
from onlearn.io.numbers import looks_numeric
from onlearn.io.splitting import split
from onlearn.protocol.spelling import loosely

# Commas come last, since they are also found inside numbers and text.
_SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(r'"?sep=([\t;|,])"?[\t;|, ]*')
_SEARCHED_LINES = 100

# The cells of the lines that have any, by their distance from the start.
_Cut = dict[int, list[str]]


class Header(NamedTuple):
    separator: str
    # The lines that come before it, and how many of them hold anything.
    above: int
    titles: int


def find_header(lines: Lines, fields: SharedFields, separator: str | None) -> Header | None:
    """None if the table is empty."""
    least = 2
    while True:
        text = [line.lstrip(BOM) for line in lines.ahead(_SEARCHED_LINES, least)]
        complete = len(text) < least or len(text) == _SEARCHED_LINES
        if text and (match := _SEPARATOR_LINE.fullmatch(text[0])):
            separator, text[0] = match[1], ""
        cuts = {each: _cut(text, each) for each in separator or _SEPARATORS}
        if not all(cuts.values()):
            if complete and len(text) < _SEARCHED_LINES:
                return None
            if complete:
                lines.take(len(text))
        elif (found := None if fields.reading.no_header else _by_name(cuts, fields)) or (
            complete or (len(text) > 1 and (fields.reading.no_header or not fields.needs_label))
        ):
            separator, above = found or _by_shape(cuts, fields)
            return Header(separator, above, sum(place < above for place in cuts[separator]))
        # A slow pipe may have sent only the title so far.
        least = min(len(text) + 1, _SEARCHED_LINES)


def check_header(names: list[str], fields: SharedFields) -> None:
    if not _names_something(names, _wanted(fields), fields) and any(map(looks_numeric, names)):
        raise BadRow(
            "this line holds numbers, so it seems to be a row; "
            f"put a line above it to name the columns, or pass {option('no_header', True)}"
        )


def _cut(text: list[str], separator: str) -> _Cut:
    cut = {place: split(line, separator) for place, line in enumerate(text)}
    return {place: cells for place, cells in cut.items() if any(cells)}


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _wanted(fields: SharedFields) -> set[str]:
    given = (fields.reading.label, fields.reading.id, *([] if fields.needs_label else fields.kinds))
    return {loosely(name) for name in given if name and not name.isdecimal()}


def _names_something(cells: list[str], wanted: set[str], fields: SharedFields) -> bool:
    if wanted and not wanted.isdisjoint(map(loosely, cells)):
        return True
    return not (fields.needs_label and fields.reading.label) and bool(usual_labels(cells))


def _by_name(cuts: dict[str, _Cut], fields: SharedFields) -> tuple[str, int] | None:
    wanted = _wanted(fields)
    found = []
    for separator, cut in cuts.items():
        for place, cells in cut.items():
            if _filled(cells) > 1 and _names_something(cells, wanted, fields) and _can_head(cut, place):
                found.append((place, -_filled(cells), separator))
                break
    return (min(found)[2], min(found)[0]) if found else None


def _can_head(cut: _Cut, place: int) -> bool:
    """Tells a header from a note above it, and from a row below it, that happen to hold the same word."""
    cells = cut[place]
    below = [row for other, row in cut.items() if other > place]
    for row in below[:10]:
        if _filled(row) > _filled(cells) and usual_labels(row) and not any(map(looks_numeric, row)):
            return False
    if all(_filled(row) < _filled(cells) for other, row in cut.items() if other < place):
        return True
    if any(map(looks_numeric, cells)) or any(cell.lower() == "y" for cell in cells):
        return False
    return place - 1 not in cut or any(looks_numeric(cell) for row in below[:1] for cell in row)


def _by_shape(cuts: dict[str, _Cut], fields: SharedFields) -> tuple[str, int]:
    def regularity(separator: str) -> int:
        widths = Counter(len(cells) for cells in cuts[separator].values() if len(cells) > 1)
        return max(widths.values(), default=0)

    separator = max(cuts, key=regularity)
    cut = cuts[separator]
    if 2 * regularity(separator) < len(cut) and (regularity(separator) < 2 or fields.shape is str):
        separator = list(cuts)[-1]
        return separator, min(cuts[separator])
    if fields.reading.no_header:
        return separator, min(cut)
    usual = Counter(map(len, cut.values())).most_common(1)[0][0]
    width = max(_filled(cells) for cells in cut.values() if len(cells) == usual)
    # The first column of row numbers has no name.
    return separator, next(place for place, cells in cut.items() if _filled(cells) + (not cells[0]) >= width)
