"""Finds where a message's parts lie, in one pass and with bounded work.

The `email` package reads each part's fields, but does not do the splitting: its parser recurses once
per level, spends seconds on a large attachment, and does not say which bytes a part came from.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message
from itertools import islice

# The bytes of text parts that are read, over the whole message.
_TEXT_BUDGET = 256 * 1024
_MAX_PARTS = 2_000
_MAX_DASH_LINES = 10_000
_MAX_FIELD = 2_000
_MAX_PARAMETERS = 20

_HEADER_END = re.compile(rb"\n(?:\n|(?=--))")
_DASH_LINE = re.compile(rb"\n--(.{0,250})")
_CONTENT_FIELD = re.compile(
    rb"\n(content-(?:type|transfer-encoding|disposition))[ \t]*:(.*(?:\n[ \t].*){0,50})", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Part:
    """A leaf. Its text, if it has any, is `message[start:read]`, and its body goes on to `end`."""

    fields: Message
    is_text: bool
    start: int
    read: int
    end: int


def normalised(raw: bytes) -> bytes:
    """The form that this module works on: every line, the first one too, follows a single line feed."""
    return b"\n" + raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def header_at(message: bytes, start: int) -> tuple[bytes, int]:
    """The header whose first line begins at `start`, and where its body begins."""
    end = _HEADER_END.search(message, start - 1)
    if end is None:
        return message[start - 1 :], len(message)
    return message[start - 1 : end.start()], end.end()


def leaves(message: bytes) -> list[Part]:
    message, dash_lines = _within_bounds(message)
    boundaries: set[bytes] = set()
    parts: list[Part] = []
    budget = _TEXT_BUDGET
    start = 1
    for _ in range(_MAX_PARTS):
        header, start = header_at(message, start)
        fields = _content_fields(header)
        kind = fields.get_content_type()
        if kind == "message/rfc822":
            continue
        own = _boundary(fields) if kind.startswith("multipart/") else None
        if own:
            boundaries.add(own)
        delimiters = _delimiters(dash_lines, boundaries, start)
        line, boundary, closes = next(delimiters, (None, b"", False))
        if boundary != own:
            end = max(start, line.start()) if line else len(message)
            # A multipart whose boundary never comes is shown as text by mail readers.
            is_text = kind.startswith(("text/", "multipart/"))
            read = _end_of_reading(message, start, end, budget) if is_text else start
            budget -= read - start
            parts.append(Part(fields, is_text, start, read, end))
        while closes:
            line, _, closes = next(delimiters, (None, b"", False))
        if line is None:
            break
        start = line.end() + 1
    return parts


def without_unread(message: bytes) -> bytes:
    """The message less the bodies of attachments and the text past the budget. It reads the same."""
    parts = leaves(message)
    message, _ = _within_bounds(message)
    pieces = []
    kept = 0
    for part in parts:
        # Text stays to the end of a line past the budget, so that it is cut at the same place again.
        cut = message.find(b"\n", part.start + _TEXT_BUDGET + 1, part.end) if part.is_text else part.start
        if cut >= 0:
            pieces.append(message[kept:cut])
            kept = part.end
    return b"".join([*pieces, message[kept:]])


def _within_bounds(message: bytes) -> tuple[bytes, Iterator[re.Match[bytes]]]:
    """The lines that may be delimiters. A message with too many of them ends there."""
    lines = list(islice(_DASH_LINE.finditer(message), _MAX_DASH_LINES + 1))
    if len(lines) > _MAX_DASH_LINES:
        message = message[: lines.pop().start()]
    return message, iter(lines)


def _delimiters(
    lines: Iterator[re.Match[bytes]], boundaries: set[bytes], start: int
) -> Iterator[tuple[re.Match[bytes] | None, bytes, bool]]:
    """Each delimiter from `start` on, its boundary, and whether it closes its multipart."""
    for line in lines:
        if line.start() >= start - 1:
            text = line[1].rstrip()
            if text in boundaries:
                yield line, text, False
            elif text.endswith(b"--") and text[:-2] in boundaries:
                yield line, text[:-2], True


def _content_fields(header: bytes) -> Message:
    fields = Message()
    for field in islice(_CONTENT_FIELD.finditer(header), 10):
        value = field[2][:_MAX_FIELD].replace(b"\n", b"").strip().decode("latin-1")
        # `email` takes quadratic time in the number of parameters.
        fields[field[1].decode()] = ";".join(value.split(";", _MAX_PARAMETERS)[:_MAX_PARAMETERS])
    return fields


def _boundary(fields: Message) -> bytes | None:
    try:
        return fields.get_boundary("").encode("latin-1") or None
    except (ValueError, TypeError):
        # What `email` raises for some malformed parameters.
        return None


def _end_of_reading(message: bytes, start: int, end: int, budget: int) -> int:
    if end - start <= budget:
        return end
    # Base64 that is cut within a line may not decode.
    line_end = message.rfind(b"\n", start + budget // 2, start + budget)
    return line_end if line_end >= 0 else start + budget
