"""Pours files into a stream for `learn` and `predict`, and says where it stopped."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

import click

from onlearn.cli.failures import Failure, failure
from onlearn.cli.output import counted
from onlearn.cli.progress import progress_bar
from onlearn.cli.readers.lines import BadRow, Lines
from onlearn.cli.values import together
from onlearn.client.batches import Sample
from onlearn.client.blocking import Client
from onlearn.client.plans import Plan, carry_out
from onlearn.client.streams import Stream
from onlearn.wire.errors import OnlearnError

file_options = together(
    click.argument(
        "files",
        metavar="FILE...",
        nargs=-1,
        required=True,
        type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    ),
    click.option(
        "--label", metavar="COLUMN", help="The CSV column of labels.  [default: label, class or target]"
    ),
    click.option("--id", metavar="COLUMN", help="The CSV column of sample ids."),
    click.option(
        "--text", metavar="COLUMN", multiple=True, help="Read this CSV column as text, numbers too."
    ),
    click.option("--missing", metavar="TEXT", multiple=True, help="Read CSV cells such as NA as empty."),
    click.option("--user", metavar="USER", help="Whose samples these are, where a row does not say."),
)


class Feeder:
    """`verb` tells what happened to the samples, and `after_batch` runs whenever some more are done."""

    def __init__(
        self, client: Client, stream: Stream, verb: str, after_batch: Callable[[], None] = lambda: None
    ) -> None:
        self._client, self._stream, self._verb, self._after_batch = client, stream, verb, after_batch
        # The file and line of each sample that is not done yet.
        self._places: deque[tuple[str, int]] = deque()
        self._done = 0
        self._bytes = 0

    def feed(self, paths: Sequence[str], read: Callable[[Lines], Iterable[Sample]], show_bar: bool) -> None:
        with progress_bar(paths, show_bar) as self._update:
            try:
                for path in paths:
                    self._feed_file(Lines(path, self._count_bytes, self._flush), read)
                self._flush()
            except KeyboardInterrupt:
                raise Failure(
                    f"interrupted, with at least {counted(self._done, 'sample')} {self._verb}"
                ) from None

    def _feed_file(self, lines: Lines, read: Callable[[Lines], Iterable[Sample]]) -> None:
        try:
            for sample in read(lines):
                ready = self._stream.add(sample)
                self._places.append((lines.name, lines.start))
                if ready:
                    self._send(self._stream.send())
        except (BadRow, OnlearnError) as error:
            if isinstance(error, OnlearnError) and "index" not in error.details:
                raise
            self._flush()
            raise self._stopped(lines.name, lines.start, error) from error

    def _count_bytes(self, count: int) -> None:
        self._bytes += count

    def _flush(self) -> None:
        self._send(self._stream.flush())

    def _send(self, plan: Plan) -> None:
        try:
            carry_out(plan, self._client.request)
        except OnlearnError as error:
            self._catch_up()
            raise self._stopped(*self._places[0], error) from error
        self._catch_up()

    def _catch_up(self) -> None:
        for _ in range(self._stream.done - self._done):
            self._places.popleft()
        self._done = self._stream.done
        self._after_batch()
        self._update(self._bytes, self._done)

    def _stopped(self, name: str, line: int, error: Exception) -> Failure:
        done = f"{counted(self._done, 'sample')} {self._verb} before it"
        return failure(error, f"{name}, line {line}: {error} ({done})")
