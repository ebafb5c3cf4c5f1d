"""Decides what the text in a CSV cell stands for, and stops where it could only guess."""

import math
import re
from collections.abc import Callable

from onlearn.cli.readers.lines import BadRow

CellReader = Callable[[str], object]

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# Numbers as they are formatted for people: 1,5 and 1 200.50 and (3) and $4 and 12%.
_FORMATTED = re.compile(r"['(]?[-+−]?[$€£¥]?\s?[-−]?(\d{1,3}([.,'’\s]\d{3})+|\d+)([.,]\d+)?\s?[%$€£¥)-]?")
_BOOLEANS = {"true": True, "false": False}


def _not_a_number(column: str, text: str, otherwise: str = "") -> BadRow:
    cure = "write numbers like 1234.5"
    if not any(map(str.isdigit, text)):
        cure = f"if it marks a missing value, pass --missing {text[:40]!r}"
    return BadRow(f"{text[:40]!r} in column {column!r} is not a plain number; {cure}{otherwise}")


def number_reader(column: str, otherwise: str = "") -> CellReader:
    def read(text: str) -> float:
        if NUMBER.fullmatch(text):
            return float(text)
        if text.lower() == "nan":
            return math.nan
        if text.lower() in _BOOLEANS:
            return float(_BOOLEANS[text.lower()])
        raise _not_a_number(column, text, otherwise)

    return read


def undeclared_reader(column: str) -> CellReader:
    """For a column of numbers or of text, whichever comes first.

    A mixture is refused: it mostly means a marker such as NA, which would silently become a category.
    """
    as_text = f"; if the column holds text, pass --text {column!r}"
    first_text: str | None = None
    numeric = False

    def read(text: str) -> object:
        nonlocal first_text, numeric
        if NUMBER.fullmatch(text):
            if first_text is not None:
                raise BadRow(
                    f"column {column!r} holds both text ({first_text[:40]!r}) and numbers ({text[:40]}); "
                    f"if that text marks a missing value, pass --missing {first_text[:40]!r}{as_text}"
                )
            numeric = True
            return float(text)
        if first_text is None:
            if text.lower() == "nan":
                return None
            if numeric or _FORMATTED.fullmatch(text):
                raise _not_a_number(column, text, as_text)
            first_text = text
        return _BOOLEANS.get(text.lower(), text)

    return read
