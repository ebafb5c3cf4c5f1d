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
            **{field: str(message.get(field, ""))[:300] for field in _FIELDS},
            "text": "" if body is None else _text(body)[:_SHOWN_CHARACTERS],
            "files": files[:_SHOWN_FILES],
        }
    except Exception:
        # The parser raises all sorts on malformed mail, which is then shown as it came.
        return {"text": raw.decode(errors="replace")[:_SHOWN_CHARACTERS], "files": []}


def _text(body: MIMEPart) -> str:
    payload = cast(bytes, body.get_payload(decode=True))
    text = payload.decode(body.get_content_charset("utf-8"), errors="replace")
    if body.get_content_subtype() != "html":
        return text.strip()
    document = LexborHTMLParser(text)
    document.strip_tags(["script", "style"])
    return " ".join(document.text(separator=" ").split())
