"""Checks saved state on its way back in. Kernels trust what passes here."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from onlearn.sdk.errors import BadState


def read_array(
    state: Any,
    name: str,
    shape: tuple[int | None, ...],
    dtype: DTypeLike = np.float64,
    *,
    low: float | None = None,
    high: float | None = None,
) -> NDArray[Any]:
    """`state[name]` if it is a finite array of this shape and dtype within the bounds, else `BadState`.

    A side of None may have any length.
    """
    array = state.get(name) if isinstance(state, dict) else None
    if not isinstance(array, np.ndarray) or array.dtype != dtype:
        raise BadState(f"{name} must be an array of {np.dtype(dtype)}")
    if array.ndim != len(shape) or any(
        wanted not in (None, side) for wanted, side in zip(shape, array.shape, strict=True)
    ):
        raise BadState(f"{name} must have the shape {shape}, not {array.shape}")
    if array.size:
        # A NaN anywhere makes both of these NaN.
        least, most = np.minimum.reduce(array, None), np.maximum.reduce(array, None)
        if not (math.isfinite(least) and math.isfinite(most)):
            raise BadState(f"{name} holds a number that is not finite")
        if (low is not None and least < low) or (high is not None and most > high):
            raise BadState(f"{name} holds a number out of range")
    return array if array.flags.c_contiguous and array.flags.writeable else array.copy()
