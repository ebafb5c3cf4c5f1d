"""Writes values and options into messages for people."""

import base64
import json
import math
from contextvars import ContextVar
from typing import Any

# The command line sets it, since its users know the libraries' arguments as flags.
OPTIONS_ARE_FLAGS = ContextVar("options_are_flags", default=False)
_FLAGS = {"label_all": "as"}
# Control characters, line separators, lone surrogates, and the marks that reorder text.
_UNSAFE = [
    *range(0x20),
    *range(0x7F, 0xA0),
    *range(0x2028, 0x202F),
    *range(0x2066, 0x206A),
    *range(0xD800, 0xE000),
]
_ESCAPES = {code: f"\\u{code:04x}" for code in _UNSAFE} | {9: "\\t", 10: "\\n", 13: "\\r"}


def plain(value: Any) -> str:
    """`value` as one line of text that cannot steer a terminal."""
    return value.translate(_ESCAPES) if isinstance(value, str) else to_json(value)


def to_json(value: Any) -> str:
    """One line of strict JSON, with bytes as `{"base64": ...}` and NaN as null."""
    return json.dumps(_as_json(value), ensure_ascii=False).translate(_ESCAPES)


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key if isinstance(key, str) else repr(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_words(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def option(name: str, value: str | bool | None = None) -> str:
    """An argument of `onlearn.io` or `onlearn.evaluate`, as its caller writes it. Quote a user's text."""
    if OPTIONS_ARE_FLAGS.get():
        return f"--{_FLAGS.get(name, name).replace('_', '-')}" + (
            f" {value}" if isinstance(value, str) else ""
        )
    is_quoted = str(value).startswith(("'", '"'))
    return f"`{name}`" if value is None else f"{name}={value if is_quoted else repr(value)}"
