"""What is scheduled."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from msgspec import Struct

from onlearn.engine.runtime.context import RequestContext
from onlearn.protocol.requests import Ordering, Request
from onlearn.store.receipts import OnceVerdict

# A connection and a model's name. Within one, requests take effect in the order of their arrival.
Place = tuple[Hashable, str]


class Ticket(Struct, eq=False):
    """A request that waits for its turn."""

    connection: Hashable
    request: Request
    models: tuple[str, ...]
    context: RequestContext
    # On its `once`, when no other copy is under way any more.
    verdict: OnceVerdict


T = TypeVar("T", bound=Ticket)


class Job(Struct, Generic[T], eq=False):
    """A request, coalesced lessons or appends, or a chore of the daemon's own, which has no connection."""

    # A job with two names, such as a rename, waits until it is first in both queues.
    names: tuple[str, ...]
    connection: Hashable
    ordering: Ordering
    tickets: list[T]
    chore: Callable[[], None] | None = None
    # It may pass a client's long job together with its own connection's earlier jobs.
    overtakes: bool = False
    is_coalesced: bool = False
    started: bool = False
    round: int = 0
