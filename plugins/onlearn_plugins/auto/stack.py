"""Weighs the members' opinions, and learns the weights from opinions given before each lesson.

Labels get the softmax of `Σ wᵢ · ln(pᵢ + 0.001)`, and a value is `Σ wᵢ · valueᵢ`. The members mostly agree,
which would slow plain gradient steps, so the weights take Newton steps (Hazan, Agarwal and Kale, 2007). The
matrix of those steps is slowly refilled, so that the weights can follow a change for ever.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from onlearn.sdk import Floats, Integers, State, Table, kernel, read_array

# What a member's opinion is made of.
PLAIN, SHARES, LOGITS = range(3)

_FLOOR = 0.001
_LOG_FLOOR = math.log(_FLOOR)
_HEAVIEST = 8.0
# The last label plus one, and whether one has come back after another; the errors' size and recent mean.
_LAST, _MIXED, _ERROR, _BIAS = range(4)
# How unsure each weight is at first, and how much of that comes back with each lesson.
_DOUBT, _REFILL = 0.02, 1e-5
# A weight may be negative: after a change, a member with a long memory can be reliably wrong.
_LEAST_WEIGHT, _MOST_WEIGHT = -1.0, 20.0
# The pace at which the errors' size and their mean are followed.
_SIZE_PACE, _BIAS_PACE = 0.02, 0.1
_FURTHEST = 8.0


class Seat(NamedTuple):
    name: str
    form: int
    first_weight: float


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


@kernel
def _run(
    w: Floats,
    spread: Floats,
    notes: Floats,
    taught: Floats,
    forms: Integers,
    opinions: Floats,
    targets: Floats,
    weights: Floats,
    classifies: bool,
    answers: Floats,
) -> None:
    """Answers every sample, and learns from as many as there are `targets`. It uses up `opinions`."""
    members, labels = len(w), answers.shape[1]
    slope, turn = np.empty(members), np.empty(members)
    for sample in range(len(answers)):
        answer = answers[sample]
        if not classifies:
            # The last seat is the stack's own: what the other members have lately fallen short by.
            opinions[-1, sample, 0] = notes[_BIAS]
        for member in range(members):
            opinion = opinions[member, sample]
            if forms[member] == LOGITS:
                _softmax(opinion)
            for label in range(labels):
                if forms[member] != PLAIN:
                    opinion[label] = (
                        math.log(opinion[label] + _FLOOR) if opinion[label] > 1e-6 else _LOG_FLOOR
                    )
                else:
                    opinion[label] = min(max(opinion[label], -_FURTHEST), _FURTHEST)
                answer[label] += w[member] * opinion[label]
        if classifies:
            _softmax(answer)
        if sample >= len(targets):
            continue

        if classifies:
            true = int(targets[sample])
            known = taught[true] > 0
            notes[_MIXED] = max(notes[_MIXED], known and notes[_LAST] != true + 1)
            taught[true], notes[_LAST] = 1, true + 1
            # Lessons sorted by label would show only that the last label comes again.
            if not (known and notes[_MIXED]):
                continue
            for member in range(members):
                slope[member] = opinions[member, sample, true]
                for label in range(labels):
                    slope[member] -= answer[label] * opinions[member, sample, label]
        else:
            # Huber's loss, in units of the usual error.
            error = targets[sample] - answer[0]
            size = notes[_ERROR] + 1e-4
            pull = min(max(error / size, -1.0), 1.0) / size
            for member in range(members):
                slope[member] = pull * opinions[member, sample, 0]
            notes[_ERROR] += (min(abs(error), 4 * size) - notes[_ERROR]) * _SIZE_PACE
            residual = min(max(error + w[-1] * notes[_BIAS], -4 * size), 4 * size)
            notes[_BIAS] += (residual - notes[_BIAS]) * _BIAS_PACE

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
    def __init__(self, seats: Sequence[Seat], classifies: bool) -> None:
        self._classifies = classifies
        self._forms = np.array([seat.form for seat in seats], np.int64)
        self.weights = np.array([seat.first_weight for seat in seats], np.float64)
        self._spread = np.eye(len(seats)) * _DOUBT
        self._notes = np.array([0.0, 0.0, 0.5, 0.0])
        self._taught = Table(1)

    def grow(self, labels: int) -> None:
        self._taught.fit(labels)

    def run(self, opinions: Floats, targets: Floats, weights: Floats) -> Floats:
        answers = np.zeros(opinions.shape[1:])
        learned = self.weights, self._spread, self._notes, self._taught.array
        _run(*learned, self._forms, opinions, targets, weights, self._classifies, answers)
        return answers

    def state(self) -> State:
        return {
            "weights": self.weights,
            "spread": self._spread,
            "notes": self._notes,
            "taught": self._taught.state(),
        }

    def restore(self, state: Any, labels: int) -> None:
        self.weights = read_array(state, "weights", self.weights.shape, low=_LEAST_WEIGHT, high=_MOST_WEIGHT)
        self._spread = read_array(state, "spread", self._spread.shape, low=-1, high=1)
        self._notes = read_array(state, "notes", self._notes.shape)
        read_array({"notes": self._notes[:_BIAS]}, "notes", (_BIAS,), low=0)
        self._taught.restore(state, "taught", labels, low=0)

    def memory(self, labels: int) -> int:
        return self.weights.nbytes + self._spread.nbytes + self._notes.nbytes + Table.memory(labels)
