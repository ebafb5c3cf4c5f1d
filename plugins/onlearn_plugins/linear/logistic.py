"""Softmax regression: `p = softmax(w·x)`, and `w += rate · (t − p) · x` with targets of 0 and 1.

With AdaGrad (Duchi, Hazan and Singer, 2011), each weight's step is divided by the root of its summed
squared gradients. Those sums fade slowly here, so that an old model can still learn.
"""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Context, Entries, Floats, Sparse, kernel
from onlearn_plugins.linear.base import LinearLearner

_KEPT = 1 - 1e-4
# Keeps a weight's first, slight gradients from taking whole steps.
_DAMPING = 0.1
# Past this x·x the steps shorten, or the many columns of a wide row would overshoot together.
_WIDE = 32.0
_HEAVIEST = 100.0


@kernel
def _run(
    w: Floats,
    squares: Floats,
    entries: Entries,
    targets: Floats,
    weights: Floats,
    rate: float,
    adapt: bool,
    logits: Floats,
) -> None:
    """Answers every sample, and learns from as many as there are `targets`."""
    offsets, columns, x = entries.offsets, entries.columns, entries.values
    labels = logits.shape[1]
    errors = np.empty(labels)
    for sample in range(len(logits)):
        start, stop, square = offsets[sample], offsets[sample + 1], 1.0
        for label in range(labels):
            logits[sample, label] = w[0, label]
        for entry in range(start, stop):
            row, value = columns[entry] + 1, x[entry]
            if value != 0:
                square += value * value
                for label in range(labels):
                    logits[sample, label] += w[row, label] * value
        if sample >= len(targets):
            continue

        top, total = -math.inf, 0.0
        for label in range(labels):
            top = max(top, logits[sample, label])
        for label in range(labels):
            errors[label] = math.exp(logits[sample, label] - top)
            total += errors[label]
        weight = min(weights[sample], _HEAVIEST)
        for label in range(labels):
            errors[label] = ((label == targets[sample]) - errors[label] / total) * weight
        step = rate / math.sqrt(max(square / _WIDE, 1.0)) if adapt else rate
        for entry in range(start - 1, stop):
            row, value = (0, 1.0) if entry < start else (columns[entry] + 1, x[entry])
            if value != 0 and adapt:
                for label in range(labels):
                    slope = errors[label] * value
                    # A heavy lesson counts as that many light ones, and not as one steep one.
                    squares[row, label] = _KEPT * squares[row, label] + slope * slope / max(weight, 1.0)
                    w[row, label] += step * slope / math.sqrt(squares[row, label] + _DAMPING)
            elif value != 0:
                for label in range(labels):
                    w[row, label] += step * errors[label] * value


class Logistic(LinearLearner):
    """Softmax regression: linear weights that give probabilities, with a rate per weight.

    A steady choice for tables and for text, where rare words learn fast while common ones settle. Its
    boundaries are straight. A lesson's `weight` counts up to 100. The rates are AdaGrad's (Duchi, Hazan and
    Singer, 2011).

    The textbook rule is `{"adapt": false, "scale": false, "calibrate": false, "rate": 0.01}`.
    """

    name = "logistic"
    gives = "log_probabilities"
    keeps_bits = True
    never_negative = ("squares",)

    class Settings(sdk.Settings, frozen=True):
        rate: Annotated[float, Meta(gt=0, le=100, description="The length of a step.")] = 0.2
        adapt: Annotated[
            bool,
            Meta(
                description="Shortens each weight's steps as its gradients add up, and for samples with "
                "many features."
            ),
        ] = True
        scale: Annotated[
            bool,
            Meta(
                description="Standardises numbers, except 0/1 columns, and gives long and short texts the "
                "same weight."
            ),
        ] = True
        calibrate: Annotated[
            bool, Meta(description="After the first 100 lessons, corrects how sure its answers are.")
        ] = True
        rehearse: sdk.Rehearse = None

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.calibrated = settings.calibrate

    def shapes(self, labels: int, width: int) -> dict[str, tuple[int, ...]]:
        return {"weights": (width + 1, labels), "squares": (width + 1, labels * self.settings.adapt)}

    def run(self, x: Sparse, targets: Floats, weights: Floats, answers: Floats) -> None:
        learned = self.tables["weights"].array, self.tables["squares"].array
        rule = self.settings.rate, self.settings.adapt
        _run(*learned, x.entries, targets, weights, *rule, answers)
