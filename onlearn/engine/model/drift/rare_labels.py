"""Follows the rare labels, which a model can lose sight of while its accuracy stays as it was."""

import math
from typing import Any, NamedTuple

import numpy as np

from onlearn.engine.model.drift.detector import TOO_EARLY, Drift
from onlearn.engine.model.metrics import CHANCE, GUESS, MISS, area_under_curve, bin_of, log_odds_of
from onlearn.engine.model.saved import require, saved_array
from onlearn.sdk import Floats, Integers, State, kernel

# A label is rare below this part of an equal share.
_RARE = 0.4
# One with fewer lessons is young.
_YOUNG = 50
# A learner settles after a label's first run, for twice as long or at most so many lessons.
_LONGEST_SETTLING = 200.0
# Of two labels, the rare one is lost among the other if it ranks above less than this share of those.
_WELL_RANKED = 0.75
# Each label's recent scores are halved at that many, or at its share of this many.
_BINS, _FEWEST_RANKED, _RANKED = 256, 60.0, 500.0
# A rate is measured over enough lessons to hold so many of the rare label, and over at least that many.
_EXPECTED, _SHORTEST_WINDOW = 50.0, 2000.0
# After so many windows that agree within a factor, it has changed if one differs by the larger.
_STEADY_WINDOWS, _AGREEING, _CHANGED = 3, 2.0, 4.0

_TOTAL, _STEADY, _USUAL_RATE, _START, _LAST_LABEL, _RUN, _SETTLING = range(7)
# Of this window, and then of the last: the lessons, those of label 1, and those that were predicted so.
_LESSONS, _ONES, _FLAGGED, _LAST_LESSONS, _LAST_ONES, _LAST_FLAGGED, _NOTES = range(7, 14)


@kernel
def _end_window(notes: Floats, rare: int, seq: int, found: Floats) -> None:
    rate = notes[_ONES] / notes[_LESSONS]
    rate, usual = min(max(rate if rare else 1 - rate, 0.0), 1.0), notes[_USUAL_RATE]
    if notes[_STEADY] >= _STEADY_WINDOWS and not usual / _CHANGED < rate < usual * _CHANGED and found[0] < 0:
        found[0], found[1], found[2] = notes[_START], usual, rate
    if usual / _AGREEING < rate < usual * _AGREEING and rate * notes[_LESSONS] > _EXPECTED / 2:
        notes[_STEADY] += 1
        notes[_USUAL_RATE] += (rate - usual) / min(notes[_STEADY], 8.0)
    elif notes[_STEADY] < _STEADY_WINDOWS or not usual / _CHANGED < rate < usual * _CHANGED:
        notes[_STEADY], notes[_USUAL_RATE] = 1, rate if rate < _RARE / 2 else 0.0
    for part in range(_LESSONS, _LAST_LESSONS):
        notes[part + _LAST_LESSONS - _LESSONS], notes[part] = notes[part], 0
    notes[_START] = seq


class _Tallies(NamedTuple):
    notes: Floats
    counts: Floats
    ranking: Floats


