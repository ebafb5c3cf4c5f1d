"""The tasks of one user's private part of a model.

Their metrics are whole numbers that add up over users, so a forgotten user's leave the sum exactly. They
raise no alarms, whose state could not lose a user again.
"""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from onlearn.engine.model.drift.watch import Findings, Watch
from onlearn.engine.model.error_rates import ErrorRates
from onlearn.engine.model.ids import Known
from onlearn.engine.model.labels import Labels, is_label
from onlearn.engine.model.metrics import (
    CERTAINTY,
    CHANCE,
    GUESS,
    LEAST_PROBABILITY,
    MISS,
    LabelMetrics,
    chance_of_others,
)
from onlearn.engine.model.private_labels import PrivateLabels
from onlearn.engine.model.saved import require, saved_array
from onlearn.engine.model.tasks.classification import Classification
from onlearn.engine.model.tasks.task import Task
from onlearn.engine.model.tasks.transcription import Transcription
from onlearn.protocol.requests import Label
from onlearn.protocol.texts import TextErrors
from onlearn.sdk import Features, Floats, Integers, State
from onlearn.store.lessons import UNSEEN
from onlearn.store.targets import Array

# A log loss is kept in these units.
_LOSS_UNIT = 2.0**-24


class PrivateTask(Task):
    @abstractmethod
    def sums(self) -> list[int]:
        """Of its metrics."""

    @abstractmethod
    def overall(self, sums: list[int]) -> dict[str, Any]:
        """The shared task's figures, with these `sums` of all users added."""

    def catch_up(self, anew: bool) -> Array | None:
        """With the shared labels. If those have grown, or `anew`, it returns each label's new number."""
        return None

    @abstractmethod
    def reopen(self, state: Any) -> Array:
        """Takes `state` into a new task, and returns the new number of each column that it had."""


def private_task(shared: Task) -> PrivateTask | None:
    """None for a task that has none."""
    if type(shared) is Classification:
        return PrivateClassification(shared)
    return PrivateTranscription(shared) if type(shared) is Transcription else None


class PrivateClassification(Classification, PrivateTask):
    labels: PrivateLabels

    def __init__(self, shared: Classification) -> None:
        Task.__init__(self)
        self._shared, self.labels, self.watch = shared, PrivateLabels(shared.labels), _Unwatched()
        self.metrics = self._sums = _LabelSums(self.labels)
        self.outputs = len(self.labels)

    def take_back(self, number: float) -> bool:
        """The first release may have evicted the lesson, with its label."""
        return math.isnan(number) or super().take_back(number)

    def is_same(self, target: Any, other: Any) -> bool:
        """True is not 1, and a user's labels may be older than the shared ones' kind."""
        return type(target) is type(other) and super().is_same(target, other)

    def add_output(self, target: Any) -> None:
        self.labels.extend([target])
        self.outputs += 1

    def sums(self) -> list[int]:
        return self._sums.totals

    def overall(self, sums: list[int]) -> dict[str, Any]:
        scored, hits, loss, loss_scored = self._shared.metrics.sums()
        return _label_figures(
            scored + sums[0], hits + sums[1], loss + sums[2] * _LOSS_UNIT, loss_scored + sums[3]
        )

    def catch_up(self, anew: bool) -> Array | None:
        labels = self.labels
        return (
            self._lay_out(labels.first_own, labels.own, labels.counts) if anew or labels.is_behind else None
        )

    def state(self) -> State:
        labels, taught = self.labels, np.flatnonzero(self.labels.counts)
        counts = np.column_stack([taught, labels.counts[taught]])
        return {"first_own": labels.first_own, "own": labels.own, "counts": counts, **self._sums.state()}

    def reopen(self, state: Any) -> Array:
        first_own, own = state.get("first_own"), state.get("own")
        require(type(first_own) is int and 0 <= first_own <= self.outputs and type(own) is list, "labels")
        require(all(map(is_label, own)) and len(set(map(repr, own))) == len(own), "labels")
        taught, some = saved_array(state, "counts", np.int64, None, 2).T
        require(((taught >= 0) & (taught < first_own + len(own))).all(), "labels")
        counts = np.zeros(first_own + len(own), np.int64)
        counts[taught] = some
        self._sums.restore(state, 0)
        return self._lay_out(first_own, own, counts)

    def _lay_out(self, first_own: int, own: list[Label], counts: Array) -> Array:
        numbers = self.labels.catch_up(first_own, own, counts)
        self.outputs = len(self.labels)
        return numbers


