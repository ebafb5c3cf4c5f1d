"""How to read a file, where that cannot be told from the file."""

import codecs
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, get_args

from onlearn.protocol.dates import DateOrder
from onlearn.protocol.errors import Invalid, suggest

FORMATS = ("csv", "tsv", "arff", "jsonl", "libsvm", "mail", "ink", "images")


@dataclass
class Reading:
    format: str | None = None
    encoding: str = "utf-8"
    label: str | None = None
    id: str | None = None
    text: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    no_header: bool = False
    width: int | None = None
    zero_based: bool = False
    writers: bool = False
    attached: bool = False
    dates: DateOrder | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        self.text, self.ignore, marks = map(_several, (self.text, self.ignore, self.missing))
        self.missing = tuple(
            mark if isinstance(mark, str) else str(mark).removesuffix(".0") for mark in marks
        )
        if not all(isinstance(name, str | None) for name in (self.label, self.id, *self.text, *self.ignore)):
            # Python counts from 0 and tables from 1, so a bare number could mean either.
            raise Invalid("give a column by its name, or by its number as text: '1' is the first")
        check_choice("format", self.format, FORMATS)
        check_choice("order of dates", self.dates, get_args(DateOrder))
        if self.decimal not in (None, ".", ","):
            raise Invalid("the decimal mark is a point or a comma")
        try:
            "".encode(self.encoding)
            codecs.getincrementaldecoder(self.encoding)
        except (LookupError, ValueError):
            raise Invalid(f"{self.encoding!r} is not an encoding; try cp1252 or utf-16") from None


def check_choice(noun: str, given: Any, known: Collection[str]) -> None:
    """None leaves the choice open."""
    if given not in (None, *known):
        raise Invalid(f"there is no {noun} {given!r}; {suggest(str(given), known)}")


def _several(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
