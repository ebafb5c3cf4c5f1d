"""What the linear learners share: a table of weights, and all that follows from its shape.

Row 0 of the table holds the biases, and row `c + 1` the weights of column `c`.
"""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from onlearn.sdk import (
    Chunk,
    Context,
    Floats,
    Integers,
    Learner,
    Names,
    Reasons,
    Shapes,
    Sparse,
    State,
    Tables,
)
from onlearn_plugins.linear.showing import explain_weights, inspect_weights, rows_of

_NO_LESSONS = np.zeros(0)


class LinearLearner(Learner):
    """Write `run`, and add to `shapes` any further tables that the rule keeps."""

    abilities = frozenset({"explain", "inspect"})
    takes = (Sparse,)
    # The tables that a saved state must not fill with negative numbers.
    never_negative: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self.scaled = settings.scale
        self.rehearses = settings.scale if settings.rehearse is None else settings.rehearse
        self.tables = Tables(self.shapes(0, 0))
        self.labels, self._grown_width = 0, -1
        self.grow(0)

    def shapes(self, labels: int, width: int) -> Shapes:
        return {"weights": (width + 1, labels)}

    @abstractmethod
    def run(self, x: Sparse, targets: Floats, weights: Floats, answers: Floats) -> None:
        """Answers every sample, and learns from as many as there are `targets`."""

    def answering_weights(self, rows: Integers) -> Floats:
        return self.tables["weights"].array[rows, : self.labels]

    def grow(self, labels: int) -> None:
        if labels != self.labels or self.width != self._grown_width:
            self.labels, self._grown_width = labels, self.width
            self.tables.grow_to(self.shapes(labels, self.width))

    def learn(self, chunk: Chunk) -> Floats:
        self.grow(self.labels)
        answers = np.empty((len(chunk.targets), self.labels))
        self.run(chunk.features, chunk.targets, chunk.weights, answers)
        return answers

    def score(self, features: Sparse, users: Integers) -> Floats:
        answers = np.empty((len(features), self.labels))
        self.run(features, _NO_LESSONS, _NO_LESSONS, answers)
        return answers

    def explain(self, features: Sparse, user: int, label: int, names: Names) -> Reasons:
        return explain_weights(self.answering_weights(rows_of(features)), features, label, names)

    def inspect(self, names: Names) -> tuple[str, Any]:
        return inspect_weights(self, self.answering_weights(np.arange(self.width + 1)), names)

    def state(self) -> State:
        return self.tables.state()

    def restore(self, state: State, labels: int) -> None:
        self.labels, self._grown_width = labels, self.width
        self.tables.restore(state, self.shapes(labels, self.width), self.never_negative)

    def memory(self, labels: int, features: Any = None) -> int:
        return Tables.memory(self.shapes(labels, self.width if features is None else features.width))
