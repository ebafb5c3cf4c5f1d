"""Turns Python values, numpy's included, into the bytes of a request."""

import sys
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any

import msgpack

from onlearn.protocol.errors import Invalid

# msgpack's default buffer is large enough to make each small call pay for fresh memory.
_BUFFER_BYTES = 1024


@dataclass(frozen=True, slots=True)
class EncodedList:
    """A request field whose items were each encoded already."""

    items: list[bytes]


def encode(value: Any) -> bytes:
    try:
        encoded: bytes = msgpack.Packer(default=to_plain, buf_size=_BUFFER_BYTES).pack(value)
    except (ValueError, OverflowError) as error:
        raise Invalid(f"a value cannot be sent: {error}") from None
    return encoded


def encode_request(request: Mapping[str, Any]) -> bytes:
    if EncodedList not in map(type, request.values()):
        return encode(request)
    headers = msgpack.Packer()
    parts = [headers.pack_map_header(len(request))]
    for field, value in request.items():
        parts.append(encode(field))
        if isinstance(value, EncodedList):
            parts += [headers.pack_array_header(len(value.items)), *value.items]
        else:
            parts.append(encode(value))
    return b"".join(parts)


def count_values(encoded: bytes) -> int:
    """How many values the daemon will count in `encoded`: every list, map, key and item."""
    count = 1

    def add(items: list[Any]) -> None:
        nonlocal count
        count += len(items)

    def add_pairs(pairs: list[Any]) -> None:
        nonlocal count
        count += 2 * len(pairs)

    msgpack.unpackb(encoded, list_hook=add, object_pairs_hook=add_pairs, strict_map_key=False)
    return count


def to_plain(value: Any) -> Any:
    """What to send for a value that msgpack does not know."""
    if hasattr(value, "__array__") and "numpy" in sys.modules:
        return _from_array(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set | range):
        return list(value)
    if isinstance(value, int):
        raise Invalid("an integer cannot be sent because it needs more than 64 bits; send it as text")
    raise _unsendable(type(value).__name__)


def _from_array(value: Any) -> Any:
    import numpy as np

    from onlearn.protocol.arrays import pack_array

    array = np.asanyarray(value)
    if array.dtype.kind not in "biufSUOT":
        raise _unsendable(array.dtype.name)
    if array.dtype.kind == "f" and array.itemsize > 8:
        array = array.astype(np.float64)
    # Packing would turn booleans into numbers, round the largest integers and drop a mask.
    exact = array.dtype.kind in "iuf" and array.dtype.name != "uint64" and not hasattr(array, "mask")
    return pack_array(array) if exact and array.ndim and array.size else array.tolist()


def _unsendable(kind: str) -> Invalid:
    return Invalid(f"a {kind} cannot be sent; use numbers, text, bytes, lists, dicts or numpy arrays")
