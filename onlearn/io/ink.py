"""Files of drawings: InkML, IAM-OnDB, zinnia's S-expressions, QuickDraw, and JSON Lines with `strokes`."""

import codecs
import io
import json
import os
import re
from collections.abc import Iterator
from hashlib import blake2b
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from onlearn.client.batches import Sample
from onlearn.io.errors import BadRow
from onlearn.io.iam import ROOT, lines_in, read_session
from onlearn.io.ink_quickdraw import KEYS, is_quickdraw, read_quickdraw
from onlearn.io.ink_sexp import read_characters
from onlearn.io.inkml import parsed, read_inkml
from onlearn.io.source import name_of, opened
from onlearn.protocol.boxes import boxed

_INKML = re.compile(rf"\s*(?:<[?!][^<]*>\s*)*<(?:(?:\w+:)?ink|{ROOT})[\s>/]")
_ZINNIA = re.compile(r"(?:\s|;.*\n)*\(\s*character[\s(]")
_STROKES = re.compile(r'"strokes"\s*:\s*\[')
_DRAWING = re.compile(r'"drawing"\s*:\s*\[')
_QUICKDRAW = re.compile(rf'"(?:{"|".join(KEYS)})"\s*:')
_FORM = 'each line must be one JSON object, such as {"label": "7", "strokes": [[[0, 0], [6, 0], [2, 9]]]}'


def recognises(path: Path, start: bytes) -> bool:
    """Whether the file that begins with these bytes holds drawings."""
    if not start:
        return path.is_dir() and any(_files_in(path))
    text = start.decode("utf-8-sig", errors="replace")
    return bool(_is_inkml(path) or _INKML.match(text) or _ZINNIA.match(text) or _has_strokes(text))


def read(
    path: Path, stream: BinaryIO | None, writers: bool, lines: bool = False
) -> Iterator[tuple[str, Sample]]:
    """Each drawing with its place. `y` is None without a label; with `writers`, `user` is the writer.

    With `lines`, a labelled group of InkML is taken whole, and not as the words or letters in it.
    """
    if stream is not None:
        for place, sample in _read_any(path, stream, lines):
            yield place, sample if writers else sample._replace(user=None)
        return
    # Mixed, since a model learns less from one writer after another.
    if not (files := sorted(_files_in(path), key=lambda file: blake2b(os.fsencode(file.name)).digest())):
        raise BadRow(
            f"{name_of(path)}: this folder has no InkML or IAM-OnDB files; name the files of drawings in it"
        )
    for file in files:
        with opened(str(file)) as source:
            yield from read(file, io.BufferedReader(source), writers, lines)


def _files_in(folder: Path) -> Iterator[Path]:
    return chain(folder.rglob("*.inkml"), lines_in(folder))


def _is_inkml(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(".inkml")


def _has_strokes(text: str) -> bool:
    """The first line may be cut short, so it is closed at the key. That fails for a nested key."""
    line = text.lstrip().partition("\n")[0]
    if not (key := _STROKES.search(line) or (_QUICKDRAW.search(line) and _DRAWING.search(line))):
        return False
    try:
        return "x" not in json.loads(line[: key.end()] + "]}")
    except (ValueError, RecursionError):
        return False


def _read_any(path: Path, stream: BinaryIO, whole_lines: bool) -> Iterator[tuple[str, Sample]]:
    name = name_of(path)
    lines = ((number, line) for number, line in enumerate(stream, 1) if _opening(line))
    if (first := next(lines, None)) is None:
        return
    if _is_inkml(path) or _opening(first[1]) == b"<":
        root = parsed(name, first[1] + stream.read(), first[0])
        yield from read_session(path, name, root) if root.tag == ROOT else read_inkml(name, root, whole_lines)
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
    if isinstance(row, dict) and is_quickdraw(row):
        return read_quickdraw(place, row)
    if not isinstance(row, dict) or not isinstance(row.get("strokes"), list):
        raise BadRow(f'{place}: there is no list of "strokes"; {_FORM}')
    for key in ("id", "writer"):
        if type(row.get(key)) not in (str, int, type(None)):
            raise BadRow(f'{place}: "{key}" must be text or an integer')
    id, writer = (None if row.get(key) is None else str(row[key]) for key in ("id", "writer"))
    return Sample(boxed(row["strokes"], row.get("box")), row.get("label"), id, user=writer)
