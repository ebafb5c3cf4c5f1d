"""Turns typed text into a label of the type that a model uses."""

import re
from typing import Any

from onlearn.io.numbers import NUMBER
from onlearn.protocol.errors import Invalid

_INTEGER = re.compile(r"([-+]?\d{1,20})(\.0*)?", re.ASCII)
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_EXPECTED = {
    int: "this model's labels are integers",
    bool: "this model's labels are true and false",
    float: "this model predicts numbers, written like 1234.5",
}


def parse_label(text: str, kind: type) -> Any:
    if kind is str:
        return text
    text = text.strip()
    if kind is int and (match := _INTEGER.fullmatch(text)):
        return int(match[1])
    if kind is bool and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if kind is float and NUMBER.fullmatch(text):
        return float(text)
    raise Invalid(f"{text[:40]!r} cannot be the label: {_EXPECTED[kind]}")
