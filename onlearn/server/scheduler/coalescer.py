"""Joins the lessons that a connection sends to one model without waiting, to be learned as one batch.

The first goes ahead at once. Those that arrive before it is answered could not have joined its commit
anyway, so they wait for its reply and go together. A batch gives the same model as its samples one by one.
"""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic

from onlearn.protocol.operations.samples import LearnRequest
from onlearn.protocol.requests import Ordering
from onlearn.server.scheduler.jobs import Job, Place, T
from onlearn.server.scheduler.queues import ModelQueues

_MOST_LESSONS, _MOST_BYTES = 512, 256 << 10
# A lesson with any field but these goes alone.
_JOINED_FIELDS = "ref", "once", "model", "user", "top", "x", "box", "y"
_OWN_FIELDS = [name for name in LearnRequest.__struct_fields__ if name not in _JOINED_FIELDS]
_OWN, _SHARED = attrgetter(*_OWN_FIELDS), attrgetter(*_OWN_FIELDS, "user", "top", "once")


@dataclass(slots=True)
class _Run(Generic[T]):
    waiting: list[T]
    # What the waiting ones have in common, and their bytes.
    shared: tuple[Any, ...] = ()
    size: int = 0
    # The jobs that have gone ahead and have no reply yet.
    ahead: int = 0


class Coalescer(Generic[T]):
    def __init__(self, queues: ModelQueues[T]) -> None:
        self._queues = queues
        self._runs: dict[Place, _Run[T]] = {}

    def add(self, ticket: T) -> Job[T] | None:
        """What cannot join gets a job of its own, after all that its connection has sent to its models."""
        request, connection = ticket.request, ticket.connection
        if not (type(request) is LearnRequest and ticket.verdict == "new" and _is_plain(request)):
            for model in ticket.models if self._runs else ():
                if run := self._runs.get((connection, model)):
                    self._let_go(run)
            overtakes = getattr(request, "overtake", False)
            self._queues.add(
                job := Job(ticket.models, connection, request.ordering, [ticket], None, overtakes)
            )
            return job
        place, shared = (connection, request.model), (request.user, request.top, ticket.context.key)
        run = self._runs.get(place) or self._runs.setdefault(place, _Run([]))
        if shared != run.shared:
            self._let_go(run)
            run.shared = shared
        self._join(run, [ticket], ticket.context.size)
        return None

    def is_last_waiting(self, ticket: T) -> bool:
        run = self._runs.get((ticket.connection, ticket.models[0])) if ticket.models else None
        return run is not None and bool(run.waiting) and run.waiting[-1] is ticket

    def extend(self, last: T, tickets: list[T]) -> bool:
        """Adds them after the last that is waiting, if they differ from it only as joined lessons may."""
        if [_SHARED(each.request) for each in tickets].count(_SHARED(last.request)) < len(tickets):
            return False
        size = sum([each.context.size for each in tickets])
        self._join(self._runs[last.connection, last.models[0]], tickets, size)
        return True

    def answered(self, place: Place) -> None:
        run = self._runs[place]
        run.ahead -= 1
        if run.waiting and not run.ahead:
            self._let_go(run)
        elif not run.ahead:
            del self._runs[place]

    def _join(self, run: _Run[T], tickets: list[T], size: int) -> None:
        run.waiting += tickets
        run.size += size
        if not run.ahead or len(run.waiting) >= _MOST_LESSONS or run.size > _MOST_BYTES:
            self._let_go(run)

    def _let_go(self, run: _Run[T]) -> None:
        if tickets := run.waiting:
            run.waiting, run.size, run.ahead = [], 0, run.ahead + 1
            self._queues.add(
                Job(tickets[0].models, tickets[0].connection, Ordering.IN_ORDER, tickets, is_coalesced=True)
            )


def _is_plain(lesson: LearnRequest) -> bool:
    return bool(_OWN(lesson) == (None,) * len(_OWN_FIELDS))
