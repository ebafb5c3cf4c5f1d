"""Runs the console until a signal ends it."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from aiohttp import web

from onlearn.client.asynchronous import AsyncClient
from onlearn.client.systemd import notify, watchdog_seconds
from onlearn.gateways.console.access import Access
from onlearn.gateways.console.application import application
from onlearn.gateways.console.connections import Connections

_STOP_SECONDS = 10


class CannotListen(Exception):
    """The message gives the cure."""


@asynccontextmanager
async def listening(
    connect: Callable[[], AsyncClient], host: str, port: int, access: Access
) -> AsyncIterator[str]:
    """Serves while the block runs, and gives it the page's address. The daemon need not be there."""
    name = f"[{host}]" if ":" in host else host
    everywhere = host in ("0.0.0.0", "::")
    if not everywhere:
        access = replace(access, hosts=access.hosts | {name})
    connections = Connections(connect)
    runner = web.AppRunner(application(connections, access), access_log=None, shutdown_timeout=_STOP_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise CannotListen(
                f"cannot listen on {name}:{port}: {cause}; choose another with --listen"
            ) from None
        yield f"http://{'localhost' if everywhere else name}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()
        connections.close()


def stop_signal() -> asyncio.Event:
    """Is set by SIGTERM or SIGINT."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def reassure_systemd(stop: asyncio.Event) -> None:
    """Until `stop`. The signs of life come from the event loop, so they end if it hangs."""
    notify("READY=1")
    while not stop.is_set():
        notify("WATCHDOG=1")
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), watchdog_seconds())
    notify("STOPPING=1")
