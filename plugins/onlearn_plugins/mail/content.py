"""What a part's `Content-` fields say of it."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from onlearn_plugins.mail.charsets import decoded_words
from onlearn_plugins.mail.parts import boundary_of, content_fields, content_lines

_ENCODING = re.compile(r"base64|quoted-printable", re.IGNORECASE)
_COMMENT = re.compile(r"\([^()]*\)")
_USUAL_BYTES = 200


class Content(NamedTuple):
    # The whole field, and its type without comments. None if the part has no such field.
    field: str | None
    kind: str | None
    # The type as `email` gives it.
    written_kind: str
    boundary: bytes | None
    name: str
    charset: str | None
    # `base64`, `quoted-printable` or nothing.
    encoding: str


def content_of(header: bytes) -> Content:
    lines = content_lines(header)
    text = b"".join([value for _, value in lines]).lower()
    # `email` takes long over them, and most mail has one of a few. What names a file is not kept.
    is_usual = len(text) < _USUAL_BYTES and b"name" not in text and b"boundary" not in text
    return (_content if is_usual else _content.__wrapped__)(lines)


@lru_cache(256)
def _content(lines: tuple[tuple[bytes, bytes], ...]) -> Content:
    fields = content_fields(lines)
    field, written = fields["content-type"], fields.get_content_type()
    kind = None if field is None else _COMMENT.sub("", written).strip()
    boundary = boundary_of(fields) if kind and kind.startswith("multipart/") else None
    name, charset = "", None
    # `email` raises for some malformed parameters, and takes long to find that there is none.
    with suppress(ValueError, TypeError):
        if any("name" in value.lower() for value in fields.values()):
            name = decoded_words(fields.get_filename(""))
    with suppress(ValueError, TypeError):
        if field and "charset" in field.lower():
            charset = fields.get_content_charset()
    encoding = _ENCODING.search(_COMMENT.sub("", fields.get("content-transfer-encoding", "")))
    return Content(field, kind, written, boundary, name, charset, encoding[0].lower() if encoding else "")
