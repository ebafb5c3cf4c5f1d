"""What a command prints: results on standard output, all else on standard error."""

import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from onlearn._text import plain, to_json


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
