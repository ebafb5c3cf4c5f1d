"""Walks msgpack bytes before they are decoded.

A decoder allocates whatever a length header claims, and holds the GIL for as long as it takes. This
is the daemon's side of the wire: it uses numba, so clients do not import it.
"""

import numpy as np

from onlearn._jit import Deferred
from onlearn.protocol.errors import Invalid, TooLarge

_MALFORMED, _EXTENSION, _TOO_MANY, _TOO_DEEP = range(-4, 0)
_SMALL_BYTES = 4096
# For the type bytes 0xC0 to 0xDF: the size of the length field, and the fixed size after it.
_LENGTH_BYTES = np.array([0, 0, 0, 0, 1, 2, 4] + [0] * 18 + [1, 2, 4, 2, 4, 2, 4])
_FIXED_BYTES = np.array([0] * 10 + [4, 8, 1, 2, 4, 8, 1, 2, 4, 8] + [0] * 12)


def _walk(data: bytes, max_values: int, max_depth: int) -> int:
    awaited = np.empty(max_depth + 1, np.int64)
    awaited[0] = 1
    depth = at = values = 0
    while depth >= 0:
        if at >= len(data) or data[at] == 0xC1:
            return _MALFORMED
        kind = np.int64(data[at])
        at += 1
        values += 1
        awaited[depth] -= 1
        if 0xC7 <= kind <= 0xC9 or 0xD4 <= kind <= 0xD8:
            return _EXTENSION
        length = kind & 0x0F if 0x80 <= kind <= 0x9F else kind & 0x1F if 0xA0 <= kind <= 0xBF else np.int64(0)
        if 0xC0 <= kind <= 0xDF:
            if at + _LENGTH_BYTES[kind - 0xC0] > len(data):
                return _MALFORMED
            for _ in range(_LENGTH_BYTES[kind - 0xC0]):
                length = length << 8 | data[at]
                at += 1
            at += _FIXED_BYTES[kind - 0xC0]
        is_map = 0x80 <= kind <= 0x8F or 0xDE <= kind <= 0xDF
        if is_map or 0x90 <= kind <= 0x9F or 0xDC <= kind <= 0xDD:
            if depth == max_depth:
                return _TOO_DEEP
            depth += 1
            awaited[depth] = 2 * length if is_map else length
        else:
            at += int(length)
        if values > max_values:
            return _TOO_MANY
        while depth >= 0 and awaited[depth] == 0:
            depth -= 1
    return values if at == len(data) else _MALFORMED


_compiled = Deferred(_walk)
_is_loaded = False


def load_kernel() -> None:
    global _is_loaded
    _compiled(b"\xc0", 1, 1)
    _is_loaded = True


def measure(data: bytes, max_values: int, max_depth: int) -> int:
    """Counts the values, if `data` is one msgpack value within the limits, with no extension type."""
    # Loading the first kernel takes most of a second, which neither the start nor a `ping` should wait for.
    walk = _compiled if _is_loaded or len(data) > _SMALL_BYTES else _walk
    verdict: int = walk(data, max_values, max_depth)
    if verdict == _MALFORMED:
        raise Invalid("the bytes are not one whole msgpack value; send one msgpack map as the last frame")
    if verdict == _EXTENSION:
        raise Invalid(
            "msgpack extension types are not accepted; send plain values, and a time as text or a number"
        )
    if verdict == _TOO_MANY:
        raise TooLarge(f"more than {max_values} msgpack values; send smaller batches, or packed arrays")
    if verdict == _TOO_DEEP:
        raise TooLarge(f"more than {max_depth} levels of nesting; send flatter values")
    return verdict
