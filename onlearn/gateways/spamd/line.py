"""One connection to the daemon for the verdicts of all callers, with no thread in between."""

import asyncio
from collections.abc import Callable
from typing import Any

from onlearn.client.connection import TICK, Connection
from onlearn.client.session import PendingRequest, Reply
from onlearn.client.session_factory import AnySession
from onlearn.gateways.spamd.caller import Caller, pause


class DaemonLine:
    def __init__(self, session: AnySession, loop: asyncio.AbstractEventLoop) -> None:
        self._session, self._loop = session, loop
        self._waiting: dict[PendingRequest, Callable[[], None]] = {}
        self._watched: dict[Connection, int] = {}
        self._timer: asyncio.TimerHandle | None = None

    async def request(self, caller: Caller, /, **request: Any) -> Reply:
        call = self._session.submit(request)
        try:
            self._advance()
            if call.outcome is None:
                self._waiting[call] = caller.resume
                await pause()
        finally:
            if call.outcome is None:
                self._waiting.pop(call, None)
                self._session.withdraw(call)
        return call.result()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._watch([])
        self._session.close()

    def _advance(self) -> None:
        ended = self._session.advance(block=False)
        self._watch(self._session.connections)
        self._timer = self._timer or self._loop.call_later(TICK, self._tick)
        for call in ended:
            if resume := self._waiting.pop(call, None):
                resume()

    def _tick(self) -> None:
        self._timer = None
        self._notice()

    def _notice(self) -> None:
        if self._waiting:
            self._advance()
        else:
            # An idle session reads nothing, so its descriptors could stay readable for ever.
            self._watch([])

    def _watch(self, connections: list[Connection]) -> None:
        if connections == list(self._watched):
            return
        # All go first, since a new connection may have the descriptor of one that was closed.
        for descriptor in self._watched.values():
            self._loop.remove_reader(descriptor)
        self._watched = {connection: connection.fileno() for connection in connections}
        for descriptor in self._watched.values():
            self._loop.add_reader(descriptor, self._notice)
