"""Keeps a young model from being surer than it has been right.

Probabilities are raised to a power of at most 1, which keeps their order. Each of a few powers is weighed by
how well it has foretold whether the best label was the right one. A label that was new counts as a miss, so
a model that still meets new labels is unsure. Later the learner's own calibration takes over.
"""

import math
from typing import Any

import numpy as np

from onlearn.sdk.compiling import kernel
from onlearn.sdk.features import Floats
from onlearn.sdk.state import read_array

_POWERS = (0.06, 0.1, 0.15, 0.22, 0.33, 0.5, 0.7, 1.0)
# After the log-likelihood of each power.
_LESSONS, _LABELS = len(_POWERS), len(_POWERS) + 1
_FULL_UNTIL, _GONE_AT, _MEMORY = 256, 512, 0.95
# So that one sure mistake does not rule a power out.
_LEAST_CHANCE = 0.01
_NO_TARGETS = np.zeros(0)


@kernel
def _temper(fit: Floats, lean: float, scores: Floats, targets: Floats) -> None:
    """In place. It learns from as many rows as there are `targets`."""
    for sample in range(len(scores)):
        if fit[_LESSONS] >= _GONE_AT:
            return
        row, top = scores[sample], fit[:_LESSONS].max()
        total = mean = 0.0
        for at, power in enumerate(_POWERS):
            belief = math.exp(fit[at] - top) * power**lean
            total += belief
            mean += belief * math.log(power)
        faded = max(fit[_LESSONS] - _FULL_UNTIL, 0) / (_GONE_AT - _FULL_UNTIL)
        chosen = math.exp(mean / total) * (1 - faded) + faded
        if sample < len(targets):
            best = row.argmax()
            for at, power in enumerate(_POWERS):
                sure = row[best] ** power / (row**power).sum()
                chance = sure if best == targets[sample] < fit[_LABELS] else 1 - sure
                fit[at] = _MEMORY * fit[at] + math.log(max(chance, 0.0) + _LEAST_CHANCE)
            fit[_LESSONS] += 1
            fit[_LABELS] = max(fit[_LABELS], targets[sample] + 1)
        row **= chosen
        row /= row.sum()


class Tempering:
    def __init__(self, gives_probabilities: bool) -> None:
        # Before any evidence, a learner's own probabilities are likely to need little flattening.
        self._lean = 2.0 if gives_probabilities else 0.0
        self._fit = np.zeros(_LABELS + 1)

    def apply(self, scores: Floats, targets: Floats = _NO_TARGETS) -> Floats:
        """With `targets`, it learns from each row after answering it."""
        if self._fit[_LESSONS] < _GONE_AT:
            _temper(self._fit, self._lean, scores := np.array(scores, order="C"), targets)
        return scores

    def state(self) -> Floats:
        return self._fit

    def restore(self, state: Any, name: str) -> None:
        self._fit = read_array(state, name, (_LABELS + 1,), low=-1e9, high=1e9)
