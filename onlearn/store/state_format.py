"""A model's state as bytes: a JSON manifest, then the raw arrays. Reading it runs no code."""

import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.store.disk import Bytes
from onlearn.store.errors import Damaged

_MAGIC = b"onlearn snapshot 1\n"
_DTYPES = {np.dtype(code).name: np.dtype(code).newbyteorder("<") for code in "?bBhHiIqQefd"}
_MAX_MANIFEST = 64 << 20
_Path = list[str | int]


def encode_state(state: dict[str, Any]) -> list[Bytes]:
    """Pieces to write one after the other. They share memory with the state's arrays."""
    arrays: list[tuple[_Path, NDArray[Any]]] = []
    plain = _without_arrays(state, [], arrays)
    listed = [[path, array.dtype.name, array.shape] for path, array in arrays]
    manifest = json.dumps({"state": plain, "arrays": listed}).encode()
    if len(manifest) > _MAX_MANIFEST:
        raise ValueError("a plugin's state holds over 64 MiB of plain values; it should use arrays")
    pieces = (
        np.ascontiguousarray(array, _DTYPES[array.dtype.name]).reshape(-1).view(np.uint8).data
        for _, array in arrays
    )
    return [_MAGIC, len(manifest).to_bytes(8, "little"), manifest, *pieces]


def _without_arrays(node: Any, path: _Path, arrays: list[tuple[_Path, NDArray[Any]]]) -> Any:
    """Not a closure: one that calls itself would keep the arrays alive until the next garbage collection."""
    if isinstance(node, np.ndarray):
        arrays.append((path, node))
        return None
    if isinstance(node, dict):
        if not all(isinstance(key, str) for key in node):
            raise TypeError("the keys of a map in a plugin's state must be text")
        return {key: _without_arrays(value, [*path, key], arrays) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_without_arrays(value, [*path, index], arrays) for index, value in enumerate(node)]
    return node.item() if isinstance(node, np.generic) else node


def manifest_values(data: Bytes) -> int:
    """No fewer than the values that decoding would build, found without building any."""
    start = len(_MAGIC) + 8
    manifest = bytes(
        data[start : start + min(int.from_bytes(data[len(_MAGIC) : start], "little"), _MAX_MANIFEST)]
    )
    return sum(manifest.count(mark) for mark in (b",", b"[", b"{"))


def decode_state(data: bytes) -> dict[str, Any]:
    start = len(_MAGIC) + 8
    offset = start + int.from_bytes(data[len(_MAGIC) : start], "little")
    try:
        if not data.startswith(_MAGIC) or offset > start + _MAX_MANIFEST:
            raise ValueError
        manifest = json.loads(data[start:offset])
        state = manifest["state"]
        for path, dtype, shape in manifest["arrays"]:
            if len(shape) > 32 or not all(type(side) is int and side >= 0 for side in shape):
                raise ValueError
            array = np.frombuffer(data, _DTYPES[dtype], math.prod(shape), offset)
            offset += array.nbytes
            node = state
            for step in path[:-1]:
                node = node[step]
            node[path[-1]] = array.reshape(shape).copy()
        if type(state) is not dict or offset != len(data):
            raise ValueError
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        raise Damaged("a snapshot is malformed") from None
    return state
