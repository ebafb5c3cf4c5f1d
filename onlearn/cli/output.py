"""What a command prints: results on standard output, all else on standard error."""

import base64
import json
import math
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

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


def note(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


def print_table(heads: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = [["-" if cell is None else plain(cell) for cell in row] for row in (heads, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


class Output:
    """Prints results for a person or, with `--json`, as one JSON value a line."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json

    def result(self, reply: Mapping[str, Any], sentence: str) -> None:
        print(to_json(dict(reply)) if self.as_json else plain(sentence), flush=True)

    def table(self, items: Iterable[Any], heads: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Prints `items` as JSON, or else `rows` under `heads`. Only one of the two is read."""
        if self.as_json:
            for item in items:
                print(to_json(item))
        else:
            print_table(heads, rows)
