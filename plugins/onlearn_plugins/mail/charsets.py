"""From bytes to text, by the charset names that mail uses."""

import binascii
import re
from contextlib import suppress

import webencodings

_META = re.compile(rb"<meta\s[^>]{0,300}?charset\s*=\s*[\"']?\s*([\w:.-]{1,40})", re.IGNORECASE)
_META_BYTES = 64 << 10
_ENCODED_WORD = re.compile(
    r"=\?([^?*\s]{1,40})[^?\s]{0,20}\?([bq])\?([^?]*)\?=(?:\s+(?==\?))?", re.IGNORECASE
)
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.fullmatch(rb"[A-Za-z0-9+/=]", bytes([byte])))
# Mail readers show these, which browsers refuse.
_MAIL_ONLY = (
    "utf-7",
    "iso-2022-kr",
    "iso-2022-jp-2",
    "hz-gb-2312",
    "cp932",
    "cp936",
    "cp949",
    "cp950",
    "cp850",
)


def decoded(body: bytes, charset: str | None, is_html: bool = False) -> str:
    """Without a charset that says more than ASCII, it is UTF-8 if it can be, and else Windows-1252."""
    if not (charset or is_html) and body.isascii():
        return body.decode()
    charset = (charset or "").lower()
    if charset in _MAIL_ONLY:
        return body.decode(charset, "replace")
    encoding = None if charset in ("", "ascii", "us-ascii") else webencodings.lookup(charset)
    if encoding is None and is_html and (meta := _META.search(body, 0, _META_BYTES)):
        # A tag that can be read as ASCII is not in UTF-16.
        return decoded(body, meta[1].decode().lower().replace("utf-16", "utf-8"))
    if encoding is None or encoding.name == "replacement":
        with suppress(UnicodeDecodeError):
            return body.decode("utf-8-sig")
        # A few bad bytes, as where it was cut, leave it UTF-8.
        text = body.decode(errors="ignore")
        encoding = (
            "windows-1252" if len(body) - len(text.encode()) > len(text.encode()) - len(text) else "utf-8"
        )
    elif encoding.name == "gbk":
        # The standard decodes it as its superset.
        encoding = "gb18030"
    return str(webencodings.decode(body, encoding)[0])


def decoded_words(field: str) -> str:
    """A field's text, with its `=?charset?b?...?=` undone."""
    return _ENCODED_WORD.sub(_word, field) if "=?" in field else field


def from_base64(text: bytes) -> bytes:
    """As much as there is. Some senders pad each line."""
    runs = text.translate(None, _NOT_BASE64).replace(b"=", b" ").split()
    return b"".join(binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==") for run in runs)


def _word(found: re.Match[str]) -> str:
    text = found[3].encode(errors="replace")
    return decoded(from_base64(text) if found[2] in "bB" else binascii.a2b_qp(text, header=True), found[1])
