"""Turns a request's scores into its reply. Each task has a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from onlearn.protocol.errors import Invalid
from onlearn.protocol.operations.samples import AskingRequest, Prediction, Predictions
from onlearn.protocol.requests import Label
from onlearn.sdk import Floats, Guide, Transcript
from onlearn.store.held import Served
from onlearn.store.records import Options

# The remark by which a learner says why its answer is of no use. It is no field of a reply.
_REFUSAL = "refusal"
# Nor is this one, which lists the numbers of the labels that a sample is like.
FAMILIAR = "familiar"


class Scores(Struct):
    """Of a run of samples. A model that has had no lesson gives no columns."""

    values: Floats
    # Further fields for the reply, each with a value or None per sample.
    extras: Mapping[str, Sequence[Any]] = {}
    # From a transcriber, for its one sample. It must be called before the model learns more.
    read: Callable[[Guide], Transcript] | None = None


class Question(Struct):
    request: AskingRequest
    # The model's own.
    options: Options
    samples: int = 1
    # Whether they get one reply together.
    is_batch: bool = False
    # Whether they are to be held, which needs `served`.
    holds: bool = False
    # The labels that they teach.
    taught: Sequence[Label] = ()


class PredictionBuilder(ABC):
    """Collects the predictions for one question, a run of samples at a time."""

    def __init__(self) -> None:
        self.best: list[Any] = []
        self.served: list[Served] = []
        self._extras: dict[str, list[Any]] = {}

    @abstractmethod
    def _add(self, scores: Floats) -> None:
        """Extends `best`, and `served` if the question `holds`."""

    @abstractmethod
    def _singles(self) -> list[Any]: ...

    @abstractmethod
    def _batch(self) -> Predictions: ...

    @property
    def labels(self) -> list[Any] | None:
        """The predictions, if they are of a kind whose mix can be watched."""
        return None

    def add(self, scores: Scores) -> None:
        for name, column in scores.extras.items():
            if name in (_REFUSAL, FAMILIAR):
                continue
            earlier = self._extras.setdefault(name, [])
            earlier += [None] * (len(self.best) - len(earlier))
            earlier += column.tolist() if isinstance(column, np.ndarray) else column
        self._add(scores.values)

    def add_unless_refused(self, scores: Scores) -> None:
        """For a request that only asks. A lesson is learned whatever its prediction was worth."""
        for index, cause in enumerate(scores.extras.get(_REFUSAL, ())):
            if cause is not None:
                unknown = scores.extras.get("unknown_fields")
                names = ", ".join(map(repr, (unknown and unknown[index]) or ()))[:200]
                hint = f" (no lesson has had {names})" if names else ""
                raise Invalid(f"{cause}{hint}", index=len(self.best) + index)
        self.add(scores)

    def singles(self) -> list[Prediction]:
        replies = self._singles()
        for name, column in self._extras.items():
            for reply, extra in zip(replies, column, strict=False):
                if extra is not None:
                    reply.setdefault(name, extra)
        return replies

    def batch(self) -> Predictions:
        reply = self._batch()
        if self._extras:
            reply["remarks"] = {
                name: some + [None] * (len(self.best) - len(some)) for name, some in self._extras.items()
            }
        return reply
