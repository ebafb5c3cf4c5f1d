"""A model's state as bytes: a JSON manifest, then the raw arrays. Reading it runs no code."""

import json
import math
from typing import Any

import numpy as np

from onlearn.store.disk import Bytes
from onlearn.store.errors import Damaged

_MAGIC = b"onlearn snapshot 1\n"
_DTYPES = {np.dtype(code).name: np.dtype(code).newbyteorder("<") for code in "?bBhHiIqQefd"}
_MAX_MANIFEST = 64 << 20


def encode_state(state: dict[str, Any]) -> list[Bytes]:
    """Pieces to write one after the other. They share memory with the state's arrays."""
    listed: list[Any] = []
    pieces: list[Bytes] = []

    def without_arrays(node: Any, path: list[str | int]) -> Any:
        if isinstance(node, np.ndarray):
            listed.append([path, node.dtype.name, node.shape])
            pieces.append(
                np.ascontiguousarray(node, _DTYPES[node.dtype.name]).reshape(-1).view(np.uint8).data
            )
            return None
        if isinstance(node, dict):
            if not all(isinstance(key, str) for key in node):
                raise TypeError("the keys of a map in a plugin's state must be text")
            return {key: without_arrays(value, [*path, key]) for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [without_arrays(value, [*path, index]) for index, value in enumerate(node)]
        return node.item() if isinstance(node, np.generic) else node

    manifest = json.dumps({"state": without_arrays(state, []), "arrays": listed}).encode()
    if len(manifest) > _MAX_MANIFEST:
        raise ValueError("a plugin's state holds over 64 MiB of plain values; it should use arrays")
    return [_MAGIC, len(manifest).to_bytes(8, "little"), manifest, *pieces]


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
