"""The console's connections to the daemon."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from onlearn.client.aio import AsyncClient

_MOST = 16


class ClientPool:
    """Lends out clients, and shares one only when all are in use.

    The daemon answers one connection's requests to a model in order, so with a single client everyone's
    predictions would wait for anyone's `forget`.
    """

    def __init__(self, connect: Callable[[], AsyncClient]) -> None:
        self._connect = connect
        self._borrowers: dict[AsyncClient, int] = {}
        # Never lent, so that health checks and scrapes wait behind nobody.
        self.monitor = connect()
        self.limits = self.monitor.limits

    @contextmanager
    def borrow(self) -> Iterator[AsyncClient]:
        if all(self._borrowers.values()) and len(self._borrowers) < _MOST:
            self._borrowers[self._connect()] = 0
        client = min(self._borrowers, key=self._borrowers.__getitem__)
        self._borrowers[client] += 1
        try:
            yield client
        finally:
            self._borrowers[client] -= 1

    def close(self) -> None:
        for client in (self.monitor, *self._borrowers):
            client.close()
