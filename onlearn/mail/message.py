"""A raw mail message: where its header ends, which verdicts it brought along, and what identifies it."""

import hashlib
import re

from onlearn.protocol.limits import MIB

# Leaves room in a request. What a message holds beyond this is attachments, which say nothing more.
_SAMPLE_BYTES = 48 * MIB

_BLANK_LINE = re.compile(rb"\r?\n")
_HEADER_END = re.compile(rb"\n\r?\n")
_SWAP_LINE_ENDS = bytes.maketrans(b"\r\n", b"\n\r")

_VERDICT_NAME = rb"x-(?:spam(?:[-_][^:\s]*+)?|bogosity)[ \t]*+:"
_VERDICT = re.compile(rb"^(?:%s.*+\n?(?:[ \t].*+\n?)*+)++" % _VERDICT_NAME, re.IGNORECASE | re.MULTILINE)
# Some mail readers start a new field at a lone carriage return.
_VERDICT_WITHIN_LINE = re.compile(rb"(?:\r%s[^\r\n]*+)++" % _VERDICT_NAME, re.IGNORECASE)

# Servers and mail readers add fields of any name, so it is the author's that are listed.
_AUTHORS = rb"(?:from|reply-to|to|cc|subject|date|message-id)[ \t]*+:"
_NOT_AUTHORS = re.compile(
    rb"(?:\n(?!%s)(?:[!-9;-~]++[ \t]*+:|>?From ).*+(?:\n[ \t].*+)*+)++" % _AUTHORS, re.IGNORECASE
)
_QUOTED_FROM = re.compile(rb"\n>++From ")


def identity(message: bytes) -> str:
    """The same for every copy of a message, whatever delivery and storage did to its header and line ends.

    The body counts too, since spammers reuse `Message-ID`.
    """
    text = b"\n" + without_verdicts(message).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    header, _, body = text.partition(b"\n\n")
    authors = _NOT_AUTHORS.sub(b"", header).translate(None, b" \t\n")
    body = _QUOTED_FROM.sub(b"\nFrom ", b"\n" + body).strip()
    # A bare line such as "Urgent: call me" looks like a field, and delivery adds its own above it.
    digest = hashlib.sha256(authors if authors or body else header.rstrip().rpartition(b"\n")[2])
    digest.update(b"\n")
    digest.update(body)
    return digest.hexdigest()[:32]


def as_sample(message: bytes) -> bytes:
    """What a model is shown of a message."""
    return without_verdicts(message)[:_SAMPLE_BYTES]


def header_of(message: bytes) -> bytes:
    """Includes the blank line. A message that has none is all header."""
    end = _BLANK_LINE.match(message) or _HEADER_END.search(message)
    return message[: end.end()] if end else message


def without_verdicts(message: bytes) -> bytes:
    """Drops the fields in which a filter gave its verdict, or a sender forged one."""
    header = header_of(message).lower()
    if b"x-spam" not in header and b"x-bogosity" not in header:
        return message
    if line_end(message) == b"\r":
        return _without_verdicts(message.translate(_SWAP_LINE_ENDS)).translate(_SWAP_LINE_ENDS)
    return _without_verdicts(message)


def line_end(message: bytes) -> bytes:
    """That of the header's last line, since the first ones may have been added on the way."""
    header = header_of(message)
    last = header.rfind(b"\n")
    if last < 0:
        return b"\r" if b"\r" in header else b"\n"
    return b"\r\n" if header.endswith(b"\r", 0, last) else b"\n"


def _without_verdicts(message: bytes) -> bytes:
    header = header_of(message)
    kept = _VERDICT_WITHIN_LINE.sub(b"", _VERDICT.sub(b"", header))
    return message if len(kept) == len(header) else kept + memoryview(message)[len(header) :]
