"""Values under a checksum. SQLite checks no contents, so every stored value carries its own."""

from typing import TypeVar
from zlib import crc32

import msgspec

from onlearn.store.errors import Damaged

T = TypeVar("T")

_encode = msgspec.msgpack.Encoder().encode


def add_checksum(value: object) -> bytes:
    data = _encode(value)
    return crc32(data).to_bytes(4, "little") + data


def read_checked(stored: object, kind: type[T], what: str) -> T:
    if (
        type(stored) is not bytes
        or len(stored) < 5
        or crc32(stored[4:]) != int.from_bytes(stored[:4], "little")
    ):
        raise Damaged(f"{what} fails its checksum")
    try:
        return msgspec.msgpack.decode(stored[4:], type=kind)
    except msgspec.DecodeError:
        raise Damaged(f"{what} is not of the kind that belongs there") from None
