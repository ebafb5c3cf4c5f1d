"""Tells systemd that a service is ready, alive or stopping. Outside systemd it does nothing."""

import os
import socket
from contextlib import suppress


def notify(text: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as messages:
            messages.sendto(
                text.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address
            )


def watchdog_seconds() -> float | None:
    """How often to send WATCHDOG=1, if at all."""
    period = os.environ.get("WATCHDOG_USEC", "")
    return int(period) / 4e6 if period.isdecimal() and int(period) else None
