"""Turns Python values, numpy's included, into the bytes of a request."""

import sys
from collections.abc import Callable, Mapping, Set
from typing import Any

import msgspec

from onlearn.client.values import Category, is_absent
from onlearn.protocol.errors import Invalid

# msgspec takes no subclass of these.
_EXACT: dict[type, Callable[[Any], Any]] = {float: float, int: int, str: str.__str__, bytes: bytes}
_NESTED = frozenset({list, dict})
decode = msgspec.msgpack.Decoder().decode


def encode(value: Any) -> bytes:
    try:
        return _encode(value)
    except OverflowError:
        raise Invalid(
            "an integer cannot be sent because it needs more than 64 bits; send it as text"
        ) from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"a value cannot be sent: {error}") from None


def count_values(value: Any) -> int:
    """How many the daemon will count in a decoded value: every list, map, key and item."""
    if type(value) not in _NESTED:
        return 1
    items, keys = (value.values(), len(value)) if type(value) is dict else (value, 0)
    return 1 + keys + (len(items) if _NESTED.isdisjoint(map(type, items)) else sum(map(count_values, items)))


def to_plain(value: Any) -> Any:
    """What to send for a value that msgpack does not know."""
    if type(value) is Category:
        return f"'{value}"
    for kind, exact in _EXACT.items():
        if isinstance(value, kind):
            return exact(value)
    if is_absent(value):
        return None
    if hasattr(value, "__array__") and "numpy" in sys.modules:
        return _from_array(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set | range):
        return list(value)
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


_encode = msgspec.msgpack.Encoder(enc_hook=to_plain, decimal_format="number").encode
