"""Every operation: its request, its reply, who may send it, and how it is scheduled and routed."""

from collections.abc import Mapping
from typing import Any

from onlearn.protocol.operations import daemon, history, models, samples, stats
from onlearn.protocol.requests import Request

REQUESTS: dict[str, type[Request]] = {
    kind.op: kind
    for module in (daemon, history, models, samples, stats)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Request) and hasattr(kind, "reply")
}


def kind_of(fields: Mapping[str, Any]) -> type[Request]:
    """For a client. What it does not know gets the defaults, and the daemon says what is wrong with it."""
    return REQUESTS.get(op, Request) if isinstance(op := fields["op"], str) else Request
