"""Whose turn it is. Each model name has a lane, so that a busy model holds up no other.

Jobs in a lane run in the order of arrival. The one exception: while a long job is first, predictions
from connections with nothing else in the lane go past it, one at a time.
"""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from onlearn.engine.operations.table import Turn

# A backlog of short jobs is worked off this many at a time, so that it does not hold up other lanes.
_JOBS_PER_TURN = 8


@dataclass(slots=True, eq=False)
class Job:
    # A job with two names, such as a rename, waits until it is first in both lanes.
    names: tuple[str, ...]
    connection: bytes | None
    turn: Turn
    # Returns True if the job is done already. Otherwise `Lanes.finish` must follow.
    start: Callable[["Job"], bool]
    started: bool = False


@dataclass(slots=True)
class _Lane:
    # A job stays first in its queue while it runs.
    queue: deque[Job] = field(default_factory=deque)
    passing: deque[Job] = field(default_factory=deque)
    queued: Counter[bytes | None] = field(default_factory=Counter)


class Lanes:
    def __init__(self, later: Callable[[Callable[[], None]], None]) -> None:
        """`later` runs its argument once the serving thread has looked for other work."""
        self._later = later
        self._resuming: set[str] = set()
        self._lanes: dict[str, _Lane] = {}

    def __bool__(self) -> bool:
        return bool(self._lanes)

    def add(self, job: Job) -> None:
        if not any(name in self._lanes for name in job.names):
            job.started = True
            if job.start(job):
                return
        for name in job.names:
            lane = self._lanes.setdefault(name, _Lane())
            if job.turn is Turn.PASSING and _is_open(lane) and not lane.queued[job.connection]:
                lane.passing.append(job)
            else:
                lane.queue.append(job)
                lane.queued[job.connection] += 1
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

    def _next(self, lane: _Lane) -> Job | None:
        if lane.passing and not lane.passing[0].started:
            return lane.passing[0]
        if not lane.queue or (job := lane.queue[0]).started:
            return None
        for other in map(self._lanes.__getitem__, job.names):
            if other.queue[0] is not job:
                return None
            if any(
                job.turn is not Turn.LONG or passer.connection == job.connection for passer in other.passing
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
                    del lane.queued[job.connection]
                if _is_open(lane):
                    _let_pass(lane)
            if not lane.queue and not lane.passing:
                del self._lanes[name]


def _is_open(lane: _Lane) -> bool:
    return bool(lane.queue) and lane.queue[0].turn is Turn.LONG


def _let_pass(lane: _Lane) -> None:
    """A long job has come first, so the predictions that were waiting behind it need not."""
    staying: deque[Job] = deque()
    lane.queued.clear()
    for job in lane.queue:
        if job.turn is Turn.PASSING and not lane.queued[job.connection]:
            lane.passing.append(job)
        else:
            staying.append(job)
            lane.queued[job.connection] += 1
    lane.queue = staying
