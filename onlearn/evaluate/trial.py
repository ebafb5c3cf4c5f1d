"""A fresh model in the private daemon, to be taught and asked by the samples' numbers."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from onlearn.client.batches import BATCH_SAMPLES, Entry, single
from onlearn.client.pipeline import RequestPipeline
from onlearn.client.session import PendingRequest, Reply
from onlearn.client.streams import LearnStream, ObserveStream, PredictStream, predictions
from onlearn.client.sync import Client
from onlearn.evaluate.dataset import Dataset, Indices
from onlearn.evaluate.experiment import Experiment
from onlearn.evaluate.outcome import TOP, Outcome
from onlearn.io.feeder import Feeder
from onlearn.protocol.errors import OnlearnError

MODEL = "trial"
# Too little for the daemon to answer `busy`, after which a request would lose its place in the order.
_IN_FLIGHT, _BYTES_IN_FLIGHT = 100, 4 << 20


def create(client: Client, experiment: Experiment, learner: Any) -> None:
    client.create(MODEL, experiment.extractor, learner, task=experiment.task, seed=experiment.passes.seed)


class Trial:
    """`advance` hears how many more samples were learned or predicted."""

    def __init__(
        self,
        client: Client,
        experiment: Experiment,
        learner: Any,
        dataset: Dataset,
        advance: Callable[[int], None],
    ) -> None:
        self.client, self._dataset, self._advance = client, dataset, advance
        self._top = None if dataset.regresses or dataset.transcribes else TOP
        self._labels, self._seed = experiment.labels, experiment.seed
        create(client, experiment, learner)

    def learn(self, indices: Indices, outcome: Outcome | None = None) -> None:
        """`outcome` gets the prediction from before each lesson."""

        def record(count: int, reply: Reply) -> None:
            self._advance(count)
            if outcome:
                outcome.add(predictions(count, reply))

        top = self._top if outcome else None
        stream = LearnStream(MODEL, None, self.client.limits, BATCH_SAMPLES, record, top)
        Feeder(self.client, stream, "learned", resumes=False).feed(self._dataset.spool.items(indices))

    def train(self, indices: Indices) -> None:
        """With `labels`, it learns so many of each, drawn at random, and observes the rest if it can."""
        if self._labels is None:
            self.learn(indices)
            return
        drawn = np.random.default_rng(self._seed).permutation(np.unique(indices))
        ys = self._dataset.ys[drawn]
        labelled = np.concatenate([drawn[ys == y][: self._labels] for y in np.unique(ys)])
        self.learn(indices[np.isin(indices, labelled)])
        if "observe" in self.client.describe(MODEL)["abilities"]:
            self.observe(indices[~np.isin(indices, labelled)])

    def observe(self, indices: Indices, outcome: Outcome | None = None) -> None:
        stream = ObserveStream(MODEL, {}, self.client.limits, BATCH_SAMPLES)

        def record() -> None:
            self._advance(len(arrived := list(stream.take())))
            if outcome:
                outcome.add(arrived)

        Feeder(self.client, stream, "observed", record, resumes=False).feed(
            self._dataset.spool.items(indices)
        )

    def fit(self) -> None:
        self.client.fit(MODEL)

    def predict(self, indices: Indices, outcome: Outcome, scores: bool = True) -> Outcome:
        asking = {"top": self._top if scores else None}
        stream = PredictStream(MODEL, asking, self.client.limits, BATCH_SAMPLES)

        def record() -> None:
            outcome.add(arrived := list(stream.take()))
            self._advance(len(arrived))

        Feeder(self.client, stream, "predicted", record, resumes=False).feed(
            self._dataset.spool.items(indices)
        )
        return outcome

    def learn_late(self, indices: Indices, delay: int, outcomes: list[Outcome]) -> None:
        """Learns each sample only after `delay` more were predicted. The outcomes share them out in turn."""
        calls: deque[tuple[str, PendingRequest]] = deque()
        answers: list[Reply] = []
        unfilled, size = deque(outcomes), len(indices) // len(outcomes)
        answered = in_flight = 0

        def collect() -> None:
            nonlocal answered, in_flight
            place, call = calls.popleft()
            in_flight -= len(call.frame)
            try:
                reply = pipeline.finish(call)
            except OnlearnError as error:
                raise type(error)(f"{place}: {error}") from error
            if call.once is None:
                answers.append(reply)
                answered += 1
                if len(answers) == BATCH_SAMPLES or answered % size == 0:
                    (unfilled[0] if answered % size else unfilled.popleft()).add(answers)
                    self._advance(len(answers))
                    answers.clear()

        with RequestPipeline(self.client) as pipeline:
            for place, request in self._late_requests(indices, delay):
                calls.append((place, pipeline.prepare({"model": MODEL, **request})))
                in_flight += len(calls[-1][1].frame)
                while len(calls) == _IN_FLIGHT or in_flight > _BYTES_IN_FLIGHT:
                    collect()
            while calls:
                collect()

    def _late_requests(self, indices: Indices, delay: int) -> Iterable[tuple[str, dict[str, Any]]]:
        late = self._dataset.spool.items(indices)
        for count, item in enumerate(self._dataset.spool.items(indices)):
            assert isinstance(item.content, Entry)
            yield item.place(), {"op": "predict", "top": self._top, **single(item.content, labelled=False)}
            if count >= delay:
                item = next(late)
                assert isinstance(item.content, Entry)
                yield item.place(), {"op": "learn", **single(item.content, labelled=True)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, trace: object) -> None:
        if error is None or isinstance(error, Exception):
            self.client.drop(MODEL)