@kernel
def _follow(
    tallies: _Tallies,
    targets: Floats,
    seqs: Integers,
    outcomes: Floats,
    misses: Floats,
    losses: Floats,
    young: Floats,
    found: Floats,
) -> bool:
    """Whether any of the `losses` was set."""
    notes, counts, ranking = tallies
    any_rare = False
    for i in range(len(targets)):
        losses[i], young[i] = math.nan, 0
        if math.isnan(targets[i]):
            continue
        target, is_first, chance = int(targets[i]), not math.isnan(outcomes[i, MISS]), outcomes[i, CHANCE]
        young[i] = counts[target] < _YOUNG
        counts[target] += 1
        notes[_TOTAL] += 1
        notes[_RUN], notes[_LAST_LABEL] = notes[_RUN] * (target == notes[_LAST_LABEL]) + 1, target
        # In a label's first run, a learner first leans towards it and then makes up for that.
        in_first_run = notes[_RUN] >= counts[target]
        if in_first_run:
            misses[i] = losses[i] = TOO_EARLY
            notes[_SETTLING] = min(max(notes[_SETTLING], 2 * (notes[_RUN] - 1)), _LONGEST_SETTLING)
        elif notes[_SETTLING] >= 1:
            misses[i] = math.nan
            notes[_SETTLING] -= 1
        share = counts[target] / notes[_TOTAL]
        is_rare = share * len(counts) < _RARE and chance >= 0 and not (in_first_run or notes[_SETTLING])
        any_rare |= is_rare or in_first_run
        if not len(ranking):
            losses[i] = outcomes[i, GUESS] != target if is_rare else losses[i]
            continue
        if chance >= 0:
            # The last column has the sum of the others.
            place, own, other = (
                bin_of(log_odds_of(target, chance), _BINS),
                ranking[target],
                ranking[1 - target],
            )
            if is_rare and other[_BINS]:
                beaten = other[:place].sum() if target else other[place + 1 : _BINS].sum()
                losses[i] = beaten + other[place] / 2 < _WELL_RANKED * other[_BINS]
            own[place] += 1
            own[_BINS] += 1
            if own[_BINS] >= max(_FEWEST_RANKED, share * _RANKED):
                for at in range(_BINS + 1):
                    own[at] /= 2
        notes[_LESSONS] += is_first
        notes[_ONES] += target if is_first else 2 * target - 1
        notes[_FLAGGED] += is_first and outcomes[i, GUESS] == 1
        rare = int(counts[1] <= counts[0])
        if notes[_LESSONS] >= max(_SHORTEST_WINDOW, _EXPECTED * notes[_TOTAL] / max(counts[rare], 1.0)):
            _end_window(notes, rare, seqs[i], found)
    return any_rare


class RareLabels:
    def __init__(self) -> None:
        self._notes, self._counts = np.zeros(_NOTES), np.zeros(0)
        self._ranking = np.zeros((0, _BINS + 1))
        self._found = np.full(3, -1.0)

    @property
    def memory(self) -> int:
        return self._counts.nbytes + self._ranking.nbytes

    def grow(self, labels: int) -> None:
        self._counts = np.pad(self._counts, (0, labels - len(self._counts)))
        self._ranking = np.zeros((2 if labels == 2 else 0, _BINS + 1))

    def follow(
        self, targets: Floats, seqs: Integers, outcomes: Floats, misses: Floats
    ) -> tuple[Floats | None, Floats, Drift | None]:
        """Per lesson, whether its rare label was lost and whether its label is young; a change of rate.

        It sets the `misses` in a label's first run to `TOO_EARLY`, and those just after to NaN.
        """
        losses, young, change = np.empty(len(targets)), np.empty(len(targets)), None
        tallies = _Tallies(self._notes, self._counts, self._ranking)
        any_rare = _follow(tallies, targets, seqs, outcomes, misses, losses, young, self._found)
        if self._found[0] >= 0:
            start, before, after = self._found.tolist()
            change, self._found[0] = Drift(int(start), before, after), -1
        return losses if any_rare else None, young, change

    def figures(self) -> dict[str, float | None]:
        """Only with two labels. Safe to call while the model learns."""
        counts, ranking, notes = self._counts.tolist(), self._ranking, self._notes.tolist()
        lessons = notes[_LESSONS] + notes[_LAST_LESSONS]
        if len(counts) != 2 or not len(ranking) or not lessons:
            return dict.fromkeys(("recent_auc", "recent_rare_rate", "recent_flagged_rate"))
        ones, flagged = (notes[_ONES] + notes[_LAST_ONES]) / lessons, notes[_FLAGGED] + notes[_LAST_FLAGGED]
        rates = [min(max(rate, 0.0), 1.0) for rate in (ones, flagged / lessons)]
        rare_rate, flagged_rate = rates if counts[1] <= counts[0] else [1 - rate for rate in rates]
        return {
            "recent_auc": area_under_curve(ranking[0, :_BINS], ranking[1, :_BINS]),
            "recent_rare_rate": rare_rate,
            "recent_flagged_rate": flagged_rate,
        }

    def state(self) -> State:
        return {"notes": self._notes, "counts": self._counts, "ranking": self._ranking}

    def restore(self, state: Any) -> None:
        self._notes = saved_array(state, "notes", np.float64, _NOTES)
        self._counts = saved_array(state, "counts", np.float64, len(self._counts))
        self._ranking = saved_array(state, "ranking", np.float64, *self._ranking.shape)
        counts = np.concatenate([self._notes[:_ONES], self._counts, self._ranking.ravel()])
        require((np.abs(self._notes) < 2**53).all() and ((counts >= 0) & (counts < 2**53)).all(), "alarms")
