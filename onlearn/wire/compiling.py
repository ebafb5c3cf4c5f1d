"""Compiles a function on its first call. Until then not even numba is imported, which keeps a start short."""

import functools
import threading
from collections.abc import Callable
from typing import Any

_lock = threading.RLock()


class Deferred:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self._options = options
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return (self._compiled or self._bind())(*arguments, **named)

    def _bind(self) -> Callable[..., Any]:
        """Also puts numba's own objects in place of the module's other kernels, which this one may call."""
        import numba

        with _lock:
            found, waiting = dict[Deferred, Any](), [self]
            while waiting:
                if (each := waiting.pop()) not in found:
                    compiler = numba.njit(cache=True, error_model="numpy", **each._options)
                    found[each] = each._compiled or compiler(each.function)
                    waiting += [
                        value for value in each.function.__globals__.values() if type(value) is Deferred
                    ]
            for names in (each.function.__globals__ for each in found):
                names.update({name: found[value] for name, value in names.items() if type(value) is Deferred})
            # Last, so that no other thread compiles one whose module is not ready.
            for each, compiled in found.items():
                each._compiled = compiled
        compiled_self: Callable[..., Any] = found[self]
        return compiled_self
