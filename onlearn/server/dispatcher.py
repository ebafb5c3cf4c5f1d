"""Takes each request from its bytes to its reply. It runs on the serving thread and never waits.

A request is first tried right here. If it says that it will take long, it runs again on a worker. The
reply to a change is held back until the commit thread says that the change is on disk.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import structlog

from onlearn.engine.history.maintenance import ModelMaintenance
from onlearn.engine.operations.table import OPERATIONS, Operation, Ordering
from onlearn.engine.operations.undo import finish_interrupted
from onlearn.engine.runtime.context import NeedsWorker, Reply, RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.protocol import requests
from onlearn.protocol.decode import decode_request, ref_of_refused
from onlearn.protocol.errors import Busy, Conflict, Forbidden, OnlearnError
from onlearn.protocol.prescan import load_kernel
from onlearn.server.auth.keyring import Key
from onlearn.server.auth.rights import check_not_revoked, check_rights
from onlearn.server.callbacks import CallbackQueue
from onlearn.server.execute import execute, reported
from onlearn.server.pending import AdmittedRequest
from onlearn.server.scheduler.coalescer import Coalescer
from onlearn.server.scheduler.duplicates import InFlightDuplicates
from onlearn.server.scheduler.queues import Job, ModelQueues
from onlearn.server.transport.back_pressure import BackPressure, Outlet
from onlearn.server.transport.peers import NOBODY, Peer
from onlearn.server.transport.router import Envelope
from onlearn.store.lessons import encode
from onlearn.store.receipts import WINDOW, Once, client_digest

log = structlog.get_logger()

_WORKERS = 8
# What a decoded msgpack value and a frame may take in memory, beside their bytes.
_VALUE_BYTES, _FRAME_BYTES = 64, 40


class Dispatcher:
    def __init__(self, engine: Engine, chores: ModelMaintenance, callbacks: CallbackQueue) -> None:
        self._engine = engine
        self._chores = chores
        self._callbacks = callbacks
        self._lanes = ModelQueues(callbacks.post)
        self.connections = connections = BackPressure(lambda: engine.limits, engine.clock.elapsed)
        engine.counters.queue = lambda: (connections.requests, connections.bytes)
        # Apart, so that jobs that wait for a long one cannot leave predictions without a thread.
        self.workers = {turn: ThreadPoolExecutor(_WORKERS, turn.name.lower()) for turn in Ordering}
        self._resends = InFlightDuplicates(self._admit)
        self._gatherer = Coalescer(self._submit)
        self.stopping = False
        self.current_key: Callable[[Key], Key] = lambda key: key
        # A shard's daemon refuses here the names that belong to another.
        self.check_names: Callable[[tuple[str, ...]], None] | None = None

    @property
    def is_idle(self) -> bool:
        return not self.connections.requests and not self._lanes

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
            if self.check_names is not None:
                self.check_names(models)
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
        operation = OPERATIONS[request.op]
        self._resends.add(
            AdmittedRequest(
                connection, envelope, wrapping, request, models, context, operation, arrived, weight, key
            )
        )

    def maintain(self, handle: ModelHandle) -> None:
        """Gives a model's chores a turn in its lane."""
        name = handle.name
        if name is not None and not handle.chore_queued and not self.stopping:
            handle.chore_queued = True
            self.work_on(
                name,
                Ordering.LONG,
                partial(self._chores.maintain, handle),
                partial(setattr, handle, "chore_queued", False),
            )

    def work_on(
        self, name: str, turn: Ordering, work: Callable[[], None], then: Callable[[], None] = lambda: None
    ) -> None:
        """Runs the daemon's own `work` on a worker, in its turn among that model's requests."""

        def finished(job: Job, work: Future[None]) -> None:
            if error := work.exception():
                log.error("chore_failed", model=name, exc_info=error)
            then()
            self._lanes.finish(job)

        def start(job: Job) -> bool:
            running = self.workers[turn].submit(work)
            self._after(running, partial(finished, job, running))
            return False

        self._lanes.add(Job((name,), None, turn, start))

    def close(self) -> None:
        for workers in self.workers.values():
            workers.shutdown()

    def _admit(self, pending: AdmittedRequest) -> None:
        request, once = pending.request, pending.context.once
        if once is not None:
            receipt = self._engine.catalog.receipts.get(once.client)
            verdict = "new" if receipt is None else receipt.verdict(once.number)
            if verdict == "applied" and isinstance(request, requests.Forget | requests.Rollback):
                pending.operation = Operation(finish_interrupted, Ordering.LONG)
            elif verdict != "new":
                pending.operation = Operation(_duplicate if verdict == "applied" else _too_old)
        self._gatherer.add(pending, may_join=pending.operation is OPERATIONS["learn"])

    def _submit(self, run: list[AdmittedRequest]) -> None:
        first = run[0]
        start, overtakes = partial(self._start, run), getattr(first.request, "overtake", False)
        self._lanes.add(Job(first.models, first.connection, first.operation.turn, start, overtakes))

    def _start(self, run: list[AdmittedRequest], job: Job) -> bool:
        try:
            if not run[0].connection.peer.is_there and _only_answers(run[0].request):
                raise Busy("this connection has closed since the request came; send it again")
            # Again, since a reply's size is not known when its request is admitted.
            self.connections.check_reading(run[0].connection)
            # Again, or a stolen key's backlog would be learned after the `forget` that was to remove it.
            if run[0].key is not None:
                check_not_revoked(self.current_key(run[0].key))
            execute(self._engine, run, on_serving_thread=True)
        except (Busy, Forbidden) as error:
            for pending in run:
                pending.outcome = error
        except NeedsWorker:
            work = self.workers[job.turn].submit(self._perform_on_worker, run)
            self._after(work, partial(self._performed, run, job, work))
            return False
        self._reply_when_durable(run)
        return True

    def _perform_on_worker(self, run: list[AdmittedRequest]) -> None:
        if run[0].models:
            load_kernel()
        # Every change that is logged runs here.
        with structlog.contextvars.bound_contextvars(key=run[0].context.key):
            execute(self._engine, run, on_serving_thread=False)

    def _performed(self, run: list[AdmittedRequest], job: Job, work: Future[None]) -> None:
        if bug := work.exception():
            error = reported(bug)
            for pending in run:
                pending.outcome = pending.outcome or error
        self._reply_when_durable(run)
        self._lanes.finish(job)

    def _reply_when_durable(self, run: list[AdmittedRequest]) -> None:
        first = run[0]
        if first.context.durable is None and first.context.once is None and first.gathered is None:
            self._reply(run)
            return
        # Commits end in order. Without one the reply is put off too, as what waits for it will join lanes.
        commit = next(filter(None, (pending.context.durable for pending in reversed(run))), None)
        if commit is None:
            self._callbacks.post(partial(self._committed, run))
        else:
            self._after(commit, partial(self._committed, run))

    def _committed(self, run: list[AdmittedRequest]) -> None:
        commit, error = None, None
        for pending in run:
            if pending.context.durable is not commit:
                commit = pending.context.durable
                error = commit and commit.exception()
            pending.outcome = error or pending.outcome
        self._reply(run)
        if run[0].gathered is not None:
            self._gatherer.answered(run[0].gathered)
        handle = run[-1].context.handle
        if handle is not None and self._chores.is_urgent(handle):
            self.maintain(handle)

    def _reply(self, run: list[AdmittedRequest]) -> None:
        engine, first, has_room_for = self._engine, run[0], self.connections.has_room_for
        changes = first.request.changes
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
        now, handle = engine.clock.elapsed(), run[-1].context.handle
        waits = [now - pending.arrived for pending in run]
        engine.counters.answered(first.request.op, waits)
        if handle is not None and (activity := handle.activity) is not None:
            activity.latency.add(waits)
        for pending in run:
            if pending.context.once is not None:
                self._resends.answered(pending.context.once)

    def _refusal(
        self,
        cause: BaseException,
        request: requests.Request | None,
        context: RequestContext,
        ref: int | str | None,
    ) -> bytes:
        error = cause if isinstance(cause, OnlearnError) else reported(cause)
        self._engine.counters.errors[error.code] += 1
        # Not the message, which may name a label or a field, nor a name that the client made up.
        model = getattr(request, "model", None)
        model = model if model in self._engine.catalog.names else None
        log.warning(
            "request_refused", code=error.code, op=request and request.op, model=model, key=context.key
        )
        reply: Reply = {"ok": False, "error": error.to_wire()}
        reply["error"]["message"] = error.message.encode(errors="replace").decode()
        if ref is not None:
            reply["ref"] = ref
        return encode(reply)

    def _after(self, future: Future[Any], then: Callable[[], None]) -> None:
        # A future keeps its callbacks, and must not keep the request with them.
        waiting = [then]
        future.add_done_callback(lambda _: self._callbacks.post(waiting.pop()))


def _only_answers(request: requests.Request) -> bool:
    """Whether it is of no use once its client has gone. Lessons may be sent by one that does not wait."""
    if isinstance(request, requests.Predict | requests.PredictMany):
        return (request.id if isinstance(request, requests.Predict) else request.ids) is None
    return bool(request.models) and not request.changes and not isinstance(request, requests.Snapshot)


def _duplicate(engine: Engine, request: requests.Request, context: RequestContext) -> Reply:
    return {"duplicate": True}


def _too_old(engine: Engine, request: requests.Request, context: RequestContext) -> Reply:
    raise Conflict(f"this `once` number is over {WINDOW} behind the client's latest, so its fate is unknown")
