"""Scores each prediction that was made before its label was learned."""

import math
from collections import Counter
from typing import Any, Protocol

import numpy as np

from onlearn.engine.model.ids import Known
from onlearn.engine.model.saved import require, saved_array
from onlearn.protocol.requests import Label
from onlearn.sdk import Floats, Integers, State, inline_kernel, kernel
from onlearn.store.lessons import UNSEEN

RECENT = 250
# The ranking of two labels is kept as a histogram of log-odds, so that its size stays fixed.
_BINS, _LOG_ODDS_RANGE = 1024, 16.0
LEAST_PROBABILITY = 1e-15
_LARGEST_ERROR = 1e140
_USUAL_ERROR_MEMORY = 2000

_SCORED, _MAJORITY_HITS, _REPEAT_HITS, _LOSS, _LOSS_SCORED, _LAST, _MAJORITY = range(7)
# The entries that the recent ones have had, and the first seq in the ranking.
_TURNS, _RANKED_FROM, _TOTALS = range(7, 10)
# Of a recent entry, whose seq is 0 while it is empty.
_TRUTH, _GUESS, _SEQ = range(3)
_SEEN, _PREDICTED, _HIT = range(3)
# The columns of an array of outcomes, with a row per lesson, as in `Known`. A miss is 1, 0, or NaN for none.
GUESS, CHANCE, CERTAINTY, MISS, OUTCOME = range(5)


