"""A daemon that learns while it serves, and its Python client.

The names in `__all__` are public. They load on first use, since every plugin imports this package too.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onlearn.client.aio import AsyncClient
    from onlearn.client.batches import Sample
    from onlearn.client.pen import AsyncPen, Pen
    from onlearn.client.sync import Client
    from onlearn.client.tokens import writer_token
    from onlearn.protocol import errors
    from onlearn.protocol.errors import OnlearnError
    from onlearn.protocol.limits import Limits

__all__ = [
    "AsyncClient",
    "AsyncPen",
    "Client",
    "Limits",
    "OnlearnError",
    "Pen",
    "Sample",
    "errors",
    "writer_token",
]

_HOMES = {
    "AsyncClient": "onlearn.client.aio",
    "AsyncPen": "onlearn.client.pen",
    "Client": "onlearn.client.sync",
    "Limits": "onlearn.protocol.limits",
    "OnlearnError": "onlearn.protocol.errors",
    "Pen": "onlearn.client.pen",
    "Sample": "onlearn.client.batches",
    "writer_token": "onlearn.client.tokens",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "errors":
            return importlib.import_module("onlearn.protocol.errors")
        if name not in _HOMES:
            raise AttributeError(f"module 'onlearn' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
