"""Reads the labels in a file as the model would have them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from onlearn._text import OPTIONS_ARE_FLAGS, option
from onlearn.io.cells import tidied
from onlearn.io.errors import BadRow, Note
from onlearn.io.labels import parse_label
from onlearn.io.numbers import Numbers
from onlearn.io.schema import Schema
from onlearn.protocol.errors import Invalid
from onlearn.protocol.limits import Limits
from onlearn.protocol.spelling import BOOLEANS, NO_VALUE

_MISSING = "the label is missing; fill it in or remove the row"
MAY_BE_MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N", *NO_VALUE})
_WHOLE = re.compile(r"\+?(-?\d+)(?:[.,]0{1,2})?", re.ASCII)


def _essence(text: str) -> str:
    """The same for the spellings of one label that a spreadsheet mixes: 1 and 1.0, true and TRUE."""
    if match := _WHOLE.fullmatch(text):
        return match[1]
    return text.lower() if text.lower() in BOOLEANS else unicodedata.normalize("NFC", tidied(text))


class Spellings:
    """The first spelling of each text label, in the model or in the files."""

    def __init__(self, known: Iterable[Any], warn: Note) -> None:
        self._warn = warn
        self._first = {_essence(label): label for label in known if isinstance(label, str)}
        self._alike = {_letters(label): label for label in self._first.values()}

    def first(self, text: str) -> str:
        if (essence := _essence(text)) not in self._first and len(self._first) <= Limits().labels:
            self._first[essence] = text
            other = self._alike.setdefault(letters := _letters(text), text)
            # Short labels may well differ only in case, as the letters of an alphabet do.
            if other != text and len(letters) > 2 and letters.isalpha():
                self._warn(f"{text[:40]!r} and {other[:40]!r} are learned as two labels; is that meant?")
        return self._first.get(essence, text)


def _letters(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip(" .\0")


class LabelReader:
    """Without `any_text`, NA and the like are refused unless the model has such a label."""

    def __init__(
        self, schema: Schema, spellings: Spellings, numbers: Numbers, any_text: bool = False
    ) -> None:
        self._type, self._numbers, self._any_text = schema.label_type or str, numbers, any_text
        self._known, self._spellings = set(schema.labels), spellings

    def __call__(self, text: str) -> Any:
        if not text:
            raise BadRow(_MISSING)
        if self._type is float:
            if math.isnan(value := self._numbers.read(text)):
                raise BadRow(_MISSING)
            return value
        if text in self._known:
            return text
        if text in MAY_BE_MISSING and not self._any_text:
            raise BadRow(
                f"{text!r} looks like a missing label; if it is a label, "
                f"name its column with {option('text')}"
            )
        if self._type is str:
            return self._spellings.first(text)
        try:
            return parse_label(_essence(text), self._type)
        except Invalid as error:
            cure = "" if self._known else f"; for labels of any kind, teach a new model with {_as_text()}"
            raise BadRow(error.message + cure) from None


def _as_text() -> str:
    return option("label_type", "text") if OPTIONS_ARE_FLAGS.get() else "the `label_type` str"
