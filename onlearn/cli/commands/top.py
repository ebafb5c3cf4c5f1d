"""`onlearn top`."""

import os
import select
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from onlearn._text import to_json
from onlearn.cli.options import watching
from onlearn.cli.output import Output
from onlearn.client.sync import Client
from onlearn.protocol.errors import Busy, Unreachable


@click.command("top")
@click.option(
    "--interval",
    metavar="SECONDS",
    type=click.FloatRange(0.1, 3600),
    default=2.0,
    show_default=True,
    help="The time between readings.",
)
@click.option(
    "--count",
    metavar="N",
    type=click.IntRange(min=1),
    help="Print so many readings and stop.  [default: live on a terminal, else 1]",
)
@watching
def top_command(client: Client, output: Output, interval: float, count: int | None) -> None:
    """Watch rates, latencies, accuracy and alarms, live. q quits."""
    if count or output.as_json or not sys.stdout.isatty():
        _print_readings(client, output, interval, count or 1)
    else:
        with suppress(KeyboardInterrupt):
            _watch(client, interval)


def _print_readings(client: Client, output: Output, interval: float, count: int) -> None:
    from rich.console import Console

    from onlearn.cli.top_screen import screen

    # In a pipe nothing is cut to fit.
    console = Console(width=None if sys.stdout.isatty() else 400)
    earlier = None
    for number in range(count):
        time.sleep(interval if number else 0)
        stats = client.stats()
        if output.as_json:
            print(to_json(stats), flush=True)
        else:
            console.print(screen(stats, earlier), "")
        earlier = stats


def _watch(client: Client, interval: float) -> None:
    from rich.live import Live

    from onlearn.cli.top_screen import screen, waiting

    # The first reading fails like any command. Later ones wait for the daemon to come back.
    first = client.stats()
    earlier: dict[str, Any] | None = first
    with _keyboard() as quits_within, Live(screen(first, None), screen=True, auto_refresh=False) as live:
        live.refresh()
        while not quits_within(interval):
            try:
                stats = client.stats()
                live.update(screen(stats, earlier), refresh=True)
                earlier = stats
            except (Unreachable, Busy) as error:
                live.update(waiting(error.message), refresh=True)
                earlier = None


@contextmanager
def _keyboard() -> Iterator[Callable[[float], bool]]:
    """Gives a function that waits so many seconds for a key, and says whether it was q."""
    keys = [sys.stdin.fileno()] if sys.stdin.isatty() else []

    def quits_within(seconds: float) -> bool:
        pressed = select.select(keys, [], [], seconds)[0]
        # Nothing to read means that the terminal has gone.
        return bool(pressed) and b"q" in (os.read(pressed[0], 64).lower() or b"q")

    if not keys:
        yield quits_within
        return
    settings = termios.tcgetattr(keys[0])
    tty.setcbreak(keys[0])
    try:
        yield quits_within
    finally:
        termios.tcsetattr(keys[0], termios.TCSADRAIN, settings)
