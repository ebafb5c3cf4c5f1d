"""What a person needs to see of a raw message in order to label it, as plain text."""

import email
import email.policy
from email.message import MIMEPart
from typing import cast

from selectolax.lexbor import LexborHTMLParser

from onlearn.gateways.console.replies import Reply

_READ_BYTES, _SHOWN_CHARACTERS, _SHOWN_FILES = 64 << 10, 4000, 10
_FIELDS = ("from", "to", "subject", "date")


def readable(raw: bytes) -> Reply:
    raw = raw[:_READ_BYTES]
    try:
        message = email.message_from_bytes(raw, policy=email.policy.default)
        body = message.get_body(("plain", "html"))
        files = [name for part in message.walk() if (name := part.get_filename())]
        return {
            **{field: _header(message, field)[:300] for field in _FIELDS},
            "text": "" if body is None else _text(body)[:_SHOWN_CHARACTERS],
            "files": files[:_SHOWN_FILES],
        }
    except Exception:
        # The parser raises all sorts on malformed mail, which is then shown as it came.
        return {"text": _decoded(raw, None)[:_SHOWN_CHARACTERS], "files": []}


def _decoded(raw: bytes, charset: str | None) -> str:
    """Mail often names no character set, or the wrong one. Other bytes are seldom valid UTF-8 by chance."""
    for name in filter(None, (None if raw.isascii() else "utf-8", charset)):
        try:
            return raw.decode(name)
        except UnicodeDecodeError as error:
            # A long message was cut, perhaps in the middle of a character.
            if error.end == len(raw) > _SHOWN_CHARACTERS:
                return raw.decode(name, errors="ignore")
        except LookupError:
            continue
    return raw.decode("cp1252", errors="replace")


def _header(message: MIMEPart, field: str) -> str:
    value = next((value for name, value in message.raw_items() if name.lower() == field), "")
    text = _decoded(value.encode(errors="surrogateescape"), message.get_content_charset())
    return str(message.policy.header_fetch_parse(field, text))


def _text(body: MIMEPart) -> str:
    payload = cast(bytes, body.get_payload(decode=True))
    text = _decoded(payload, body.get_content_charset())
    if body.get_content_subtype() != "html":
        return text.strip()
    document = LexborHTMLParser(text)
    document.strip_tags(["script", "style"])
    return " ".join(document.text(separator=" ").split())
