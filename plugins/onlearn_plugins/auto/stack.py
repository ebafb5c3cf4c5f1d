"""Weighs the members' opinions, and learns the weights from opinions given before each lesson.

Labels get the softmax of `Σ wᵢ · ln(pᵢ + 0.001)`, and a value is `Σ wᵢ · valueᵢ`. The members mostly agree,
which would slow plain gradient steps, so the weights take Newton steps (Hazan, Agarwal and Kale, 2007). The
matrix of those steps is slowly refilled, so that the weights can follow a change for ever.

Sorted or grouped lessons would teach it that the next answer is the last one again. So while they come, it
learns nothing, and goes over to fixed weights. The other members need some lessons, so it leaves the
first answers to the neighbours, until the lessons have returned a few times: to an earlier label, or in
regression to an old place.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Integers, State, Table, kernel, read_array
from onlearn_plugins.auto.targets import FURTHEST_TARGET
from onlearn_plugins.auto.window import AGE

# What a member's opinion is made of.
PLAIN, SHARES, LOGITS = range(3)

_FLOOR = 0.001
_LOG_FLOOR = math.log(_FLOOR)
_HEAVIEST = 8.0
# The last label plus one, and the returns so far; the errors' size, their recent mean, and the last.
_LAST, _RETURNS, _ERROR, _BIAS, _MISS = range(5)
# How unsure each weight is at first, and how much of that comes back with each lesson.
_DOUBT, _REFILL = 0.02, 1e-5
# A weight may be negative: after a change, a member with a long memory can be reliably wrong.
_LEAST_WEIGHT, _MOST_WEIGHT = -1.0, 20.0
# The pace at which the errors' size and their mean are followed.
_SIZE_PACE, _BIAS_PACE = 0.02, 0.1
# After this many returns, the lessons count as mixed.
_MIXED_LABELS, _MIXED_VALUES = 16, 4
# A sample whose nearest lesson is at least this old has returned.
_OLD = 3
# So many grouped lessons count as a return. Each takes the weights this part of the way to the fixed ones.
_GROUPED_PER_RETURN, _RETREAT = 8, 0.02
_AUDITS_KEPT, _MOST_TRUST = 0.8, 0.6


class Seat(NamedTuple):
    name: str
    form: int
    first_weight: float
    # Its weights while the lessons are grouped, and until they have returned.
    grouped_weight: float = 0.0
    early_weight: float = 0.0
    # What its grouped weight gains if audits trust the network wholly.
    audited_weight: float = 0.0
    # It has a say only where runs are expected.
    needs_runs: bool = False


@kernel
def _softmax(values: Floats) -> None:
    top, total = -math.inf, 0.0
    for value in values:
        top = max(top, value)
    for label in range(len(values)):
        values[label] = math.exp(values[label] - top)
        total += values[label]
    for label in range(len(values)):
        values[label] /= total


class _Learned(NamedTuple):
    w: Floats
    spread: Floats
    notes: Floats
    taught: Floats
    forms: Integers
    grouped_w: Floats
    early_w: Floats
    heard: Floats


@kernel
def _run(
    learned: _Learned,
    opinions: Floats,
    neighbours: Floats,
    targets: Floats,
    weights: Floats,
    grouped: NDArray[np.bool_],
    classifies: bool,
    answers: Floats,
) -> None:
    """Answers every sample, and learns from as many as there are `targets`. It uses up `opinions`."""
    w, spread, notes, taught, forms, grouped_w, early_w, heard = learned
    members, labels = len(w), answers.shape[1]
    slope, turn = np.empty(members), np.empty(members)
    for sample in range(len(answers)):
        answer = answers[sample]
        returned = neighbours[sample, 0, AGE] >= _OLD
        mixed = min(notes[_RETURNS] / (_MIXED_LABELS if classifies else _MIXED_VALUES), 1.0)
        mixed = mixed if classifies or returned else 1.0
        if not classifies:
            # The last two seats are the stack's own: what the other members have fallen short by.
            opinions[-2, sample, 0], opinions[-1, sample, 0] = notes[_MISS], notes[_BIAS]
        for member in range(members):
            opinion, say = opinions[member, sample], mixed * w[member] + (1 - mixed) * early_w[member]
            if not heard[member]:
                opinion[:] = 0
                continue
            if forms[member] == LOGITS:
                _softmax(opinion)
            for label in range(labels):
                if forms[member] != PLAIN:
                    opinion[label] = (
                        math.log(opinion[label] + _FLOOR) if opinion[label] > 1e-6 else _LOG_FLOOR
                    )
                else:
                    opinion[label] = min(max(opinion[label], -FURTHEST_TARGET), FURTHEST_TARGET)
                answer[label] += say * opinion[label]
        if classifies:
            _softmax(answer)
        if sample >= len(targets):
            continue

        if grouped[sample]:
            notes[_RETURNS] += 1 / _GROUPED_PER_RETURN if classifies else 0
            for member in range(members):
                w[member] += (grouped_w[member] - w[member]) * _RETREAT
        if classifies:
            true = int(targets[sample])
            known = taught[true] > 0
            notes[_RETURNS] += known and notes[_LAST] != true + 1
            taught[true], notes[_LAST] = 1, true + 1
            # No member can be blamed for a label that it has never seen.
            if not (known and notes[_RETURNS]):
                continue
            for member in range(members):
                slope[member] = opinions[member, sample, true]
                for label in range(labels):
                    slope[member] -= answer[label] * opinions[member, sample, label]
        else:
            notes[_RETURNS] += returned
            # Huber's loss, in units of the usual error.
            error = targets[sample] - answer[0]
            size = notes[_ERROR] + 1e-4
            pull = min(max(error / size, -1.0), 1.0) / size
            for member in range(members):
                slope[member] = pull * opinions[member, sample, 0]
            notes[_ERROR] += (min(abs(error), 4 * size) - notes[_ERROR]) * _SIZE_PACE
            notes[_MISS] = min(max(error, -8 * size), 8 * size) + w[-2] * notes[_MISS] + w[-1] * notes[_BIAS]
            notes[_MISS] = min(max(notes[_MISS], -FURTHEST_TARGET), FURTHEST_TARGET)
            notes[_BIAS] += (notes[_MISS] - notes[_BIAS]) * _BIAS_PACE

        if grouped[sample]:
            continue
        weight, reach = min(weights[sample], _HEAVIEST), 0.0
        for member in range(members):
            turn[member] = 0
            for other in range(members):
                turn[member] += spread[member, other] * slope[other]
            reach += turn[member] * slope[member]
        share = weight / (1 + weight * max(reach, 0.0))
        for member in range(members):
            w[member] = min(max(w[member] + share * turn[member], _LEAST_WEIGHT), _MOST_WEIGHT)
            for other in range(members):
                spread[member, other] -= share * (turn[member] * turn[other])
            spread[member, member] += _REFILL * max(1 - spread[member, member] / _DOUBT, 0.0)


class Stack:
    def __init__(self, seats: Sequence[Seat], classifies: bool, expects_runs: bool) -> None:
        self._classifies = classifies
        self._forms = np.array([seat.form for seat in seats], np.int64)
        self._grouped_weights = np.array([seat.grouped_weight for seat in seats], np.float64)
        self._audited_weights = np.array([seat.audited_weight for seat in seats], np.float64)
        # The sums of a least-squares fit of that trust.
        self._audits = np.zeros(2)
        self._early_weights = np.array([seat.early_weight for seat in seats], np.float64)
        self._heard = np.array([expects_runs or not seat.needs_runs for seat in seats], np.float64)
        self._weights = np.array([seat.first_weight for seat in seats], np.float64)
        self._spread = np.eye(len(seats)) * _DOUBT
        self._notes = np.array([0.0, 0.0, 0.5, 0.0, 0.0])
        self._taught = Table(1)

    def grow(self, labels: int) -> None:
        self._taught.grow_to(labels)

    def run(
        self,
        opinions: Floats,
        neighbours: Floats,
        targets: Floats,
        weights: Floats,
        grouped: NDArray[np.bool_],
    ) -> Floats:
        answers = np.zeros(opinions.shape[1:])
        grouped_weights = self._grouped_weights + self._trust * self._audited_weights
        learned = _Learned(
            self._weights,
            self._spread,
            self._notes,
            self._taught.array,
            self._forms,
            grouped_weights,
            self._early_weights,
            self._heard,
        )
        _run(learned, opinions, neighbours, targets, weights, grouped, self._classifies, answers)
        return answers

    def audit(self, agreement: float, size: float) -> None:
        self._audits[:] = self._audits * _AUDITS_KEPT + (agreement, size)

    @property
    def _trust(self) -> float:
        agreement, size = self._audits.tolist()
        return min(max(agreement / size, 0.0), _MOST_TRUST) if size > 0 else 0.0

    def says(self) -> Floats:
        """The weights that its answers use."""
        mixed = min(self._notes[_RETURNS] / _MIXED_LABELS, 1.0) if self._classifies else 1.0
        weights: Floats = mixed * self._weights + (1 - mixed) * self._early_weights
        return weights

    def state(self) -> State:
        return {
            "weights": self._weights,
            "spread": self._spread,
            "notes": self._notes,
            "audits": self._audits,
            "taught": self._taught.state(),
        }

    def restore(self, state: Any, labels: int) -> None:
        """Without a state, it starts from its first weights, among members that have had lessons."""
        if state is None:
            self._notes[_RETURNS], self._taught.grow_to(labels)[:labels] = _MIXED_LABELS, 1
            return
        self._weights = read_array(
            state, "weights", self._weights.shape, low=_LEAST_WEIGHT, high=_MOST_WEIGHT
        )
        self._spread = read_array(state, "spread", self._spread.shape, low=-1, high=1)
        self._notes = read_array(state, "notes", self._notes.shape)
        read_array({"notes": self._notes[:_BIAS]}, "notes", (_BIAS,), low=0)
        self._audits = read_array(state, "audits", (2,))
        self._taught.restore(state, "taught", labels, low=0)

    def memory(self, labels: int) -> int:
        return sum(
            each.nbytes for each in (self._weights, self._spread, self._notes, self._audits)
        ) + Table.memory(labels)
