"""A pen: points go in, and guesses come out while the drawing grows."""

import asyncio
import logging
import math
import threading
import uuid
from collections.abc import Callable
from typing import Any, Self, Unpack

from onlearn.client.aio import AsyncClient
from onlearn.client.operations import PredictionOptions
from onlearn.client.session import Reply
from onlearn.client.sync import Client
from onlearn.protocol.errors import Invalid

Strokes = list[list[list[float]]]
Listener = Callable[[Reply], object]


class _Page:
    """The drawing, and how far its guesses have kept up.

    Each question carries the whole drawing. So the daemon holds nothing, and may restart at any moment.
    """

    def __init__(self, model: str, on_guess: Listener | None, asking: PredictionOptions) -> None:
        self._model, self._on_guess, self._asking = model, on_guess, asking
        self._lock = threading.Condition()
        self._strokes: Strokes = []
        self._is_down = False
        # These count changes: all so far, those up to the last guess, and those up to the last removal.
        self._changes = self._answered = self._removed = 0
        self._latest = _no_guess()
        self._failure: Exception | None = None
        self._id = uuid.uuid4().hex
        self._closed = False

    @property
    def strokes(self) -> Strokes:
        """A copy of the drawing."""
        with self._lock:
            return [[list(point) for point in stroke] for stroke in self._strokes]

    def move(self, x: float, y: float, t: float | None = None) -> None:
        """Adds a point, which starts a stroke if the pen is up. Never waits for the daemon."""
        point = [float(x), float(y)] if t is None else [float(x), float(y), float(t)]
        if not all(map(math.isfinite, point)):
            raise Invalid("a point is NaN or infinite; give finite numbers")
        with self._lock:
            self._check_open()
            if not self._is_down:
                self._strokes.append([])
            self._strokes[-1].append(point)
            self._is_down = True
            self._changed()

    def lift(self) -> None:
        """Ends the stroke."""
        with self._lock:
            self._is_down = False

    def undo(self) -> None:
        """Removes the last stroke, finished or not."""
        with self._lock:
            self._keep(self._strokes[:-1])

    def clear(self) -> None:
        """Removes the drawing, and teaches nothing."""
        with self._lock:
            self._keep([])

    def _start_asking(self) -> None:
        raise NotImplementedError

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("this pen is closed")

    def _changed(self) -> None:
        self._changes += 1
        self._id = uuid.uuid4().hex
        self._start_asking()

    def _keep(self, strokes: Strokes) -> None:
        self._check_open()
        if self._strokes:
            self._strokes, self._is_down = strokes, False
            self._removed = self._changes + 1
            self._changed()

    def _question(self) -> tuple[int, Strokes] | None:
        """The newest drawing, if it has no guess yet. Those in between are never asked about."""
        with self._lock:
            is_due = self._answered < self._changes and not self._closed
            return (self._changes, [list(stroke) for stroke in self._strokes]) if is_due else None

    def _answer(self, changes: int, outcome: Reply | Exception) -> None:
        # A guess about ink that has since been removed would only mislead.
        if not isinstance(outcome, Exception) and self._on_guess and changes >= self._removed:
            try:
                self._on_guess(outcome)
            except Exception as error:
                outcome = error
        # A program that only listens would never hear of it. Once is enough for a run of failures.
        if isinstance(outcome, Exception) and self._on_guess and not (self._failure or self._closed):
            logging.getLogger("onlearn").warning("a guess of %r failed: %r", self._model, outcome)
        with self._lock:
            self._answered = changes
            self._latest, self._failure = (
                (_no_guess(), outcome) if isinstance(outcome, Exception) else (outcome, None)
            )
            self._lock.notify_all()

    def _ask_again_if_failed(self) -> None:
        self._check_open()
        if self._failure and self._answered == self._changes:
            self._changes += 1
            self._start_asking()

    def _outcome(self) -> Reply:
        self._check_open()
        if self._failure:
            raise self._failure
        return self._latest

    def _lesson(self, label: Any) -> dict[str, Any]:
        """The id stays until the drawing changes, so a lesson that is tried again is learned once."""
        with self._lock:
            self._check_open()
            if not self._strokes:
                raise Invalid("there is no drawing to accept; give the pen some points first")
            self._is_down = False
            return {"model": self._model, "x": self.strokes, "y": label, "id": self._id, **self._asking}

    def _taught(self, lesson: dict[str, Any], reply: Reply) -> Reply:
        """Strokes that were begun meanwhile belong to the next drawing."""
        with self._lock:
            count = len(lesson["x"])
            if not self._closed and self._strokes[:count] == lesson["x"]:
                is_down = self._is_down
                self._keep(self._strokes[count:])
                self._is_down = is_down
        return {**reply, "id": lesson["id"]}


