"""The two texts of a message: its header, and what a person would read."""

import re
from contextlib import suppress
from email import policy
from email.utils import collapse_rfc2231_value

from selectolax.lexbor import LexborHTMLParser

from onlearn_plugins.mail.parts import Part, header_at, leaves, without_unread

# A filter's verdict, or a spammer's forgery of one, says nothing about the message itself.
_VERDICT = re.compile(rb"\nx-(?:spam(?:[-_][^:\s]*)?|bogosity)[ \t]*:.*(?:\n[ \t].*)*+", re.IGNORECASE)
_MBOX_LINE = re.compile(rb"\A\nFrom .*")
_SUBJECT = re.compile(rb"\nsubject[ \t]*:(.*(?:\n[ \t].*){0,50})", re.IGNORECASE)
_FROM = re.compile(rb"\n[Ff](?i:rom)[ \t]*:(.{0,500}(?:\n[ \t].{0,500}){0,4})")
_AUTHORS_FIELD = re.compile(rb"\n(?:from|subject|date|message-id)[ \t]*+:.*+(?:\n[ \t].*+)*+", re.IGNORECASE)
_ADDRESS = re.compile(rb"""[^\s<>"'(),;:]+""")
_MAX_SUBJECT = 2_000
_TAG = re.compile(rb"</?(?!(?:script|style)[ \t\n\f\r/>])[a-z][^ \t\n\f\r/>]*", re.IGNORECASE)
# What `email` raises for some malformed fields. The rest of the message is still worth reading.
_MALFORMED = (ValueError, TypeError)


def read_message(message: bytes, enough: int) -> tuple[bytes, bytes]:
    """The header and the readable text of a `normalised` message. Stops at `enough` bytes of text."""
    header = _MBOX_LINE.sub(b"", _VERDICT.sub(b"", header_at(message, 1)[0]))
    pieces = []
    with suppress(*_MALFORMED):
        pieces.append(_collapsed(_subject(header)))
    for part in leaves(message):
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


def sender_in(header: bytes) -> bytes:
    """The address in `From`, in lower case, or nothing."""
    found = _FROM.search(b"\n" + header)
    # What stands in angle brackets is the address, even if the name before it looks like one.
    pieces = _ADDRESS.findall(found[1].rpartition(b"<")[2]) if found else []
    return next((piece.lower() for piece in pieces if b"@" in piece), b"")


def _subject(header: bytes) -> str:
    found = _SUBJECT.search(header)
    subject = found[1][:_MAX_SUBJECT].replace(b"\n", b"").decode(errors="replace") if found else ""
    # Parsing a field costs more than the rest of a short message, and only encoded words need it.
    return str(policy.default.header_factory("subject", subject)) if "=?" in subject else subject


def _text(message: bytes, part: Part) -> str:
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


def _attachment(part: Part) -> str:
    return f"{part.fields.get_content_type()} {part.fields.get_filename('')}"


def _collapsed(text: str) -> bytes:
    return " ".join(text.split()).encode(errors="replace")
