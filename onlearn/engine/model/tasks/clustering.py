"""The task `cluster`: no sample has a target, and its answer is the number of its cluster."""

from collections.abc import Callable
from typing import Any

import numpy as np

from onlearn.engine.model.ids import OBSERVED, Known
from onlearn.engine.model.predictions import PredictionBuilder, Question
from onlearn.engine.model.tasks.task import Numbered
from onlearn.engine.model.tasks.unsupervised import Unsupervised, answers_in
from onlearn.protocol.errors import Unsupported
from onlearn.protocol.operations.samples import Prediction, Predictions
from onlearn.protocol.operations.unlabelled import NameClusterRequest
from onlearn.protocol.requests import Label
from onlearn.sdk import Floats, Integers, Samples, State
from onlearn.store.errors import Damaged
from onlearn.store.held import Served
from onlearn.store.lessons import Lessons
from onlearn.store.targets import Array, Targets


class Clustering(Unsupervised):
    taught_as, abilities = "cluster", frozenset({"observe", "cluster"})
    recommends = ("communities",)

    def __init__(self) -> None:
        super().__init__()
        self.metrics = Unscored()

    def read_targets(self, ys: Samples, nil: bool) -> Targets:
        raise Unsupported(
            "a model that clusters takes no labels; `observe` teaches it, and `name_cluster` labels a "
            "cluster's members in a classifier"
        )

    def numbered(self, lessons: Lessons) -> Numbered:
        if lessons.targets.names or lessons.targets.values is not None or lessons.replaced is not None:
            raise Damaged("a row does not fit the model")
        return Numbered(np.full(len(lessons), np.nan), None, [], observed=lessons.targets.unlabelled())

    def target_of(self, number: float) -> int | None:
        return int(-2 - number) if number < OBSERVED else None

    def cluster_in(self, request: NameClusterRequest) -> int:
        return request.cluster

    def predictions(self, question: Question, visible: Callable[[], Array | None]) -> PredictionBuilder:
        return _Memberships(question.holds)

    def held_prediction(self, served: Served) -> Prediction:
        return {"label": None if served.value is None else int(served.value)}

    def has_learned(self, target: Any) -> bool | None:
        return False


class _Memberships(PredictionBuilder):
    def __init__(self, holds: bool) -> None:
        super().__init__()
        self._holds = holds

    def _add(self, scores: Floats) -> None:
        answers = answers_in(scores)
        self.best += [None if each is None else int(each) for each in answers]
        if self._holds:
            self.served += [Served(value=each) for each in answers]

    def _singles(self) -> list[Prediction]:
        return [{"label": cluster} for cluster in self.best]

    def _batch(self) -> Predictions:
        return {"labels": self.best}


class Unscored:
    """There is no truth to score an answer against."""

    memory = 0

    def record(self, scores: Floats, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        pass

    def correct(self, old: Known, target: float, seq: int, outcome: Floats) -> None:
        pass

    def report(self, names: list[Label], shown: list[int]) -> dict[str, Any]:
        return {"scored": 0}

    def brief(self) -> dict[str, float | None]:
        return {}

    def state(self) -> State:
        return {}

    def restore(self, state: Any, labels: int) -> None:
        pass
