"""Softmax regression: `p = softmax(w·x)`, and `w += rate · (t − p) · x` with targets of 0 and 1.

With AdaGrad (Duchi, Hazan and Singer, 2011), each weight's step is divided by the root of its summed
squared gradients. Those sums fade slowly here, so that an old model can still learn.
"""

import math
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn import sdk
from onlearn.sdk import (
    Chunk,
    Context,
    Floats,
    Integers,
    Learner,
    Names,
    Reasons,
    Sparse,
    State,
    Table,
    kernel,
)
from onlearn_plugins.linear.showing import explain_weights, inspect_weights, rows_of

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
    offsets: Integers,
    columns: NDArray[np.int32],
    x: Floats,
    targets: Floats,
    weights: Floats,
    rate: float,
    adapt: bool,
    logits: Floats,
) -> None:
    """Answers every sample, and learns from as many as there are `targets`."""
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


_NO_LESSONS = np.zeros(0)


class Logistic(Learner):
    """Softmax regression: linear weights that give probabilities, with a rate per weight.

    A steady choice for tables and for text, where rare words learn fast while common ones settle. Its
    boundaries are straight. A lesson's `weight` counts up to 100. The rates are AdaGrad's (Duchi, Hazan and
    Singer, 2011).

    The textbook rule is `{"adapt": false, "scale": false, "calibrate": false, "rate": 0.01}`.
    """

    name = "logistic"
    abilities = frozenset({"explain", "inspect"})
    takes = (Sparse,)
    gives = "log_probabilities"
    keeps_bits = True

    class Settings(sdk.Settings, frozen=True):
        rate: Annotated[float, Meta(gt=0, le=100, description="The length of a step.")] = 0.2
        adapt: Annotated[
            bool, Meta(description="Shortens each weight's steps as its gradients add up, and on wide rows.")
        ] = True
        scale: Annotated[
            bool,
            Meta(description="Standardises numbers, except 0/1 columns, and levels the length of texts."),
        ] = True
        calibrate: Annotated[
            bool, Meta(description="After the first 100 lessons, corrects how sure its answers are.")
        ] = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.scaled, self.calibrated = settings.scale, settings.calibrate
        self._w, self._squares = Table(), Table()
        self.grow(0)

    def grow(self, labels: int) -> None:
        self._labels = labels
        self._w.grow_to(self.width + 1, labels)
        self._squares.grow_to(self.width + 1, labels * self.settings.adapt)

    def learn(self, chunk: Chunk) -> Floats:
        if self._w.shape[0] <= self.width:
            self.grow(self._labels)
        return self._run(chunk.features, chunk.targets, chunk.weights)

    def score(self, features: Sparse, users: Integers) -> Floats:
        return self._run(features, _NO_LESSONS, _NO_LESSONS)

    def _run(self, x: Sparse, targets: Floats, weights: Floats) -> Floats:
        logits = np.empty((len(x), self._labels))
        learned, rule = (self._w.array, self._squares.array), (self.settings.rate, self.settings.adapt)
        _run(*learned, x.offsets, x.columns, x.values, targets, weights, *rule, logits)
        return logits

    def explain(self, features: Sparse, user: int, label: int, names: Names) -> Reasons:
        return explain_weights(self._w.array[rows_of(features), : self._labels], features, label, names)

    def inspect(self, names: Names) -> tuple[str, Any]:
        return inspect_weights(self, self._w.state(), names)

    def state(self) -> State:
        return {"weights": self._w.state(), "squares": self._squares.state()}

    def restore(self, state: State, labels: int) -> None:
        self._labels = labels
        self._w.restore(state, "weights", self.width + 1, labels)
        self._squares.restore(state, "squares", self.width + 1, labels * self.settings.adapt, low=0)

    def memory(self, labels: int, features: Any = None) -> int:
        width = self.width if features is None else features.width
        return Table.memory(width + 1, labels) * (1 + self.settings.adapt)
