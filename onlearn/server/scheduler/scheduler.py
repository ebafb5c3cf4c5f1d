"""The one rule of order: what a connection sends to a model takes effect in the order of its arrival.

A request passes three stages. It waits while an earlier copy of it is under way, then joins its connection's
other lessons or appends if it can, and then queues for its model.
"""

from collections.abc import Callable
from typing import Generic

from onlearn.protocol.requests import Ordering
from onlearn.server.scheduler.coalescer import Coalescer
from onlearn.server.scheduler.duplicates import InFlightDuplicates
from onlearn.server.scheduler.jobs import Job, T
from onlearn.server.scheduler.queues import ModelQueues
from onlearn.server.scheduler.waiting_appends import WaitingAppends
from onlearn.store.receipts import Once, OnceVerdict


class Scheduler(Generic[T]):
    """Each job from `next_job` must get `done` when it has run, and `answered` when it has its reply."""

    def __init__(
        self,
        verdict_on: Callable[[Once], OnceVerdict],
        learns_slowly: Callable[[str], bool] = lambda name: False,
    ) -> None:
        self._verdict_on = verdict_on
        self._queues = ModelQueues[T](learns_slowly)
        self._coalescer = Coalescer(self._queues)
        self._appends = WaitingAppends[T]()
        self._duplicates = InFlightDuplicates[T]()

    @property
    def is_idle(self) -> bool:
        return not self._queues

    @property
    def has_ready(self) -> bool:
        return bool(self._queues.ready)

    def submit(self, ticket: T) -> bool:
        """True for a lesson that waits to be joined by more."""
        if self._duplicates.lets_through(ticket):
            self._admit(ticket)
        return self._coalescer.is_last_waiting(ticket)

    def submit_lessons(self, tickets: list[T]) -> None:
        """The same as one by one, for lessons from one connection to one model."""
        first, *rest = tickets
        if not (self.submit(first) and first.context.once is None and self._coalescer.extend(first, rest)):
            for ticket in rest:
                self.submit(ticket)

    def submit_chore(self, name: str, ordering: Ordering, chore: Callable[[], None]) -> None:
        self._queues.add(Job((name,), None, ordering, [], chore))

    def next_job(self) -> Job[T] | None:
        if not self._queues.ready:
            return None
        self._appends.started(job := self._queues.ready.popleft())
        return job

    def done(self, job: Job[T]) -> None:
        self._queues.finish(job)

    def answered(self, job: Job[T]) -> None:
        for ticket in job.tickets:
            if ticket.context.once is not None:
                for waiting in self._duplicates.answered(ticket.context.once):
                    self._admit(waiting)
        if job.is_coalesced:
            self._coalescer.answered((job.connection, job.names[0]))

    def _admit(self, ticket: T) -> None:
        if ticket.context.once is not None:
            ticket.verdict = self._verdict_on(ticket.context.once)
        if not self._appends.joins(ticket) and (job := self._coalescer.add(ticket)):
            self._appends.queued(job)
