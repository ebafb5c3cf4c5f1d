"""Requests that are on their way while the program does something else."""

import time
from typing import Any, Self

from onlearn.client.blocking import Client
from onlearn.client.exchange import Call, Reply
from onlearn.client.opening import open_exchange


class Pipeline:
    """A connection of its own to a client's daemon. A thread would spend its time waiting for the GIL."""

    def __init__(self, client: Client) -> None:
        self._exchange = open_exchange(client._settings)

    def prepare(self, request: dict[str, Any]) -> Call:
        """Requests to one model take effect in this order, unless one has to be sent again."""
        return self._exchange.submit(request)

    def send(self) -> None:
        """Sends what is prepared, as far as that takes no waiting. `finish` sends the rest."""
        self._exchange.advance(block=False)

    def finish(self, call: Call) -> Reply:
        # The time that the program spent elsewhere is not the daemon's delay.
        call.started = time.monotonic()
        while call.outcome is None:
            self._exchange.advance(block=True)
        return call.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._exchange.close()
