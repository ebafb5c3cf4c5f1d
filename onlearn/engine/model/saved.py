"""Checks the engine's own parts of a snapshot, which may come from a stranger's file."""

from typing import Any

import numpy as np

from onlearn.store.errors import Damaged
from onlearn.store.targets import Array


def saved_array(state: Any, name: str, dtype: type, *shape: int | None) -> Array:
    """A side of None may have any length."""
    array = state.get(name) if isinstance(state, dict) else None
    if not (
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.ndim == len(shape)
        and all(wanted in (None, side) for wanted, side in zip(shape, array.shape, strict=True))
    ):
        raise Damaged(f"a snapshot's {name} are malformed")
    return array


def saved_texts(state: Any, name: str, count: int | None = None) -> list[str]:
    texts = state.get(name) if isinstance(state, dict) else None
    if not (
        type(texts) is list
        and count in (None, len(texts))
        and all(type(text) is str and text.encode(errors="replace").decode() == text for text in texts)
    ):
        raise Damaged(f"a snapshot's {name} are malformed")
    return texts


def require(condition: object, what: str) -> None:
    if not condition:
        raise Damaged(f"a snapshot's {what} are malformed")
