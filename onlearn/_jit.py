"""Compiles a function on its first call. Until then not even numba is imported, which keeps a start short."""

import functools
import hashlib
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Number
from types import CodeType
from typing import Any

_lock = threading.RLock()


class Deferred:
    """Each option is always given to numba, since a function without it takes on that of its first caller."""

    def __init__(
        self,
        function: Callable[..., Any],
        nogil: bool = False,
        fastmath: tuple[str, ...] = (),
        inline: bool = False,
    ) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function
        self._options = dict[str, Any](nogil=nogil, fastmath=set(fastmath) or False, error_model="numpy")
        self._options.update(forceinline=inline, _nrt=not inline, no_cfunc_wrapper=True)
        self._compiled: Callable[..., Any] | None = None
        # For `_built_in`, which may find numba's own object in this one's place.
        function.__dict__["options"] = (nogil, fastmath, inline) if inline else (nogil, fastmath)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return (self._compiled or self._bind())(*arguments, **named)

    def _bind(self) -> Callable[..., Any]:
        """Also puts numba's own objects in place of the module's other kernels, which this one may call."""
        with _lock:
            found, waiting = dict[Deferred, Any](), [self]
            while waiting:
                if (each := waiting.pop()) not in found:
                    found[each] = each._compiled or each._dispatcher()
                    waiting += [
                        value for value in each.py_func.__globals__.values() if type(value) is Deferred
                    ]
            for names in (each.py_func.__globals__ for each in found):
                names.update({name: found[value] for name, value in names.items() if type(value) is Deferred})
            # Last, so that no other thread compiles one whose module is not ready.
            for each, compiled in found.items():
                each._compiled = compiled
        compiled_self: Callable[..., Any] = found[self]
        return compiled_self

    def _dispatcher(self) -> Any:
        import numba

        from onlearn._jit_cache import KernelCache

        # numba's cache notices only changes to the function's own file, but is filed under this name.
        checks_bounds = vars(numba.config)["BOUNDSCHECK"]
        parts = [bytes([bool(checks_bounds)]), *_built_in(self.py_func, set())]
        digest = hashlib.blake2b(b"".join(parts), digest_size=6).hexdigest()
        self.py_func.__qualname__ = f"{self.py_func.__name__}_{digest}"
        compiled = numba.njit(**self._options)(self.py_func)
        compiled.get_call_template = functools.partial(_for_any_constant, compiled.get_call_template)
        # It raises if none of its folders for a cache can be written.
        with suppress(RuntimeError):
            compiled._cache = KernelCache(self.py_func)
        return compiled


def _for_any_constant(get_template: Callable[..., Any], arguments: Any, named: Any) -> Any:
    """numba would compile a kernel again for each constant that another one passes to it."""
    from numba import TypingError, types

    general = [each.literal_type if isinstance(each, types.IntegerLiteral) else each for each in arguments]
    try:
        return get_template(general, named)
    except TypingError:
        # It needs the value, as to index a tuple of mixed types.
        return get_template(arguments, named)


def _built_in(function: Any, seen: set[Any]) -> Iterator[bytes]:
    """All that ends up in the machine code: the function, its constants, and the kernels that it calls."""
    import numpy as np

    seen.add(function)
    yield repr(getattr(function, "options", ())).encode()
    # Its code reads a named tuple's fields by their places, which may be declared in another file.
    yield repr([getattr(each, "_fields", None) for each in function.__annotations__.values()]).encode()
    codes = list(_codes(function.__code__))
    for code in codes:
        # Not `marshal`: its later formats depend on reference counts, and its earlier ones refuse slices.
        constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
        yield repr((code.co_code, code.co_names, code.co_varnames, constants)).encode()
    for name in (name for code in codes for name in code.co_names):
        value = function.__globals__.get(name)
        if isinstance(value, Number | str | bytes | tuple | np.ndarray):
            yield pickle.dumps(value)
        elif (called := getattr(value, "py_func", None)) and called not in seen:
            yield from _built_in(called, seen)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
