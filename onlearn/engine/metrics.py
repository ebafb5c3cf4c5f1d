"""Scores each prediction that was made before its label was learned."""

import math
from collections import Counter
from typing import Any

import numpy as np

from onlearn.engine.saved import require, saved_array
from onlearn.sdk import Floats, Integers, State, kernel
from onlearn.store.lessons import Array
from onlearn.wire.requests import Label

RECENT = 250
# The ranking of two labels is kept as a histogram of log-odds, so that its size stays fixed.
_BINS, _LOG_ODDS_RANGE = 1024, 16.0
_LEAST_PROBABILITY = 1e-15
_LARGEST_ERROR = 1e140
_USUAL_ERROR_MEMORY = 2000

_SCORED, _MAJORITY_HITS, _REPEAT_HITS, _LOSS, _LOSS_SCORED, _LAST, _MAJORITY = range(7)
_SEEN, _PREDICTED, _HIT = range(3)


@kernel
def _tally(
    scores: Floats,
    targets: Floats,
    served: Floats,
    predicted: Integers,
    misses: Floats,
    totals: Floats,
    per_label: Integers,
    recent: Integers,
    ranking: Integers,
) -> None:
    """Where `served` is NaN the prediction is the best of `scores`, and is written to `predicted`."""
    for i in range(len(targets)):
        target = int(targets[i])
        probability = served[i]
        if math.isnan(probability):
            predicted[i] = scores[i].argmax() if scores.shape[1] else -1
            probability = scores[i, target] if target < scores.shape[1] else -1.0
        guess = predicted[i]
        misses[i] = guess != target

        slot = int(totals[_SCORED]) % RECENT
        recent[slot, 0], recent[slot, 1] = target, guess
        if totals[_SCORED]:
            totals[_MAJORITY_HITS] += target == totals[_MAJORITY]
            totals[_REPEAT_HITS] += target == totals[_LAST]
        totals[_SCORED] += 1
        totals[_LAST] = target
        per_label[target, _SEEN] += 1
        if per_label[target, _SEEN] > per_label[int(totals[_MAJORITY]), _SEEN]:
            totals[_MAJORITY] = target
        if guess >= 0:
            per_label[guess, _PREDICTED] += 1
            per_label[guess, _HIT] += guess == target

        # A label that the model had never met had no probability to judge.
        if probability >= 0:
            probability = min(max(probability, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
            totals[_LOSS] -= math.log(probability)
            totals[_LOSS_SCORED] += 1
            if len(ranking):
                log_odds = math.log(probability / (1 - probability)) * (1 if target else -1)
                place = int((log_odds / _LOG_ODDS_RANGE + 1) * _BINS / 2)
                ranking[target, min(max(place, 0), _BINS - 1)] += 1


class LabelMetrics:
    def __init__(self) -> None:
        self._totals = np.zeros(7)
        self._per_label = np.zeros((0, 3), np.int64)
        self._recent = np.zeros((RECENT, 2), np.int64)
        self._ranking = np.zeros((0, _BINS), np.int64)

    @property
    def memory(self) -> int:
        return self._per_label.nbytes + self._recent.nbytes + self._ranking.nbytes

    def grow(self, labels: int) -> None:
        self._per_label = np.pad(self._per_label, ((0, labels - len(self._per_label)), (0, 0)))
        self._ranking = np.zeros((2 if labels == 2 else 0, _BINS), np.int64)

    def record(
        self, scores: Floats, targets: Floats, served: Floats, predicted: Array, misses: Floats
    ) -> None:
        _tally(
            scores,
            targets,
            served,
            predicted,
            misses,
            self._totals,
            self._per_label,
            self._recent,
            self._ranking,
        )

    def report(self, names: list[Label], shown: list[int]) -> dict[str, Any]:
        """Only the labels numbered in `shown` are named."""
        totals = self._totals.tolist()
        scored = totals[_SCORED]
        truths, guesses = self._recent[: int(scored)].T
        recent = np.stack(
            [
                np.bincount(some, minlength=len(names))
                for some in (truths, guesses[guesses >= 0], truths[truths == guesses])
            ],
            axis=1,
        )
        pairs = Counter(zip(truths.tolist(), guesses.tolist(), strict=True))
        named = set(shown)
        return {
            "scored": int(scored),
            "accuracy": _ratio(self._per_label[:, _HIT].sum(), scored),
            "recent_accuracy": _ratio((truths == guesses).sum(), len(truths)),
            "majority_accuracy": _ratio(totals[_MAJORITY_HITS], scored),
            "no_change_accuracy": _ratio(totals[_REPEAT_HITS], scored),
            "log_loss": _ratio(totals[_LOSS], totals[_LOSS_SCORED]),
            "labels": [
                {
                    "label": names[number],
                    "precision": _ratio(ever[_HIT], ever[_PREDICTED]),
                    "recall": _ratio(ever[_HIT], ever[_SEEN]),
                    "recent_precision": _ratio(lately[_HIT], lately[_PREDICTED]),
                    "recent_recall": _ratio(lately[_HIT], lately[_SEEN]),
                }
                for number, ever, lately in zip(
                    shown, self._per_label[shown].tolist(), recent[shown].tolist(), strict=True
                )
            ],
            "recent_confusion": [
                (names[truth], names[guess], count)
                for (truth, guess), count in sorted(pairs.items())
                if truth in named and guess in named
            ],
            **(self._ranking_report(names) if len(names) == len(shown) == 2 else {}),
        }

    def brief(self) -> dict[str, float | None]:
        """Safe to call while the model learns."""
        totals = self._totals.tolist()
        truths, guesses = self._recent[: int(totals[_SCORED])].T
        return {
            "recent_accuracy": _ratio((truths == guesses).sum(), len(truths)),
            "recent_mae": None,
            "majority_accuracy": _ratio(totals[_MAJORITY_HITS], totals[_SCORED]),
            "no_change_accuracy": _ratio(totals[_REPEAT_HITS], totals[_SCORED]),
        }

    def _ranking_report(self, names: list[Label]) -> dict[str, Any]:
        if isinstance(names[0], str):
            positive = int(self._per_label[1, _SEEN] <= self._per_label[0, _SEEN])
        else:
            positive = int(int(names[1]) > int(names[0]))
        # From the most confidently positive downwards.
        ranking = self._ranking[:, ::-1] if positive else self._ranking
        hits, misses = ranking[positive].astype(float), ranking[1 - positive].astype(float)
        above = hits.cumsum()
        precision = above / np.maximum(above + misses.cumsum(), 1)
        return {
            "positive": names[positive],
            "auc": _ratio((misses * (above - hits / 2)).sum(), hits.sum() * misses.sum()),
            "average_precision": _ratio((hits * precision).sum(), hits.sum()),
        }

    def state(self) -> State:
        return {
            "totals": self._totals,
            "per_label": self._per_label,
            "recent": self._recent,
            "ranking": self._ranking,
        }

    def restore(self, state: Any, labels: int) -> None:
        self._totals = saved_array(state, "totals", np.float64, 7)
        self._per_label = saved_array(state, "per_label", np.int64, labels, 3)
        self._recent = saved_array(state, "recent", np.int64, RECENT, 2)
        self._ranking = saved_array(state, "ranking", np.int64, 2 if labels == 2 else 0, _BINS)
        bound = max(labels, 1)
        require(
            ((self._totals >= 0) & (self._totals < 2**53)).all() and self._totals[_MAJORITY] < bound,
            "metrics",
        )
        require(((self._recent >= [0, -1]) & (self._recent < bound)).all(), "metrics")
        require(labels or not self._totals.any(), "metrics")


@kernel
def _tally_errors(
    scores: Floats,
    targets: Floats,
    served: Floats,
    predicted: Floats,
    misses: Floats,
    totals: Floats,
    recent: Floats,
) -> None:
    """A miss is an error of over twice the usual one, which no single absurd value can move far."""
    for i in range(len(targets)):
        if math.isnan(served[i]):
            predicted[i] = scores[i, 0] if scores.shape[1] else math.nan
        if not math.isnan(predicted[i]):
            error = min(abs(predicted[i] - targets[i]), _LARGEST_ERROR)
            recent[int(totals[0]) % RECENT] = error
            totals[0] += 1
            totals[1] += error
            totals[2] += error * error
            misses[i] = error > 2 * totals[3]
            counted = min(error, 10 * totals[3]) if totals[3] else error
            totals[3] += (counted - totals[3]) * max(4 / (3 + totals[0]), 1 / _USUAL_ERROR_MEMORY)


class ValueMetrics:
    memory = 8 * RECENT

    def __init__(self) -> None:
        # How many were scored, the sums of their errors and squared errors, and the usual error.
        self._totals = np.zeros(4)
        self._recent = np.zeros(RECENT)

    def grow(self, labels: int) -> None:
        """Regression has nothing per label."""

    def record(
        self, scores: Floats, targets: Floats, served: Floats, predicted: Array, misses: Floats
    ) -> None:
        _tally_errors(scores, targets, served, predicted, misses, self._totals, self._recent)

    def report(self, names: list[Label], shown: list[int]) -> dict[str, Any]:
        scored, errors, squares, _ = self._totals.tolist()
        return {
            "scored": int(scored),
            "mae": _ratio(errors, scored),
            "rmse": math.sqrt(squares / scored) if scored else None,
            "recent_mae": _ratio(self._recent.sum(), min(scored, RECENT)),
        }

    def brief(self) -> dict[str, float | None]:
        accuracies = dict.fromkeys(("recent_accuracy", "majority_accuracy", "no_change_accuracy"))
        return {**accuracies, "recent_mae": _ratio(self._recent.sum(), min(self._totals[0], RECENT))}

    def state(self) -> State:
        return {"totals": self._totals, "recent": self._recent}

    def restore(self, state: Any, labels: int) -> None:
        self._totals = saved_array(state, "totals", np.float64, 4)
        self._recent = saved_array(state, "recent", np.float64, RECENT)
        require((self._totals >= 0).all() and self._totals[0] < 2**53, "metrics")


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
