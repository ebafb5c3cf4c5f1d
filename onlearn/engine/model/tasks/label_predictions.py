"""Turns probabilities into what a client asked for: labels, the best scores, and actions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from onlearn.engine.model.familiar import narrowed
from onlearn.engine.model.labels import KINDS, Labels, longest
from onlearn.engine.model.parse_batch import as_list
from onlearn.engine.model.predictions import PredictionBuilder, Question, Scores
from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.operations.samples import Prediction, Predictions
from onlearn.protocol.requests import Label, Loss
from onlearn.sdk import Floats
from onlearn.store.held import Served
from onlearn.store.targets import Array

DEFAULT_TOP = 5
_MAX_SCORES, _MAX_LABEL_BYTES = 1 << 22, 64 << 20
# A held sample keeps the probabilities of this many labels.
_SERVED_LABELS = 32


class LabelPredictions(PredictionBuilder):
    def __init__(self, labels: Labels, question: Question, visible: Callable[[], Array | None]) -> None:
        super().__init__()
        request = question.request
        self._labels, self._visible, self._holds = labels, visible, question.holds
        self._top = DEFAULT_TOP if request.top is None and not question.is_batch else request.top
        self._losses = question.options.losses if request.losses is None else request.losses
        self._among = None if request.among is None else _read_among(request.among, labels)
        if question.samples > 1 and self._top:
            _check_reply_size(labels, question, self._top)
        self._scores: list[list[Any]] = []
        self._actions: list[Label | None] = []
        self._is_plain = self._among is None and not self._losses and self._top is not None

    @property
    def labels(self) -> list[Any]:
        return self.best

    def add(self, scores: Scores) -> None:
        super().add(narrowed(scores, self._labels, self._among))

    def _add(self, scores: Floats) -> None:
        labels, visible = self._labels, self._visible()
        if len(scores) == 1 and 0 < scores.size <= _SERVED_LABELS and visible is None and self._is_plain:
            self._add_one(scores[0].tolist())
            return
        numbers = np.arange(scores.shape[1])
        if scores.size and (self._among is not None or visible is not None):
            if visible is not None:
                numbers = visible
            if self._among is not None:
                wanted = [number for label in self._among if (number := labels.number(label)) is not None]
                numbers = numbers[np.isin(numbers, wanted)]
            scores = scores[:, numbers]
            scores[~scores.any(axis=1)] = 1.0
            scores /= scores.sum(axis=1, keepdims=True)
        self.best += labels.names_at(numbers[scores.argmax(axis=1)]) if scores.size else [None] * len(scores)
        if self._top is not None:
            best, probabilities = _best(scores, numbers, self._top)
            pairs = list(zip(labels.names_at(best.ravel()), probabilities.ravel().tolist(), strict=True))
            top = best.shape[1]
            self._scores += [pairs[row * top : (row + 1) * top] for row in range(len(scores))]
        if self._losses:
            self._actions += self._decide(scores, numbers, self._losses)
        if self._holds:
            best, probabilities = _best(scores, numbers, _SERVED_LABELS)
            others = len(labels) - best.shape[1]
            for digests, row in zip(labels.digests[best].tolist(), probabilities.tolist(), strict=True):
                self.served.append(Served(digests, row, max(1 - sum(row), 0) / others if others else None))

    def _add_one(self, scores: list[float]) -> None:
        """Without numpy, whose overhead would be most of a small prediction's cost."""
        names = self._labels.names
        order = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
        self.best.append(names[order[0]])
        self._scores.append([(names[number], scores[number]) for number in order[: self._top]])
        if self._holds:
            digests = self._labels.digests.tolist()
            self.served.append(Served([digests[each] for each in order], [scores[each] for each in order]))

    def _decide(self, scores: Floats, numbers: Array, losses: list[Loss]) -> list[Label | None]:
        if not scores.size:
            return [None] * len(scores)
        column_of = {number: place for place, number in enumerate(numbers.tolist())}
        costs: dict[tuple[type, Label], dict[int, float]] = {}
        for action, label, cost in losses:
            of_action = costs.setdefault((type(action), action), {})
            if (place := column_of.get(self._labels.number(label))) is not None:
                of_action[place] = cost
        expected = [(scores[:, list(own)] * list(own.values())).sum(axis=1) for own in costs.values()]
        actions = [action for _, action in costs]
        return [actions[cheapest] for cheapest in np.argmin(expected, axis=0).tolist()]

    def _singles(self) -> list[Prediction]:
        replies: list[Prediction] = [
            {"label": label, "scores": scores} for label, scores in zip(self.best, self._scores, strict=True)
        ]
        for reply, action in zip(replies, self._actions, strict=False) if self._actions else ():
            reply["action"] = action
        return replies

    def _batch(self) -> Predictions:
        reply: Predictions = {"labels": self.best}
        if self._top is not None:
            reply["scores"] = self._scores
        if self._losses:
            reply["actions"] = self._actions
        return reply


def _check_reply_size(labels: Labels, question: Question, top: int) -> None:
    new = [label for label in question.taught if labels.number(label) is None]
    scores = question.samples * min(top, len(labels) + len(new))
    if scores > _MAX_SCORES or scores * max(labels.longest, longest(new)) > _MAX_LABEL_BYTES:
        raise TooLarge(
            f"a reply may hold {_MAX_SCORES} scores, with {_MAX_LABEL_BYTES >> 20} MiB of labels; "
            "lower `top` or send a smaller batch"
        )


def _best(scores: Floats, numbers: Array, top: int) -> tuple[Array, Floats]:
    order = (-scores).argsort(axis=1, kind="stable")[:, :top]
    return numbers[order], scores[np.arange(len(scores))[:, None], order]


def _read_among(given: Any, known: Labels) -> list[Any]:
    labels = as_list(given, "among")
    if not isinstance(labels, list) or not labels or any(type(label) not in KINDS for label in labels):
        raise Invalid("`among` must be a list of one or more labels")
    known.check_kind(labels, "among")
    return labels
