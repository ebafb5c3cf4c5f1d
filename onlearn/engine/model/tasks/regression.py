"""The task `regress`: a target is a finite number, and a sample's one score is the predicted value."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from onlearn.engine.model.drift.watch import ValueWatch
from onlearn.engine.model.metrics import GUESS, ValueMetrics
from onlearn.engine.model.parse_batch import read_floats
from onlearn.engine.model.predictions import PredictionBuilder, Question, Scores
from onlearn.engine.model.tasks.intervals import RecentErrors, spreads_in
from onlearn.engine.model.tasks.task import Numbered, Task
from onlearn.protocol.errors import Invalid
from onlearn.protocol.operations.samples import Prediction, Predictions
from onlearn.sdk import BadState, Floats, Samples, State
from onlearn.sdk._pipeline.scaling import TargetScale
from onlearn.store.errors import Damaged
from onlearn.store.held import Served
from onlearn.store.lessons import Lessons
from onlearn.store.targets import ABSENT, GIVEN, UNLABELLED, Array, Targets


class Regression(Task):
    taught_as, abilities = "regress", frozenset({"regress"})
    score_range, no_guess = (-sys.float_info.max, sys.float_info.max), math.nan

    def __init__(self) -> None:
        super().__init__()
        self.metrics, self.watch, self._mean = ValueMetrics(), ValueWatch(), TargetScale()
        self._errors = RecentErrors()

    def read_targets(self, ys: Samples, nil: bool) -> Targets:
        values = read_floats(ys, "y")
        states = np.array([ABSENT if y is None else GIVEN for y in ys], np.uint8) if nil else None
        bad = ~np.isfinite(values)
        if (bad := bad if states is None else bad & (states == GIVEN)).any():
            raise Invalid("this model regresses, so `y` must be a finite number", index=int(bad.argmax()))
        return Targets(values=values, states=states)

    def new_outputs(self, targets: Targets) -> int:
        return 1 - self.outputs

    def numbered(self, lessons: Lessons) -> Numbered:
        growing = [] if self.outputs else np.flatnonzero(lessons.targets.present())[:1].tolist()
        return Numbered(
            _values(lessons.targets), None if lessons.replaced is None else _values(lessons.replaced), growing
        )

    def number_of(self, target: Any) -> int | None:
        return 0 if self.outputs else None

    def target_of(self, number: float) -> float | None:
        return None if math.isnan(number) else number

    def count(self, numbers: Floats) -> None:
        self._mean.apply(numbers, learn=True)

    def observe(
        self, scores: Floats, targets: Floats, outcomes: Floats, remarks: Mapping[str, Sequence[Any]]
    ) -> None:
        spreads = spreads_in(remarks, len(targets)) if scores.size else None
        # A late label is held against what was served, unless the learner allows for the distance itself.
        self._errors.add(targets, outcomes[:, GUESS] if spreads is None else scores[:, 0], spreads)

    def prior(self) -> Floats | None:
        return self._mean.mean()

    def guess(self, scores: Floats) -> float:
        return float(scores[0])

    def stored_guesses(self, guesses: Floats) -> Array:
        return guesses.copy()

    def guess_of(self, stored: Any) -> float:
        return float(stored)

    def predictions(self, question: Question, visible: Callable[[], Array | None]) -> PredictionBuilder:
        return _ValuePredictions(question.holds, self._errors, getattr(question.request, "interval", None))

    def served_for(self, served: Served, target: Any) -> tuple[Any, float]:
        return math.nan if served.value is None else served.value, 0.0

    def served_before(self, lessons: Lessons, index: int) -> Served:
        assert lessons.predicted is not None
        return Served(value=self.target_of(float(lessons.predicted[index])))

    def held_prediction(self, served: Served) -> Prediction:
        return {"value": served.value}

    @property
    def memory(self) -> int:
        return super().memory + self._errors.memory

    def state(self) -> State:
        return {**super().state(), "mean_target": self._mean.state(), "errors": self._errors.state()}

    def restore(self, state: State, known: Floats) -> None:
        super().restore(state, known)
        self._errors.restore(state.get("errors"))
        try:
            self._mean.restore(state, "mean_target")
        except BadState:
            raise Damaged("a snapshot's mean target is malformed") from None


def _values(targets: Targets) -> Floats:
    if targets.codes is not None or (targets.states is not None and UNLABELLED in targets.states):
        raise Damaged("a row does not fit the model")
    return np.full(len(targets), np.nan) if targets.values is None else targets.values.copy()


class _ValuePredictions(PredictionBuilder):
    def __init__(self, holds: bool, errors: RecentErrors, coverage: float | None) -> None:
        super().__init__()
        self._holds, self._errors, self._coverage = holds, errors, coverage
        self._intervals: list[tuple[float, float] | None] = []

    def add(self, scores: Scores) -> None:
        super().add(scores)
        count = len(scores.values)
        if self._coverage and scores.values.size:
            spreads = spreads_in(scores.extras, count)
            self._intervals += self._errors.around(scores.values[:, 0], spreads, self._coverage)
        elif self._coverage:
            self._intervals += [None] * count

    def _add(self, scores: Floats) -> None:
        values = scores[:, 0].tolist() if scores.size else [None] * len(scores)
        self.best += values
        if self._holds:
            self.served += [Served(value=value) for value in values]

    def _singles(self) -> list[Prediction]:
        if not self._coverage:
            return [{"value": value} for value in self.best]
        return [
            {"value": value, "interval": each} for value, each in zip(self.best, self._intervals, strict=True)
        ]

    def _batch(self) -> Predictions:
        return (
            {"values": self.best, "intervals": self._intervals} if self._coverage else {"values": self.best}
        )
