"""What senders and other filters do to a message, for the spam benchmark."""

import email
import html
import random
import re
from collections.abc import Callable
from email.message import Message

from benchmarks.datasets import Pairs

PADDING = 3000
_CONTENT_FIELD = re.compile(rb"(?im)^(?:content-(?:type|transfer-encoding)):.*\n(?:[ \t].*\n)*")
_LOOK_ALIKES = str.maketrans("aceopxyABEHKMOPT", "асеорхуАВЕНКМОРТ")

# From a message's text and its subtype, and some harmless text, the body's new content fields and the body.
Disguise = Callable[[str, str, str], tuple[str, str]]


def _page(text: str, subtype: str) -> str:
    return text if subtype == "html" else html.escape(text)


def _hidden(opening: str) -> Disguise:
    return lambda text, subtype, padding: (
        "text/html",
        f"{opening}{html.escape(padding)}</div>{_page(text, subtype)}",
    )


def _alternative(text: str, subtype: str, padding: str) -> tuple[str, str]:
    parts = (("plain", padding), ("html", _page(text, subtype)))
    body = "".join(f"--=cut\nContent-Type: text/{kind}; charset=utf-8\n\n{own}\n" for kind, own in parts)
    return 'multipart/alternative; boundary="=cut"', f"{body}--=cut--\n"


def _respelled(respell: Callable[[str], str]) -> Disguise:
    """Tags and entities are left alone."""
    pieces = re.compile(r"(?is)<style.*?</style>|<[^>]*>|&#?\w+;|([a-z]{4,})")
    return lambda text, subtype, _: (
        "text/html",
        pieces.sub(lambda found: respell(found[0]) if found[1] else found[0], _page(text, subtype)),
    )


def undisguised(text: str, subtype: str, _: str) -> tuple[str, str]:
    """The same change of form as every disguise makes, so that only the disguise is measured."""
    return "text/html", _page(text, subtype)


HIDDEN: dict[str, Disguise] = {
    "padding in display:none": _hidden('<div style="display:none">'),
    "padding hidden by a class": _hidden("<style>.x{font-size:0}</style><div class=x>"),
    "padding hidden by a variable": _hidden(
        "<style>:root{--x:none}@media (orientation:landscape)"
        "{.x:not(:hover){display:var(--x)}}</style><div class=x>"
    ),
    "padding in white on white": _hidden('<div style="color:#fefefe">'),
    "a harmless alternative": _alternative,
    "look-alike letters": _respelled(lambda word: word.translate(_LOOK_ALIKES)),
    "invisible characters": _respelled(lambda word: f"{word[:1]}\u200b{word[1:3]}\u00ad{word[3:]}"),
    "empty tags in words": _respelled(lambda word: f"{word[:2]}<b></b>{word[2:]}"),
}
VISIBLE: dict[str, Disguise] = {
    "visible padding after": lambda text, subtype, padding: (
        "text/html",
        f"{_page(text, subtype)}<p>{html.escape(padding)}",
    ),
    "visible padding before": _hidden("<div>"),
    "visible padding around": lambda text, subtype, padding: (
        "text/html",
        f"<p>{html.escape(padding[: PADDING // 2])}</p>{_page(text, subtype)}"
        f"<p>{html.escape(padding[PADDING // 2 :])}",
    ),
}


def disguised(spam: Pairs, ham: Pairs, disguise: Disguise) -> Pairs:
    """The padding is from the `ham`, and is other for each message."""
    texts = (_text(message) for message, _ in ham)
    harmless, chance = (
        " ".join(" ".join(text.split()) for text, kind in texts if kind == "plain"),
        random.Random(0),
    )
    changed = []
    for message, label in spam:
        start = chance.randrange(len(harmless) - PADDING)
        kind, body = disguise(*_text(message), harmless[start : start + PADDING])
        header = _CONTENT_FIELD.sub(b"", re.split(rb"(?<=\n)\r?\n", message, maxsplit=1)[0])
        changed.append((header + f"Content-Type: {kind}; charset=utf-8\n\n{body}".encode(), label))
    return changed


def tagged(message: bytes, verdict: str) -> bytes:
    """By rspamd, by Microsoft's servers, and by a product that nobody has heard of."""
    action, level, word = ("add header", 9, "SPM") if verdict == "spam" else ("no action", 1, "NSPM")
    fields = (
        f"X-Rspamd-Action: {action}\nX-Spamd-Result: default: {verdict == 'spam'} [{level}.00 / 15.00]\n"
        f"X-MS-Exchange-Organization-SCL: {level}\nX-Forefront-Antispam-Report: SFV:{word};SCL:{level}\n"
        f"Acme-Gate: rated {verdict}\n"
    )
    return _with_fields(message, fields)


def through_a_new_server(message: bytes, number: int) -> bytes:
    date = f"Mon, {number % 28 + 1} Mar 2027 10:{number % 60:02}:00 +0100"
    fields = (
        "Delivered-To: ana@site.example\nReceived: from mx.site.example (mx.site.example [198.51.100.7])\n"
        f"\tby store.site.example with LMTP id {number:08x} for <ana@site.example>; {date}\n"
        "Authentication-Results: mx.site.example; dkim=none; spf=none; dmarc=none\n"
        f"Received: from out{number}.net{number}.example ([203.0.113.{number % 250}])\n"
        f"\tby mx.site.example (Postfix) with ESMTPS id {number:08X} for <ana@site.example>; {date}\n"
    )
    return _with_fields(message, fields)


def _with_fields(message: bytes, fields: str) -> bytes:
    return fields.encode() + re.sub(rb"\AFrom .*\n", b"", message)


def _text(message: bytes) -> tuple[str, str]:
    """The last part of text, and its subtype."""
    parts = [
        part for part in email.message_from_bytes(message).walk() if part.get_content_maintype() == "text"
    ]
    part = parts[-1] if parts else Message()
    body = part.get_payload(decode=True)
    text = body.decode("cp1252", "replace") if isinstance(body, bytes) else ""
    return text, "html" if part.get_content_subtype() == "html" else "plain"
