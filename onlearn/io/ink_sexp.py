"""zinnia's S-expressions, one character to an expression."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from onlearn.client.batches import Sample
from onlearn.io.errors import BadRow

# ASCII, so that an ideographic space can be a label.
_TOKEN = re.compile(r"[()]|[^\s()]+", re.ASCII)
_FORM = "write (character (value 7) (strokes ((0 0) (6 0) (2 9))))"


def read_characters(lines: Iterable[tuple[str, str]]) -> Iterator[tuple[str, Sample]]:
    """Takes each line with its place. An expression may span lines."""
    unclosed: list[list[Any]] = []
    start = ""
    for place, line in lines:
        if line.lstrip().startswith(";"):
            continue
        for token in _TOKEN.findall(line):
            if token == "(":
                start = start if unclosed else place
                unclosed.append([])
            elif not unclosed:
                raise BadRow(f"{place}: something stands outside the parentheses; {_FORM}")
            elif token == "character" and len(unclosed) > 1 and not unclosed[-1]:
                raise _not_closed(start)
            elif token != ")":
                unclosed[-1].append(token)
            elif len(unclosed) > 1:
                closed = unclosed.pop()
                unclosed[-1].append(closed)
            else:
                yield start, _character(start, unclosed.pop())
    if unclosed:
        raise _not_closed(start)


def _not_closed(place: str) -> BadRow:
    return BadRow(f"{place}: a parenthesis is not closed; {_FORM}")


def _character(place: str, expression: list[Any]) -> Sample:
    parts = {part[0]: part[1:] for part in expression if type(part) is list and part and type(part[0]) is str}
    if expression[:1] != ["character"] or "strokes" not in parts:
        raise BadRow(f"{place}: this is not a character with strokes; {_FORM}")
    value = parts.get("value") or [None]
    if len(value) > 1 or type(value[0]) is list:
        raise BadRow(f"{place}: the value must be one word; {_FORM}")
    try:
        strokes = [[_point(point) for point in stroke] for stroke in parts["strokes"]]
    except (TypeError, ValueError):
        raise BadRow(f"{place}: a stroke must be a list of points of two numbers; {_FORM}") from None
    return Sample(strokes, value[0])


def _point(point: str | list[Any]) -> list[float]:
    x, y = point if isinstance(point, list) else []
    return [float(x), float(y)]
