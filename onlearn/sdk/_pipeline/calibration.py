"""Turns margins into honest probabilities, learning from predictions that were made before their lesson.

A label whose margin lies `gap` below the best gets the logit `-(a·gap + b·√gap)`. The root tames
learners whose large margins overstate their case. Labels keep their order whatever `a` and `b` are.
Both are learned as logarithms, by normalised gradient steps on the log loss, so the margins' unit
does not matter.
"""

import math
from typing import Any, Literal

import numpy as np

from onlearn.sdk.compiling import inline_kernel
from onlearn.sdk.features import Floats
from onlearn.sdk.state import read_array

_LOG_A, _LOG_B, _POWER, _STEPS, _LESSONS = range(5)
# A gap this wide means that the label is ruled out, or has had no lesson yet.
_RULED_OUT = 1e200
# Logits beyond this are squeezed together. Were they to underflow, `among` could not rank their labels.
_FAR_BEHIND = 600.0
_LOG_LIMIT = 30.0
_LOG_2 = math.log(2)
# A single confident mistake may pull this many nats, and no more.
_PULL = 8.0
_FIRST_RATE, _LAST_RATE = 0.3, 0.02
# Slopes well below this take ever shorter steps, so a run without mistakes does not breed certainty.
_CALM = 0.03
# Log probabilities are taken at their word until there are enough lessons to overrule them.
_TRUSTED_LESSONS = 100.0
# Steps are shorter while labels are grouped, so that many groups decide and not the last.
_GROUPED_PACE = 1 / 32


@inline_kernel
def _exp(x: float) -> float:
    """For `x` within ±700, to 13 digits. A loop can use vector instructions for it, unlike for `math.exp`.

    It is a power of two, made from its bits, times Padé's approximant of order 5 for the rest.
    """
    twos = np.floor(x * (1 / _LOG_2) + 0.5)
    rest = x - twos * _LOG_2
    square = rest * rest
    even, odd = 30240 + square * (3360 + 30 * square), rest * (15120 + square * (420 + square))
    power = np.int64((np.int32(twos) + 1023) << 52).view(np.float64)
    return float((even + odd) / (even - odd) * power)


@inline_kernel
def _calibrate(
    fit: Floats,
    margins: Floats,
    targets: Floats,
    novelty: Floats,
    trusted: float,
    room: Floats,
    scores: Floats,
) -> None:
    """Learns from as many rows as there are `targets`. The first `trusted` lessons get a plain softmax."""
    labels = margins.shape[1]
    gaps, roots, odds = room[0], room[1], room[2]
    for sample in range(len(margins)):
        best = -_RULED_OUT
        for label in range(labels):
            best = margins[sample, label] if margins[sample, label] > best else best
        best = min(best, _RULED_OUT)
        for label in range(labels):
            gap = best - margins[sample, label]
            gaps[label] = max(gap, 0.0) if gap < _RULED_OUT else _RULED_OUT
        plain = fit[_LESSONS] < trusted
        a, b = (1.0, 0.0) if plain else (_exp(fit[_LOG_A]), _exp(fit[_LOG_B]))
        for label in range(len(gaps)):
            roots[label] = math.sqrt(gaps[label])
            odds[label] = _exp(-min(a * gaps[label] + b * roots[label], _FAR_BEHIND))

        total = mean_gap = mean_root = 0.0
        for label in range(labels):
            behind = a * gaps[label] + b * roots[label]
            if behind > _FAR_BEHIND:
                odds[label] /= 1 + behind - _FAR_BEHIND
            total += odds[label]
            mean_gap += odds[label] * gaps[label]
            mean_root += odds[label] * roots[label]
        for label in range(labels):
            scores[sample, label] = odds[label] / total if total > 0 else 1 / labels

        if sample < len(targets):
            fit[_LESSONS] += 1
            gap = best - margins[sample, int(targets[sample])]
            if not plain and labels > 1 and total > 0 and 0 <= gap < _RULED_OUT:
                pace = _GROUPED_PACE if len(novelty) and novelty[sample] > 0 else 1.0
                _step(fit, a * (gap - mean_gap / total), b * (math.sqrt(gap) - mean_root / total), pace)


@inline_kernel
def _step(fit: Floats, slope_a: float, slope_b: float, pace: float) -> None:
    size = abs(slope_a) + abs(slope_b)
    shrink = _PULL / max(size, _PULL)
    fit[_STEPS] += 1
    fit[_POWER] += ((size * shrink) ** 2 - fit[_POWER]) * max(1 / fit[_STEPS], 0.01)
    rate = max(_FIRST_RATE / math.sqrt(1 + fit[_STEPS] / 10), _LAST_RATE)
    rate *= pace * shrink / (math.sqrt(fit[_POWER]) + _CALM)
    fit[_LOG_A] = min(max(fit[_LOG_A] - rate * slope_a, -_LOG_LIMIT), _LOG_LIMIT)
    fit[_LOG_B] = min(max(fit[_LOG_B] - rate * slope_b, -_LOG_LIMIT), _LOG_LIMIT)


_NO_TARGETS = np.zeros(0)


class Calibration:
    def __init__(self, gives: Literal["log_probabilities", "margins"], learned: bool) -> None:
        self._trusted = math.inf if not learned else _TRUSTED_LESSONS if gives == "log_probabilities" else 0.0
        self._fit = np.array([0.0, -3.0, 0.0, 0.0, 0.0])

    def apply(self, margins: Floats, targets: Floats = _NO_TARGETS, novelty: Floats = _NO_TARGETS) -> Floats:
        """Probabilities for each row. With `targets`, it learns from each row after answering it."""
        scores = np.empty(margins.shape)
        # For whole vectors of four, so that no label is left to a slower loop.
        room = np.zeros((3, (margins.shape[1] + 3) // 4 * 4))
        _calibrate(self._fit, margins, targets, novelty, self._trusted, room, scores)
        return scores

    def state(self) -> Floats:
        return self._fit

    def restore(self, state: Any, name: str) -> None:
        fit = read_array(state, name, (5,))
        read_array({name: fit[:_POWER]}, name, (2,), low=-_LOG_LIMIT, high=_LOG_LIMIT)
        read_array({name: fit[_POWER:]}, name, (3,), low=0)
        self._fit = fit
