"""Opens the console on three models, each of which has something to show."""

import asyncio
import os
import secrets
import sys
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

from onlearn.cli.output import Output, note
from onlearn.client.aio import AsyncClient
from onlearn.client.sync import Client
from onlearn.datasets.drawings import drawing
from onlearn.datasets.messages import message
from onlearn.datasets.readings import reading
from onlearn.gateways.console.access import Access
from onlearn.gateways.console.serving import listening
from onlearn.gateways.lifetime import stop_signal
from onlearn.protocol.errors import OnlearnError

_HELD = 12
_SECONDS_PER_READING = 0.25

_GUIDE = """
  digits  Write a digit, or teach it a symbol of your own.
  inbox   The user "prankster" has swapped its labels. Roll back, or forget that user.
  pumps   It is learning now, beside a challenger.

Ctrl-C ends the demo and removes its data."""


def show(client: Client, output: Output) -> None:
    _furnish(client)
    asyncio.run(_serve(client.endpoint, output))


def _furnish(client: Client) -> None:
    random = Random(1)

    def samples(generate: Callable[[Random], tuple[Any, str]], count: int) -> list[tuple[Any, ...]]:
        return list(zip(*(generate(random) for _ in range(count)), strict=True))

    for model, extractor, learner, generate, count in (
        ("digits", "ink", None, drawing, 400),
        ("inbox", "mail", None, message, 850),
        ("pumps", "record", "perceptron", reading, 600),
    ):
        note(f"Teaching {model}.")
        client.create(model, extractor, learner)
        client.learn_many(model, *samples(generate, count))
        client.predict_many(model, samples(generate, _HELD)[0], ids=[f"{model}-{n}" for n in range(_HELD)])
    xs, ys = samples(message, 150)
    client.learn_many("inbox", xs, ["ham" if y == "spam" else "spam" for y in ys], user="prankster")
    client.fork("pumps", "pumps-next", learner="backprop", follow=True)
    # So that the first stroke on the pad waits for no compiler.
    client.predict("digits", drawing(random)[0], explain=True)


async def _serve(endpoint: str, output: Output) -> None:
    access, stop = Access(secrets.token_urlsafe(24)), stop_signal()
    async with (
        listening(partial(AsyncClient, endpoint, key=""), "127.0.0.1", 0, access) as page,
        AsyncClient(endpoint, key="") as client,
    ):
        url = f"{page}#token={access.token}"
        output.result({"url": url, "endpoint": endpoint}, f"The console is at {url}")
        print(_GUIDE, file=sys.stderr, flush=True)
        # With no display, a text browser would take over the terminal.
        if sys.stdout.isatty() and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            webbrowser.open(url)
        traffic = asyncio.create_task(_send_readings(client))
        await stop.wait()
        traffic.cancel()


async def _send_readings(client: AsyncClient) -> None:
    random = Random(2)
    while True:
        x, y = reading(random)
        # The visitor may have paused or dropped the model.
        with suppress(OnlearnError):
            await client.predict("pumps", x)
            await client.learn("pumps", x, y)
        await asyncio.sleep(_SECONDS_PER_READING)
