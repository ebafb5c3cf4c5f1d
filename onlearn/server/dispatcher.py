"""Takes each request from its bytes to its reply. It runs on the serving thread and never waits.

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
from onlearn.engine.runtime.context import NeedsWorker, RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.protocol.decode import decode_request, ref_of_refused
from onlearn.protocol.errors import Busy, Forbidden, OnlearnError
from onlearn.protocol.operations.samples import AppendRequest
from onlearn.protocol.prescan import load_kernel
from onlearn.protocol.requests import Ordering, Request
from onlearn.server.auth.keyring import Key
from onlearn.server.auth.rights import check_not_revoked, check_rights
from onlearn.server.callbacks import CallbackQueue
from onlearn.server.execute import execute, reported
from onlearn.server.pending import AdmittedRequest
from onlearn.server.scheduler.jobs import Job
from onlearn.server.scheduler.scheduler import Scheduler
from onlearn.server.transport.back_pressure import BackPressure, Outlet
from onlearn.server.transport.peers import NOBODY, Peer
from onlearn.server.transport.router import Envelope
from onlearn.store.lessons import encode
from onlearn.store.receipts import Once, client_digest

log = structlog.get_logger()

_WORKERS = 8
# A backlog of short jobs is worked off this many at a time, so that new requests get in between.
_JOBS_PER_TURN = 8
# What a decoded msgpack value and a frame may take in memory, beside their bytes.
_VALUE_BYTES, _FRAME_BYTES = 64, 40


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
        """With `check_names`, a shard's daemon refuses the names that belong to another."""
        self._engine, self._maintenance, self._callbacks = engine, maintenance, callbacks
        self._current_key, self._check_names = current_key, check_names
        self._scheduler = Scheduler[AdmittedRequest](
            engine.catalog.verdict_on, partial(learns_slowly, engine)
        )
        self.connections = BackPressure(lambda: engine.limits, engine.clock.elapsed, engine.counters.queued)
        # Apart, so that jobs that wait for a long one cannot leave predictions without a thread.
        self.workers = {each: ThreadPoolExecutor(_WORKERS, each.name.lower()) for each in Ordering}
        self.stopping = self._will_resume = False

    @property
    def is_idle(self) -> bool:
        return not self._engine.counters.queued.requests and self._scheduler.is_idle

    def receive(
        self, outlet: Outlet, envelope: Envelope, data: bytes, key: Key | None = None, peer: Peer = NOBODY
    ) -> None:
        engine, connections = self._engine, self.connections
        arrived, request = engine.clock.elapsed(), None
        connection, context = connections.find(outlet, envelope[0], peer), RequestContext(len(data))
        wrapping = sum(map(len, envelope)) + _FRAME_BYTES * len(envelope)
        weight = len(data) + wrapping
        try:
            if key is not None:
                context.key, context.prefix, context.reads_history = key.name, key.prefix, key.role == "admin"
                check_not_revoked(key)
            connections.check_room(connection, weight)
            request, values = decode_request(data, engine.limits)
            models = request.models
            if key is not None:
                check_rights(key, request, models)
            if self._check_names is not None:
                self._check_names(models)
            if self.stopping:
                raise Busy("the daemon is stopping; send the request again when it is back")
        except Exception as error:
            refusal = self._refusal(error, request, context, ref_of_refused(data))
            if not connections.is_deaf(connection):
                connections.refuse(connection, (envelope, refusal, len(refusal) + wrapping))
            return
        if request.once is not None and request.changes:
            context.once = Once(client_digest(context.key, request.once[0]), request.once[1])
        weight += _VALUE_BYTES * values
        connections.admit(connection, weight)
        self._scheduler.submit(
            AdmittedRequest(
                connection, request, models, context, "new", envelope, wrapping, arrived, weight, key
            )
        )
        # An append waits for the rest of what has arrived, since newer ink may be among it.
        self._run_ready(0 if type(request) is AppendRequest else 1)

    def maintain(self, handle: ModelHandle) -> None:
        if not self.stopping:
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
            self._reply(job)

    def _committed(self, job: _Job) -> None:
        commit, error = None, None
        for pending in job.tickets:
            if pending.context.durable is not commit:
                commit = pending.context.durable
                error = commit and commit.exception()
            pending.outcome = error or pending.outcome
        self._reply(job)
        self._run_ready(1)
        if handle := self._maintenance.urgent(job.tickets[-1].context.model):
            self.maintain(handle)

    def _reply(self, job: _Job) -> None:
        engine, run, first = self._engine, job.tickets, job.tickets[0]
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
                outcome = self._refusal(outcome, pending.request, pending.context, pending.request.ref)
            replies.append((pending.envelope, outcome, len(outcome) + pending.envelope_size))
            weight += pending.weight
        self.connections.answer(first.connection, replies, weight)
        now, handle = engine.clock.elapsed(), engine.cache.known(run[-1].context.model)
        waits = [now - pending.arrived for pending in run]
        engine.counters.answered(first.request.op, waits)
        if handle is not None and (activity := handle.activity) is not None:
            activity.latency.add(waits)
        self._scheduler.answered(job)

    def _refusal(
        self, cause: BaseException, request: Request | None, context: RequestContext, ref: int | str | None
    ) -> bytes:
        error = cause if isinstance(cause, OnlearnError) else reported(cause)
        self._engine.counters.errors[error.code] += 1
        # Not the message, which may name a label or a field, nor a name that the client made up.
        model = getattr(request, "model", None)
        model = model if model in self._engine.catalog.names else None
        log.warning(
            "request_refused", code=error.code, op=request and request.op, model=model, key=context.key
        )
        reply: dict[str, Any] = {"ok": False, "error": error.to_wire()}
        reply["error"]["message"] = error.message.encode(errors="replace").decode()
        if ref is not None:
            reply["ref"] = ref
        return encode(reply)

    def _after(self, future: Future[Any], then: Callable[[], None]) -> None:
        # A future keeps its callbacks, and must not keep the request with them.
        waiting = [then]
        future.add_done_callback(lambda _: self._callbacks.post(waiting.pop()))
