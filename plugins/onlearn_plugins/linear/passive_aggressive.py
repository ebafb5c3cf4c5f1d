"""The passive-aggressive rule PA-I (Crammer, Dekel, Keshet, Shalev-Shwartz and Singer, 2006).

Each label's response should be at least 1 on its own samples, and at most −1 on the others. One that
falls short by `loss` moves by `min(c, loss / x·x) · x`: the smallest step that would do, if `c` allows it.
"""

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


_NO_LESSONS = np.zeros(0)


class PassiveAggressive(Learner):
    """Linear weights that take the smallest step which gives a sample a margin of 1.

    It reacts at once, so it suits streams that drift and labels that come in runs. On noisy data, lower `c`.
    Each label has its own response, learned against all the others, by the rule PA-I of Crammer, Dekel,
    Keshet, Shalev-Shwartz and Singer (2006).

    The textbook rule, with no limit on a step, is `{"c": 1e9, "scale": false}`.
    """

    name = "passive_aggressive"
    abilities = frozenset({"explain", "inspect"})
    takes = (Sparse,)
    gives = "margins"
    keeps_bits = True

    class Settings(sdk.Settings, frozen=True):
        c: Annotated[
            float,
            Meta(gt=0, le=1e9, description="The longest step, as a multiple of x and the lesson's weight."),
        ] = 0.1
        scale: Annotated[
            bool,
            Meta(description="Standardises numbers, except 0/1 columns, and levels the length of texts."),
        ] = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.scaled = settings.scale
        self._w = Table()
        self.grow(0)

    def grow(self, labels: int) -> None:
        self._labels = labels
        self._w.grow_to(self.width + 1, labels)

    def learn(self, chunk: Chunk) -> Floats:
        self.grow(self._labels)
        return self._run(chunk.features, chunk.targets, chunk.weights)

    def score(self, features: Sparse, users: Integers) -> Floats:
        return self._run(features, _NO_LESSONS, _NO_LESSONS)

    def _run(self, x: Sparse, targets: Floats, weights: Floats) -> Floats:
        responses = np.empty((len(x), self._labels))
        _run(self._w.array, x.offsets, x.columns, x.values, targets, weights, self.settings.c, responses)
        return responses

    def explain(self, features: Sparse, user: int, label: int, names: Names) -> Reasons:
        return explain_weights(self._w.array[rows_of(features), : self._labels], features, label, names)

    def inspect(self, names: Names) -> tuple[str, Any]:
        return inspect_weights(self, self._w.state(), names)

    def state(self) -> State:
        return {"weights": self._w.state()}

    def restore(self, state: State, labels: int) -> None:
        self._labels = labels
        self._w.restore(state, "weights", self.width + 1, labels)

    def memory(self, labels: int, features: Any = None) -> int:
        return Table.memory((self.width if features is None else features.width) + 1, labels)
