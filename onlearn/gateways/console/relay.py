"""Passes the protocol on: `POST /v1/OP`, and the WebSocket `/v1/ws`."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web

from onlearn.client.aio import AsyncClient
from onlearn.client.tokens import Claims
from onlearn.gateways.console.access import WRITER, offered_protocols
from onlearn.gateways.console.client_pool import ClientPool
from onlearn.gateways.console.json_form import from_json, largest_body, to_json
from onlearn.gateways.console.replies import Reply, refusal, response
from onlearn.gateways.console.shared_token import SharedToken
from onlearn.gateways.console.writers import LARGEST_REQUEST, Writers
from onlearn.protocol.errors import Busy, Invalid, OnlearnError
from onlearn.protocol.limits import IN_FLIGHT

SUBPROTOCOL = "onlearn"
# Past either, a WebSocket is not read until some of its requests are answered.
_OPEN_REQUESTS, _OPEN_BYTES = IN_FLIGHT, 16 << 20
_HEARTBEAT_SECONDS = 30
_SOCKETS_OF_A_WRITER = 16


class _Reference(msgspec.Struct):
    ref: int | str | None = None


class _Envelope(msgspec.Struct):
    """The fields that the client itself reads. The daemon checks the rest."""

    op: str
    ref: int | str | None = None
    once: tuple[str, int] | None = None


class Relay:
    def __init__(self, connections: ClientPool) -> None:
        self._connections = connections
        self._sockets: set[web.WebSocketResponse] = set()
        self._writers, self._shared_token = Writers(), SharedToken()
        self._sockets_by_user = Counter[str | None]()

    async def post(self, request: web.Request) -> web.Response:
        op, writer = request.match_info["op"], request.get(WRITER)
        body = await (request.clone(client_max_size=LARGEST_REQUEST) if writer else request).read()
        if writer:
            self._writers.admit(writer, len(body))
        fields = from_json(body or "{}", self._connections.limits)
        if fields.setdefault("op", op) != op:
            raise Invalid("`op` differs from the operation in the path; leave it out")
        with self._connections.borrow() as client:
            return response(await self._answer(client, writer, fields, len(body)))

    async def websocket(self, request: web.Request) -> web.WebSocketResponse:
        offered, writer = offered_protocols(request), request.get(WRITER)
        # A browser would drop the connection without saying why.
        if any(offered) and SUBPROTOCOL not in offered:
            raise Invalid(f"offer the subprotocol `{SUBPROTOCOL}` beside `bearer.TOKEN`")
        socket = web.WebSocketResponse(
            protocols=[SUBPROTOCOL] if any(offered) else [],
            max_msg_size=LARGEST_REQUEST if writer else largest_body(self._connections.limits),
            heartbeat=_HEARTBEAT_SECONDS,
            compress=False,
        )
        if not socket.can_prepare(request).ok:
            raise Invalid("this address takes a WebSocket; send single requests to POST /v1/OP")
        with self._counted(writer):
            await socket.prepare(request)
            self._sockets.add(socket)
            try:
                with self._connections.borrow() as client:
                    await self._converse(socket, client, writer)
            finally:
                self._sockets.discard(socket)
        return socket

    async def hang_up(self, _: web.Application) -> None:
        await asyncio.gather(*(socket.close(code=WSCloseCode.GOING_AWAY) for socket in self._sockets))

    @contextmanager
    def _counted(self, writer: Claims | None) -> Iterator[None]:
        counts, user = self._sockets_by_user, writer.sub if writer else None
        if writer:
            self._writers.admit(writer, 0)
            if counts[user] >= _SOCKETS_OF_A_WRITER:
                raise Busy(f"a writer may have {_SOCKETS_OF_A_WRITER} WebSockets open", retry_after=1)
        counts[user] += 1
        try:
            yield
        finally:
            counts[user] -= 1
            if not counts[user]:
                del counts[user]

    async def _converse(
        self, socket: web.WebSocketResponse, client: AsyncClient, writer: Claims | None
    ) -> None:
        """Tasks start in the order in which they are made, so the daemon gets the requests in theirs."""
        sizes: dict[asyncio.Task[None], int] = {}
        async with asyncio.TaskGroup() as tasks:
            async for message in socket:
                if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    task = tasks.create_task(self._reply_on(socket, client, writer, message.data))
                    sizes[task] = len(message.data)
                    task.add_done_callback(sizes.pop)
                while len(sizes) >= _OPEN_REQUESTS or sum(sizes.values()) > _OPEN_BYTES:
                    await asyncio.wait(sizes, return_when=asyncio.FIRST_COMPLETED)

    async def _reply_on(
        self, socket: web.WebSocketResponse, client: AsyncClient, writer: Claims | None, message: str | bytes
    ) -> None:
        try:
            if writer:
                self._writers.admit(writer, len(message))
            reply = await self._answer(client, writer, from_json(message, client.limits), len(message))
        except OnlearnError as error:
            reply = refusal(error) | _ref_of_unread(message)
        with suppress(ConnectionError):
            await socket.send_str(to_json(reply))

    async def _answer(
        self, client: AsyncClient, writer: Claims | None, fields: dict[str, Any], size: int
    ) -> Reply:
        ref = {"ref": fields["ref"]} if type(fields.get("ref")) in (int, str) else {}
        try:
            _check_envelope(fields)
            if writer:
                return {"ok": True, **await self._writers.request(client, writer, fields, size), **ref}
            await self._shared_token.check(client, fields)
            return {"ok": True, **await client.request(**fields), **ref}
        except OnlearnError as error:
            return refusal(error) | ref


def _ref_of_unread(message: str | bytes) -> Reply:
    """Skips the other fields without building them."""
    try:
        ref = msgspec.json.decode(message, type=_Reference).ref
    except (ValueError, RecursionError):
        return {}
    return {} if ref is None else {"ref": ref}


def _check_envelope(fields: dict[str, Any]) -> None:
    # Python would take this one for the client.
    if "self" in fields:
        raise Invalid("no operation has the field `self`; leave it out")
    try:
        msgspec.convert(fields, _Envelope)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Invalid(f"the request is malformed: {error}") from None
