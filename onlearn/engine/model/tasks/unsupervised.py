"""What the tasks share that learn without labels. A sample's one score is its answer, or below 0 for none."""

import math
import sys
from typing import Any

import numpy as np

from onlearn.engine.model.drift.watch import Watch
from onlearn.engine.model.tasks.task import Task
from onlearn.sdk import Features, Floats, Integers
from onlearn.store.held import Served
from onlearn.store.lessons import Lessons
from onlearn.store.targets import Array


class Unwatched(Watch):
    """With hardly any labels there is no error to watch."""

    def observe(self, features: Features | None, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        pass


class Unsupervised(Task):
    """A guess is −2 less the answer, where the number of no target is."""

    score_range, no_guess = (-1.0, sys.float_info.max), math.nan

    def __init__(self) -> None:
        super().__init__()
        self.watch, self.outputs = Unwatched(), 1

    def new_outputs(self, targets: Any) -> int:
        return 0

    def number_of(self, target: Any) -> int | None:
        return 0

    def count(self, numbers: Floats) -> None:
        """No answer depends on how often a target came."""

    def prior(self) -> Floats | None:
        return None

    def guess(self, scores: Floats) -> float:
        return float(self.guesses(scores[None])[0])

    def guesses(self, scores: Floats) -> Floats:
        return np.where(scores[:, 0] < 0, np.nan, -2 - scores[:, 0])

    def stored_guesses(self, guesses: Floats) -> Array:
        return guesses.copy()

    def guess_of(self, stored: Any) -> float:
        return float(stored) if -math.inf < stored <= -2 else math.nan

    def served_for(self, served: Served, target: Any) -> tuple[Any, float]:
        return math.nan if served.value is None else -2 - served.value, 0.0

    def served_before(self, lessons: Lessons, index: int) -> Served:
        assert lessons.predicted is not None
        guess = self.guess_of(lessons.predicted[index].item())
        return Served(value=None if math.isnan(guess) else -2 - guess)

    def _is_sound(self, known: Floats) -> bool:
        return self.outputs == 1 and not len(self.labels)


def answers_in(scores: Floats) -> list[float | None]:
    if not scores.size:
        return [None] * len(scores)
    answers: list[float | None] = scores[:, 0].tolist()
    for index in np.flatnonzero(scores[:, 0] < 0).tolist():
        answers[index] = None
    return answers
