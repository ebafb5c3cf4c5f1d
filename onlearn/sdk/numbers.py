"""Reads numbers out of a raw sample."""

import struct
from typing import Any

import numpy as np

from onlearn.protocol.arrays import is_packed, unpack_array
from onlearn.protocol.errors import Invalid
from onlearn.sdk.errors import Rejected
from onlearn.sdk.features import Floats

_NUMBER_TYPES = {float, int, bool, type(None)}
_WANTED = "must be a list or a packed array of numbers"


def read_numbers(value: Any, what: str = "x") -> Floats:
    """A new array from a flat list or a packed array of any shape. Nil becomes NaN; infinity is refused."""
    if is_packed(value):
        try:
            value = unpack_array(value)
        except Invalid as error:
            raise Rejected(error.message) from None
    if type(value) is list:
        numbers = _from_list(value, what)
    elif isinstance(value, np.ndarray):
        numbers = np.array(value, dtype=np.float64, order="C")
    else:
        raise Rejected(f"{what} {_WANTED}")
    if np.count_nonzero(np.isinf(numbers)):
        raise Rejected(f"{what} holds infinity; send a finite number")
    return numbers


def _from_list(values: list[Any], what: str) -> Floats:
    numbers = np.empty(len(values))
    try:
        # Six times as fast as numpy, which would also take text. But it takes no nil.
        struct.pack_into(f"{len(values)}d", numbers.data, 0, *values)
    except struct.error:
        if not _NUMBER_TYPES.issuperset(map(type, values)):
            raise Rejected(f"{what} {_WANTED}") from None
        numbers[:] = values
    return numbers
