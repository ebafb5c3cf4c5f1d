"""How the first release read a message. The weights of the models that it stored depend on every detail."""

import re
from contextlib import suppress
from dataclasses import dataclass
from email import policy
from email.message import Message
from email.utils import collapse_rfc2231_value

from selectolax.lexbor import LexborHTMLParser

from onlearn_plugins.mail.parts import (
    MAX_PARTS,
    boundary_of,
    content_fields,
    content_lines,
    delimiters_from,
    end_of_reading,
    header_at,
    within_bounds,
)

# The bytes of text parts that are read, over the whole message.
_TEXT_BUDGET = 256 * 1024
# A filter's verdict, or a spammer's forgery of one, says nothing about the message itself.
_VERDICT = re.compile(rb"\nx-(?:spam(?:[-_][^:\s]*)?|bogosity)[ \t]*:.*(?:\n[ \t].*)*+", re.IGNORECASE)
_MBOX_LINE = re.compile(rb"\A\nFrom .*")
_SUBJECT = re.compile(rb"\nsubject[ \t]*:(.*(?:\n[ \t].*){0,50})", re.IGNORECASE)
_AUTHORS_FIELD = re.compile(rb"\n(?:from|subject|date|message-id)[ \t]*+:.*+(?:\n[ \t].*+)*+", re.IGNORECASE)
_MAX_SUBJECT = 2_000
_TAG = re.compile(rb"</?(?!(?:script|style)[ \t\n\f\r/>])[a-z][^ \t\n\f\r/>]*", re.IGNORECASE)
# What `email` raises for some malformed fields. The rest of the message is still worth reading.
_MALFORMED = (ValueError, TypeError)


@dataclass(frozen=True, slots=True)
class _Part:
    """A leaf. Its text, if it has any, is `message[start:read]`, and its body goes on to `end`."""

    fields: Message
    is_text: bool
    start: int
    read: int
    end: int


def read_message(message: bytes, enough: int) -> tuple[bytes, bytes]:
    """The header and the readable text of a `normalised` message. Stops at `enough` bytes of text."""
    header = _MBOX_LINE.sub(b"", _VERDICT.sub(b"", header_at(message, 1)[0]))
    pieces = []
    with suppress(*_MALFORMED):
        pieces.append(_collapsed(_subject(header)))
    for part in _leaves(message):
        with suppress(*_MALFORMED):
            pieces.append(_collapsed(_text(message, part) if part.is_text else _attachment(part)))
            enough -= len(pieces[-1])
        if enough <= 0:
            break
    return header.strip(), b" ".join(filter(None, pieces))


def essence(message: bytes) -> tuple[bytes, ...]:
    """What all copies of a `normalised` message share: its author's fields and its body, less any spacing."""
    message = without_unread(message)
    header, start = header_at(message, 1)
    fields = b"".join(_AUTHORS_FIELD.findall(header))
    # A bare line such as "Urgent: call me" looks like a field, and delivery adds its own above it.
    body = message[start:].strip() or (
        b"" if fields else _VERDICT.sub(b"", header).rstrip().rpartition(b"\n")[2]
    )
    return tuple(part.translate(None, b" \t\n>") for part in (fields, body))


def _leaves(message: bytes) -> list[_Part]:
    message, dash_lines = within_bounds(message)
    boundaries: set[bytes] = set()
    parts: list[_Part] = []
    budget = _TEXT_BUDGET
    start = 1
    for _ in range(MAX_PARTS):
        header, start = header_at(message, start)
        fields = content_fields(content_lines(header))
        kind = fields.get_content_type()
        if kind == "message/rfc822":
            continue
        own = boundary_of(fields) if kind.startswith("multipart/") else None
        if own:
            boundaries.add(own)
        delimiters = delimiters_from(dash_lines, boundaries, start)
        line, boundary, closes = next(delimiters, (None, b"", False))
        if boundary != own:
            end = max(start, line.start()) if line else len(message)
            # A multipart whose boundary never comes is shown as text by mail readers.
            is_text = kind.startswith(("text/", "multipart/"))
            read = end_of_reading(message, start, end, budget) if is_text else start
            budget -= read - start
            parts.append(_Part(fields, is_text, start, read, end))
        while closes:
            line, _, closes = next(delimiters, (None, b"", False))
        if line is None:
            break
        start = line.end() + 1
    return parts


def without_unread(message: bytes) -> bytes:
    """The message less the bodies of attachments and the text past the budget. It reads the same."""
    parts = _leaves(message)
    message, _ = within_bounds(message)
    pieces = []
    kept = 0
    for part in parts:
        # Text stays to the end of a line past the budget, so that it is cut at the same place again.
        cut = message.find(b"\n", part.start + _TEXT_BUDGET + 1, part.end) if part.is_text else part.start
        if cut >= 0:
            pieces.append(message[kept:cut])
            kept = part.end
    return b"".join([*pieces, message[kept:]])


def _subject(header: bytes) -> str:
    found = _SUBJECT.search(header)
    subject = found[1][:_MAX_SUBJECT].replace(b"\n", b"").decode(errors="replace") if found else ""
    # Parsing a field costs more than the rest of a short message, and only encoded words need it.
    return str(policy.default.header_factory("subject", subject)) if "=?" in subject else subject


def _text(message: bytes, part: _Part) -> str:
    raw = message[part.start : part.read]
    # The same as below, which takes longer than all the rest of a short message.
    if not len(part.fields):
        return raw.decode(errors="replace")
    part.fields.set_payload(raw)
    body = part.fields.get_payload(decode=True)
    assert isinstance(body, bytes)
    # The one public decoder in `email` that takes any charset name. It wants bytes as Latin-1 text.
    text = collapse_rfc2231_value((part.fields.get_content_charset("utf-8"), None, body.decode("latin-1")))
    return _visible(text) if part.fields.get_content_subtype() == "html" else text


def _visible(html: str) -> str:
    # Tags become line breaks, which cannot nest: repairing bad nesting takes quadratic time and memory.
    page = LexborHTMLParser(_TAG.sub(b"<br", html.encode(errors="replace")))
    links = [node.attrs.get(name) or "" for node in page.css("[href], [src]") for name in ("href", "src")]
    page.strip_tags(["script", "style"])
    return " ".join([page.root.text(separator=" ") if page.root else "", *links])


def _attachment(part: _Part) -> str:
    return f"{part.fields.get_content_type()} {part.fields.get_filename('')}"


def _collapsed(text: str) -> bytes:
    return " ".join(text.split()).encode(errors="replace")
