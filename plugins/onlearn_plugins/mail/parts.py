"""The steps of finding where a message's parts lie, each with bounded work.

The `email` package reads each part's fields, but does not do the splitting: its parser recurses once
per level, spends seconds on a large attachment, and does not say which bytes a part came from.
"""

import re
from collections.abc import Container, Iterable, Iterator
from email.message import Message
from itertools import islice

MAX_PARTS = 2_000
_MAX_DASH_LINES = 10_000
_MAX_FIELD = 2_000
_MAX_PARAMETERS = 20

_HEADER_END = re.compile(rb"\n(?:\n|(?=--))")
_DASH_LINE = re.compile(rb"\n--(.{0,250})")
_CONTENT_FIELD = re.compile(
    rb"\n(content-(?:type|transfer-encoding|disposition))[ \t]*:(.*(?:\n[ \t].*){0,50})", re.IGNORECASE
)


def normalised(raw: bytes) -> bytes:
    """The form that this module works on: every line, the first one too, follows a single line feed."""
    return b"\n" + (raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in raw else raw)


def header_at(message: bytes, start: int) -> tuple[bytes, int]:
    """The header whose first line begins at `start`, and where its body begins."""
    end = _HEADER_END.search(message, start - 1)
    if end is None:
        return message[start - 1 :], len(message)
    return message[start - 1 : end.start()], end.end()


def within_bounds(message: bytes) -> tuple[bytes, Iterator[re.Match[bytes]]]:
    """The lines that may be delimiters. A message with too many of them ends there."""
    lines = list(islice(_DASH_LINE.finditer(message), _MAX_DASH_LINES + 1))
    if len(lines) > _MAX_DASH_LINES:
        message = message[: lines.pop().start()]
    return message, iter(lines)


def delimiters_from(
    lines: Iterator[re.Match[bytes]], boundaries: Container[bytes], start: int
) -> Iterator[tuple[re.Match[bytes] | None, bytes, bool]]:
    """Each delimiter from `start` on, its boundary, and whether it closes its multipart."""
    for line in lines:
        if line.start() >= start - 1:
            text = line[1].rstrip()
            if text in boundaries:
                yield line, text, False
            elif text.endswith(b"--") and text[:-2] in boundaries:
                yield line, text[:-2], True


def content_lines(header: bytes) -> tuple[tuple[bytes, bytes], ...]:
    """The names and values of the fields that say what a part is."""
    return tuple([(field[1], field[2]) for field in islice(_CONTENT_FIELD.finditer(header), 10)])


def content_fields(lines: Iterable[tuple[bytes, bytes]]) -> Message:
    fields = Message()
    for name, written in lines:
        value = written[:_MAX_FIELD].replace(b"\n", b"").strip().decode("latin-1")
        # `email` takes quadratic time in the number of parameters.
        fields[name.decode()] = ";".join(value.split(";", _MAX_PARAMETERS)[:_MAX_PARAMETERS])
    return fields


def boundary_of(fields: Message) -> bytes | None:
    try:
        return fields.get_boundary("").encode("latin-1") or None
    except (ValueError, TypeError):
        # What `email` raises for some malformed parameters.
        return None


def end_of_reading(message: bytes, start: int, end: int, budget: int) -> int:
    if end - start <= budget:
        return end
    # Base64 that is cut within a line may not decode.
    line_end = message.rfind(b"\n", start + budget // 2, start + budget)
    return line_end if line_end >= 0 else start + budget
