"""Takes a message out of the file in which a mail program keeps it, and refuses what is no message."""

import re

_FROM_DOVECOT = "copy the mailbox out with `doveadm backup -u USER maildir:FOLDER`, and learn that folder"
_FROM_MAIL = "a filter's database has no messages in it, so teach from the mail itself"
_REFUSED = {
    rb"Dovecot-LZ4\x0d\x2a\x9b\xc5": f"Dovecot has compressed this with LZ4; {_FROM_DOVECOT}",
    rb"CRYPTED\x03\x07": f"Dovecot has encrypted this; {_FROM_DOVECOT}",
    # Berkeley DB's tree and hash, in either byte order, and then SQLite, LMDB, and Tokyo and Kyoto Cabinet.
    rb".{12}(?:\x62\x31\x05\0|\0\x05\x31\x62|\x61\x15\x06\0|\0\x06\x15\x61)|SQLite format 3\0"
    rb"|.{16}\xde\xc0\xef\xbe|ToKyO CaBiNeT|KC\n\0": f"this is a database, not mail; {_FROM_MAIL}",
    rb"%PDF-": "this is a PDF file, not mail; save the message itself, as .eml",
}
# A dbox file's own line, and then the line before its first message, with the size.
_DBOX = re.compile(rb"[12] M[0-9a-f]+ C[0-9a-f]+[^\n]*\n\x01\x02N +([0-9A-Fa-f]{16})\n")
_EMLX = re.compile(rb"(\d{1,12}) *\n")
_FIELD = re.compile(rb"\s*(?:From |[A-Za-z][!-9;-~]*[ \t]*:)")
# Escape is left out, since ISO-2022 text has it.
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_LOOKED_AT = 1024
# Thunderbird writes these fields above all others, where a sender cannot put any.
_THUNDERBIRD_FLAGS = re.compile(
    rb"From .*\n(?:X-(?:Account-Key|UIDL): .*\n)*"
    rb"X-Mozilla-Status: ([0-9a-fA-F]{4})\r?\n(?:X-Mozilla-Status2: ([0-9a-fA-F]{4}))?"
)
_EXPUNGED, _DELETED_ON_SERVER = 0x8, 0x20_0000


class NoMessage(Exception):
    """Says what the file is, and the way out."""


def is_deleted(entry: bytes) -> bool:
    """Whether this entry of an mbox was deleted or moved away, and stays only until compaction."""
    found = _THUNDERBIRD_FLAGS.match(entry)
    return bool(found and int((found[2] or b"") + found[1], 16) & (_EXPUNGED | _DELETED_ON_SERVER))


def unwrapped(content: bytes) -> bytes:
    if dbox := _DBOX.match(content):
        content = _in_dbox(content, dbox.end(), int(dbox[1], 16))
    elif emlx := _EMLX.match(content):
        end = emlx.end() + int(emlx[1])
        if content[end:].lstrip().startswith(b"<?xml"):
            content = content[emlx.end() : end]
    for start, problem in _REFUSED.items():
        if re.match(start, content, re.DOTALL):
            raise NoMessage(problem)
    # A real header may have a stray control character, but not in its first line.
    first = content[:_LOOKED_AT]
    if _BINARY.search(first.partition(b"\n")[0] if _FIELD.match(first) else first):
        raise NoMessage("this is binary data, not a mail message; export the mail as mbox, Maildir or .eml")
    return content


def _in_dbox(content: bytes, start: int, size: int) -> bytes:
    message, after = content[start : start + size], content[start + size :]
    if not after.startswith(b"\n\x01\x03\n"):
        raise NoMessage(f"this dbox file is cut short or damaged; {_FROM_DOVECOT}")
    # Only mdbox notes the mailbox with a message. Its files mix all mailboxes, and keep deleted mail.
    if b"\n\x01\x02N" in after or b"\nB" in after:
        raise NoMessage(f"this is a file of Dovecot's mdbox, which mixes all mailboxes; {_FROM_DOVECOT}")
    if b"\nX" in after:
        raise NoMessage(f"Dovecot keeps this message's attachments elsewhere; {_FROM_DOVECOT}")
    return message
