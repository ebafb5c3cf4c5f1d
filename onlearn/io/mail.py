"""Mail: mbox files, Maildirs, folders of messages and single messages."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import BinaryIO

from onlearn.client.batches import Sample
from onlearn.io.errors import BadRow, Unreadable
from onlearn.io.source import ARCHIVE, name_of, opened
from onlearn.mail.message import as_sample, identity
from onlearn.mail.reports import NOTHING_ATTACHED, attached_messages, original_of
from onlearn.mail.stores import NoMessage, is_deleted, unwrapped
from onlearn.protocol.limits import MIB

_LARGEST_MESSAGE = 256 * MIB

_TABLE_NAME = re.compile(r"\.(?:csv|tsv|arff|jsonl?|ndjson)(?:\.gz)?\Z", re.IGNORECASE)
_MESSAGE_NAME = re.compile(r"\.eml(?:\.gz)?\Z", re.IGNORECASE)
# Hidden files, and the indexes that mail programs keep beside the messages.
_BOOKKEEPING_NAME = re.compile(r"\A(?:\.|dovecot[-.]|cyrus\.)|\.(?:msf|lock|plist|emlxpart)\Z")
_DELETED_NAME = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*\Z")

_JSON_OR_COLUMN_NAMES = re.compile(rb'\s*\{\s*"|"?\w+"?(?:[,;\t]"?\w+"?)+\r?\n')
_FIELD = re.compile(rb"[!-9;-~]+:")
_TIME_AND_YEAR = re.compile(rb" \d?\d:\d\d\b.{0,20} \d{4}\b")
_QUOTED_FROM = re.compile(rb">+From ")


def recognises(path: Path, start: bytes) -> bool:
    """Any bytes can be a message, so this passes over only what is plainly a table or JSON Lines."""
    if path.is_dir() or _MESSAGE_NAME.search(path.name):
        return True
    start = start.removeprefix(codecs.BOM_UTF8)
    return not (_TABLE_NAME.search(path.name) or _JSON_OR_COLUMN_NAMES.match(start))


def read(path: Path, stream: BinaryIO | None) -> Iterator[tuple[str, Sample]]:
    """Yields each message with its place. `stream` is None for a folder."""
    for place, message in _messages(path, stream):
        yield place, _sample(message)


def read_attached(path: Path, stream: BinaryIO | None) -> Iterator[tuple[str, Sample]]:
    """As `read`, for the messages that these have attached."""
    for place, report in _messages(path, stream):
        if not (messages := attached_messages(as_sample(report))):
            raise BadRow(f"{place}: {NOTHING_ATTACHED}")
        for message in messages:
            yield place, _sample(message)


def _messages(path: Path, stream: BinaryIO | None) -> Iterator[tuple[str, bytes]]:
    return _in_folder(path) if stream is None else _in_file(name_of(path), stream, _may_be_mbox(path))


def _sample(message: bytes) -> Sample:
    original = original_of(message)
    return Sample(as_sample(original), id=identity(original))


def _may_be_mbox(path: Path) -> bool:
    return not (_MESSAGE_NAME.search(path.name) or path.parent.name in ("cur", "new"))


def _in_folder(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in _files(folder):
        try:
            # Dovecot may compress messages and leave their names alone.
            with opened(str(path)) as source:
                yield from _in_file(str(path), io.BufferedReader(source), _may_be_mbox(path))
        except FileNotFoundError:
            # A mailbox in use: the message was moved or deleted after we listed it.
            continue
        except Unreadable as error:
            raise BadRow(f"{path}: {error}") from None


def _files(folder: Path) -> Iterator[Path]:
    """A Maildir's other mailboxes are left out: its Junk must not be learned along with its inbox."""
    maildir = [folder / name for name in ("cur", "new") if (folder / name).is_dir()]
    paths = (path for each in maildir or [folder] for path in each.iterdir())
    for path in sorted(paths, key=lambda path: path.name):
        if any(pattern.search(path.name) for pattern in (_BOOKKEEPING_NAME, _DELETED_NAME, _TABLE_NAME)):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _files(path)


def _in_file(name: str, stream: BinaryIO, may_be_mbox: bool) -> Iterator[tuple[str, bytes]]:
    lines = iter(partial(stream.readline, _LARGEST_MESSAGE + 1), b"")
    start = bytearray()
    for line in lines:
        start += line.removeprefix(codecs.BOM_UTF8)
        _check_size(name, start)
        if not line.removeprefix(codecs.BOM_UTF8).isspace():
            break
    if not start.strip():
        return
    if ARCHIVE.match(start):
        raise BadRow(f"{name}: this is an archive, not mail; unpack it, or export its mail as mbox")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise BadRow(f"{name}: this was saved as UTF-16; save it as UTF-8, or export the mail again")
    if may_be_mbox and start.lstrip().startswith(b"From "):
        if b"\r" in start.strip():
            raise BadRow(f"{name}: this mbox ends its lines with CR alone; convert them to LF")
        entries = _in_mbox(name, bytes(start.lstrip()), lines)
        yield from ((place, entry) for place, entry in entries if not is_deleted(entry))
        return
    for piece in iter(partial(stream.read, MIB), b""):
        start += piece
        _check_size(name, start)
    try:
        message = unwrapped(bytes(start))
    except NoMessage as error:
        raise BadRow(f"{name}: {error}") from None
    yield name, message


def _in_mbox(name: str, envelope: bytes, lines: Iterator[bytes]) -> Iterator[tuple[str, bytes]]:
    """The standard `mailbox` cannot read a pipe, and cuts a message at any line that starts with "From "."""
    number, message, before = 1, bytearray(envelope), envelope
    for line, after in pairwise(chain(lines, [b""])):
        if line.startswith(b"From ") and len(message) > len(envelope) and _separates(before, line, after):
            yield f"{name}, message {number:,}", bytes(message)
            number, message, envelope = number + 1, bytearray(), line
        message += line[1:] if _QUOTED_FROM.match(line) else line
        if len(message) > _LARGEST_MESSAGE:
            _check_size(f"{name}, message {number:,}", message)
        before = line
    yield f"{name}, message {number:,}", bytes(message)


def _separates(before: bytes, line: bytes, after: bytes) -> bool:
    """Writers leave out the blank line, the date or the quoting of "From " in a body, so two signs decide."""
    signs = before.isspace(), _TIME_AND_YEAR.search(line), _FIELD.match(after)
    return sum(map(bool, signs)) >= 2


def _check_size(place: str, message: bytearray) -> None:
    if len(message) > _LARGEST_MESSAGE:
        raise BadRow(f"{place}: a message may have {_LARGEST_MESSAGE // MIB} MiB; leave this one out")
