"""A daemon that learns while it serves, and its Python client.

The names in `__all__` are public. They load on first use, since every plugin imports this package too.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onlearn.client import errors
    from onlearn.client.asynchronous import AsyncClient
    from onlearn.client.batches import Sample
    from onlearn.client.blocking import Client
    from onlearn.client.pen import AsyncPen, Pen
    from onlearn.wire.errors import OnlearnError
    from onlearn.wire.limits import Limits

__all__ = ["AsyncClient", "AsyncPen", "Client", "Limits", "OnlearnError", "Pen", "Sample", "errors"]

_HOMES = {
    "AsyncClient": "onlearn.client.asynchronous",
    "AsyncPen": "onlearn.client.pen",
    "Client": "onlearn.client.blocking",
    "Limits": "onlearn.wire.limits",
    "OnlearnError": "onlearn.wire.errors",
    "Pen": "onlearn.client.pen",
    "Sample": "onlearn.client.batches",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "errors":
            return importlib.import_module("onlearn.client.errors")
        if name not in _HOMES:
            raise AttributeError(f"module 'onlearn' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
