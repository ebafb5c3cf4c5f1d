"""The two texts of a message: what its author put in the header, and what a person would read."""

import binascii
import hashlib
from collections.abc import Container, Iterator
from itertools import groupby

from onlearn_plugins.mail.charsets import decoded, from_base64
from onlearn_plugins.mail.header import (
    AUTHORS_FIELDS,
    evidence_in,
    fields_of,
    sender_in,
    stray_text,
    subject_in,
)
from onlearn_plugins.mail.letters import folded
from onlearn_plugins.mail.page import shown_text
from onlearn_plugins.mail.parts import header_at, normalised
from onlearn_plugins.mail.structure import Leaf, file_digest, leaves

_FIELDS = frozenset(name.encode() for name in AUTHORS_FIELDS)
_DEEPEST = 3
_PREFERENCE = {"html": 2, "plain": 1}
# With less text than this, a message is what it has attached.
_FEW_BYTES = 200
_STAND_IN_WORDS, _MOST_FILES = 60, 4


def read_message(message: bytes, enough: int, fields: Container[bytes] = _FIELDS) -> tuple[bytes, bytes]:
    """The header and the readable text of a `normalised` message. Stops at `enough` characters of text."""
    header, start = header_at(message, 1)
    own = fields_of(header, fields)
    subject, parts = subject_in(own), leaves(message)
    body = _text(message, parts, enough, _DEEPEST)
    # Or a harmless alternative would hide what kind of text is shown.
    own += [
        (b"Content-Type", leaf.content.field.encode(errors="replace"))
        for leaf in parts[:2]
        if leaf.choices and leaf.form == "html" and leaf.content.field is not None
    ]
    stray = stray_text(header)
    if start == len(message) and not own and not stray.strip():
        # A bare line such as "Urgent: call me" looks like a field.
        stray = header
    pieces = subject, folded(decoded(stray, None), enough) if stray else "", body
    text = " ".join(filter(None, pieces)).encode(errors="replace")
    return evidence_in(own, subject), text


def stand_ins(message: bytes, text: bytes) -> bytes:
    """Words for the files and the sender of a message that says little.

    Without them, it would be just like every other with that subject and file name.
    """
    if len(text) >= _FEW_BYTES or not (files := [leaf for leaf in leaves(message) if leaf.form == "file"]):
        return b""
    seeds = [
        sender_in(header_at(message, 1)[0]),
        *(file_digest(message, leaf) for leaf in files[:_MOST_FILES]),
    ]
    digests = (hashlib.shake_128(seed).digest(4 * _STAND_IN_WORDS) for seed in seeds if seed)
    return b"".join(b" " + binascii.hexlify(digest, b" ", 4) for digest in digests)


def _text(message: bytes, parts: list[Leaf], enough: int, depth: int, level: int = 0) -> str:
    """`parts` are all in one alternative of the `level` outermost choices."""
    if len(parts) == 1:
        return _leaf_text(message, parts[0], enough, depth)
    pieces = []
    for choice, run in groupby(parts, lambda leaf: leaf.choices[level][0] if leaf.choices[level:] else None):
        if choice is None:
            texts: Iterator[str] = (_leaf_text(message, leaf, enough, depth) for leaf in run)
        else:
            texts = iter([_shown_alternative(message, list(run), enough, depth, level)])
        for text in texts:
            pieces.append(text)
            if (enough := enough - len(text)) <= 0:
                return " ".join(filter(None, pieces))
    return " ".join(filter(None, pieces))


def _shown_alternative(message: bytes, parts: list[Leaf], enough: int, depth: int, level: int) -> str:
    """Mail readers show the last one that is HTML, or else the last that is text."""
    alternatives = [list(run) for _, run in groupby(parts, lambda leaf: leaf.choices[level][1])]
    alternatives.sort(key=lambda own: max(_PREFERENCE.get(leaf.form, 0) for leaf in own))
    texts = (_text(message, own, enough, depth, level + 1) for own in reversed(alternatives))
    return next(filter(None, texts), "")


def _leaf_text(message: bytes, leaf: Leaf, enough: int, depth: int) -> str:
    content, body = leaf.content, message[leaf.start : leaf.read]
    if leaf.form == "file":
        return folded(f"{content.written_kind} {content.name}", enough)
    if content.encoding:
        body = from_base64(body) if content.encoding == "base64" else binascii.a2b_qp(body)
    if leaf.form == "message":
        inner = normalised(body)
        return _text(inner, leaves(inner), enough, depth - 1) if depth else ""
    text = decoded(body, content.charset, leaf.form == "html")
    return folded(f"{content.name} {shown_text(text) if leaf.form == 'html' else text}", enough)
