"""Compiles the loops that run once per sample."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from onlearn.wire.compiling import Deferred

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles on first use, caches on disk and releases the GIL. Indices are not checked.

    The cache does not notice a change to a kernel in another file, so call only kernels of the same file.
    """
    return cast(Function, Deferred(function, nogil=True))


def summing_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered, without which they cannot use vector instructions.

    The last bits then depend on the processor, and on nothing else.
    """
    return cast(Function, Deferred(function, nogil=True, fastmath={"reassoc", "contract"}))
