"""Passes the protocol on: `POST /v1/OP`, and the WebSocket `/v1/ws`."""

import asyncio
from contextlib import suppress
from typing import Any

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web

from onlearn.client.aio import AsyncClient
from onlearn.gateways.console.access import offered_protocols
from onlearn.gateways.console.client_pool import ClientPool
from onlearn.gateways.console.json_form import from_json, largest_body, to_json
from onlearn.gateways.console.replies import Reply, refusal, response
from onlearn.protocol.errors import Invalid, OnlearnError
from onlearn.protocol.limits import IN_FLIGHT

SUBPROTOCOL = "onlearn"
# Past either, a WebSocket is not read until some of its requests are answered.
_OPEN_REQUESTS, _OPEN_BYTES = IN_FLIGHT, 16 << 20
_HEARTBEAT_SECONDS = 30


class _Envelope(msgspec.Struct):
    """The fields that the client itself reads. The daemon checks the rest."""

    op: str
    ref: int | str | None = None
    once: tuple[str, int] | None = None


class Relay:
    def __init__(self, connections: ClientPool) -> None:
        self._connections = connections
        self._sockets: set[web.WebSocketResponse] = set()

    async def post(self, request: web.Request) -> web.Response:
        op = request.match_info["op"]
        fields = from_json(await request.read() or "{}", self._connections.limits)
        if fields.setdefault("op", op) != op:
            raise Invalid("`op` differs from the operation in the path; leave it out")
        with self._connections.borrow() as client:
            return response(await _answer(client, fields))

    async def websocket(self, request: web.Request) -> web.WebSocketResponse:
        offered = offered_protocols(request)
        # A browser would drop the connection without saying why.
        if any(offered) and SUBPROTOCOL not in offered:
            raise Invalid(f"offer the subprotocol `{SUBPROTOCOL}` beside `bearer.TOKEN`")
        socket = web.WebSocketResponse(
            protocols=[SUBPROTOCOL] if any(offered) else [],
            max_msg_size=largest_body(self._connections.limits),
            heartbeat=_HEARTBEAT_SECONDS,
            compress=False,
        )
        if not socket.can_prepare(request).ok:
            raise Invalid("this address takes a WebSocket; send single requests to POST /v1/OP")
        await socket.prepare(request)
        self._sockets.add(socket)
        try:
            with self._connections.borrow() as client:
                await _converse(socket, client)
        finally:
            self._sockets.discard(socket)
        return socket

    async def hang_up(self, _: web.Application) -> None:
        await asyncio.gather(*(socket.close(code=WSCloseCode.GOING_AWAY) for socket in self._sockets))


async def _converse(socket: web.WebSocketResponse, client: AsyncClient) -> None:
    """Tasks start in the order in which they are made, so the daemon gets the requests in theirs."""
    sizes: dict[asyncio.Task[None], int] = {}
    async with asyncio.TaskGroup() as tasks:
        async for message in socket:
            if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                task = tasks.create_task(_reply_on(socket, client, message.data))
                sizes[task] = len(message.data)
                task.add_done_callback(sizes.pop)
            while len(sizes) >= _OPEN_REQUESTS or sum(sizes.values()) > _OPEN_BYTES:
                await asyncio.wait(sizes, return_when=asyncio.FIRST_COMPLETED)


async def _reply_on(socket: web.WebSocketResponse, client: AsyncClient, message: str | bytes) -> None:
    try:
        reply = await _answer(client, from_json(message, client.limits))
    except OnlearnError as error:
        reply = refusal(error)
    with suppress(ConnectionError):
        await socket.send_str(to_json(reply))


async def _answer(client: AsyncClient, fields: dict[str, Any]) -> Reply:
    ref = {"ref": fields["ref"]} if type(fields.get("ref")) in (int, str) else {}
    try:
        _check_envelope(fields)
        return {"ok": True, **await client.request(**fields), **ref}
    except OnlearnError as error:
        return refusal(error) | ref


def _check_envelope(fields: dict[str, Any]) -> None:
    # Python would take this one for the client.
    if "self" in fields:
        raise Invalid("no operation has the field `self`; leave it out")
    try:
        msgspec.convert(fields, _Envelope)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Invalid(f"the request is malformed: {error}") from None
