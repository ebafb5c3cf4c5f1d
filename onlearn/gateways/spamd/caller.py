"""A client's connection, served by a coroutine that the event loop's callbacks resume directly.

Most requests have arrived whole when they are accepted, and most replies fit the socket's buffer. A task,
a stream and a timer for each would cost more than the verdict.
"""

import asyncio
import socket
import types
from collections.abc import Callable, Coroutine, Generator
from contextlib import suppress

# Plain integers, since combining flags costs as much as the call.
_NO_WAIT = int(socket.MSG_DONTWAIT)
_READ_BYTES = 64 * 1024


@types.coroutine
def pause() -> Generator[None, None, None]:
    """Until `Caller.resume` or `Caller.interrupt`. Whoever pauses must see that no late call follows."""
    yield


class Caller:
    """Its coroutine may await only what ends in `pause`."""

    __slots__ = ("_coroutine", "_has_turn", "_loop", "socket")

    def __init__(self, connection: socket.socket, loop: asyncio.AbstractEventLoop) -> None:
        self.socket, self._loop = connection, loop
        # One read goes ahead without asking the loop. A second would let a quick sender keep others waiting.
        self._has_turn = True

    def start(self, coroutine: Coroutine[None, None, None]) -> None:
        self._coroutine = coroutine
        self.resume()

    def resume(self) -> None:
        with suppress(StopIteration):
            self._coroutine.send(None)

    def interrupt(self) -> None:
        """What it waits for raises `TimeoutError`."""
        with suppress(StopIteration):
            self._coroutine.throw(TimeoutError())

    async def read(self) -> bytes:
        """Nothing once the client has closed its side."""
        while True:
            if not self._has_turn:
                await self._ready(self._loop.add_reader, self._loop.remove_reader)
            self._has_turn = False
            with suppress(BlockingIOError):
                return self.socket.recv(_READ_BYTES, _NO_WAIT)

    async def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest := rest[self.offer(rest) :]:
            await self._ready(self._loop.add_writer, self._loop.remove_writer)
        self._has_turn = True

    def offer(self, data: bytes | memoryview) -> int:
        """How many bytes the socket took without waiting."""
        try:
            return self.socket.send(data, _NO_WAIT)
        except BlockingIOError:
            return 0

    async def outcome_of(self, work: "asyncio.Future[bytes]") -> bytes:
        def wake(_: object) -> None:
            if is_awaited:
                self.resume()

        is_awaited = True
        work.add_done_callback(wake)
        try:
            await pause()
        finally:
            is_awaited = False
            work.cancel()
        return work.result()

    async def give_way(self) -> None:
        """Lets the other connections have a turn."""
        turn = self._loop.call_soon(self.resume)
        try:
            await pause()
        finally:
            turn.cancel()

    async def _ready(self, watch: Callable[..., object], unwatch: Callable[[int], object]) -> None:
        watch(descriptor := self.socket.fileno(), self.resume)
        try:
            await pause()
        finally:
            unwatch(descriptor)
