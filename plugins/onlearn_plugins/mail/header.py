"""What a header says of its message's author.

Filters and servers add fields of any name, anywhere. So it is the author's fields that are listed.
"""

import re
from collections.abc import Container
from string import ascii_letters, digits

from onlearn_plugins.mail.charsets import decoded, decoded_words
from onlearn_plugins.mail.letters import folded

AUTHORS_FIELDS = (
    "from", "sender", "reply-to", "to", "cc", "subject", "date", "message-id", "in-reply-to", "references",
    "organization", "mime-version", "content-type", "content-transfer-encoding", "content-disposition",
    "content-language", "precedence", "importance", "user-agent", "x-mailer", "x-mimeole", "x-priority",
    "x-msmail-priority", "auto-submitted", "mailing-list", "list-id", "list-unsubscribe",
    "x-accept-language", "thread-topic", "return-path", "received",
)  # fmt: skip
_FIELD = re.compile(rb"\n([!-9;-~]++)[ \t]*+:(.*+(?:\n[ \t].*+)*+)")
_NO_TEXT = re.compile(rb"\n(?:[!-9;-~]++[ \t]*+:|>?From ).*+(?:\n[ \t].*+)*+")
_FROM = re.compile(rb"\n[Ff](?i:rom)[ \t]*:(.{0,500}(?:\n[ \t].{0,500}){0,4})")
_ADDRESS = re.compile(rb"""[^\s<>"'(),;:]+""")
_HEADER_BYTES, _VALUE_BYTES, _SUBJECT_BYTES = 256 << 10, 300, 2_000
_VERDICT = (
    r"(?:(?:possible|probable|probably|likely|suspected)\W)?(?:spam|junk|ham|bulk|phish\w*|virus|unsure)"
)
# A verdict, or the site's mark on mail from outside, in brackets or stars before the subject. Or `SPAM:`.
_TAGS = re.compile(
    rf"\A(?:\s*(?:[\[({{]|\*++)[\s*?!]*+(?:{_VERDICT}|ext|external)(?:\b[^\])}}*]{{0,30}})?"
    r"(?:\**[\])}](?:\*+(?!\S))?|\*+):?|\s*(?-i:SPAM):)+",
    re.IGNORECASE,
)
_FORM = bytes.maketrans(f"{digits}{ascii_letters}".encode(), b"9" * 10 + b"a" * 26 + b"A" * 26)
_ZONE = re.compile(rb"(?= [-+]\d{4})")
_NAME = re.compile(rb"""[^\s<>"'(),;:@]+""")
_MOST_HOPS = 20
_DOMAIN = re.compile(rb"(?<![\w-])[\w-]++\.[a-z]{2,}+(?![\w.-])")
_RECIPIENT = re.compile(rb" for <?[^\s;@]*+@[^\s;]*")
_LOCAL = re.compile(
    rb"localhost|\b(?:127|10|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.\d|\[(?:IPv6:)?(?:::1\]|f[cde])"
)


def fields_of(header: bytes, names: Container[bytes]) -> list[tuple[bytes, bytes]]:
    return [field for field in _FIELD.findall(header, 0, _HEADER_BYTES) if field[0].lower() in names]


def stray_text(header: bytes) -> bytes:
    """The lines that are no fields, as in a text that was sent without a header."""
    return _NO_TEXT.sub(b"", header[:_HEADER_BYTES])


def subject_in(fields: list[tuple[bytes, bytes]]) -> str:
    value = next((value for name, value in fields if name.lower() == b"subject"), b"")
    return _TAGS.sub("", _text(value[:_SUBJECT_BYTES])).strip() if value else ""


def sender_in(header: bytes) -> bytes:
    """The address in `From`, in lower case, or nothing."""
    found = _FROM.search(b"\n" + header)
    # What stands in angle brackets is the address, even if the name before it looks like one.
    pieces = _ADDRESS.findall(found[1].rpartition(b"<")[2]) if found else []
    return next((piece.lower() for piece in pieces if b"@" in piece), b"")


def evidence_in(fields: list[tuple[bytes, bytes]], subject: str) -> bytes:
    """The fields, less all that tells of the recipient, the receiving site and the day."""
    lines, hops = [], []
    for name, value in fields:
        kind, value = name.lower(), b" ".join(value[:_SUBJECT_BYTES].split())
        if kind == b"received":
            hops.append(value)
        elif kind == b"return-path":
            lines.append(value[:_VALUE_BYTES])
        elif kind == b"subject":
            lines.append(b"%s: %s" % (name, subject.encode(errors="replace")[:_VALUE_BYTES]))
        elif kind in (b"to", b"cc"):
            lines.append(b"%s: %s" % (name, _form_of_recipients(value)))
        elif kind == b"date":
            lines.append(b"%s: %s" % (name, _form_of_date(value)))
        else:
            if b"=?" in value or not value.isascii():
                value = _text(value).encode(errors="replace")
            lines.append(b"%s: %s" % (name, value[:_VALUE_BYTES]))
    return b"\n".join([*lines, *_route(hops[:_MOST_HOPS])])


def _route(hops: list[bytes]) -> list[bytes]:
    """The `Received` lines from before the receiving site, oldest first, and the client that reached it."""
    site: set[bytes] = set()
    for at, hop in enumerate(hops):
        client, _, server = (b" " + hop).partition(b" by ")
        site.update(_DOMAIN.findall(server.partition(b" ")[0].lower()))
        is_outside = not _LOCAL.search(client) and site.isdisjoint(_DOMAIN.findall(client.lower()))
        if client.startswith(b" from ") and is_outside:
            earlier = [_RECIPIENT.sub(b"", each).partition(b";") for each in hops[:at:-1]]
            return [
                *(b"%s;%s" % (way[:_VALUE_BYTES], _form_of_date(date)) for way, _, date in earlier),
                client[6:_VALUE_BYTES],
            ]
    return []


def _form_of_date(value: bytes) -> bytes:
    """How it is written, and its time zone."""
    day, *zone = _ZONE.split(value[:60], 1)
    return day.translate(_FORM) + b"".join(zone)


def _form_of_recipients(value: bytes) -> bytes:
    """How they are written, and not who they are."""
    return _NAME.sub(b"x", value[:_VALUE_BYTES])[:60]


def _text(value: bytes) -> str:
    return folded(decoded_words(decoded(value, None)), _SUBJECT_BYTES)
