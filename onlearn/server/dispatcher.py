"""Takes each request from its arrival to its reply. It runs on the serving thread and never waits.

A slow operation runs on a worker. Any other is tried right here, and starts over on a worker if it must. The
reply to a change is held back until the commit thread says that the change is on disk.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import structlog

from onlearn.engine.history.maintenance import ModelMaintenance
from onlearn.engine.operations.apply import learns_slowly
from onlearn.engine.operations.defaults import teach_defaults
from onlearn.engine.runtime.context import NeedsWorker
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.protocol.errors import Busy, Forbidden
from onlearn.protocol.operations.samples import AppendRequest
from onlearn.protocol.prescan import load_kernel
from onlearn.protocol.requests import Ordering
from onlearn.server.admission import Admission, refusal
from onlearn.server.auth.keyring import Key
from onlearn.server.auth.rights import check_not_revoked
from onlearn.server.callbacks import CallbackQueue
from onlearn.server.execute import execute, reported
from onlearn.server.pending import AdmittedRequest
from onlearn.server.scheduler.jobs import Job
from onlearn.server.scheduler.scheduler import Scheduler
from onlearn.server.transport.back_pressure import BackPressure, Outlet
from onlearn.server.transport.peers import NOBODY, Peer
from onlearn.server.transport.router import Burst, Envelope

log = structlog.get_logger()

_WORKERS = 8
# A backlog of short jobs is worked off this many at a time, so that new requests get in between.
_JOBS_PER_TURN = 8
_Job = Job[AdmittedRequest]


class Dispatcher:
    def __init__(
        self,
        engine: Engine,
        maintenance: ModelMaintenance,
        callbacks: CallbackQueue,
        current_key: Callable[[Key], Key] = lambda key: key,
        check_names: Callable[[tuple[str, ...]], None] | None = None,
    ) -> None:
        self._engine, self._maintenance, self._callbacks = engine, maintenance, callbacks
        self._current_key = current_key
        self._scheduler = Scheduler[AdmittedRequest](
            engine.catalog.verdict_on, partial(learns_slowly, engine)
        )
        self.connections = BackPressure(lambda: engine.limits, engine.clock.elapsed, engine.counters.queued)
        # Apart, so that jobs that wait for a long one cannot leave predictions without a thread.
        self.workers = {each: ThreadPoolExecutor(_WORKERS, each.name.lower()) for each in Ordering}
        self.admission = Admission(engine, self.connections, check_names)
        self._will_resume = False

    @property
    def is_idle(self) -> bool:
        return not self._engine.counters.queued.requests and self._scheduler.is_idle

    def receive(
        self, outlet: Outlet, envelope: Envelope, data: bytes, key: Key | None = None, peer: Peer = NOBODY
    ) -> bool:
        """True for a lesson that waits to be joined by more."""
        if (pending := self.admission.admit(outlet, envelope, data, key, peer)) is None:
            return False
        request = pending.request
        # Most predictions meet no other request, and need no turn.
        is_alone = not request.changes and pending.connection.requests == 1 and self._scheduler.is_idle
        if is_alone and self._ends_here([pending]):
            self._reply([pending])
            return False
        is_waiting = self._scheduler.submit(pending)
        # An append waits for the rest of what has arrived, since newer ink may be among it.
        self._run_ready(0 if type(request) is AppendRequest else 1)
        return is_waiting

    def receive_burst(self, outlet: Outlet, burst: Burst) -> None:
        if len(burst.messages) > 1 and (lessons := self.admission.admit_lessons(outlet, burst)):
            self._scheduler.submit_lessons(lessons)
            self._run_ready(1)
            return
        for envelope, data in zip(burst.envelopes, burst.messages, strict=True):
            self.receive(outlet, envelope, data, burst.key, burst.peer)

    def maintain(self, handle: ModelHandle) -> None:
        if not self.admission.stopping:
            chore = partial(self._maintenance.maintain, handle, teach_defaults)
            self.work_on(handle.name or "", Ordering.LONG, chore)

    def work_on(self, name: str, ordering: Ordering, chore: Callable[[], None]) -> None:
        """Runs the daemon's own work on a worker, in its turn among that model's requests."""
        self._scheduler.submit_chore(name, ordering, chore)
        self._run_ready(0)

    def close(self) -> None:
        for workers in self.workers.values():
            workers.shutdown()

    def _run_ready(self, most: int) -> None:
        for _ in range(most):
            if (job := self._scheduler.next_job()) is None:
                return
            self._start(job)
        if self._scheduler.has_ready and not self._will_resume:
            self._will_resume = True
            self._callbacks.post(self._resume)

    def _resume(self) -> None:
        self._will_resume = False
        self._run_ready(_JOBS_PER_TURN)

    def _start(self, job: _Job) -> None:
        if job.chore or not self._ends_here(job.tickets):
            work = self.workers[job.ordering].submit(
                job.chore or partial(self._execute_on_worker, job.tickets)
            )
            self._after(work, partial(self._back_from_worker, job, work))
        else:
            self._finish(job)

    def _ends_here(self, run: list[AdmittedRequest]) -> bool:
        """False if it needs a worker."""
        first = run[0]
        try:
            if not first.connection.peer.is_there and first.request.only_answers:
                raise Busy("this connection has closed since the request came; send it again")
            # Again, since a reply's size is not known when its request is admitted.
            self.connections.check_reading(first.connection)
            # Again, or a stolen key's backlog would be learned after the `forget` that was to remove it.
            if first.key is not None:
                check_not_revoked(self._current_key(first.key))
            if first.request.slow:
                return False
            execute(self._engine, run, on_serving_thread=True)
        except (Busy, Forbidden) as error:
            for pending in run:
                pending.outcome = error
        except NeedsWorker:
            return False
        return True

    def _execute_on_worker(self, run: list[AdmittedRequest]) -> None:
        if run[0].models:
            load_kernel()
        # Every change that is logged runs here.
        with structlog.contextvars.bound_contextvars(key=run[0].context.key):
            execute(self._engine, run, on_serving_thread=False)

    def _back_from_worker(self, job: _Job, work: Future[None]) -> None:
        if (bug := work.exception()) and job.chore:
            log.error("chore_failed", model=job.names[0], exc_info=bug)
        elif bug:
            error = reported(bug)
            for pending in job.tickets:
                pending.outcome = pending.outcome or error
        self._finish(job)
        self._run_ready(1)

    def _finish(self, job: _Job) -> None:
        self._scheduler.done(job)
        # Commits end in order, so the last one vouches for all.
        for pending in reversed(job.tickets):
            if pending.context.durable is not None:
                self._after(pending.context.durable, partial(self._committed, job))
                return
        if job.tickets:
            self._reply(job.tickets)
            self._scheduler.answered(job)

    def _committed(self, job: _Job) -> None:
        commit, error = None, None
        for pending in job.tickets:
            if pending.context.durable is not commit:
                commit = pending.context.durable
                error = commit and commit.exception()
            pending.outcome = error or pending.outcome
        self._reply(job.tickets)
        self._scheduler.answered(job)
        self._run_ready(1)
        if handle := self._maintenance.urgent(job.tickets[-1].context.model):
            self.maintain(handle)

    def _reply(self, run: list[AdmittedRequest]) -> None:
        engine, first = self._engine, run[0]
        changes, has_room_for = first.request.changes, self.connections.has_room_for
        if changes and first.context.durable is None:
            # No commit may have vouched for it, as with a `forget` that found nothing.
            engine.store.folder.disk.confirm_ownership()
        replies, weight = [], 0
        for pending in run:
            outcome = pending.outcome or AssertionError("a request has ended with no outcome")
            if not changes and isinstance(outcome, bytes) and not has_room_for(first.connection, outcome):
                outcome = Busy("the daemon has no room for so large a reply; send it again in a moment")
            if not isinstance(outcome, bytes):
                outcome = refusal(engine, outcome, pending.request, pending.context, pending.request.ref)
            replies.append((pending.envelope, outcome, len(outcome) + pending.envelope_size))
            weight += pending.weight
        self.connections.answer(first.connection, replies, weight)
        now, handle = engine.clock.elapsed(), engine.cache.known(run[-1].context.model)
        waits = [now - pending.arrived for pending in run]
        engine.counters.answered(first.request.op, waits)
        if handle is not None and (activity := handle.activity) is not None:
            activity.latency.add(waits)

    def _after(self, future: Future[Any], then: Callable[[], None]) -> None:
        # A future keeps its callbacks, and must not keep the request with them.
        waiting = [then]
        future.add_done_callback(lambda _: self._callbacks.post(waiting.pop()))
