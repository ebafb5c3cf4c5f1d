"""Compiles the loops that run once per sample."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from onlearn._jit import Deferred

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles on first use, caches on disk and releases the GIL. Indices are not checked.

    Import the kernels and constants that it uses by name, so that the cache notices when they change.
    """
    return cast(Function, Deferred(function, nogil=True))


def summing_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered, without which they cannot use vector instructions.

    The last bits then depend on the processor, and on nothing else.
    """
    return cast(Function, Deferred(function, nogil=True, fastmath=("reassoc", "contract")))


def inline_kernel(function: Function) -> Function:
    """As `kernel`, for a loop that is short for each sample, and for the steps that it calls.

    It is compiled into its callers and counts no references, so it can neither make an array nor return one.
    """
    return cast(Function, Deferred(function, nogil=True, inline=True))
