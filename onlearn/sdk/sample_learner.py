"""The loop over a chunk, for learners that think one sample at a time."""

from abc import abstractmethod
from typing import Any

import numpy as np

from onlearn.sdk.errors import BadState
from onlearn.sdk.features import Floats, Integers, Vectors
from onlearn.sdk.learner import Chunk, Context, Learner, State
from onlearn.sdk.table import Shapes, Tables


class SampleLearner(Learner):
    """Write `shapes`, `learn_one` and `score_one`. Growing, saving, checking and sizing follow from them.

    All that it learns must live in `self.arrays`.
    """

    scaled = True

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self.labels = 0
        self.arrays: dict[str, Floats] = {}
        self._tables = Tables(self.shapes(0, 0))
        self._grow_arrays()

    @abstractmethod
    def shapes(self, labels: int, width: int) -> Shapes:
        """The shape of each of `self.arrays`. They start at zero, and keep their values as they grow."""

    @abstractmethod
    def learn_one(self, x: Floats, y: Any, weight: float) -> None:
        """Changes `self.arrays` in place. `y` is a label's number, or the value to regress on."""

    @abstractmethod
    def score_one(self, x: Floats) -> Floats:
        """A score per label, or the one value. It is also asked about a label that has had no lesson."""

    def grow(self, labels: int) -> None:
        self.labels = labels
        self._grow_arrays()

    def learn(self, chunk: Chunk) -> Floats:
        self._grow_arrays()
        scores = np.empty((len(chunk), self.labels))
        targets = chunk.targets if self.regresses else chunk.targets.astype(np.int64)
        lessons = zip(chunk.features.values, targets.tolist(), chunk.weights.tolist(), strict=True)
        for sample, (x, y, weight) in enumerate(lessons):
            scores[sample] = self._scores(x)
            self.learn_one(x, y, weight)
        return scores

    def score(self, features: Vectors, users: Integers) -> Floats:
        scores = np.empty((len(features), self.labels))
        for sample, x in enumerate(features.values):
            scores[sample] = self._scores(x)
        return scores

    def _scores(self, x: Floats) -> Floats:
        scores = self.score_one(x)
        # numpy would spread a single number over all the labels.
        if np.size(scores) != self.labels:
            raise ValueError(f"score_one must return {self.labels} scores here, not {np.size(scores)}")
        return scores

    def state(self) -> State:
        self._refuse_replaced_arrays()
        return self._tables.state()

    def restore(self, state: State, labels: int) -> None:
        if state.keys() != self._tables.keys():
            raise BadState(f"the state must hold the arrays {', '.join(self._tables)}")
        self._tables.restore(state, self.shapes(labels, self.width))
        self.arrays.clear()
        self.grow(labels)

    def memory(self, labels: int, features: Any = None) -> int:
        return Tables.memory(self.shapes(labels, self.width if features is None else features.width))

    def _grow_arrays(self) -> None:
        self._refuse_replaced_arrays()
        for name, shape in self.shapes(self.labels, self.width).items():
            # The ellipsis makes it a view even of an array with no dimensions.
            used: tuple[Any, ...] = (..., *map(slice, shape))
            self.arrays[name] = self._tables[name].grow_to(*shape)[used]

    def _refuse_replaced_arrays(self) -> None:
        """Assigning a new array would silently leave what was learned out of the saved state."""
        for name, array in self.arrays.items():
            if array.base is not self._tables[name].array:
                raise TypeError(
                    f"{self.name} replaced arrays[{name!r}]; change it in place, as with += or [:] ="
                )
