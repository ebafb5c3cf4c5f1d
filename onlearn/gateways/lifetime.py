"""How a gateway hears that it should stop, and tells systemd that it has not."""

import asyncio
import signal
from contextlib import suppress

from onlearn._systemd import notify, watchdog_seconds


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
