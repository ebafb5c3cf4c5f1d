"""What the checks share: how they fail, and how they copy and compare state and features."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np


class Nonconforming(AssertionError):
    """A plugin broke one of the SDK's promises."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Nonconforming(complaint)


def stored(state: Any) -> Any:
    """A copy of `state` as it comes back from a snapshot."""
    if type(state) is dict:
        require(all(type(key) is str for key in state), "the keys in a state must be text")
        return {key: stored(value) for key, value in state.items()}
    if type(state) in (list, tuple):
        return [stored(value) for value in state]
    if type(state) is np.ndarray and state.dtype.kind in "biuf":
        return state.copy()
    require(state is None or type(state) in (str, int, float, bool), f"a state cannot hold a {type(state)}")
    return state


def identical(a: Any, b: Any) -> bool:
    """Whether two states, or two runs of features, are the same bit for bit."""
    a, b = _listed(a), _listed(b)
    if type(a) is not type(b):
        return False
    if isinstance(a, np.ndarray):
        return bool(a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes())
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(identical(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(identical, a, b))
    if dataclasses.is_dataclass(a):
        return all(
            identical(getattr(a, field.name), getattr(b, field.name)) for field in dataclasses.fields(a)
        )
    return bool(a == b)


def _listed(value: Any) -> Any:
    """A sequence that makes its items on demand counts as the list of them."""
    return (
        list(value) if isinstance(value, Sequence) and not isinstance(value, tuple | str | bytes) else value
    )


def arrays_in(state: Any) -> list[tuple[Any, Any]]:
    """Each array of a stored state, as the map or list that holds it and its key there."""
    if not isinstance(state, dict | list):
        return []
    found: list[tuple[Any, Any]] = []
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        found += [(state, key)] if isinstance(value, np.ndarray) else arrays_in(value)
    return found