class PrivateTranscription(Transcription, PrivateTask):
    def __init__(self, shared: Transcription) -> None:
        Task.__init__(self)
        self._shared, self.watch, self.outputs = shared, _Unwatched(), 1
        self.metrics = self._rates = ErrorRates()

    def sums(self) -> list[int]:
        return self._rates.sums()

    def overall(self, sums: list[int]) -> dict[str, Any]:
        assert isinstance(self._shared.metrics, ErrorRates)
        *errors, scored = map(sum, zip(self._shared.metrics.sums(), sums, strict=True))
        return {"scored": scored, **TextErrors(*errors).rates()}

    def state(self) -> State:
        return self._rates.state()

    def reopen(self, state: Any) -> Array:
        self._rates.restore(state, 0)
        return np.zeros(1, np.int64)


class _Unwatched(Watch):
    def __init__(self) -> None:
        self._parts, self.findings = {}, Findings()

    def observe(self, features: Features | None, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        pass


class _LabelSums(LabelMetrics):
    """The four `sums` of its base class, and nothing else."""

    def __init__(self, labels: Labels) -> None:
        self._labels, self.totals = labels, [0, 0, 0, 0]

    @property
    def memory(self) -> int:
        return 0

    def record(self, scores: Floats, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        for row, target, outcome in zip(scores, map(int, targets.tolist()), outcomes, strict=True):
            if math.isnan(outcome[CHANCE]):
                best = int(row.argmax()) if len(row) else -1
                outcome[GUESS], outcome[CERTAINTY] = best, row[best] if len(row) else 0.0
                outcome[CHANCE] = row[target] if target < len(row) else UNSEEN
            outcome[MISS] = outcome[GUESS] != target
            self._count(target, outcome[GUESS], outcome[CHANCE], 1)

    def correct(self, old: Known, target: float, seq: int, outcome: Floats) -> None:
        self._count(old.target, old.guess, old.chance, -1)
        if not math.isnan(target):
            left = chance_of_others(old, len(self._labels))
            chance = old.certainty if target == old.guess else UNSEEN if old.guess < 0 else left
            outcome[:MISS] = old.guess, chance, old.certainty
            self._count(target, old.guess, chance, 1)

    def report(self, names: list[Label], shown: list[int]) -> dict[str, Any]:
        scored, hits, loss, loss_scored = self.totals
        return _label_figures(scored, hits, loss * _LOSS_UNIT, loss_scored)

    def state(self) -> State:
        return {"sums": np.array(self.totals, np.int64)}

    def restore(self, state: Any, labels: int) -> None:
        self.totals = saved_array(state, "sums", np.int64, 4).tolist()
        require(all(abs(total) < 2**53 for total in self.totals), "metrics")

    def _count(self, target: float, guess: float, chance: float, times: int) -> None:
        loss = round(-math.log(min(max(chance, LEAST_PROBABILITY), 1.0)) / _LOSS_UNIT) if chance >= 0 else 0
        added = 1, int(guess == target), loss, int(chance >= 0)
        self.totals = [total + times * more for total, more in zip(self.totals, added, strict=True)]


def _label_figures(scored: float, hits: float, loss: float, loss_scored: float) -> dict[str, Any]:
    return {
        "scored": int(scored),
        "accuracy": hits / scored if scored else None,
        "log_loss": loss / loss_scored if loss_scored else None,
    }
