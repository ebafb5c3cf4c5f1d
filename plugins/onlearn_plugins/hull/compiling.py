"""Compiles loops that are mostly long sums."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def summing_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered, without which they cannot use vector instructions.

    The last bits then depend on the processor, and on nothing else.
    """
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
    return cast(Function, compiler(function))
