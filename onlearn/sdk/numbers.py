"""Reads numbers out of a raw sample."""

from typing import Any

import numpy as np

from onlearn.protocol.arrays import is_packed, unpack_array
from onlearn.protocol.errors import Invalid
from onlearn.sdk.errors import Rejected
from onlearn.sdk.features import Floats

_NUMBER_TYPES = {float, int, bool, type(None)}


def read_numbers(value: Any, what: str = "x") -> Floats:
    """A new array from a flat list or a packed array of any shape. Nil becomes NaN; infinity is refused."""
    if is_packed(value):
        try:
            value = unpack_array(value)
        except Invalid as error:
            raise Rejected(error.message) from None
    if not isinstance(value, np.ndarray) and not (
        type(value) is list and _NUMBER_TYPES.issuperset(map(type, value))
    ):
        raise Rejected(f"{what} must be a list or a packed array of numbers")
    numbers = np.array(value, dtype=np.float64, order="C")
    if np.count_nonzero(np.isinf(numbers)):
        raise Rejected(f"{what} holds infinity; send a finite number")
    return numbers
