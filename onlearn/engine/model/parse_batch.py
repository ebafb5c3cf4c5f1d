"""Reads a request's samples, labels and weights."""

from typing import Any

import numpy as np

from onlearn.engine.model.labels import KINDS, Labels
from onlearn.protocol.arrays import is_packed, unpack_array
from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.limits import Limits
from onlearn.protocol.requests import Column, Label
from onlearn.sdk import Floats, Samples
from onlearn.store.lessons import MAX_WEIGHT, Array

_MAX_LABEL_LENGTH = 1024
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


def read_values(ys: Samples, nil: bool) -> Floats:
    """Regression targets. With `nil`, a nil is allowed and becomes NaN."""
    values = _numbers(ys, "y")
    bad = ~np.isfinite(values)
    if nil and isinstance(ys, list):
        bad &= np.array([y is not None for y in ys], bool)
    if bad.any():
        raise Invalid("this model regresses, so `y` must be a finite number", index=int(bad.argmax()))
    return values


def read_labels(ys: Samples, known: Labels, nil: bool) -> tuple[list[Label], Floats]:
    """The distinct labels, and each sample's place among them."""
    if isinstance(ys, np.ndarray):
        if ys.ndim != 1 or ys.dtype.kind == "f":
            raise Invalid("packed `ys` must be a flat array of integers; for values, use task 'regress'")
        distinct, places = _distinct(ys)
        known.check_kind(distinct[:1].tolist(), "y", index=0)
        return distinct.tolist(), places.astype(np.float64)
    kind = type(known.names[0] if len(known) else next((y for y in ys if y is not None), ""))
    numbers: dict[Label, int] = {}
    if len(ys) > 1 and kind in KINDS and set(map(type, ys)) == {kind}:
        numbered = {y: place for place, y in enumerate(dict.fromkeys(ys))}
        if kind is not str or max(map(len, numbered)) <= _MAX_LABEL_LENGTH:
            return list(numbered), np.fromiter(map(numbered.__getitem__, ys), np.float64, len(ys))
    # One by one, which also finds the label that is at fault.
    found = []
    for index, y in enumerate(ys):
        if y is None and nil:
            found.append(np.nan)
            continue
        if type(y) not in KINDS:
            raise Invalid(
                "`y` must be a label: text, an integer or a boolean; to predict numbers, create the model "
                "with task 'regress'",
                index=index,
            )
        if type(y) is not kind:
            raise Invalid(
                f"this model's labels are {KINDS[kind]}, like its first one; send `y` so too", index=index
            )
        if isinstance(y, str) and len(y) > _MAX_LABEL_LENGTH:
            raise TooLarge(f"a label may have {_MAX_LABEL_LENGTH} characters", index=index)
        found.append(numbers.setdefault(y, len(numbers)))
    return list(numbers), np.array(found, np.float64)


def _distinct(ys: Array) -> tuple[Array, Array]:
    """Labels are mostly small numbers, which need no sorting."""
    if len(ys) and ys.min() >= 0 and ys.max() < len(ys):
        present = np.bincount(ys) > 0
        return np.flatnonzero(present), (present.cumsum() - 1)[ys]
    return np.unique(ys, return_inverse=True)


def read_weights(given: Samples | None) -> Floats | None:
    if given is None:
        return None
    weights = _numbers(given, "weight")
    bad = ~((weights > 0) & (weights <= MAX_WEIGHT))
    if bad.any():
        raise Invalid(
            f"`weight` must be a number above 0 and at most {MAX_WEIGHT:.0f}", index=int(bad.argmax())
        )
    return weights


def _numbers(given: Any, field: str) -> Floats:
    """NaN stands for whatever is no number."""
    if isinstance(given, list):
        return np.array([value if type(value) in (int, float) else np.nan for value in given], np.float64)
    if given.ndim != 1:
        raise Invalid(f"a packed array of `{field}` must be flat")
    numbers: Floats = given.astype(np.float64)
    return numbers
