"""Turns one value of a record into its features."""

import math
import re
from datetime import datetime, time
from typing import Any, Literal

from onlearn.sdk import (
    NO_VALUE,
    DateOrder,
    amount_in,
    duration_in,
    is_code_name,
    may_be_number,
    moment_in,
    moment_of_number,
    number_in,
)
from onlearn_plugins.tabular.calendar import calendar_parts
from onlearn_plugins.text.words import split_words

Value = float | str | tuple[str, ...]
Row = dict[str, Value]
FieldType = Literal["number", "category", "text", "date", "ignore"]

# No smaller number is taken for a date.
_SMALLEST_DATE, _DATE_DIGITS = 30_000.0, range(5, 14)
# Text of this many words is free text. Without spaces, each letter gives about two.
_FEWEST_WORDS, _FEWEST_UNSPACED = 3, 15
# Up to this many words may as well be a category, such as "London to Paris", so the whole counts too.
_PHRASE_WORDS = 5
_MOST_CHARACTERS = 1_000_000
_MAY_BE_MORE = re.compile(r"[^A-Za-z_.-]|NaT").search


def plain_below(name: str) -> float:
    """A number in this field that is smaller is a quantity, and needs no closer look."""
    if is_code_name(name):
        return -math.inf
    return _SMALLEST_DATE if moment_of_number(20300131, name) else math.inf


class ValueReader:
    """The message of a `ValueError` goes on from the field's name."""

    def __init__(self, recognises: bool, order: DateOrder | None) -> None:
        self._recognises, self._order = recognises, order

    def add(self, row: Row, name: str, value: Any, field_type: FieldType | None) -> None:
        read: Value | datetime | time | None
        if self._recognises and type(value) is str and value[:1] == "'" and may_be_number(value[1:]):
            # As in a spreadsheet, an apostrophe keeps a number as text.
            value, field_type = value[1:], field_type or "category"
        if type(value) is str and field_type is None and not _MAY_BE_MORE(value):
            read = value
        elif type(value) is tuple:
            read = _tags(value, field_type)
        elif field_type == "date":
            read = self._date(value)
        elif field_type == "number" and type(value) is str:
            seconds = duration_in(value, name, sure=True)
            read = _declared(value, field_type) if seconds is None else seconds
        elif field_type or not self._recognises:
            read = _declared(value, field_type)
        elif type(value) is str:
            read = self._recognised(name, value)
            # "10%" may be a number or one category among others, which the model tells by its field's kind.
            if (amount := amount_in(value)) is not None:
                row[f"{name}@amount"] = amount
            elif read == value and may_be_number(value) and not is_code_name(name):
                row[f"{name}@quoted"] = ()
        elif type(read := _declared(value, None)) is float:
            if is_code_name(name):
                read = _declared(value, "category") if read.is_integer() else read
            else:
                read = moment_of_number(read, name) or read
        if isinstance(read, datetime | time):
            row.update(calendar_parts(name, read))
        elif read is not None:
            row[name] = read

    def _date(self, value: Any) -> datetime | time | None:
        number = number_in(value) if type(value) is str else _declared(value, None)
        if value in NO_VALUE or (number is None and type(value) is not str) or number != number:
            return None
        if type(number) is float:
            moment: datetime | time | None = moment_of_number(number)
        else:
            moment = self._moment(str(value), sure=True)
        if moment is None:
            raise ValueError(
                "is set to be a date, but holds something else; send one like 2030-01-31, or nil"
            )
        return moment

    def _moment(self, text: str, sure: bool = False) -> datetime | time | None:
        try:
            return moment_in(text, self._order, sure)
        except ValueError as problem:
            cure = "" if self._order else ", or give the extractor `dates`: day-first or month-first"
            raise ValueError(f"{problem}; send it like 2030-01-31{cure}") from None

    def _recognised(self, name: str, text: str) -> Value | datetime | time | None:
        if text in NO_VALUE:
            return None
        if (seconds := duration_in(text, name)) is not None:
            return seconds
        if text.isdecimal() and len(text) in _DATE_DIGITS and not is_code_name(name):
            return moment_of_number(float(text), name) or text
        if (moment := self._moment(text)) is not None:
            return moment
        return _words_or_category(text)


def _words_or_category(text: str) -> Value:
    is_spaced = len(text.split(None, _FEWEST_WORDS)) >= _FEWEST_WORDS
    if (not is_spaced and text.isascii()) or not any(map(str.isalpha, text)):
        return text
    words = tuple(split_words(text[:_MOST_CHARACTERS]))
    if not is_spaced and len(words) < _FEWEST_UNSPACED:
        return text
    return (*words, text) if len(words) <= _PHRASE_WORDS else words


def _tags(tags: tuple[Any, ...], field_type: FieldType | None) -> tuple[str, ...]:
    if field_type in ("number", "date"):
        raise ValueError(f"is set to be a {field_type}, but holds a list")
    names = [str(tag) for each in tags if (tag := _declared(each, "category")) is not None]
    return tuple(split_words(" ".join(names)) if field_type == "text" else sorted(names))


def _declared(value: Any, field_type: FieldType | None) -> Value | None:
    """None for a missing value."""
    if isinstance(value, str):
        if field_type != "number":
            return tuple(split_words(value)) if field_type == "text" else value
        value = _number(value)
    elif isinstance(value, bool):
        return float(value) if field_type == "number" else _declared(str(value).lower(), field_type)
    elif not isinstance(value, float | int):
        raise ValueError("must be a number, text, a boolean, nil, a list or a map")

    if math.isinf(value):
        raise ValueError("holds infinity; send a finite number")
    if math.isnan(value):
        return None
    if field_type is None or field_type == "number":
        return float(value)
    # 7, 7.0 and "7" are one category, however a client's language writes them.
    return _declared(str(int(value)) if value == int(value) else repr(float(value)), field_type)


def _number(text: str) -> float:
    if (number := number_in(text)) is not None or (number := amount_in(text)) is not None:
        return number
    try:
        return math.nan if text in NO_VALUE else float(text)
    except ValueError:
        raise ValueError("is set to be a number, but holds other text; send a number or nil") from None