@kernel
def log_odds_of(target: int, chance: float) -> float:
    """Of label 1 among two."""
    chance = min(max(chance, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
    return math.log(chance / (1 - chance)) * (1 if target else -1)


@kernel
def bin_of(log_odds: float, bins: int) -> int:
    return min(max(int((log_odds / _LOG_ODDS_RANGE + 1) * bins / 2), 0), bins - 1)


@inline_kernel
def _count(
    totals: Floats,
    per_label: Integers,
    ranking: Integers,
    seq: int,
    target: int,
    guess: int,
    chance: float,
    times: int,
) -> None:
    """With `times` −1 it takes an earlier count back."""
    if totals[_SCORED]:
        totals[_MAJORITY_HITS] = max(totals[_MAJORITY_HITS] + times * (target == totals[_MAJORITY]), 0.0)
    totals[_SCORED] = max(totals[_SCORED] + times, 0.0)
    per_label[target, _SEEN] += times
    if per_label[target, _SEEN] > per_label[int(totals[_MAJORITY]), _SEEN]:
        totals[_MAJORITY] = target
    if guess >= 0:
        per_label[guess, _PREDICTED] += times
        per_label[guess, _HIT] += times * (guess == target)
    # A label that the model had never met had no probability to judge.
    if chance >= 0:
        loss = -math.log(min(max(chance, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY))
        totals[_LOSS] = max(totals[_LOSS] + times * loss, 0.0)
        totals[_LOSS_SCORED] = max(totals[_LOSS_SCORED] + times, 0.0)
        if len(ranking):
            if times > 0 and not totals[_RANKED_FROM]:
                totals[_RANKED_FROM] = seq
            if 0 < totals[_RANKED_FROM] <= seq:
                ranking[target, bin_of(log_odds_of(target, chance), _BINS)] += times


@inline_kernel
def _tally(
    scores: Floats,
    targets: Floats,
    seqs: Integers,
    outcomes: Floats,
    totals: Floats,
    per_label: Integers,
    recent: Integers,
    ranking: Integers,
) -> None:
    """Where an outcome has no chance yet, the prediction is the best of `scores`."""
    for i in range(len(targets)):
        target = int(targets[i])
        if math.isnan(outcomes[i, CHANCE]):
            best = scores[i].argmax() if scores.shape[1] else -1
            outcomes[i, GUESS], outcomes[i, CERTAINTY] = best, scores[i, best] if best >= 0 else 0.0
            outcomes[i, CHANCE] = scores[i, target] if target < scores.shape[1] else UNSEEN
        guess = int(outcomes[i, GUESS])
        outcomes[i, MISS] = guess != target
        slot = int(totals[_TURNS]) % RECENT
        recent[slot, _TRUTH], recent[slot, _GUESS], recent[slot, _SEQ] = target, guess, seqs[i]
        totals[_REPEAT_HITS] += totals[_TURNS] > 0 and target == totals[_LAST]
        totals[_TURNS] += 1
        totals[_LAST] = target
        _count(totals, per_label, ranking, seqs[i], target, guess, outcomes[i, CHANCE], 1)


def chance_of_others(old: Known, labels: int) -> float:
    """Two probabilities are kept. The other labels share the rest evenly, which among two is exact."""
    kept = [old.certainty] if old.guess == old.target or old.chance < 0 else [old.certainty, old.chance]
    return max(1 - sum(kept), 0.0) / max(labels - len(kept), 1)


class Metrics(Protocol):
    @property
    def memory(self) -> int: ...

    def record(self, scores: Floats, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        """Completes the lessons' `outcomes`."""

    def correct(self, old: Known, target: float, seq: int, outcome: Floats) -> None:
        """Scores the prediction that `old` had against another target, or against none if that is NaN."""

    def report(self, names: list[Label], shown: list[int]) -> dict[str, Any]: ...

    def brief(self) -> dict[str, float | None]: ...

    def state(self) -> State: ...

    def restore(self, state: Any, labels: int) -> None: ...


class LabelMetrics:
    def __init__(self) -> None:
        self._totals = np.zeros(_TOTALS)
        self._per_label = np.zeros((0, 3), np.int64)
        self._recent = np.zeros((RECENT, 3), np.int64)
        self._ranking = np.zeros((0, _BINS), np.int64)

    @property
    def memory(self) -> int:
        return self._per_label.nbytes + self._recent.nbytes + self._ranking.nbytes

    def grow(self, labels: int) -> None:
        self._per_label = np.pad(self._per_label, ((0, labels - len(self._per_label)), (0, 0)))
        self._ranking = np.zeros((2 if labels == 2 else 0, _BINS), np.int64)

    def record(self, scores: Floats, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        _tally(scores, targets, seqs, outcomes, self._totals, self._per_label, self._recent, self._ranking)

    def correct(self, old: Known, target: float, seq: int, outcome: Floats) -> None:
        sums, guess = (self._totals, self._per_label, self._ranking), int(old.guess)
        _count(*sums, int(old.seq), int(old.target), guess, old.chance, -1)
        slots = np.flatnonzero(self._recent[:, _SEQ] == old.seq)
        self._recent[slots] = 0
        if math.isnan(target):
            return
        chance = old.certainty if target == guess else self._left_for_others(old)
        outcome[:MISS] = guess, chance, old.certainty
        _count(*sums, seq, int(target), guess, chance, 1)
        # A mistake that comes to light late is news too.
        self._recent[slots[0] if len(slots) else int(self._totals[_TURNS]) % RECENT] = target, guess, seq
        self._totals[_TURNS] += not len(slots)

    def _left_for_others(self, old: Known) -> float:
        left = chance_of_others(old, len(self._per_label))
        if old.guess < 0 or (left == 0 and old.seq < (self._totals[_RANKED_FROM] or math.inf)):
            return UNSEEN
        return left

    def report(self, names: list[Label], shown: list[int]) -> dict[str, Any]:
        """Only the labels numbered in `shown` are named."""
        totals = self._totals.tolist()
        scored = totals[_SCORED]
        truths, guesses, _ = self._recent[self._recent[:, _SEQ] > 0].T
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
            **self.brief(),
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
        recent = self._recent.copy()
        truths, guesses, _ = recent[recent[:, _SEQ] > 0].T
        return {
            "recent_accuracy": _ratio((truths == guesses).sum(), len(truths)),
            "majority_accuracy": _ratio(totals[_MAJORITY_HITS], totals[_SCORED]),
            "no_change_accuracy": _ratio(min(totals[_REPEAT_HITS], totals[_SCORED]), totals[_SCORED]),
        }

    def sums(self) -> tuple[float, float, float, float]:
        """The lessons that were scored, the hits, the log loss, and the lessons that had one."""
        scored, loss, loss_scored = self._totals[[_SCORED, _LOSS, _LOSS_SCORED]].tolist()
        return scored, float(self._per_label[:, _HIT].sum()), loss, loss_scored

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
            "auc": area_under_curve(hits, misses),
            "average_precision": _ratio((hits * precision).sum(), hits.sum()) if misses.any() else None,
        }

    def state(self) -> State:
        return {
            "totals": self._totals,
            "per_label": self._per_label,
            "recent": self._recent,
            "ranking": self._ranking,
        }

    def restore(self, state: Any, labels: int) -> None:
        self._totals = saved_array(state, "totals", np.float64, _TOTALS)
        self._per_label = saved_array(state, "per_label", np.int64, labels, 3)
        self._recent = saved_array(state, "recent", np.int64, RECENT, 3)
        self._ranking = saved_array(state, "ranking", np.int64, 2 if labels == 2 else 0, _BINS)
        bound = max(labels, 1)
        require(
            ((self._totals >= 0) & (self._totals < 2**53)).all() and self._totals[_MAJORITY] < bound,
            "metrics",
        )
        require(((self._recent >= [0, -1, 0]) & (self._recent < [bound, bound, 2**53])).all(), "metrics")
        require(labels or not self._totals.any(), "metrics")


# For values: how many were scored, the sums of their errors and squared errors, and the usual error.
_ERRORS, _SQUARES, _USUAL, _ERROR_TURNS, _ERROR_TOTALS = range(1, 6)


@kernel
def _tally_errors(
    scores: Floats, targets: Floats, seqs: Integers, outcomes: Floats, totals: Floats, recent: Floats
) -> None:
    """A miss is an error of over twice the usual one, which no single absurd value can move far."""
    for i in range(len(targets)):
        if math.isnan(outcomes[i, CHANCE]):
            outcomes[i, GUESS] = scores[i, 0] if scores.shape[1] else math.nan
        if not math.isnan(outcomes[i, GUESS]):
            error = min(abs(outcomes[i, GUESS] - targets[i]), _LARGEST_ERROR)
            slot = int(totals[_ERROR_TURNS]) % RECENT
            recent[slot, 0], recent[slot, 1] = error, seqs[i]
            totals[_ERROR_TURNS] += 1
            totals[_SCORED] += 1
            totals[_ERRORS] += error
            totals[_SQUARES] += error * error
            usual = totals[_USUAL]
            outcomes[i, MISS] = error > 2 * usual
            counted = min(error, 10 * usual) if usual else error
            totals[_USUAL] += (counted - usual) * max(4 / (3 + totals[_SCORED]), 1 / _USUAL_ERROR_MEMORY)


class ValueMetrics:
    memory = 16 * RECENT

    def __init__(self) -> None:
        self._totals = np.zeros(_ERROR_TOTALS)
        # An error and its seq, which is 0 while the entry is empty.
        self._recent = np.zeros((RECENT, 2))

    def record(self, scores: Floats, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        _tally_errors(scores, targets, seqs, outcomes, self._totals, self._recent)

    def correct(self, old: Known, target: float, seq: int, outcome: Floats) -> None:
        sums, error = self._totals[:_USUAL], min(abs(old.guess - old.target), _LARGEST_ERROR)
        sums[:] = np.maximum(sums - (1, error, error * error), 0)
        slots = np.flatnonzero(self._recent[:, 1] == old.seq)
        self._recent[slots] = 0
        if math.isnan(target):
            return
        outcome[GUESS], error = old.guess, min(abs(old.guess - target), _LARGEST_ERROR)
        sums += 1, error, error * error
        self._recent[slots[0] if len(slots) else int(self._totals[_ERROR_TURNS]) % RECENT] = error, seq
        self._totals[_ERROR_TURNS] += not len(slots)

    def report(self, names: list[Label], shown: list[int]) -> dict[str, Any]:
        scored, errors, squares = self._totals[:_USUAL].tolist()
        return {
            "scored": int(scored),
            "mae": _ratio(errors, scored),
            "rmse": math.sqrt(squares / scored) if scored else None,
            **self.brief(),
        }

    def brief(self) -> dict[str, float | None]:
        errors, seqs = self._recent.T.copy()
        return {"recent_mae": _ratio(errors.sum(), np.count_nonzero(seqs))}

    def state(self) -> State:
        return {"totals": self._totals, "recent": self._recent}

    def restore(self, state: Any, labels: int) -> None:
        self._totals = saved_array(state, "totals", np.float64, _ERROR_TOTALS)
        self._recent = saved_array(state, "recent", np.float64, RECENT, 2)
        require((self._totals >= 0).all() and self._totals[[_SCORED, _ERROR_TURNS]].max() < 2**53, "metrics")


def area_under_curve(positives: Floats, negatives: Floats) -> float | None:
    """Of two histograms that run from the most confidently positive downwards."""
    above = positives.cumsum() - positives / 2
    return _ratio((negatives * above).sum(), positives.sum() * negatives.sum())


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
