"""Takes a request from its bytes to a ticket, or refuses it. It runs on the serving thread."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import structlog

from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol.decode import decode_request, decode_requests, ref_of_refused
from onlearn.protocol.errors import Busy, OnlearnError
from onlearn.protocol.requests import Request
from onlearn.server.auth.keyring import Key
from onlearn.server.auth.rights import check_not_revoked, check_rights
from onlearn.server.execute import reported
from onlearn.server.pending import AdmittedRequest
from onlearn.server.transport.back_pressure import BackPressure, Outlet
from onlearn.server.transport.peers import Peer
from onlearn.server.transport.router import Burst, Envelope
from onlearn.store.lessons import encode
from onlearn.store.receipts import Once, client_digest

log = structlog.get_logger()

# What a decoded msgpack value and a frame may take in memory, beside their bytes.
_VALUE_BYTES, _FRAME_BYTES = 64, 40
_KIND, _WEIGHT = attrgetter("op", "model"), attrgetter("weight")


class Admission:
    def __init__(
        self, engine: Engine, connections: BackPressure, check_names: Callable[[tuple[str, ...]], None] | None
    ) -> None:
        """With `check_names`, a shard's daemon refuses the names that belong to another."""
        self._engine, self._connections, self._check_names = engine, connections, check_names
        self.stopping = False

    def admit(
        self, outlet: Outlet, envelope: Envelope, data: bytes, key: Key | None, peer: Peer
    ) -> AdmittedRequest | None:
        engine, connections = self._engine, self._connections
        arrived, request = engine.clock.elapsed(), None
        connection, context = connections.find(outlet, envelope[0], peer), _context(data, key)
        wrapping = _wrapping(envelope)
        weight = len(data) + wrapping
        try:
            if key is not None:
                check_not_revoked(key)
            connections.check_room(connection, weight)
            request, values = decode_request(data, engine.limits)
            self._check(request, models := request.models, key)
        except Exception as error:
            refused = refusal(engine, error, request, context, ref_of_refused(data))
            if not connections.is_deaf(connection):
                connections.refuse(connection, (envelope, refused, len(refused) + wrapping))
            return None
        if request.once is not None and request.changes:
            context.once = _once(context, *request.once)
        weight += _VALUE_BYTES * values
        connections.admit(connection, 1, weight)
        return AdmittedRequest(
            connection, request, models, context, "new", envelope, wrapping, arrived, weight, key
        )

    def admit_lessons(self, outlet: Outlet, burst: Burst) -> list[AdmittedRequest]:
        """All of them at once if they are lessons for one model that `admit` would take, or else none."""
        engine, key, count = self._engine, burst.key, len(burst.messages)
        try:
            requests, values = decode_requests(burst.messages, engine.limits)
            if requests[0].op != "learn" or len(set(map(_KIND, requests))) > 1:
                return []
            if key is not None:
                check_not_revoked(key)
            self._check(requests[0], models := requests[0].models, key)
        except Exception:
            return []
        connection = self._connections.find(outlet, burst.envelopes[0][0], burst.peer)
        arrived, share, tickets = engine.clock.elapsed(), _VALUE_BYTES * values // count, []
        for request, envelope, data in zip(requests, burst.envelopes, burst.messages, strict=True):
            context, wrapping = _context(data, key), _wrapping(envelope)
            if request.once is not None:
                context.once = _once(context, *request.once)
            weight = len(data) + wrapping + share
            tickets.append(
                AdmittedRequest(
                    connection, request, models, context, "new", envelope, wrapping, arrived, weight, key
                )
            )
        if not self._connections.has_room_for_all(connection, count, size := sum(map(_WEIGHT, tickets))):
            return []
        self._connections.admit(connection, count, size)
        return tickets

    def _check(self, request: Request, models: tuple[str, ...], key: Key | None) -> None:
        if key is not None:
            check_rights(key, request, models)
        if self._check_names is not None:
            self._check_names(models)
        if self.stopping:
            raise Busy("the daemon is stopping; send the request again when it is back")


def refusal(
    engine: Engine, cause: BaseException, request: Request | None, context: RequestContext, ref: Any
) -> bytes:
    error = cause if isinstance(cause, OnlearnError) else reported(cause)
    engine.counters.errors[error.code] += 1
    # Not the message, which may name a label or a field, nor a name that the client made up.
    model = getattr(request, "model", None)
    model = model if model in engine.catalog.names else None
    log.warning("request_refused", code=error.code, op=request and request.op, model=model, key=context.key)
    reply: dict[str, Any] = {"ok": False, "error": error.to_wire()}
    reply["error"]["message"] = error.message.encode(errors="replace").decode()
    if ref is not None:
        reply["ref"] = ref
    return encode(reply)


def _context(data: bytes, key: Key | None) -> RequestContext:
    if key is None:
        return RequestContext(len(data))
    return RequestContext(len(data), None, key.name, key.prefix, key.role == "admin")


def _once(context: RequestContext, client: str, number: int) -> Once:
    return Once(client_digest(context.key, client), number)


def _wrapping(envelope: Envelope) -> int:
    return sum(map(len, envelope)) + _FRAME_BYTES * len(envelope)
