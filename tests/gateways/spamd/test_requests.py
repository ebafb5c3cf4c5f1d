import random
import zlib

import pytest

from onlearn.gateways.spamd.requests import (
    MAX_HEAD_BYTES,
    PIECE_BYTES,
    Head,
    Refusal,
    Status,
    parse_head,
    unpack,
)

LIMIT = 4_000_000
CHECK, TELL = b"CHECK SPAMC/1.5\r\n", b"TELL SPAMC/1.5\r\n"
COMPRESSED = Head("CHECK", 5, 0, compressed=True)


def test_a_head_is_read_once_it_is_whole():
    data = (
        TELL
        + b"user:Ana B \r\nCONTENT-LENGTH: 3\r\nMessage-class: Ham\r\nSet: local, remote\r\nNew: 1\r\n\r\n"
    )
    assert {parse_head(data[:cut], LIMIT) for cut in range(len(data))} == {None}
    assert parse_head(data + b"a\n\n", LIMIT) == Head("TELL", 5, len(data), 3, False, "Ana B", "ham", False)


@pytest.mark.parametrize(
    ("fields", "label", "takes_back"),
    [
        (b"Message-class: ham\r\nSet: local\r\nRemove: remote", "ham", False),
        (b"Message-class: spam\r\nSet: remote", None, False),
        (b"Message-class: spam\r\nRemove: local", None, True),
    ],
)
def test_only_the_local_database_is_told(fields, label, takes_back):
    head = parse_head(TELL + fields + b"\r\n\r\n", LIMIT)
    assert (head.label, head.takes_back) == (label, takes_back)


def test_users_whose_names_are_not_utf8_stay_apart():
    names = [b"ren\xe9", b"ren\xe8", "rené".encode(), b""]
    users = [parse_head(CHECK + b"User: " + name + b"\r\n\r\n", LIMIT).user for name in names]
    assert users == [r"ren\xe9", r"ren\xe8", "rené", None]


@pytest.mark.parametrize(
    ("head", "cure"),
    [
        (b"GET / HTTP/1.1", "VERB SPAMC/1.5"),
        (b"LEARN SPAMC/1.5", "CHECK, SYMBOLS"),
        (CHECK + b"no colon", "Name: value"),
        (CHECK + b"Content-length: -1", "number of bytes"),
        (CHECK + "Content-length: ²".encode(), "number of bytes"),
        (CHECK + b"Content-length: " + b"9" * 5000, "number of bytes"),
        (CHECK + b"User: a\r\nUser: b", "twice"),
        (CHECK + b"User: a\rb", "control"),
        (CHECK + b"User: " + b"a" * 257, "256"),
        (CHECK + b"Compress: gzip", "zlib"),
        (CHECK + b"A: b\r\n" * MAX_HEAD_BYTES, "must end within"),
        (b"C" * MAX_HEAD_BYTES, "must end within"),
        (TELL + b"Message-class: spam", "Set or Remove"),
        (TELL + b"Message-class: spam\r\nSet: elsewhere", "Set or Remove"),
        (TELL + b"Message-class: junk\r\nSet: local", "spam or ham"),
        (TELL + b"Message-class: spam\r\nSet: local\r\nRemove: local", "same database"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_head_is_refused_with_the_cure(head, cure):
    with pytest.raises(Refusal, match=cure) as refusal:
        parse_head(head + b"\r\n\r\n", LIMIT)
    assert refusal.value.status == Status.EX_PROTOCOL


def test_only_a_line_end_may_follow_the_stated_length():
    head = Head("PROCESS", 5, 0, length=3)
    assert list(unpack(head, b"abc\r\n", LIMIT)) == [b"abc"]
    for body in (b"ab", b"abcd"):
        with pytest.raises(Refusal, match="Content-length"):
            list(unpack(head, body, LIMIT))


@pytest.mark.parametrize("size", [0, PIECE_BYTES, PIECE_BYTES + 1, 3 * PIECE_BYTES + 77])
def test_a_compressed_message_comes_out_whole_in_small_pieces(size):
    for raw in (bytes(size), random.Random(0).randbytes(size)):
        pieces = list(unpack(COMPRESSED, zlib.compress(raw), LIMIT))
        assert b"".join(pieces) == raw
        assert max(map(len, pieces)) <= PIECE_BYTES


def test_inflating_stops_at_the_limit():
    made = 0
    with pytest.raises(Refusal, match="--max-size"):
        for piece in unpack(COMPRESSED, zlib.compress(bytes(5 * LIMIT), 1), LIMIT):
            made += len(piece)
    assert LIMIT - PIECE_BYTES < made <= LIMIT


@pytest.mark.parametrize("body", [b"", b"plain", zlib.compress(b"abc")[:-1], zlib.compress(b"abc") * 2])
def test_a_damaged_zlib_stream_is_refused(body):
    with pytest.raises(Refusal, match="zlib"):
        list(unpack(COMPRESSED, body, LIMIT))
