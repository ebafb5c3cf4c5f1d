"""Reads the labels in a file as the model would have them."""

import math
import re
import unicodedata
from typing import Any

from onlearn.cli.labels import parse_label
from onlearn.cli.readers.errors import BadRow
from onlearn.cli.readers.numbers import BOOLEANS, Numbers
from onlearn.cli.target import Target
from onlearn.wire.errors import Invalid
from onlearn.wire.limits import Limits

_MISSING = "the label is missing; fill it in or remove the row"
_MAY_BE_MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N"})
_WHOLE = re.compile(r"\+?(-?\d+)(?:[.,]0{1,2})?", re.ASCII)


def _essence(text: str) -> str:
    """The same for the spellings of one label that a spreadsheet mixes: 1 and 1.0, true and TRUE."""
    if match := _WHOLE.fullmatch(text):
        return match[1]
    return text.lower() if text.lower() in BOOLEANS else unicodedata.normalize("NFC", text)


class LabelReader:
    """Without `any_text`, NA and the like are refused unless the model has such a label."""

    def __init__(self, target: Target, numbers: Numbers, any_text: bool = False) -> None:
        self._type, self._numbers, self._any_text = target.label_type, numbers, any_text
        self._known = set(target.labels)
        self._spellings = target.spellings
        for label in target.labels if self._type is str else ():
            self._spellings.setdefault(_essence(label), label)

    def __call__(self, text: str) -> Any:
        if not text:
            raise BadRow(_MISSING)
        if self._type is float:
            if math.isnan(value := self._numbers.read(text)):
                raise BadRow(_MISSING)
            return value
        if text in self._known:
            return text
        if text in _MAY_BE_MISSING and not self._any_text:
            raise BadRow(
                f"{text!r} looks like a missing label; if it is a label, name its column with --text"
            )
        if self._type is str:
            if len(self._spellings) > Limits().labels:
                return text
            return self._spellings.setdefault(_essence(text), text)
        try:
            return parse_label(_essence(text), self._type)
        except Invalid as error:
            raise BadRow(error.message) from None
