"""A message's leaves, in one pass.

The `email` package reads each part's fields, but does not do the splitting: its parser recurses once
per level, spends seconds on a large attachment, and does not say which bytes a part came from.
"""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from onlearn_plugins.mail.content import Content, content_of
from onlearn_plugins.mail.parts import (
    MAX_PARTS,
    delimiters_from,
    end_of_reading,
    header_at,
    within_bounds,
)

Form = Literal["plain", "html", "message", "file"]
# Per `multipart/alternative` round a part: which one it is, and which of its alternatives has the part.
Choices = tuple[tuple[int, int], ...]

# The bytes that are read of a part, and of all. HTML may begin with a large image or style.
_BUDGETS = {"plain": 512 << 10, "html": 4 << 20, "message": 4 << 20, "file": 0}
_WHOLE_BUDGET = 8 << 20
_SHORT_BYTES = 16 << 10
_NESTED_CHOICES = 8
_MESSAGE_TYPES = ("message/rfc822", "message/global")
_PAGE_NAME = re.compile(r"\.[sx]?html?\s*\Z", re.IGNORECASE)
# What is stored in place of a file.
_DIGEST_LINE = re.compile(rb"\s*-*sha256:([0-9a-f]{64})\s*")
_WORTH_A_DIGEST = 200


class Leaf(NamedTuple):
    """What is read of it is `message[start:read]`, and its body goes on to `end`."""

    content: Content
    form: Form
    choices: Choices
    start: int
    read: int
    end: int


@dataclass(slots=True)
class _Multipart:
    start: int
    subtype: str
    choices: Choices
    parts: int = 0

    def next_part(self) -> tuple[str, Choices]:
        """Its default type, and its choices."""
        self.parts += 1
        if self.subtype == "alternative" and len(self.choices) < _NESTED_CHOICES:
            return "text/plain", (*self.choices, (self.start, self.parts))
        return "message/rfc822" if self.subtype == "digest" else "text/plain", self.choices


def leaves(message: bytes) -> list[Leaf]:
    header, start = header_at(message, 1)
    content = content_of(header)
    # The same as below, which takes longer than all the rest of a short message.
    if len(message) < _SHORT_BYTES and content.kind in (None, "text/plain") and not content.name:
        return [Leaf(content, "plain", (), start, len(message), len(message))]
    message, dash_lines = within_bounds(message)
    multiparts: dict[bytes, _Multipart] = {}
    found: list[Leaf] = []
    budget, default_type = _WHOLE_BUDGET, "text/plain"
    choices: Choices = ()
    for part in range(MAX_PARTS):
        if part:
            header, start = header_at(message, start)
            content = content_of(header)
        kind = default_type if content.kind is None else content.kind
        if kind in _MESSAGE_TYPES and not content.encoding:
            default_type = "text/plain"
            continue
        if own := content.boundary:
            multiparts[own] = _Multipart(start, kind.partition("/")[2], choices)
        delimiters = delimiters_from(dash_lines, multiparts, start)
        line, boundary, closes = next(delimiters, (None, b"", False))
        if boundary != own:
            end = max(start, line.start()) if line else len(message)
            form = _form(kind, content.name)
            read = (
                start if form == "file" else end_of_reading(message, start, end, min(budget, _BUDGETS[form]))
            )
            budget -= read - start
            found.append(Leaf(content, form, choices, start, read, end))
        while closes:
            line, boundary, closes = next(delimiters, (None, b"", False))
        if line is None:
            break
        start, (default_type, choices) = line.end() + 1, multiparts[boundary].next_part()
    return found


def file_digest(message: bytes, leaf: Leaf) -> bytes:
    """Nothing for a file without a body, which is how the first release stored each."""
    body = message[leaf.start : leaf.end]
    if stored := _DIGEST_LINE.fullmatch(body):
        return stored[1]
    content = body.translate(None, b" \t\n")
    return hashlib.sha256(content).hexdigest().encode() if content else b""


def without_unread(message: bytes) -> bytes:
    """With a digest in place of each file, and less the text past the budget. It reads the same."""
    parts = leaves(message)
    message, _ = within_bounds(message)
    pieces = []
    kept = 0
    for leaf in parts:
        if leaf.form != "file":
            # Text stays to the end of a line past the budget, so that it is cut at the same place again.
            if (cut := message.find(b"\n", leaf.start + _BUDGETS[leaf.form] + 1, leaf.end)) >= 0:
                pieces.append(message[kept:cut])
                kept = leaf.end
        elif leaf.end - leaf.start > _WORTH_A_DIGEST and (digest := file_digest(message, leaf)):
            # Dashes may be all that ends the part's header.
            dashes = b"--" if message.startswith(b"--", leaf.start) else b""
            pieces.append(b"%s%ssha256:%s" % (message[kept : leaf.start], dashes, digest))
            kept = leaf.end
    return b"".join([*pieces, message[kept:]])


def _form(kind: str, name: str) -> Form:
    if kind in ("text/html", "application/xhtml+xml") or _PAGE_NAME.search(name):
        return "html"
    if kind in _MESSAGE_TYPES or name.lower().endswith(".eml"):
        return "message"
    # A multipart whose boundary never comes is shown as text by mail readers.
    return "plain" if kind.startswith(("text/", "multipart/")) else "file"
