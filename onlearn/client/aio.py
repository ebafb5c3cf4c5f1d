"""The asyncio client."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable
from typing import Any, Self, Unpack

from onlearn.client.connection import TICK, Connection
from onlearn.client.frames import (
    SampleTable,
    Shape,
    has_row,
    has_table,
    is_table,
    shape_plan,
    table_plan,
    with_plain_row,
)
from onlearn.client.operations import HoldingOptions, Operations
from onlearn.client.overtake import Overtaking
from onlearn.client.plans import Plan, carry_out_async
from onlearn.client.session import PendingRequest, Reply
from onlearn.client.session_factory import open_session
from onlearn.client.streams import LearnStream, ObserveStream, PredictStream, Stream, new_source
from onlearn.client.values import plain_fields

Items = Iterable[Any] | AsyncIterable[Any]


class AsyncClient(Operations[Coroutine[Any, Any, Reply]]):
    """Talks to a daemon from one event loop at a time, and not from other threads.

    Concurrent calls share a connection, and are sent in the order in which they start. Only while a long
    job such as a `forget` holds up its lessons do its predictions go ahead of them.
    """

    def _open(self) -> None:
        self._session = open_session(self._settings)
        self._waiting: dict[PendingRequest, asyncio.Future[None]] = {}
        self._watch: _Watch | None = None
        self._overtaking = Overtaking()

    async def request(self, op: str, **fields: Any) -> Reply:
        if self._closed:
            raise RuntimeError("this client is closed")
        if has_table(fields):
            return await self._carry_out(table_plan(op, fields))
        with self._overtaking.marked({"op": op, **plain_fields(fields)}) as request:
            return await self._answer(request)

    async def _answer(self, request: dict[str, Any]) -> Reply:
        call = self._session.submit(request)
        ended = self._waiting[call] = asyncio.get_running_loop().create_future()
        try:
            self._advance()
            await ended
        finally:
            self._session.withdraw(call)
            del self._waiting[call]
            if not self._waiting:
                self._unwatch()
        return call.result()

    async def learn_stream(
        self,
        model: str,
        samples: Items,
        *,
        user: str | None = None,
        batch_size: int | None = None,
        label: Any = None,
        id: Any = None,
        relabel: bool = False,
    ) -> Reply:
        """As `Client.learn_stream`, and takes an asynchronous iterable too."""
        stream = LearnStream(model, user, self.limits, batch_size, source=None if relabel else new_source())
        async for _ in self._pour(samples, stream, label, id):
            pass
        return stream.totals

    async def observe_stream(
        self,
        model: str,
        xs: Items,
        *,
        user: str | None = None,
        batch_size: int | None = None,
        id: Any = None,
    ) -> Reply:
        """As `learn_stream`, for each `x`, `Sample` or row of a table without a label."""
        stream = ObserveStream(model, {"user": user}, self.limits, batch_size, answers=False)
        async for _ in self._pour(xs, stream, None, id):
            pass
        return stream.totals

    async def predict_stream(
        self,
        model: str,
        xs: Items,
        *,
        batch_size: int | None = None,
        id: Any = None,
        **asking: Unpack[HoldingOptions],
    ) -> AsyncIterator[Reply]:
        """As `Client.predict_stream`, and takes an asynchronous iterable too."""
        stream = PredictStream(model, asking, self.limits, batch_size)
        try:
            async for _ in self._pour(xs, stream, None, id):
                for prediction in stream.take():
                    yield prediction
        except Exception:
            for prediction in stream.take():
                yield prediction
            raise

    def close(self) -> None:
        """Closes the connection. Calls in progress raise `Unreachable`."""
        self._closed = True
        self._unwatch()
        self._wake(self._session.close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def _advance(self) -> None:
        self._wake(self._session.advance(block=False))
        connections = self._session.connections
        if self._watch is None:
            self._watch = _Watch(self._advance)
        if connections != self._watch.connections:
            self._watch.follow(connections)

    def _wake(self, calls: list[PendingRequest]) -> None:
        for call in calls:
            if (ended := self._waiting.get(call)) and not ended.done():
                ended.set_result(None)

    def _unwatch(self) -> None:
        if self._watch:
            self._watch.stop()
            self._watch = None

    async def _carry_out(self, plan: Plan) -> Reply:
        return await carry_out_async(plan, self.request)

    async def _pour(self, items: Items, stream: Stream, label: Any, id: Any) -> AsyncIterator[Reply]:
        """Yields after each batch. If `items` fails, what it gave until then is still sent."""
        stream.check_columns(items, label, id)
        shape = None
        if is_table(items):
            table = SampleTable(items, await self._shape(stream), label, id)
            with table.naming_rows():
                for rows in stream.batches(table):
                    stream.add_rows(rows)
                    yield await self._carry_out(stream.send())
            return
        try:
            async for item in items if isinstance(items, AsyncIterable) else _asynchronously(items):
                if has_row(item):
                    item = with_plain_row(item, shape := shape or await self._shape(stream))
                if stream.add(item):
                    yield await self._carry_out(stream.send())
        except Exception:
            await self._carry_out(stream.flush())
            raise
        yield await self._carry_out(stream.flush())

    async def _shape(self, stream: Stream) -> Shape:
        return Shape(**await self._carry_out(shape_plan(stream.model)))


async def _asynchronously(items: Iterable[Any]) -> AsyncIterator[Any]:
    for item in items:
        yield item


class _Watch:
    """Calls `advance` when something happens on `connections`, and at every tick, with no task to cancel."""

    def __init__(self, advance: Callable[[], None]) -> None:
        self.connections: list[Connection] = []
        self._advance = advance
        self._descriptors: dict[Connection, int] = {}
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(TICK, self._tick)

    def follow(self, connections: list[Connection]) -> None:
        self.connections = connections
        # The old ones first: a new line may have the descriptor of one that was closed.
        for connection in self._descriptors.keys() - connections:
            self._loop.remove_reader(self._descriptors.pop(connection))
        for connection in connections:
            if connection not in self._descriptors:
                self._descriptors[connection] = connection.fileno()
                self._loop.add_reader(connection.fileno(), self._advance)

    def _tick(self) -> None:
        self._timer = self._loop.call_later(TICK, self._tick)
        self._advance()

    def stop(self) -> None:
        self._timer.cancel()
        self.follow([])
