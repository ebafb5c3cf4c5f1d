"""Joins the appends that a connection has waiting for one model, so that only the newest ink is recognised.

Unlike lessons they never wait to be joined: a job takes in more only until it starts.
"""

from typing import Generic

from onlearn.protocol.operations.samples import AppendRequest
from onlearn.server.scheduler.jobs import Job, Place, T

_MOST_APPENDS = 64


class WaitingAppends(Generic[T]):
    def __init__(self) -> None:
        # Each is the last job of its place.
        self._jobs: dict[Place, Job[T]] = {}

    def joins(self, ticket: T) -> bool:
        """Every ticket must be offered, since no append may pass it to join an earlier one."""
        for model in ticket.models if self._jobs else ():
            job = self._jobs.get(place := (ticket.connection, model))
            if job and _may_join(ticket) and _has_room(job, ticket):
                job.tickets.append(ticket)
                return True
            self._jobs.pop(place, None)
        return False

    def queued(self, job: Job[T]) -> None:
        if _may_join(job.tickets[0]):
            self._jobs[job.connection, job.names[0]] = job

    def started(self, job: Job[T]) -> None:
        if self._jobs and job.names and self._jobs.get(place := (job.connection, job.names[0])) is job:
            del self._jobs[place]


def _may_join(ticket: T) -> bool:
    return type(ticket.request) is AppendRequest and ticket.context.once is None


def _has_room(job: Job[T], ticket: T) -> bool:
    overtakes = getattr(ticket.request, "overtake", False)
    is_alike = job.overtakes == overtakes and job.tickets[0].context.key == ticket.context.key
    return is_alike and len(job.tickets) < _MOST_APPENDS
