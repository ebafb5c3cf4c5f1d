"""Reads a spamd request: `VERB SPAMC/1.5`, fields, a blank line, the message. There is no I/O here."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from onlearn.mail.verdict import LABELS

MAX_HEAD_BYTES = 16 * 1024
PIECE_BYTES = 256 * 1024

_VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL", "PING", "SKIP")
_KNOWN_FIELDS = ("content-length", "user", "compress", "message-class", "set", "remove")
_FIRST_LINE = re.compile(rb"([A-Z_]+) SPAMC/1\.(\d{1,3})\r?\n")
_FIELD = re.compile(rb"([!-9;-~]+):(.*)")
_HEAD_END = re.compile(rb"\n\r?\n")
_USER = re.compile(r"[^\x00-\x1f\x7f-\x9f]{0,256}")


class Status(IntEnum):
    """The protocol's codes, which are those of sysexits.h."""

    EX_DATAERR = 65
    EX_UNAVAILABLE = 69
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77
    EX_TIMEOUT = 79


class Refusal(Exception):
    """`cause` goes to the client and to the log, so it quotes nothing from the request."""

    def __init__(self, status: Status, cause: str) -> None:
        super().__init__(cause)
        self.status, self.cause = status, cause


@dataclass(frozen=True, slots=True)
class Head:
    """All of a request that precedes its message."""

    verb: str
    minor_version: int
    # Where the message begins, and its bytes as sent. With no length, it ends when the client stops sending.
    start: int
    length: int | None = None
    compressed: bool = False
    user: str | None = None
    # What a TELL wants done here. There are no remote databases to report to.
    label: str | None = None
    takes_back: bool = False
    # It named a user whose verdicts are not for this client.
    user_ignored: bool = False


def parse_head(data: bytes, max_size: int) -> Head | None:
    """None while `data`, the start of a request, does not hold all of its head yet."""
    data = data[:MAX_HEAD_BYTES]
    if b"\n" in data:
        first = _FIRST_LINE.match(data)
        if first is None or (verb := first[1].decode()) not in _VERBS:
            raise Refusal(
                Status.EX_PROTOCOL, f"start with VERB SPAMC/1.5, where VERB is one of {', '.join(_VERBS)}"
            )
        minor_version = int(first[2])
        # Clients differ in whether a blank line follows these two.
        if verb in ("PING", "SKIP"):
            return Head(verb, minor_version, first.end(), length=0)
        if minor_version == 0 and verb != "TELL":
            return Head(verb, minor_version, first.end())
        if end := _HEAD_END.search(data):
            fields = _fields(data[first.end() : end.start() + 1])
            length, compressed = _length(fields, max_size), _is_compressed(fields)
            lesson = _lesson(fields) if verb == "TELL" else (None, False)
            return Head(verb, minor_version, end.end(), length, compressed, _user(fields), *lesson)
    if len(data) == MAX_HEAD_BYTES:
        raise Refusal(Status.EX_PROTOCOL, f"the request's fields must end within {MAX_HEAD_BYTES} bytes")
    return None


def unpack(head: Head, body: bytes, max_size: int) -> Iterator[bytes]:
    """The message in `body`, which is all that followed the head. Each piece costs little to make."""
    if head.length is not None:
        # With too low a length, PROCESS would give back a message that lacks its end.
        if len(body) < head.length or body[head.length :].strip(b"\r\n"):
            raise Refusal(Status.EX_PROTOCOL, "Content-length must be the number of bytes that follow")
        body = body[: head.length]
    size = 0
    for piece in _inflate(body) if head.compressed else [body]:
        size += len(piece)
        check_size(size, max_size)
        yield piece


def check_size(size: int, max_size: int) -> None:
    if size > max_size:
        raise Refusal(
            Status.EX_DATAERR, f"the message has over {max_size} bytes; raise --max-size, or do not send it"
        )


def _fields(lines: bytes) -> dict[str, str]:
    fields: dict[str, str] = {}
    for line in lines.split(b"\n")[:-1]:
        field = _FIELD.fullmatch(line)
        if field is None:
            raise Refusal(Status.EX_PROTOCOL, "write each field as Name: value, and a blank line after them")
        name = field[1].decode().lower()
        if name in fields and name in _KNOWN_FIELDS:
            raise Refusal(Status.EX_PROTOCOL, f"the field {name} is given twice; send one")
        # Escapes keep two users apart whose names are not UTF-8.
        fields[name] = field[2].strip(b" \t\r").decode(errors="backslashreplace")
    return fields


def _length(fields: dict[str, str], max_size: int) -> int | None:
    if "content-length" not in fields:
        return None
    if not re.fullmatch(r"[0-9]{1,20}", fields["content-length"]):
        raise Refusal(Status.EX_PROTOCOL, "Content-length must be a number of bytes")
    length = int(fields["content-length"])
    check_size(length, max_size)
    return length


def _is_compressed(fields: dict[str, str]) -> bool:
    if fields.get("compress", "zlib").lower() != "zlib":
        raise Refusal(Status.EX_PROTOCOL, "Compress must be zlib, or be left out")
    return "compress" in fields


def _user(fields: dict[str, str]) -> str | None:
    if not _USER.fullmatch(user := fields.get("user", "")):
        raise Refusal(Status.EX_PROTOCOL, "User may have 256 characters, and no control characters")
    return user or None


def _lesson(fields: dict[str, str]) -> tuple[str | None, bool]:
    sets, removes = (set(re.findall(r"[^\s,]+", fields.get(name, "").lower())) for name in ("set", "remove"))
    if not sets | removes or not sets | removes <= {"local", "remote"}:
        raise Refusal(Status.EX_PROTOCOL, "TELL needs Set or Remove, with local, remote or both")
    if sets & removes:
        raise Refusal(Status.EX_PROTOCOL, "Set and Remove name the same database; send one of them")
    label = fields.get("message-class", "").lower()
    if "local" in sets and label not in LABELS:
        raise Refusal(Status.EX_PROTOCOL, "Set needs a Message-class of spam or ham")
    return label if "local" in sets else None, "local" in removes


def _inflate(body: bytes) -> Iterator[bytes]:
    damaged = Refusal(Status.EX_DATAERR, "the message is not one whole zlib stream; send it without Compress")
    inflater = zlib.decompressobj()
    # In slices, since each call copies the input that it leaves over.
    for start in range(0, len(body), PIECE_BYTES):
        rest = body[start : start + PIECE_BYTES]
        while rest:
            try:
                piece = inflater.decompress(rest, PIECE_BYTES)
            except zlib.error:
                raise damaged from None
            if inflater.unused_data:
                raise damaged
            yield piece
            rest = inflater.unconsumed_tail
    if not inflater.eof:
        raise damaged
