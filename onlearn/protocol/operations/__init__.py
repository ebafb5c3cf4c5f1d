"""Every operation: its request, its reply, who may send it, and how it is scheduled and routed."""

from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from onlearn.protocol.requests import Request

REQUESTS: dict[str, type[Request]] = {
    kind.op: kind
    for module in iter_modules(__path__)
    for kind in vars(import_module(f"{__name__}.{module.name}")).values()
    if isinstance(kind, type) and issubclass(kind, Request) and hasattr(kind, "reply")
}


def kind_of(fields: Mapping[str, Any]) -> type[Request]:
    """For a client. What it does not know gets the defaults, and the daemon says what is wrong with it."""
    return REQUESTS.get(op, Request) if isinstance(op := fields["op"], str) else Request
