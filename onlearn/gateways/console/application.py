"""The console's addresses, and what answers at each."""

import asyncio
from pathlib import Path
from typing import Literal

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from msgspec import Struct

from onlearn.client.cluster.shard_map import names_beside, shards_at
from onlearn.gateways.console.access import WRITER, Access
from onlearn.gateways.console.client_pool import ClientPool
from onlearn.gateways.console.json_form import from_json, largest_body
from onlearn.gateways.console.lessons import Wanted, newest_lessons
from onlearn.gateways.console.mail import readable
from onlearn.gateways.console.metrics import exposition
from onlearn.gateways.console.openapi import description
from onlearn.gateways.console.relay import Relay
from onlearn.gateways.console.replies import refusal, response
from onlearn.gateways.console.writers import LARGEST_REQUEST
from onlearn.protocol.errors import Forbidden, Invalid, OnlearnError, TooLarge, Unreachable
from onlearn.protocol.requests import Name
from onlearn.protocol.validation import checked

_PAGE = Path(__file__).with_name("page")
_CONNECTIONS = web.AppKey("connections", ClientPool)
_ACCESS = web.AppKey("access", Access)
# Under Prometheus's time-out of 10 s, so that a daemon that hangs is not taken for a dead console.
_PROBE_SECONDS = 4
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def application(connections: ClientPool, access: Access) -> web.Application:
    console = web.Application(client_max_size=largest_body(connections.limits))
    console[_CONNECTIONS], console[_ACCESS] = connections, access
    access.protect(console)
    console.middlewares.append(_refusals_as_replies)
    relay = Relay(connections)
    console.on_shutdown.append(relay.hang_up)
    console.add_routes(
        [
            web.get("/", _index),
            web.static("/static", _PAGE),
            web.static("/pad", _PAGE.with_name("pad")),
            web.get("/healthz", _health),
            web.get("/metrics", _metrics),
            web.get("/openapi.json", _openapi),
            web.get("/v1/ws", relay.websocket),
            web.post("/v1/{op}", relay.post),
            # These serve the page alone, and are not public.
            web.post("/page/lessons", _lessons),
            web.post("/page/mail", _mail),
            web.post("/page/name", _name_beside),
        ]
    )
    return console


@web.middleware
async def _refusals_as_replies(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except OnlearnError as error:
        return response(refusal(error))
    except web.HTTPRequestEntityTooLarge:
        limit = LARGEST_REQUEST if WRITER in request else request.client_max_size
        return response(refusal(TooLarge(f"the request has more than {limit:,} bytes; send less at once")))
    except (ConnectionError, web.RequestPayloadError):
        return response(refusal(Invalid("the request's body is cut short or badly encoded; send it again")))


async def _index(request: web.Request) -> web.FileResponse:
    return web.FileResponse(_PAGE / "index.html")


async def _openapi(request: web.Request) -> web.Response:
    return web.json_response(description())


async def _health(request: web.Request) -> web.Response:
    try:
        reply = await asyncio.wait_for(request.app[_CONNECTIONS].monitor.ping(), _PROBE_SECONDS)
    except (OnlearnError, TimeoutError):
        # Without the client's message, since this needs no token and that names the socket.
        raise Unreachable("the daemon does not answer") from None
    return response({"ok": True, **reply})


async def _metrics(request: web.Request) -> web.Response:
    try:
        stats = await asyncio.wait_for(request.app[_CONNECTIONS].monitor.stats(), _PROBE_SECONDS)
    except Forbidden:
        # The fault is in the console's key, and `up` at 0 would blame the daemon.
        raise
    except (OnlearnError, TimeoutError):
        stats = None
    body = exposition(stats, request.app[_ACCESS].names_models(request))
    return web.Response(body=body, headers={hdrs.CONTENT_TYPE: _METRICS_TYPE})


async def _lessons(request: web.Request) -> web.Response:
    connections = request.app[_CONNECTIONS]
    wanted = checked(from_json(await request.read(), connections.limits), Wanted, "lessons")
    with connections.borrow() as client:
        return response({"ok": True, **await newest_lessons(client, wanted)})


async def _mail(request: web.Request) -> web.Response:
    x = from_json(await request.read(), request.app[_CONNECTIONS].limits).get("x")
    if not isinstance(x, str | bytes):
        raise Invalid("`x` must be a message, as text or bytes")
    raw = x.encode(errors="replace") if isinstance(x, str) else x
    return response({"ok": True, **await asyncio.to_thread(readable, raw)})


class _Copy(Struct, forbid_unknown_fields=True):
    model: Name
    purpose: Literal["copy", "challenger", "named"]


async def _name_beside(request: web.Request) -> web.Response:
    connections = request.app[_CONNECTIONS]
    copy = checked(from_json(await request.read(), connections.limits), _Copy, "name")
    with connections.borrow() as client:
        names = names_beside(copy.model, copy.purpose, shards := shards_at(client.endpoint))
        if copy.purpose == "named":
            # All of a model's clusters go to one classifier, so this one need not be free.
            return response({"ok": True, "name": next(names) if shards else f"{copy.model}-named"})
        while (await client.models(prefix=(name := next(names)), limit=1))["models"]:
            pass
    return response({"ok": True, "name": name})
