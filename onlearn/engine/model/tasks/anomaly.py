"""The task `anomaly`. A value of `v` says that one normal sample in `10ᵛ` is as strange.

A target, which few samples have, is true for an anomaly and false for a normal sample.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from onlearn.engine.model.ids import OBSERVED, Known
from onlearn.engine.model.metrics import CHANCE, GUESS, area_under_curve
from onlearn.engine.model.predictions import PredictionBuilder, Question
from onlearn.engine.model.saved import require, saved_array
from onlearn.engine.model.tasks.task import Numbered
from onlearn.engine.model.tasks.unsupervised import Unsupervised, answers_in
from onlearn.protocol.errors import Invalid
from onlearn.protocol.operations.samples import Prediction, Predictions
from onlearn.protocol.requests import Label
from onlearn.sdk import Floats, Integers, Samples, State
from onlearn.store.errors import Damaged
from onlearn.store.held import Served
from onlearn.store.lessons import Lessons
from onlearn.store.targets import Array, Targets

_BINS, _BINS_PER_UNIT = 512, 64


class Anomaly(Unsupervised):
    taught_as, abilities = "anomaly", frozenset({"observe", "detect"})
    recommends, ranks_queue = ("outliers",), True
    false_alarms: ClassVar[float] = 0.01

    def __init__(self) -> None:
        super().__init__()
        self.metrics = AnomalyMetrics()

    def read_targets(self, ys: Samples, nil: bool) -> Targets:
        given = ys.tolist() if isinstance(ys, np.ndarray) else ys
        for index, y in enumerate(given):
            if not ((y is None and nil) or (type(y) in (bool, int) and y in (0, 1))):
                raise Invalid(
                    "`y` is true for an anomaly and false for a normal sample; `observe` needs no `y`",
                    index=index,
                )
        return Targets.of([None if y is None else bool(y) for y in given])

    def numbered(self, lessons: Lessons) -> Numbered:
        replaced = None if lessons.replaced is None else _numbers(lessons.replaced)
        return Numbered(_numbers(lessons.targets), replaced, [], observed=lessons.targets.unlabelled())

    def target_of(self, number: float) -> bool | float | None:
        return bool(number) if number >= 0 else -2 - number if number < OBSERVED else None

    def predictions(self, question: Question, visible: Callable[[], Array | None]) -> PredictionBuilder:
        rate = question.request.false_alarms or question.options.false_alarms or self.false_alarms
        return _Verdicts(question.holds, rate)

    def held_prediction(self, served: Served) -> Prediction:
        return {"value": served.value}

    def urgency(self, served: Served) -> float:
        """The strangest are the ones to look at."""
        return (min(served.value or 0.0, 10) / 10) ** 4

    def _is_sound(self, known: Floats) -> bool:
        _, targets, _, guesses, *_ = known.T
        is_target = np.isin(targets, (OBSERVED, 0, 1)) | np.isnan(targets)
        return super()._is_sound(known) and bool(is_target.all()) and not (guesses > -2).any()


def _numbers(targets: Targets) -> Floats:
    if targets.values is not None or any(type(name) is not bool for name in targets.names):
        raise Damaged("a row does not fit the model")
    table = np.array([*targets.names, np.nan], np.float64)
    return np.full(len(targets), np.nan) if targets.codes is None else table.take(targets.codes)


class _Verdicts(PredictionBuilder):
    def __init__(self, holds: bool, false_alarms: float) -> None:
        super().__init__()
        self._holds, self._least = holds, -math.log10(false_alarms)
        self._anomalous: list[bool] = []

    def _add(self, scores: Floats) -> None:
        self.best += (values := answers_in(scores))
        self._anomalous += (scores[:, 0] > self._least).tolist() if scores.size else [False] * len(scores)
        if self._holds:
            self.served += [Served(value=value) for value in values]

    def _singles(self) -> list[Prediction]:
        return [
            {"value": value, "anomalous": each}
            for value, each in zip(self.best, self._anomalous, strict=True)
        ]

    def _batch(self) -> Predictions:
        return {"values": self.best, "anomalous": self._anomalous}


class AnomalyMetrics:
    """How well the values rank the samples that were given a target."""

    memory = 16 * _BINS

    def __init__(self) -> None:
        self._ranking = np.zeros((2, _BINS), np.int64)

    def _count(self, target: float, guess: float, times: int) -> None:
        if target >= 0 and not math.isnan(guess):
            place = int(target), int(min((-2 - guess) * _BINS_PER_UNIT, _BINS - 1))
            self._ranking[place] = max(self._ranking[place] + times, 0)

    def record(self, scores: Floats, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        for target, value, outcome in zip(targets.tolist(), answers_in(scores), outcomes, strict=True):
            if math.isnan(outcome[CHANCE]):
                outcome[GUESS] = math.nan if value is None else -2 - value
            self._count(target, outcome[GUESS], 1)

    def correct(self, old: Known, target: float, seq: int, outcome: Floats) -> None:
        self._count(old.target, old.guess, -1)
        self._count(target, old.guess, 1)
        outcome[GUESS] = old.guess

    def report(self, names: list[Label], shown: list[int]) -> dict[str, Any]:
        normal, anomalies = self._ranking[:, ::-1].astype(float)
        return {"scored": int(self._ranking.sum()), "auc": area_under_curve(anomalies, normal)}

    def brief(self) -> dict[str, float | None]:
        return {}

    def state(self) -> State:
        return {"ranking": self._ranking}

    def restore(self, state: Any, labels: int) -> None:
        self._ranking = saved_array(state, "ranking", np.int64, 2, _BINS)
        require(((self._ranking >= 0) & (self._ranking < 2**53)).all(), "metrics")
