"""The base class of learners whose answer is a text, of any length."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from onlearn.sdk.features import Floats, Integers, Sequences
from onlearn.sdk.learner import Chunk, Learner


class Guide(NamedTuple):
    """What a request says about its answer. Texts have single spaces between their words."""

    top: int = 1
    # A regular expression that the whole text must match, and the only texts that it may be.
    pattern: str | None = None
    among: tuple[str, ...] | None = None
    # The text before it.
    before: str = ""
    # Whether the answer may come from what was worked out for an earlier, shorter sample. Its last bits
    # may then differ, so the readings that a replay must repeat do not.
    may_reuse: bool = False


class Transcript(NamedTuple):
    """What a `Transcriber` has read in one sample."""

    # At least the best, with their probabilities, unless nothing fits.
    readings: list[tuple[str, float]]
    # Further fields for the reply, as plain values.
    remarks: dict[str, Any]


class Transcriber(Learner):
    """Its `abilities` include `transcribe`, and its chunks have `texts`. Each method takes one sample."""

    takes = (Sequences,)

    @abstractmethod
    def read(self, sample: Sequences, user: int, guide: Guide) -> Transcript:
        """Changes nothing that it has learned. It raises `Unsuitable` for a guide that it cannot follow."""

    @abstractmethod
    def teach(self, lesson: Chunk) -> None:
        """Learns one lesson, whose text is `lesson.texts[0]`."""

    def check_lesson(self, sample: Sequences, text: str, user: int) -> None:
        """Raises `Rejected` for a lesson that `teach` could not take."""

    def grow(self, labels: int) -> None:
        """It has no labels."""

    def learn(self, chunk: Chunk) -> Floats:
        for at in range(len(chunk)):
            self.teach(chunk[at : at + 1])
        return self.score(chunk.features, chunk.users)

    def score(self, features: Any, users: Integers) -> Floats:
        return np.zeros((len(features), 1))
