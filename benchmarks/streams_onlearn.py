"""onlearn on a stream: in batches, through the socket of a private daemon."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, Literal

import numpy as np

from benchmarks.streams_data import WIDE, Stream
from benchmarks.streams_peers import Run
from onlearn import Client
from onlearn.testing import Daemon

Task = Literal["classify", "regress"]

_BATCH_ROWS, _BATCH_VALUES, _BATCH_OTHERS = 4096, 200_000, 200


def _batch_size(xs: Any) -> int:
    """Within the daemon's limit on the values in a request."""
    if isinstance(xs, np.ndarray):
        return _BATCH_ROWS
    if isinstance(xs[0], dict):
        return min(_BATCH_ROWS, _BATCH_VALUES // (2 * len(xs[0]) + 4))
    return _BATCH_OTHERS


class Bench:
    def __init__(self, daemon: Daemon, client: Client) -> None:
        self.daemon, self.client = daemon, client
        # Models are left in place, since the chore of removing one would be timed with the next.
        self._names = (f"stream-{number}" for number in count())

    def cpu_seconds(self) -> float:
        """Of this client and of all the daemon's threads."""
        # Linux derives the id of a process's CPU clock from its pid.
        return time.process_time() + time.clock_gettime(~self.daemon.process.pid << 3 | 2)

    def create(self, extractor: Any, learner: Any, task: Task = "classify") -> str:
        model = next(self._names)
        self.client.create(model, extractor, learner, task=task)
        return model

    def teach(self, model: str, xs: Any, ys: list[Any]) -> list[Any]:
        """Returns what the model answered just before each lesson."""
        answers, step = [], _batch_size(xs)
        for start in range(0, len(ys), step):
            reply = self.client.learn_many(model, xs[start : start + step], ys[start : start + step])
            answers += list(reply["values"] if "values" in reply else reply["labels"])
        return answers

    def ask(self, model: str, xs: Any) -> list[Any]:
        answers, step = [], _batch_size(xs)
        for start in range(0, len(xs), step):
            reply = self.client.predict_many(model, xs[start : start + step])
            answers += list(reply["values"] if "values" in reply else reply["labels"])
        return answers

    def run(self, learner: Any, stream: Stream) -> Run:
        """Rows go as records, as they would from a CSV file. The wide ones go as packed vectors."""
        wide = stream.name in WIDE
        xs = np.array([list(row.values()) for row in stream.rows], np.float32) if wide else stream.rows
        task: Task = "regress" if stream.regresses else "classify"
        model = self.create("vector" if wide else "record", learner, task)
        started = self.cpu_seconds()
        answers = self.teach(model, xs, stream.ys)
        seconds = self.cpu_seconds() - started
        return Run(stream.figure(answers), len(answers) / seconds)


@contextmanager
def bench() -> Iterator[Bench]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Daemon(scratch) as daemon,
        Client(daemon.endpoint, timeout=300) as client,
    ):
        yield Bench(daemon, client)
