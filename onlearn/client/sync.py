"""The blocking client."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Self, Unpack

from onlearn.client.batches import BATCH_SAMPLES
from onlearn.client.operations import Operations, PredictionOptions
from onlearn.client.plans import Plan, carry_out
from onlearn.client.session import Reply
from onlearn.client.session_factory import AnySession, open_session
from onlearn.client.streams import LearnStream, PredictStream, Stream
from onlearn.protocol.errors import OnlearnError


class Client(Operations[Reply]):
    """Talks to a daemon. Threads may share one: each call in progress has a connection to itself."""

    def _open(self) -> None:
        self._process = os.getpid()
        self._idle = [open_session(self._settings)]

    def request(self, op: str, **fields: Any) -> Reply:
        session = self._borrow()
        try:
            call = session.submit({"op": op, **fields})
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
        self, model: str, samples: Iterable[Any], *, user: str | None = None, batch_size: int = BATCH_SAMPLES
    ) -> Reply:
        """Learns pairs `(x, y)` or `Sample`s in order, in batches that fit the limits.

        Gives the counts of `samples`, `duplicates` and `corrections`, and the last `seq`.
        An error's `index` counts the samples learned.
        """
        stream = LearnStream(model, user, self.limits, batch_size)
        for _ in self._pour(samples, stream):
            pass
        return stream.totals

    def predict_stream(
        self,
        model: str,
        xs: Iterable[Any],
        *,
        batch_size: int = BATCH_SAMPLES,
        **asking: Unpack[PredictionOptions],
    ) -> Iterator[Reply]:
        """Yields a prediction for each `x` or `Sample`, in order."""
        stream = PredictStream(model, asking, self.limits, batch_size)
        try:
            for _ in self._pour(xs, stream):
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

    def _pour(self, items: Iterable[Any], stream: Stream) -> Iterator[Reply]:
        """Yields after each batch. If `items` fails, what it gave until then is still sent."""
        try:
            for item in items:
                if stream.add(item):
                    yield self._carry_out(stream.send())
        except Exception:
            self._carry_out(stream.flush())
            raise
        yield self._carry_out(stream.flush())
