"""Pours samples into a stream, reading the next batch while the daemon has one, and says where it stopped."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NoReturn

from onlearn._text import counted, in_words
from onlearn.client.batches import Rows
from onlearn.client.pipeline import RequestPipeline
from onlearn.client.plans import Plan
from onlearn.client.session import PendingRequest, Reply
from onlearn.client.streams import Stream
from onlearn.client.sync import Client
from onlearn.io.errors import BadRow, Note, Unreadable, unheard
from onlearn.io.files import Item, is_passed_over, place
from onlearn.protocol.errors import Conflict, Invalid, OnlearnError, TooLarge


class Skip(NamedTuple):
    """The first `certain` samples are done. So are all before `possible`, if the change `once` was made."""

    certain: int = 0
    possible: int = 0
    once: tuple[str, int] | None = None

    def __str__(self) -> str:
        if self.once is None:
            return str(self.certain)
        return f"{self.certain}-{self.possible}@{self.once[0]}.{self.once[1]}"

    def settled(self, client: Client, model: str) -> int:
        if self.once is None:
            return self.certain
        try:
            # The daemon looks at `once` first. Were it new, this lopsided batch would not use it up.
            client.request("learn_many", model=model, xs=[], ys=[0], once=self.once)
        except Invalid:
            return self.certain
        return self.possible


class _Waiting(NamedTuple):
    """An item that is not done yet, without its content."""

    # How many samples came before it: in the input, and into the stream.
    position: int
    first: int
    size: int
    name: str
    line: int


class Feeder:
    """`verb` tells what happened to the samples, and `after_batch` runs whenever some more are done.

    With `resumes`, a stop comes with the `--skip` from which to go on.
    """

    def __init__(
        self,
        client: Client,
        stream: Stream,
        verb: str,
        after_batch: Callable[[], None] = lambda: None,
        resumes: bool = True,
        warn: Note = unheard,
    ) -> None:
        self._client, self._stream, self._verb = client, stream, verb
        self._after_batch, self._resumes, self._warn = after_batch, resumes, warn
        self._waiting: deque[_Waiting] = deque()
        self._position = self._added = 0
        self._under_way: tuple[Plan, PendingRequest] | None = None
        # Set before each request leaves, so that it is right whenever an interrupt comes.
        self._going_on = Skip()
        self.left_out = 0

    def feed(self, items: Iterable[Item], skip: int = 0, skip_bad: bool = False) -> None:
        self._going_on = Skip(skip)
        with RequestPipeline(self._client) as self._pipeline:
            try:
                for item in self._after(skip, items):
                    if not isinstance(item.content, BadRow):
                        self._add(item)
                    elif is_passed_over(item, skip_bad, self._warn):
                        self._position += 1
                        self.left_out += 1
                    else:
                        self._stop_at(item, item.content)
                self.flush()
            except KeyboardInterrupt:
                if not self._resumes:
                    raise
                raise OnlearnError(f"interrupted, with at least {self._done()}{self._cure()}") from None
            except OSError as error:
                if isinstance(error, BrokenPipeError):
                    raise
                self.flush()
                raise OnlearnError(f"{in_words(error)} ({self._done()} before it){self._cure()}") from error
        if self._position < skip:
            raise OnlearnError(
                f"--skip {skip} is past the end: there are only {counted(self._position, 'sample')}"
            )

    def flush(self) -> None:
        """Returns once all that was added is done."""
        self._finish()
        self._step(self._stream.flush())
        self._finish()

    def _after(self, skip: int, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if self._position >= skip or isinstance(item.content, Unreadable):
                yield item
                continue
            passed = min(skip - self._position, item.size)
            self._position += passed
            if isinstance(item.content, Rows) and passed < item.size:
                yield Item(item.content[passed:], item.name, item.line + passed)

    def _stop_at(self, item: Item, error: Exception) -> NoReturn:
        self.flush()
        raise self._stopped(item.place(), error) from error

    def _add(self, item: Item) -> None:
        count = item.size
        if isinstance(item.content, Rows):
            self._stream.add_rows(item.content)
            ready = True
        else:
            try:
                ready = self._stream.add(item.content)
            except Invalid as error:
                self._stop_at(item, error)
        self._waiting.append(_Waiting(self._position, self._added, count, item.name, item.line))
        self._position += count
        self._added += count
        if ready:
            self._finish()
            self._step(self._stream.send())

    def _finish(self) -> None:
        while self._under_way:
            plan, call = self._under_way
            outcome: Reply | OnlearnError
            try:
                outcome = self._pipeline.finish(call)
            except OnlearnError as error:
                outcome = error
            self._step(plan, outcome)

    def _step(self, plan: Plan, outcome: Any = None) -> None:
        """Gives the plan the outcome of its last request, and sends its next one."""
        self._under_way = None
        try:
            request = plan.throw(outcome) if isinstance(outcome, OnlearnError) else plan.send(outcome)
        except StopIteration:
            self._catch_up()
            return
        except OnlearnError as error:
            # With `once`, the daemon may have learned the batch without our hearing of it.
            if "once" not in error.details:
                self._catch_up()
            raise self._stopped(self._next_place(), error) from error
        self._catch_up()
        try:
            call = self._pipeline.prepare(request)
        except TooLarge as error:
            self._step(plan, error)
            return
        if call.once:
            after = self._position_of(self._stream.done + self._stream.sending - 1) + 1
            self._going_on = Skip(self._going_on.certain, after, call.once)
        self._pipeline.send()
        self._under_way = plan, call

    def _catch_up(self) -> None:
        self._after_batch()
        while self._waiting and self._waiting[0].first + self._waiting[0].size <= self._stream.done:
            self._waiting.popleft()
        self._going_on = Skip(max(self._position_of(self._stream.done), self._going_on.certain))

    def _position_of(self, index: int) -> int:
        """Rows that were left out have a position in the input, but no index in the stream."""
        for waiting in self._waiting:
            if index < waiting.first + waiting.size:
                return waiting.position + index - waiting.first
        return self._position

    def _next_place(self) -> str:
        item = self._waiting[0]
        return place(item.name, item.line and item.line + self._stream.done - item.first)

    def _done(self) -> str:
        return f"{counted(self._stream.done, 'sample')} {self._verb}"

    def _cure(self) -> str:
        if not self._resumes or self._going_on == Skip():
            return ""
        return f"; to go on, repeat the command with --skip {self._going_on}"

    def _stopped(self, where: str, error: Exception) -> OnlearnError:
        cure = self._cure()
        is_rows_fault = isinstance(error, BadRow | Invalid | TooLarge | Conflict) and not isinstance(
            error, Unreadable
        )
        if is_rows_fault and self._resumes:
            skip = self._going_on.certain
            repeat = f"repeat the command with --skip {skip}" if skip else "repeat the command"
            cure = f"; to go on, mend it and {repeat}, or leave it out with --skip {skip + 1}"
        kind = type(error) if isinstance(error, OnlearnError) else Invalid
        return kind(f"{where}: {error} ({self._done()} before it){cure}")
