"""Whose turn it is. Each model name has a lane, so that a busy model holds up no other.

A lane goes round its connections, a job from each, so that one with a backlog holds up no other. Each
connection's jobs run in the order of arrival. While a long job is first, predictions from connections with
nothing else in the lane go past it, one at a time. So do those that may overtake, unless the job is a chore.
"""

from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter

from onlearn.engine.operations.table import Ordering

# A backlog of short jobs is worked off this many at a time, so that it does not hold up other lanes.
_JOBS_PER_TURN = 8


@dataclass(slots=True, eq=False)
class Job:
    # A job with two names, such as a rename, waits until it is first in both lanes.
    names: tuple[str, ...]
    connection: Hashable
    turn: Ordering
    # Returns True if the job is done already. Otherwise `ModelQueues.finish` must follow.
    start: Callable[["Job"], bool]
    # It may pass a client's long job together with its own connection's earlier jobs.
    overtakes: bool = False
    started: bool = False
    round: int = 0


@dataclass(slots=True)
class _ModelQueue:
    # A job stays first in its queue while it runs.
    queue: deque[Job] = field(default_factory=deque)
    passing: deque[Job] = field(default_factory=deque)
    queued: Counter[Hashable] = field(default_factory=Counter)
    # The round of each connection's last job in the queue, which is sorted by round.
    rounds: dict[Hashable, int] = field(default_factory=dict)


class ModelQueues:
    def __init__(self, later: Callable[[Callable[[], None]], None]) -> None:
        """`later` runs its argument once the serving thread has looked for other work."""
        self._later = later
        self._resuming: set[str] = set()
        self._lanes: dict[str, _ModelQueue] = {}

    def __bool__(self) -> bool:
        return bool(self._lanes)

    def add(self, job: Job) -> None:
        if not any(name in self._lanes for name in job.names):
            job.started = True
            if job.start(job):
                return
        lanes = [self._lanes.setdefault(name, _ModelQueue()) for name in job.names]
        # One with two names goes to the very end of both, so that no two such wait for each other.
        after = [
            lane.rounds.get(job.connection, lane.queue[0].round) if len(lanes) == 1 else lane.queue[-1].round
            for lane in lanes
            if lane.queue
        ]
        job.round = max(after, default=0) + 1
        for lane in lanes:
            if _is_open(lane) and _may_pass(job, lane.queue[0], lane.queued[job.connection]):
                lane.passing.append(job)
            else:
                if lane.queue and job.round < lane.queue[-1].round:
                    lane.queue.insert(bisect_right(lane.queue, job.round, 1, key=attrgetter("round")), job)
                else:
                    lane.queue.append(job)
                lane.queued[job.connection] += 1
                lane.rounds[job.connection] = job.round
        self._advance(list(job.names))

    def finish(self, job: Job) -> None:
        self._remove(job)
        self._advance(list(job.names))

    def _advance(self, names: list[str]) -> None:
        done = 0
        while names:
            if done == _JOBS_PER_TURN:
                for name in set(names) - self._resuming:
                    self._resuming.add(name)
                    self._later(partial(self._resume, name))
                return
            lane = None if names[-1] in self._resuming else self._lanes.get(names[-1])
            job = None if lane is None else self._next(lane)
            if job is None:
                names.pop()
                continue
            job.started = True
            if job.start(job):
                done += 1
                self._remove(job)
                names += job.names[1:] if job.names[0] == names[-1] else job.names[:1]

    def _resume(self, name: str) -> None:
        self._resuming.remove(name)
        self._advance([name])

    def _next(self, lane: _ModelQueue) -> Job | None:
        if lane.passing and not lane.passing[0].started:
            return lane.passing[0]
        if not lane.queue or (job := lane.queue[0]).started:
            return None
        for other in map(self._lanes.__getitem__, job.names):
            if other.queue[0] is not job:
                return None
            if any(
                job.turn is not Ordering.LONG or passer.connection == job.connection
                for passer in other.passing
            ):
                return None
        return job

    def _remove(self, job: Job) -> None:
        for name in job.names:
            lane = self._lanes[name]
            if lane.passing and lane.passing[0] is job:
                lane.passing.popleft()
            else:
                lane.queue.popleft()
                lane.queued[job.connection] -= 1
                if not lane.queued[job.connection]:
                    del lane.queued[job.connection], lane.rounds[job.connection]
                if _is_open(lane):
                    _let_pass(lane)
            if not lane.queue and not lane.passing:
                del self._lanes[name]


def _is_open(lane: _ModelQueue) -> bool:
    return bool(lane.queue) and lane.queue[0].turn is Ordering.LONG


def _may_pass(job: Job, long: Job, own_ahead: int) -> bool:
    return job.turn is Ordering.PASSING and (not own_ahead or (job.overtakes and long.connection is not None))


def _let_pass(lane: _ModelQueue) -> None:
    """A long job has come first, so the predictions that were waiting behind it need not."""
    staying: deque[Job] = deque()
    lane.queued.clear()
    for job in lane.queue:
        if _may_pass(job, lane.queue[0], lane.queued[job.connection]):
            lane.passing.append(job)
        else:
            staying.append(job)
            lane.queued[job.connection] += 1
    lane.queue = staying
    lane.rounds = {job.connection: job.round for job in staying}
