"""Decides what the text in a cell stands for, and stops where it could only guess."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, Literal

from onlearn._text import option
from onlearn.io.errors import BadRow
from onlearn.io.numbers import Numbers, looks_numeric
from onlearn.protocol.spelling import ABSENT, BOOLEANS, NO_VALUE, amount_parts, is_code_name, loosely

CellReader = Callable[[str], Any]
# A category is tidied, and text is taken as it is.
Kind = Literal["number", "category", "text", "date"]
# What makes a spreadsheet take a cell for a formula.
_FORMULA = re.compile(r"'*[-=+@\t\r]")
# Where the semicolon or the tab is the usual separator, a spreadsheet starts a new cell after one.
_INNER_FORMULA = r"""(?='*[ "]*[-=+@])"""
_CELL_BREAK = r"(?<=[;\t\r\n])"
# One gap makes pandas write a column of integers so.
WHOLE_AS_FLOAT = re.compile(r"\d+[.,]0", re.ASCII)
_ROUNDED_ID = re.compile(r"\d[.,]\d{1,14}[Ee]\+\d\d", re.ASCII)
_ZERO_PADDED = re.compile(r'0\d+|="\d+"', re.ASCII)
_TEXT_FORMULA = re.compile(r'="(.*)"')
_ODD_SPACES = str.maketrans({"\xa0": " ", "\u202f": " ", "\u2007": " ", "\u200b": None, "\ufeff": None})
_ROW_IDS = frozenset({"id", "rowid", "uuid", "indexlevel0"})
_ROW_NUMBERS = frozenset({"#", "no", "no.", "nr", "nr.", "index", "row", "rowno", "unnamed:0"})


def kind_of(cells: Iterable[str]) -> Kind | None:
    """By the majority, so that it is the odd cell among numbers that is refused. None if no cell tells."""
    votes = [looks_numeric(cell) for cell in cells if cell.lower() not in ABSENT and cell not in NO_VALUE]
    if not votes:
        return None
    return "number" if 2 * sum(votes) >= len(votes) else "category"


def holds_codes(name: str, cells: Sequence[str]) -> bool:
    """Postcodes and the like, which are no quantities. An hour or a month may be padded with a zero too."""
    if is_code_name(name):
        return not any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell) for cell in cells)
    padded = any(len(cell) > 2 and _ZERO_PADDED.fullmatch(cell) for cell in cells)
    return padded and not any("." in cell or "," in cell for cell in cells)


def numbers_rows(name: str, cells: Sequence[str]) -> bool:
    """Whether a column only tells the rows apart."""
    if loosely(name) in _ROW_IDS:
        return len(set(cells)) == len(cells)
    if not (is_code_name(name) or loosely(name) in _ROW_NUMBERS) or not all(map(_is_count, cells)):
        return False
    # A few stores may well be listed in order.
    least = 2 if loosely(name) in _ROW_NUMBERS else 50
    return len(cells) >= least and all(int(before) + 1 == int(cell) for before, cell in pairwise(cells))


def may_number_rows(name: str) -> bool:
    return is_code_name(name) or loosely(name) in _ROW_NUMBERS | _ROW_IDS


def _is_count(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 20


def category(text: str) -> str | bool:
    return BOOLEANS.get(text.lower(), unicodedata.normalize("NFC", text))


def tidied(text: str) -> str:
    """Without what spreadsheets add that a person does not see."""
    if text[:1] == "=" and (match := _TEXT_FORMULA.fullmatch(text)):
        text = match[1]
    return text if text.isascii() else text.translate(_ODD_SPACES).strip()


def defused(text: str) -> str:
    """Text that a spreadsheet will not run. `restored` gives it back."""
    text = re.sub(_CELL_BREAK + _INNER_FORMULA, "'", text)
    return f"'{text}" if _FORMULA.match(text) and not re.fullmatch(r"-[0-9]+", text) else text


def restored(text: str) -> str:
    if "'" not in text:
        return text
    text = text[1:] if text[:1] == "'" and _FORMULA.match(text) else text
    return re.sub(f"{_CELL_BREAK}'{_INNER_FORMULA}", "", text)


def id_in(text: str, as_floats: bool) -> str:
    """`as_floats` is for a column whose first ids all look like 17.0."""
    if "+" in text and _ROUNDED_ID.fullmatch(text):
        raise BadRow(
            f"a spreadsheet has rounded the id to {text!r}, which other rows may share; "
            "format its column as text and export it again"
        )
    return text[:-2] if as_floats and WHOLE_AS_FLOAT.fullmatch(text) else restored(text)


def field_reader(name: str, kind: Kind | None, numbers: Numbers, tidies: bool, width: int = 0) -> CellReader:
    """For a record's field, where None is missing. Without `kind`, the first telling cell decides.

    Codes get back the leading zeros that a spreadsheet took, up to `width`.
    """
    as_text = f"; if the column holds text, pass {option('text', repr(name))}"
    read_number = number_reader(numbers, as_text)
    is_code = tidies and is_code_name(name)

    def read(text: str) -> Any:
        nonlocal kind
        kind = kind or kind_of([text])
        if kind == "number":
            return None if math.isnan(value := read_number(text)) else value
        if is_code and WHOLE_AS_FLOAT.fullmatch(text):
            text = text[:-2]
        if width and text.isdecimal():
            return text.zfill(width)
        return kind and category(tidied(text) if tidies else text)

    return str if kind == "text" else read


def number_reader(numbers: Numbers, otherwise: str) -> Callable[[str], float]:
    """For one column, whose prices must all be in one currency."""
    currency = ""

    def read(text: str) -> float:
        nonlocal currency
        if (value := numbers.plain(text)) is not None:
            return value
        if (
            (amount := amount_parts(text))
            and amount.unit
            and amount.unit != (currency := currency or amount.unit)
        ):
            raise BadRow(f"{text[:40]!r} is not in {currency} like those before; convert all to one unit")
        return numbers.read(text, otherwise)

    return read
