"""The outcome of a learner that transcribes."""

import numpy as np

from onlearn.client.session import Reply
from onlearn.evaluate.dataset import Dataset, Floats, Indices
from onlearn.evaluate.outcome import Outcome
from onlearn.protocol.texts import TextErrors


class TextOutcome(Outcome):
    """`truth` holds the texts' lengths. A line with no reading has all its characters wrong."""

    def __init__(self, dataset: Dataset, indices: Indices) -> None:
        super().__init__(dataset, indices)
        self._texts = [dataset.texts[index] for index in indices.tolist()]
        self._errors: list[TextErrors] = []

    def add(self, replies: list[Reply]) -> None:
        texts = self._texts[len(self._errors) : len(self._errors) + len(replies)]
        self._errors += [
            TextErrors.of(reply["label"], text) for reply, text in zip(replies, texts, strict=True)
        ]

    @property
    def losses(self) -> Floats:
        return np.array([min(each.wrong_characters / each.characters, 1.0) for each in self._errors])

    def figures(self) -> dict[str, float | None]:
        return TextErrors(*map(sum, zip(*self._errors, strict=True))).rates()


def new_outcome(dataset: Dataset, indices: Indices) -> Outcome:
    return (TextOutcome if dataset.transcribes else Outcome)(dataset, indices)
