"""The blocking client."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Self, Unpack

from onlearn.client.batches import TableRows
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
from onlearn.client.plans import Plan, carry_out
from onlearn.client.session import Reply
from onlearn.client.session_factory import AnySession, open_session
from onlearn.client.streams import LearnStream, ObserveStream, PredictStream, Stream, new_source
from onlearn.client.values import plain_fields
from onlearn.protocol.errors import Invalid, OnlearnError


class Client(Operations[Reply]):
    """Talks to a daemon. Use it in a `with` block, or `close` it.

    A reply is a dict, and a refusal raises an `OnlearnError`. It retries by itself, and never applies a
    change twice. Threads may share one: each call in progress has a connection to itself.
    """

    def _open(self) -> None:
        self._process = os.getpid()
        self._idle = [open_session(self._settings)]

    def request(self, op: str, **fields: Any) -> Reply:
        if has_table(fields):
            return self._carry_out(table_plan(op, fields))
        return self._exchange({"op": op, **plain_fields(fields)})

    def _exchange(self, request: dict[str, Any], meanwhile: Callable[[], object] | None = None) -> Reply:
        session = self._borrow()
        try:
            call = session.submit(request)
            if meanwhile:
                session.advance(block=False)
                meanwhile()
            while call.outcome is None:
                session.advance(block=True)
        except OnlearnError:
            self._give_back(session)
            raise
        except BaseException:
            # An interrupt may have left half a message in the socket.
            session.close()
            raise
        self._give_back(session)
        return call.result()

    def learn_stream(
        self,
        model: str,
        samples: Iterable[Any],
        *,
        user: str | None = None,
        batch_size: int | None = None,
        label: Any = None,
        id: Any = None,
        relabel: bool = False,
    ) -> Reply:
        """Learns pairs `(x, y)` or `Sample`s in order, in batches that fit the limits.

        A DataFrame or a sparse matrix needs `label`, and may have `id`: a column's name, or a value per row.
        Gives the counts of `samples`, `duplicates` and `corrections`, and the last `seq`.
        A label that a correction has replaced is counted as `outdated`, and learned only with `relabel`.
        An error's `index` counts the samples learned.
        """
        stream = LearnStream(model, user, self.limits, batch_size, source=None if relabel else new_source())
        for _ in self._pour(samples, stream, label, id):
            pass
        return stream.totals

    def observe_stream(
        self,
        model: str,
        xs: Iterable[Any],
        *,
        user: str | None = None,
        batch_size: int | None = None,
        id: Any = None,
    ) -> Reply:
        """As `learn_stream`, for each `x`, `Sample` or row of a table without a label."""
        stream = ObserveStream(model, {"user": user}, self.limits, batch_size, answers=False)
        for _ in self._pour(xs, stream, None, id):
            pass
        return stream.totals

    def predict_stream(
        self,
        model: str,
        xs: Iterable[Any],
        *,
        batch_size: int | None = None,
        id: Any = None,
        **asking: Unpack[HoldingOptions],
    ) -> Iterator[Reply]:
        """Yields a prediction for each `x`, `Sample` or row of a table, in order. `id` is as for lessons."""
        stream = PredictStream(model, asking, self.limits, batch_size)
        try:
            for _ in self._pour(xs, stream, None, id):
                yield from stream.take()
        except Exception:
            yield from stream.take()
            raise

    def close(self) -> None:
        """Closes the connections. Calls that other threads have in progress finish first."""
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _borrow(self) -> AnySession:
        if self._closed:
            raise RuntimeError("this client is closed")
        if self._process != os.getpid():
            # A forked child can use neither its parent's sockets nor its `once` numbers.
            self._open()
        try:
            return self._idle.pop()
        except IndexError:
            return open_session(self._settings)

    def _give_back(self, session: AnySession) -> None:
        self._idle.append(session)
        if self._closed:
            self.close()

    def _carry_out(self, plan: Plan) -> Reply:
        return carry_out(plan, self.request)

    def _pour(self, items: Iterable[Any], stream: Stream, label: Any, id: Any) -> Iterator[Reply]:
        """Yields after each batch. If `items` fails, what it gave until then is still sent."""
        stream.check_columns(items, label, id)
        shape = None
        if is_table(items):
            yield from self._pour_table(SampleTable(items, self._shape(stream), label, id), stream)
            return
        try:
            for item in items:
                if has_row(item):
                    item = with_plain_row(item, shape := shape or self._shape(stream))
                if stream.add(item):
                    yield self._carry_out(stream.send())
        except Exception:
            self._carry_out(stream.flush())
            raise
        yield self._carry_out(stream.flush())

    def _shape(self, stream: Stream) -> Shape:
        return Shape(**self._carry_out(shape_plan(stream.model)))

    def _pour_table(self, table: SampleTable, stream: Stream) -> Iterator[Reply]:
        """Makes each batch while the daemon has the one before."""
        batches = stream.batches(table)
        ahead: list[TableRows | Invalid | None] = []

        def look_ahead() -> None:
            try:
                ahead.extend([] if ahead else [next(batches, None)])
            except Invalid as error:
                ahead.append(error)

        with table.naming_rows():
            look_ahead()
            while (rows := ahead.pop()) is not None:
                if isinstance(rows, Invalid):
                    raise rows
                stream.add_rows(rows)
                yield carry_out(stream.send(), lambda **request: self._exchange(request, look_ahead))
