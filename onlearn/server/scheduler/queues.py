"""Whose turn it is. Each model name has a queue, so that a busy model holds up no other.

A queue goes round its connections, a job from each, so that one with a backlog holds up no other. Each
connection's jobs run in the order of arrival. While a long job is first, predictions from connections with
nothing else in the queue go past it, one at a time. So do those that may overtake, unless the job is a chore.
"""

from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Generic

from onlearn.protocol.requests import Ordering
from onlearn.server.scheduler.jobs import Job, T


@dataclass(slots=True)
class _Queue:
    # A job stays first while it runs.
    jobs: deque[Job[Any]] = field(default_factory=deque)
    passing: deque[Job[Any]] = field(default_factory=deque)
    queued: Counter[Hashable] = field(default_factory=Counter)
    # The round of each connection's last job. The jobs are sorted by round.
    rounds: dict[Hashable, int] = field(default_factory=dict)

    def add(self, job: Job[Any]) -> None:
        if self.jobs and _may_pass(job, self.jobs[0], self.queued[job.connection]):
            self.passing.append(job)
            return
        if self.jobs and job.round < self.jobs[-1].round:
            self.jobs.insert(bisect_right(self.jobs, job.round, 1, key=attrgetter("round")), job)
        else:
            self.jobs.append(job)
        self.queued[job.connection] += 1
        self.rounds[job.connection] = job.round

    def remove(self, job: Job[Any]) -> None:
        if self.passing and self.passing[0] is job:
            self.passing.popleft()
            return
        self.jobs.popleft()
        self.queued[job.connection] -= 1
        if not self.queued[job.connection]:
            del self.queued[job.connection], self.rounds[job.connection]
        if self.jobs and self.jobs[0].ordering is Ordering.LONG:
            # The predictions that were waiting behind it need not.
            jobs, self.jobs, self.queued, self.rounds = self.jobs, deque(), Counter(), {}
            for each in jobs:
                self.add(each)

    def lets_start(self, job: Job[Any]) -> bool:
        is_long = job.ordering is Ordering.LONG
        return self.jobs[0] is job and all(
            is_long and each.connection != job.connection for each in self.passing
        )


class ModelQueues(Generic[T]):
    def __init__(self, learns_slowly: Callable[[str], bool]) -> None:
        self._learns_slowly = learns_slowly
        # The jobs whose turn it is. One that never had to wait is first, ahead of other models' backlogs.
        self.ready: deque[Job[T]] = deque()
        # Most jobs meet no other, and are spared the making of a queue.
        self._alone: dict[str, Job[T]] = {}
        self._queues: dict[str, _Queue] = {}

    def __bool__(self) -> bool:
        return bool(self._queues or self._alone)

    def add(self, job: Job[T]) -> None:
        teaches = (
            job.ordering is Ordering.IN_ORDER and job.tickets and job.tickets[0].request.may_be_overtaken
        )
        if teaches and self._learns_slowly(job.names[0]):
            job.ordering = Ordering.LONG
        if not job.names or (
            len(job.names) == 1
            and (name := job.names[0]) not in self._queues
            and self._alone.setdefault(name, job) is job
        ):
            job.started = True
            self.ready.appendleft(job)
            return
        queues = list(map(self._queue, job.names))
        # One with two names goes to the very end of both, so that no two such wait for each other.
        after = [
            queue.rounds.get(job.connection, queue.jobs[0].round)
            if len(queues) == 1
            else queue.jobs[-1].round
            for queue in queues
            if queue.jobs
        ]
        job.round = max(after, default=0) + 1
        for queue in queues:
            queue.add(job)
        self._advance(job.names)

    def finish(self, job: Job[T]) -> None:
        for name in job.names:
            if self._alone.pop(name, None) is None:
                (queue := self._queues[name]).remove(job)
                if not queue.jobs and not queue.passing:
                    del self._queues[name]
        if self._queues:
            self._advance(job.names)

    def _queue(self, name: str) -> _Queue:
        if name not in self._queues:
            self._queues[name] = _Queue()
            if job := self._alone.pop(name, None):
                self._queues[name].add(job)
        return self._queues[name]

    def _advance(self, names: tuple[str, ...]) -> None:
        for queue in filter(None, map(self._queues.get, names)):
            if queue.passing and not queue.passing[0].started:
                self._start(queue.passing[0])
            job = queue.jobs[0] if queue.jobs else None
            if job and not job.started and all(self._queues[name].lets_start(job) for name in job.names):
                self._start(job)

    def _start(self, job: Job[T]) -> None:
        job.started = True
        self.ready.append(job)


def _may_pass(job: Job[Any], first: Job[Any], own_ahead: int) -> bool:
    if job.ordering is not Ordering.PASSING or first.ordering is not Ordering.LONG:
        return False
    return not own_ahead or (job.overtakes and first.connection is not None)
