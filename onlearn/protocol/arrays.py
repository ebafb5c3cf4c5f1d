"""Packed arrays: `{dtype, shape, data}`, with little-endian bytes in row order."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.protocol.errors import Invalid

_DTYPES = {
    name: np.dtype(name).newbyteorder("<") for name in ("float32", "float64", "uint8", "int32", "int64")
}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_FIELDS = {"dtype", "shape", "data"}
_MAX_DIMENSIONS = 8
_MAX_SIDE = 1 << 31


def is_packed(value: object) -> bool:
    return type(value) is dict and value.keys() == _FIELDS and type(value["data"]) is bytes


def unpack_array(packed: dict[str, Any]) -> NDArray[Any]:
    """A read-only view of the packed bytes."""
    name, shape, data = packed["dtype"], packed["shape"], packed["data"]
    if type(name) is not str or name not in _DTYPES:
        raise Invalid(f"a packed array's dtype must be one of {', '.join(_DTYPES)}")
    if (
        type(shape) is not list
        or not 1 <= len(shape) <= _MAX_DIMENSIONS
        or any(type(side) is not int or side < 0 for side in shape)
        or math.prod(side or 1 for side in shape) > _MAX_SIDE
    ):
        raise Invalid("a packed array's shape must be a list of its sides, such as [100, 16]")
    if shape[0] and not all(shape):
        raise Invalid("a packed array's rows must not be empty")
    needed = math.prod(shape) * _DTYPES[name].itemsize
    if len(data) != needed:
        raise Invalid(f"a packed {name} array of shape {shape} needs {needed} bytes of data, not {len(data)}")
    return np.frombuffer(data, _DTYPES[name]).reshape(shape)


def pack_array(array: NDArray[Any]) -> dict[str, Any]:
    """Packs an array of numbers, widening a dtype that the wire lacks."""
    # Asking a dtype for its name takes longer than packing a sample.
    name = _NAMES.get(array.dtype) or array.dtype.name
    if name not in _DTYPES:
        name = "int64" if np.can_cast(array.dtype, np.int64) else "float64"
    return {
        "dtype": name,
        "shape": list(array.shape),
        "data": array.astype(_DTYPES[name], copy=False).tobytes(),
    }
