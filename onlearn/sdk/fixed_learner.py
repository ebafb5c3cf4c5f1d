"""The base of learners whose answers follow from their settings alone."""

from typing import Any

from onlearn.sdk.errors import BadState, Rejected, Unsuitable
from onlearn.sdk.features import Floats, Vectors
from onlearn.sdk.learner import Chunk, Context, Label, Learner, State


class FixedLearner(Learner):
    """Write `score`. Lessons only measure it, so the conformance checks do not expect it to learn."""

    def __init__(self, settings: Any, context: Context, inputs: int, labels: list[Label]) -> None:
        """It takes vectors of `inputs` numbers, and has these `labels` and no others."""
        super().__init__(settings, context)
        if context.kind is not Vectors:
            raise Unsuitable(
                f"{self.name} reads numbers by their position, which {context.kind.__name__.lower()} lack; "
                "choose an extractor that makes vectors"
            )
        self.inputs = inputs
        self.given_labels, self.max_labels = labels, len(labels)

    def check(self, features: Vectors) -> None:
        if features.width != self.inputs:
            raise Rejected(f"this model takes {self.inputs} numbers per sample, not {features.width}")

    def grow(self, labels: int) -> None:
        """It has all its labels from the start."""

    def learn(self, chunk: Chunk) -> Floats:
        return self.score(chunk.features, chunk.users)

    def state(self) -> State:
        return {}

    def restore(self, state: State, labels: int) -> None:
        if labels != self.max_labels:
            raise BadState(f"it must have {self.max_labels} labels")

    def memory(self, labels: int, features: Any = None) -> int:
        return 0