def _no_guess() -> Reply:
    return {"label": None, "scores": []}


class Pen(_Page):
    """Draws one symbol after another for a model that takes ink. Any thread may use it.

    `on_guess` gets each prediction, on a thread of the pen's own. When points come faster than answers,
    the next question is about the newest drawing. `user`, `top`, `among` and `losses` go with each request.
    """

    def __init__(
        self,
        client: Client,
        model: str,
        *,
        on_guess: Listener | None = None,
        **asking: Unpack[PredictionOptions],
    ) -> None:
        if not isinstance(client, Client):
            raise TypeError("a Pen takes a Client first; for an AsyncClient, use AsyncPen")
        super().__init__(model, on_guess, asking)
        self._client = client
        self._thread: threading.Thread | None = None

    def guess(self) -> Reply:
        """Waits for the prediction for the drawing so far. Raises the error that came instead, if any."""
        if threading.current_thread() is self._thread:
            raise RuntimeError("`on_guess` cannot wait for a guess; use the one that it is given")
        with self._lock:
            self._ask_again_if_failed()
            changes = self._changes
            self._lock.wait_for(lambda: self._answered >= changes or self._closed)
            return self._outcome()

    def accept(self, label: Any) -> Reply:
        """Teaches the drawing as `label`, and clears it. The reply is that of `learn`, with the `id` used."""
        lesson = self._lesson(label)
        return self._taught(lesson, self._client.learn(**lesson))

    def close(self) -> None:
        """Waits for a question that is under way. The client stays open."""
        with self._lock:
            self._closed, thread = True, self._thread
            self._lock.notify_all()
        if thread and thread is not threading.current_thread():
            thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start_asking(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._ask, name="onlearn-pen", daemon=True)
            self._thread.start()

    def _ask(self) -> None:
        while True:
            with self._lock:
                if (question := self._question()) is None:
                    self._thread = None
                    return
            changes, strokes = question
            outcome: Reply | Exception
            try:
                outcome = (
                    self._client.predict(self._model, strokes, **self._asking) if strokes else _no_guess()
                )
            except Exception as error:
                outcome = error
            self._answer(changes, outcome)


class AsyncPen(_Page):
    """As `Pen`, for one event loop, which also calls `on_guess`."""

    def __init__(
        self,
        client: AsyncClient,
        model: str,
        *,
        on_guess: Listener | None = None,
        **asking: Unpack[PredictionOptions],
    ) -> None:
        if not isinstance(client, AsyncClient):
            raise TypeError("an AsyncPen takes an AsyncClient first; for a Client, use Pen")
        super().__init__(model, on_guess, asking)
        self._client = client
        self._task: asyncio.Task[None] | None = None

    async def guess(self) -> Reply:
        """As `Pen.guess`."""
        self._ask_again_if_failed()
        changes = self._changes
        while self._task and self._answered < changes and not self._closed:
            await asyncio.wait([self._task])
        return self._outcome()

    async def accept(self, label: Any) -> Reply:
        """As `Pen.accept`."""
        lesson = self._lesson(label)
        return self._taught(lesson, await self._client.learn(**lesson))

    def close(self) -> None:
        """Drops a question that is under way. The client stays open."""
        self._closed = True
        if self._task:
            self._task.cancel()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def _start_asking(self) -> None:
        if self._task is None or self._task.done():
            self._task = asyncio.get_running_loop().create_task(self._ask())

    async def _ask(self) -> None:
        """A task asks once, so that `guess` can wait for it while the pen moves on."""
        if (question := self._question()) is None:
            return
        changes, strokes = question
        outcome: Reply | Exception
        try:
            outcome = (
                await self._client.predict(self._model, strokes, **self._asking) if strokes else _no_guess()
            )
        except Exception as error:
            outcome = error
        self._answer(changes, outcome)
        self._task = None
        if self._answered < self._changes:
            self._start_asking()
