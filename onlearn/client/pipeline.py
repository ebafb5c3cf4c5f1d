"""Requests that are on their way while the program does something else."""

import time
from typing import Any, Self

from onlearn.client.session import PendingRequest, Reply
from onlearn.client.session_factory import open_session
from onlearn.client.sync import Client


class RequestPipeline:
    """A connection of its own to a client's daemon. A thread would spend its time waiting for the GIL."""

    def __init__(self, client: Client) -> None:
        self._session = open_session(client._settings)

    def prepare(self, request: dict[str, Any]) -> PendingRequest:
        """Requests to one model take effect in this order, unless one has to be sent again."""
        return self._session.submit(request)

    def send(self) -> None:
        """Sends what is prepared, as far as that takes no waiting. `finish` sends the rest."""
        self._session.advance(block=False)

    def finish(self, call: PendingRequest) -> Reply:
        # The time that the program spent elsewhere is not the daemon's delay.
        call.started = time.monotonic()
        while call.outcome is None:
            self._session.advance(block=True)
        return call.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._session.close()
