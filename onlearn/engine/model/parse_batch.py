"""Reads a request's columns: its samples, targets and weights."""

from typing import Any

import numpy as np

from onlearn.protocol.arrays import is_packed, unpack_array
from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.limits import Limits
from onlearn.protocol.requests import Column
from onlearn.sdk import Floats, Samples
from onlearn.store.lessons import MAX_WEIGHT

_MAX_LISTED = 1_000_000


def column(given: Column, field: str) -> Samples:
    if isinstance(given, list):
        return given
    if not is_packed(given):
        raise Invalid(f"`{field}` must be a list, or a packed array: a map of dtype, shape and data")
    return unpack_array(given)


def as_list(given: Any, field: str) -> Any:
    """`given`, unpacked into lists if it is packed. As lists, it must fit where lists would have had to."""
    if not is_packed(given):
        return given
    array = unpack_array(given)
    if array.size * array.ndim > _MAX_LISTED:
        raise TooLarge(f"the packed array in `{field}` is too large to stand for a list; send a smaller one")
    return array.tolist()


def check_lengths(limits: Limits, **columns: Samples | None) -> None:
    lengths = {field: len(values) for field, values in columns.items() if values is not None}
    if max(lengths.values()) > limits.batch_samples:
        raise TooLarge(f"a batch may have {limits.batch_samples} samples; split it")
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"`{field}` has {length}" for field, length in lengths.items())
        raise Invalid(f"a batch needs one entry per sample in each field, but {found}")


def read_weights(given: Samples | None) -> Floats | None:
    if given is None:
        return None
    weights = read_floats(given, "weight")
    bad = ~((weights > 0) & (weights <= MAX_WEIGHT))
    if bad.any():
        raise Invalid(
            f"`weight` must be a number above 0 and at most {MAX_WEIGHT:.0f}", index=int(bad.argmax())
        )
    return weights


def read_floats(given: Any, field: str) -> Floats:
    """NaN stands for whatever is no number."""
    if isinstance(given, list):
        return np.array([value if type(value) in (int, float) else np.nan for value in given], np.float64)
    if given.ndim != 1:
        raise Invalid(f"a packed array of `{field}` must be flat")
    numbers: Floats = given.astype(np.float64)
    return numbers
