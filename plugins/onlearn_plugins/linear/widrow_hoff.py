"""The delta rule (Widrow and Hoff, 1960): `w += rate · (t − w·x) · x`, with targets of ±1."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn import sdk
from onlearn.sdk import Chunk, Context, Floats, Integers, Learner, Sparse, State, Table, kernel

# Keeps the weights finite when a plain step is too long and the rule diverges.
_LARGEST_ERROR = 1e50


@kernel
def _respond(
    w: Floats, offsets: Integers, columns: NDArray[np.int32], x: Floats, sample: int, responses: Floats
) -> None:
    """Row 0 of `w` holds the biases, and row `c + 1` the weights of column `c`."""
    for label in range(responses.shape[1]):
        responses[sample, label] = w[0, label]
    for entry in range(offsets[sample], offsets[sample + 1]):
        row, value = columns[entry] + 1, x[entry]
        for label in range(responses.shape[1]):
            responses[sample, label] += w[row, label] * value


@kernel
def _score(w: Floats, offsets: Integers, columns: NDArray[np.int32], x: Floats, responses: Floats) -> None:
    for sample in range(len(responses)):
        _respond(w, offsets, columns, x, sample, responses)


@kernel
def _learn(
    w: Floats,
    offsets: Integers,
    columns: NDArray[np.int32],
    x: Floats,
    targets: Floats,
    weights: Floats,
    rate: float,
    normalise: bool,
    regress: bool,
    responses: Floats,
) -> None:
    steps = np.empty(responses.shape[1])
    for sample in range(len(responses)):
        _respond(w, offsets, columns, x, sample, responses)
        step = rate * weights[sample]
        if normalise:
            square = 1.0
            for entry in range(offsets[sample], offsets[sample + 1]):
                square += x[entry] ** 2
            step = (1 - (1 - rate) ** weights[sample]) / square
        for label in range(len(steps)):
            target = targets[sample] if regress else 1.0 if label == targets[sample] else -1.0
            steps[label] = step * min(max(target - responses[sample, label], -_LARGEST_ERROR), _LARGEST_ERROR)
            w[0, label] += steps[label]
        for entry in range(offsets[sample], offsets[sample + 1]):
            row, value = columns[entry] + 1, x[entry]
            for label in range(len(steps)):
                w[row, label] += steps[label] * value


class WidrowHoff(Learner):
    """The delta rule: a linear response per label, moved towards its target by each lesson."""

    name = "widrow_hoff"
    abilities = frozenset({"regress"})
    takes = (Sparse,)
    gives = "margins"

    class Settings(sdk.Settings, frozen=True):
        rate: Annotated[float, Meta(gt=0, le=1, description="The length of a step.")] = 0.2
        normalise: Annotated[bool, Meta(description="Divides the step by x·x, so it cannot diverge.")] = True
        scale: Annotated[bool, Meta(description="Standardises numbers and regression targets.")] = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.scaled = settings.scale
        self._labels = 0
        self._w = Table()
        self.grow(0)

    def grow(self, labels: int) -> None:
        self._labels = labels
        self._w.fit(self.width + 1, labels)

    def learn(self, chunk: Chunk) -> Floats:
        x, responses = chunk.features, np.empty((len(chunk), self._labels))
        w = self._w.fit(self.width + 1, self._labels)
        rule = self.settings.rate, self.settings.normalise, self.context.task == "regress"
        _learn(w, x.offsets, x.columns, x.values, chunk.targets, chunk.weights, *rule, responses)
        return responses

    def score(self, features: Sparse, users: Integers) -> Floats:
        responses = np.empty((len(features), self._labels))
        _score(self._w.array, features.offsets, features.columns, features.values, responses)
        return responses

    def state(self) -> State:
        return {"weights": self._w.state()}

    def restore(self, state: State, labels: int) -> None:
        self._labels = labels
        self._w.restore(state, "weights", self.width + 1, labels)

    def memory(self, labels: int, features: Any = None) -> int:
        return Table.memory(1 + (self.width if features is None else features.width), labels)
