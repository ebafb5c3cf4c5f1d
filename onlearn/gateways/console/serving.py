"""Runs the console until a signal ends it."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from aiohttp import web

from onlearn._refusal import Refused
from onlearn.client.aio import AsyncClient
from onlearn.gateways.console.access import Access
from onlearn.gateways.console.application import application
from onlearn.gateways.console.client_pool import ClientPool

_STOP_SECONDS = 10


@asynccontextmanager
async def listening(
    connect: Callable[[], AsyncClient], host: str, port: int, access: Access, flag: str = "--listen"
) -> AsyncIterator[str]:
    """Serves while the block runs, and gives it the page's address. The daemon need not be there."""
    name = f"[{host}]" if ":" in host else host
    everywhere = host in ("0.0.0.0", "::")
    if not everywhere:
        access = replace(access, hosts=access.hosts | {name})
    connections = ClientPool(connect)
    runner = web.AppRunner(application(connections, access), access_log=None, shutdown_timeout=_STOP_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise Refused(f"cannot listen on {name}:{port}: {cause}; choose another with {flag}") from None
        yield f"http://{'localhost' if everywhere else name}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()
        connections.close()
