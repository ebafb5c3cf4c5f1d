"""Compiles the loops that run once per sample."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles on first use, caches on disk and releases the GIL. Indices are not checked.

    The cache does not notice a change to a kernel in another file, so call only kernels of the same file.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
