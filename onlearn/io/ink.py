"""Files of drawings: InkML, zinnia's S-expressions, and JSON Lines with `strokes`."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from onlearn.client.batches import Sample
from onlearn.io.errors import BadRow
from onlearn.io.ink_sexp import read_characters
from onlearn.io.inkml import read_inkml
from onlearn.io.source import name_of

_INKML = re.compile(r"\s*(?:<[?!][^<]*>\s*)*<(?:\w+:)?ink[\s>/]")
_ZINNIA = re.compile(r"(?:\s|;.*\n)*\(\s*character[\s(]")
_STROKES = re.compile(r'"strokes"\s*:\s*\[')
_FORM = 'each line must be one JSON object, such as {"label": "7", "strokes": [[[0, 0], [6, 0], [2, 9]]]}'


def recognises(path: Path, start: bytes) -> bool:
    """Whether the file that begins with these bytes holds drawings."""
    if not start:
        return False
    text = start.decode("utf-8-sig", errors="replace")
    return bool(_is_inkml(path) or _INKML.match(text) or _ZINNIA.match(text) or _has_strokes(text))


def read(path: Path, stream: BinaryIO | None, writers: bool) -> Iterator[tuple[str, Sample]]:
    """Each drawing with its place. `y` is None without a label; with `writers`, `user` is the writer."""
    name = name_of(path)
    if stream is None:
        raise BadRow(f"{name}: this is a folder; name the files of drawings in it")
    for place, sample in _read_any(name, stream, _is_inkml(path)):
        yield place, sample if writers else sample._replace(user=None)


def _is_inkml(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(".inkml")


def _has_strokes(text: str) -> bool:
    """The first line may be cut short, so it is closed at the key. That fails for a nested key."""
    line = text.lstrip().partition("\n")[0]
    if not (key := _STROKES.search(line)):
        return False
    try:
        return "x" not in json.loads(line[: key.end()] + "]}")
    except (ValueError, RecursionError):
        return False


def _read_any(name: str, stream: BinaryIO, is_inkml: bool) -> Iterator[tuple[str, Sample]]:
    lines = ((number, line) for number, line in enumerate(stream, 1) if _opening(line))
    if (first := next(lines, None)) is None:
        return
    if is_inkml or _opening(first[1]) == b"<":
        yield from read_inkml(name, first[1] + stream.read(), first[0])
        return
    texts = (_decoded(f"{name}, line {number}", line) for number, line in chain([first], lines))
    if _opening(first[1]) in b"(;":
        yield from read_characters(texts)
    else:
        yield from ((place, _read_object(place, line)) for place, line in texts)


def _opening(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).lstrip()[:1]


def _decoded(place: str, line: bytes) -> tuple[str, str]:
    try:
        return place, line.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadRow(f"{place}: this is not UTF-8 text; save the file as UTF-8") from None


def _read_object(place: str, line: str) -> Sample:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        raise BadRow(f"{place}: this is not JSON; {_FORM}") from None
    if not isinstance(row, dict) or not isinstance(row.get("strokes"), list):
        raise BadRow(f'{place}: there is no list of "strokes"; {_FORM}')
    for key in ("id", "writer"):
        if type(row.get(key)) not in (str, int, type(None)):
            raise BadRow(f'{place}: "{key}" must be text or an integer')
    id, writer = (None if row.get(key) is None else str(row[key]) for key in ("id", "writer"))
    return Sample(row["strokes"], row.get("label"), id, user=writer)
