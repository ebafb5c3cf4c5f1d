"""The messages that a report has attached."""

import binascii
import re
from collections.abc import Callable
from contextlib import suppress
from email.message import Message
from email.parser import BytesHeaderParser

from onlearn.mail.message import header_of

_MESSAGE_TYPES = ("message/rfc822", "message/global")
_DEEPEST, _MOST_PARTS, _HEADER_BYTES = 4, 1000, 64 << 10
# Both filters remove this field from incoming mail, so a sender cannot forge a wrapper.
_BY_SPAMASSASSIN = re.compile(rb"^X-Spam-Checker-Version: SpamAssassin", re.MULTILINE)

NOTHING_ATTACHED = "this mail has no message attached; forward the message as an attachment, not inline"


def attached_messages(report: bytes) -> list[bytes]:
    """Byte for byte, so that each has the identity of the copy in the mailbox."""
    return _attached(report, "text/plain", _DEEPEST, _is_message)


def original_of(message: bytes) -> bytes:
    """The message itself, or the one that SpamAssassin has wrapped in this report of its own."""
    if not _BY_SPAMASSASSIN.search(header_of(message)):
        return message
    return next(iter(_attached(message, "text/plain", 1, _is_original)), message)


def _is_message(fields: Message) -> bool:
    return fields.get_content_type() in _MESSAGE_TYPES or fields.get_filename("").lower().endswith(".eml")


def _is_original(fields: Message) -> bool:
    return fields.get_param("x-spam-type") == "original"


def _attached(raw: bytes, default_type: str, depth: int, is_wanted: Callable[[Message], bool]) -> list[bytes]:
    header = header_of(raw)
    fields, body = BytesHeaderParser().parsebytes(header[:_HEADER_BYTES]), raw[len(header) :]
    fields.set_default_type(default_type)
    try:
        boundary, wanted = fields.get_boundary("").encode(errors="replace"), is_wanted(fields)
    except (ValueError, TypeError):
        # What `email` raises for some malformed parameters.
        return []
    if fields.get_content_maintype() == "multipart" and boundary and depth:
        inner = "message/rfc822" if fields.get_content_subtype() == "digest" else "text/plain"
        delimiter = rb"\r?\n--%s(?:--)?[ \t]*(?:\r?\n|\Z)" % re.escape(boundary)
        parts = re.split(delimiter, b"\n" + body, maxsplit=_MOST_PARTS)[1 : _MOST_PARTS + 1]
        return [message for part in parts for message in _attached(part, inner, depth - 1, is_wanted)]
    if not wanted:
        return []
    encoding = str(fields.get("content-transfer-encoding", "")).lower()
    if "base64" in encoding:
        # Padding to spare makes up for any that was lost.
        with suppress(binascii.Error):
            return [binascii.a2b_base64(body + b"==")]
        return []
    message = binascii.a2b_qp(body) if "quoted-printable" in encoding else body
    return [message] if message.strip() else []
