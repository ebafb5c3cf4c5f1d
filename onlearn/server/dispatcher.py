"""Takes each request from its bytes to its reply. It runs on the serving thread and never waits.

A request is first tried right here. If it says that it will take long, it runs again on a worker. The
reply to a change is held back until the commit thread says that the change is on disk.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import structlog

from onlearn.engine.call import Call, NeedsWorker, Reply
from onlearn.engine.chores import Chores
from onlearn.engine.engine import Engine
from onlearn.engine.operations.table import OPERATIONS, Operation, Turn
from onlearn.engine.operations.undoing import finish_interrupted
from onlearn.engine.slot import Slot
from onlearn.server.lanes import Job, Lanes
from onlearn.server.mailbox import Mailbox
from onlearn.store.lessons import encode
from onlearn.store.receipts import WINDOW, Once, client_digest
from onlearn.wire import requests
from onlearn.wire.decoding import decode_fields, ref_of_refused, typed_request
from onlearn.wire.errors import Busy, Conflict, Internal, OnlearnError

log = structlog.get_logger()

_WORKERS = 8
# Past these, the socket is left unread until some requests are answered.
_MAX_OPEN, _MAX_OPEN_BYTES = 100_000, 256 << 20

Envelope = list[bytes]


@dataclass(slots=True)
class _Pending:
    envelope: Envelope
    request: requests.Request
    call: Call
    operation: Operation
    reply: bytes = b""


class Dispatcher:
    def __init__(
        self, engine: Engine, chores: Chores, mailbox: Mailbox, send: Callable[[Envelope, bytes], None]
    ) -> None:
        self._engine = engine
        self._chores = chores
        self._mailbox = mailbox
        self._send = send
        self._lanes = Lanes(mailbox.post)
        # Apart, so that jobs that wait for a long one cannot leave predictions without a thread.
        self.workers = {turn: ThreadPoolExecutor(_WORKERS, turn.name.lower()) for turn in Turn}
        # The changes under way, each with the repeats of it that wait for its outcome.
        self._under_way: dict[Once, list[_Pending]] = {}
        self._open = self._open_bytes = 0
        self.stopping = False

    @property
    def is_idle(self) -> bool:
        return not self._open and not self._lanes

    @property
    def is_full(self) -> bool:
        return self._open >= _MAX_OPEN or self._open_bytes >= _MAX_OPEN_BYTES

    def receive(self, envelope: Envelope, data: bytes) -> None:
        try:
            request = typed_request(decode_fields(data, self._engine.limits))
            if self.stopping:
                raise Busy("the daemon is stopping; send the request again when it is back")
        except Exception as error:
            self._send(envelope, _refusal(error, ref_of_refused(data)))
            return
        call = Call(len(data))
        if request.once is not None and isinstance(request, requests.ModelRequest) and request.changes:
            call.once = Once(client_digest(call.key, request.once[0]), request.once[1])
        self._open += 1
        self._open_bytes += call.size
        self._admit(_Pending(envelope, request, call, OPERATIONS[request.op]))

    def maintain(self, slot: Slot) -> None:
        """Gives a model's chores a turn in its lane."""
        name = slot.name
        if name is not None and not slot.chore_queued and not self.stopping:
            slot.chore_queued = True
            self._lanes.add(Job((name,), None, Turn.LONG, partial(self._start_chores, slot)))

    def close(self) -> None:
        for workers in self.workers.values():
            workers.shutdown()

    def _admit(self, pending: _Pending) -> None:
        request, once = pending.request, pending.call.once
        if once is not None:
            if once in self._under_way:
                self._under_way[once].append(pending)
                return
            self._under_way[once] = []
            receipt = self._engine.catalog.receipts.get(once.client)
            verdict = "new" if receipt is None else receipt.verdict(once.number)
            if verdict == "applied" and isinstance(request, requests.Forget | requests.Rollback):
                pending.operation = Operation(finish_interrupted, Turn.LONG)
            elif verdict != "new":
                pending.operation = Operation(_duplicate if verdict == "applied" else _too_old)
        names: tuple[str, ...] = ()
        if isinstance(request, requests.Fork | requests.Rename):
            names = tuple({request.model, request.to})
        elif isinstance(request, requests.ModelRequest):
            names = (request.model,)
        self._lanes.add(
            Job(names, pending.envelope[0], pending.operation.turn, partial(self._start, pending))
        )

    def _start(self, pending: _Pending, job: Job) -> bool:
        pending.call.on_serving_thread = True
        try:
            self._perform(pending)
        except NeedsWorker:
            pending.call.on_serving_thread = False
            self._after(
                self.workers[job.turn].submit(self._perform, pending), partial(self._performed, pending, job)
            )
            return False
        self._reply_when_durable(pending)
        return True

    def _perform(self, pending: _Pending) -> None:
        request = pending.request
        try:
            reply = pending.operation.run(self._engine, request, pending.call)
            reply["ok"] = True
            if request.ref is not None:
                reply["ref"] = request.ref
            pending.reply = encode(reply)
        except NeedsWorker:
            raise
        except Exception as error:
            pending.reply = _refusal(error, request.ref)

    def _performed(self, pending: _Pending, job: Job) -> None:
        self._reply_when_durable(pending)
        self._lanes.finish(job)

    def _reply_when_durable(self, pending: _Pending) -> None:
        if pending.call.durable is not None:
            self._after(pending.call.durable, partial(self._committed, pending, pending.call.durable))
        elif pending.call.once is not None and self._under_way[pending.call.once]:
            # Its repeats will join lanes, which cannot be done from within one.
            self._mailbox.post(partial(self._reply, pending))
        else:
            self._reply(pending)

    def _committed(self, pending: _Pending, commit: Future[Any]) -> None:
        if (error := commit.exception()) is not None:
            pending.reply = _refusal(error, pending.request.ref)
        self._reply(pending)
        model = self._engine.catalog.names.get(getattr(pending.request, "model", ""), 0)
        slot = self._engine.residence.known(model)
        if slot is not None and self._chores.is_urgent(slot):
            self.maintain(slot)

    def _reply(self, pending: _Pending) -> None:
        self._send(pending.envelope, pending.reply)
        self._open -= 1
        self._open_bytes -= pending.call.size
        if pending.call.once is not None:
            for repeat in self._under_way.pop(pending.call.once):
                self._admit(repeat)

    def _start_chores(self, slot: Slot, job: Job) -> bool:
        def finished() -> None:
            slot.chore_queued = False
            self._lanes.finish(job)

        self._after(self.workers[job.turn].submit(self._chores.maintain, slot), finished)
        return False

    def _after(self, future: Future[Any], then: Callable[[], None]) -> None:
        # A future keeps its callbacks, and must not keep the request with them.
        waiting = [then]
        future.add_done_callback(lambda _: self._mailbox.post(waiting.pop()))


def _duplicate(engine: Engine, request: requests.Request, call: Call) -> Reply:
    return {"duplicate": True}


def _too_old(engine: Engine, request: requests.Request, call: Call) -> Reply:
    raise Conflict(f"this `once` number is over {WINDOW} behind the client's latest, so its fate is unknown")


def _refusal(error: BaseException, ref: int | str | None) -> bytes:
    if not isinstance(error, OnlearnError):
        log.error("request_failed", exc_info=error)
        error = Internal(f"the daemon met a bug ({type(error).__name__}); its log has the traceback")
    reply: Reply = {"ok": False, "error": error.to_wire()}
    reply["error"]["message"] = error.message.encode(errors="replace").decode()
    if ref is not None:
        reply["ref"] = ref
    return encode(reply)
