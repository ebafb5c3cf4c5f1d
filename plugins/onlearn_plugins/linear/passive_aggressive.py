"""The passive-aggressive rule PA-I (Crammer, Dekel, Keshet, Shalev-Shwartz and Singer, 2006).

Each label's response should be at least 1 on its own samples, and at most −1 on the others. One that
falls short by `loss` moves by `min(c, loss / x·x) · x`: the smallest step that would do, if `c` allows it.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn import sdk
from onlearn.sdk import Floats, Integers, Sparse, kernel
from onlearn_plugins.linear.base import LinearLearner


@kernel
def _run(
    w: Floats,
    offsets: Integers,
    columns: NDArray[np.int32],
    x: Floats,
    targets: Floats,
    weights: Floats,
    c: float,
    responses: Floats,
) -> None:
    """Answers every sample, and learns from as many as there are `targets`."""
    labels = responses.shape[1]
    steps = np.empty(labels)
    for sample in range(len(responses)):
        square = 1.0
        for label in range(labels):
            responses[sample, label] = w[0, label]
        for entry in range(offsets[sample], offsets[sample + 1]):
            row, value = columns[entry] + 1, x[entry]
            if value != 0:
                square += value * value
                for label in range(labels):
                    responses[sample, label] += w[row, label] * value
        if sample >= len(targets):
            continue

        for label in range(labels):
            sign = 1.0 if label == targets[sample] else -1.0
            loss = max(1 - sign * responses[sample, label], 0.0)
            steps[label] = sign * min(c * weights[sample], loss / square)
            w[0, label] += steps[label]
        for entry in range(offsets[sample], offsets[sample + 1]):
            row, value = columns[entry] + 1, x[entry]
            if value != 0:
                for label in range(labels):
                    w[row, label] += steps[label] * value


class PassiveAggressive(LinearLearner):
    """Linear weights that take the smallest step which gives a sample a margin of 1.

    It reacts at once, so it suits streams that drift and, without `rehearse`, labels that come in runs. On
    noisy data, lower `c`.

    Each label has its own response, learned against all the others, by the rule PA-I of Crammer, Dekel,
    Keshet, Shalev-Shwartz and Singer (2006).

    The textbook rule, with no limit on a step, is `{"c": 1e9, "scale": false}`.
    """

    name = "passive_aggressive"
    gives = "margins"
    keeps_bits = True

    class Settings(sdk.Settings, frozen=True):
        c: Annotated[
            float,
            Meta(gt=0, le=1e9, description="The longest step, as a multiple of x and the lesson's weight."),
        ] = 0.1
        scale: Annotated[
            bool,
            Meta(
                description="Standardises numbers, except 0/1 columns, and gives long and short texts the "
                "same weight."
            ),
        ] = True
        rehearse: sdk.Rehearse = None

    settings: Settings

    def run(self, x: Sparse, targets: Floats, weights: Floats, answers: Floats) -> None:
        w = self.tables["weights"].array
        _run(w, x.offsets, x.columns, x.values, targets, weights, self.settings.c, answers)
