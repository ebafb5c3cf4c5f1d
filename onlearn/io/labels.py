"""Turns typed text into a label of the type that a model uses."""

import re
from collections.abc import Iterable
from typing import Any

from onlearn.io.numbers import NUMBER
from onlearn.protocol.errors import Invalid
from onlearn.protocol.spelling import BOOLEANS

_INTEGER = re.compile(r"([-+]?\d{1,20})(\.0*|,00?)?", re.ASCII)
_WHOLE = re.compile(r"[-+]?(0|[1-9]\d{0,17})([.,]0{1,2})?", re.ASCII)
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_EXPECTED = {
    int: "this model's labels are integers",
    bool: "this model's labels are true and false",
    float: "this model predicts numbers, written like 1234.5",
}


def type_of_labels(texts: Iterable[str]) -> type:
    """What a program would send for these, so that it and a file teach the same labels. 007 is a code."""
    found = None
    for text in texts:
        kind = int if _WHOLE.fullmatch(text) else bool if text.lower() in BOOLEANS else str
        if kind is str or kind is not (found := found or kind):
            return str
    return found or str


def parse_label(text: str, kind: type | None) -> Any:
    """Without a `kind`, it is the one that this label shows."""
    if (kind := kind or type_of_labels([text])) is str:
        return text
    text = text.strip()
    if kind is int and (match := _INTEGER.fullmatch(text)):
        return int(match[1])
    if kind is bool and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if kind is float and NUMBER.fullmatch(text):
        return float(text)
    raise Invalid(f"{text[:40]!r} cannot be the label: {_EXPECTED[kind]}")
