"""Decides what the text in a cell stands for, and stops where it could only guess."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, Literal

from onlearn._text import option
from onlearn.io.numbers import Numbers, looks_numeric
from onlearn.protocol.spelling import ABSENT, BOOLEANS

CellReader = Callable[[str], Any]
# A category is tidied, and text is taken as it is.
Kind = Literal["number", "category", "text"]
TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)


def kind_of(cells: Iterable[str]) -> Kind | None:
    """By the majority, so that it is the odd cell among numbers that is refused. None if no cell tells."""
    votes = [looks_numeric(cell) for cell in cells if cell and cell.lower() not in ABSENT]
    if not votes:
        return None
    return "number" if 2 * sum(votes) >= len(votes) else "category"


def category(text: str) -> str | bool:
    return BOOLEANS.get(text.lower(), unicodedata.normalize("NFC", text))


def field_reader(name: str, kind: Kind | None, numbers: Numbers) -> CellReader:
    """For a record's field, where None is missing. Without `kind`, the first telling cell decides."""
    as_text = f"; if the column holds text, pass {option('text', repr(name))}"

    def read(text: str) -> Any:
        nonlocal kind
        kind = kind or kind_of([text])
        if kind == "number":
            value = numbers.read(text, as_text)
            return None if math.isnan(value) else value
        return kind and category(text)

    return str if kind == "text" else read
