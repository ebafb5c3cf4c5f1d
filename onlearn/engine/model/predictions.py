"""Turns scores into what a client asked for: labels, the best scores, and actions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onlearn.engine.model.labels import KINDS, longest
from onlearn.engine.model.model import Model
from onlearn.engine.model.parse_batch import as_list
from onlearn.protocol.errors import Invalid, TooLarge, Unsupported
from onlearn.protocol.requests import Asking, Label, Loss
from onlearn.sdk import Floats
from onlearn.store.held import Served
from onlearn.store.lessons import Array

DEFAULT_TOP = 5
_MAX_ACTIONS, _MAX_LOSSES = 1000, 10_000
_MAX_SCORES, _MAX_LABEL_BYTES = 1 << 22, 64 << 20
# A held sample keeps the probabilities of this many labels.
_SERVED_LABELS = 32


def check_losses(losses: list[Loss], regresses: bool) -> None:
    if regresses and losses:
        raise Unsupported("`losses` need labels, and this model regresses; leave them out")
    if len(losses) > _MAX_LOSSES or len({action for action, _, _ in losses}) > _MAX_ACTIONS:
        raise TooLarge(f"`losses` may have {_MAX_LOSSES} entries and {_MAX_ACTIONS} actions")


class PredictionBuilder:
    """A listener that collects the answers to one request, a run of samples at a time."""

    def __init__(
        self,
        model: Model,
        asked: Asking,
        losses: list[Loss] | None,
        batch: int | None = None,
        holds: bool = False,
        as_singles: bool = False,
        taught: Sequence[Label] = (),
    ) -> None:
        """`losses` are the model's own. `batch` counts a batch's samples, and `taught` are its labels."""
        self._model = model
        self._user = asked.user
        self._batch = batch is not None and not as_singles
        self._top = DEFAULT_TOP if asked.top is None and not self._batch else asked.top
        self._losses = losses if asked.losses is None else asked.losses
        self._among = None if asked.among is None else _read_among(asked.among, model)
        if asked.losses:
            check_losses(asked.losses, model.regresses)
            model.labels.check_kind((label for _, label, _ in asked.losses), "losses")
        if batch and self._top:
            _check_reply_size(model, batch, self._top, taught)
        self.best: list[Any] = []
        self._scores: list[Sequence[tuple[Label | None, float]]] = []
        self._actions: list[Label | None] = []
        self._remarks: dict[str, list[Any]] = {}
        self._is_plain = self._among is None and not self._losses and self._top is not None
        self.served: list[Served] | None = [] if holds else None

    def __call__(self, scores: Floats) -> None:
        if scores.size:
            for name, column in self._model.remarks.items():
                earlier = self._remarks.setdefault(name, [])
                earlier += [None] * (len(self.best) - len(earlier))
                earlier += column.tolist() if isinstance(column, np.ndarray) else column
        if self._model.regresses:
            values = scores[:, 0].tolist() if scores.size else [None] * len(scores)
            self.best += values
            if self.served is not None:
                self.served += [Served(value=value) for value in values]
            return
        labels = self._model.labels
        visible = self._model.visible(self._user)
        if len(scores) == 1 and 0 < scores.size <= _SERVED_LABELS and visible is None and self._is_plain:
            self._answer_one(scores[0].tolist())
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
        if self.served is not None:
            best, probabilities = _best(scores, numbers, _SERVED_LABELS)
            others = self._model.outputs - best.shape[1]
            for digests, row in zip(labels.digests[best].tolist(), probabilities.tolist(), strict=True):
                self.served.append(Served(digests, row, max(1 - sum(row), 0) / others if others else None))

    def _answer_one(self, scores: list[float]) -> None:
        """Without numpy, whose overhead would be most of a small prediction's cost."""
        labels = self._model.labels
        order = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
        self.best.append(labels.names[order[0]])
        self._scores.append([(labels.names[number], scores[number]) for number in order[: self._top]])
        if self.served is not None:
            digests = labels.digests.tolist()
            self.served.append(Served([digests[each] for each in order], [scores[each] for each in order]))

    def _decide(self, scores: Floats, numbers: Array, losses: list[Loss]) -> list[Label | None]:
        if not scores.size:
            return [None] * len(scores)
        column_of = {number: place for place, number in enumerate(numbers.tolist())}
        costs: dict[tuple[type, Label], dict[int, float]] = {}
        for action, label, cost in losses:
            of_action = costs.setdefault((type(action), action), {})
            if (place := column_of.get(self._model.labels.number(label))) is not None:
                of_action[place] = cost
        expected = [(scores[:, list(own)] * list(own.values())).sum(axis=1) for own in costs.values()]
        actions = [action for _, action in costs]
        return [actions[cheapest] for cheapest in np.argmin(expected, axis=0).tolist()]

    def reply(self) -> dict[str, Any]:
        if not self._batch:
            return self.singles()[0]
        reply: dict[str, Any] = {"values" if self._model.regresses else "labels": self.best}
        if self._top is not None and not self._model.regresses:
            reply["scores"] = self._scores
        if self._losses:
            reply["actions"] = self._actions
        if self._remarks:
            count = len(self.best)
            reply["remarks"] = {
                name: some + [None] * (count - len(some)) for name, some in self._remarks.items()
            }
        return reply

    def singles(self) -> list[dict[str, Any]]:
        """A reply per sample."""
        if self._model.regresses:
            replies = [{"value": value} for value in self.best]
        else:
            replies = [
                {"label": label, "scores": scores}
                for label, scores in zip(self.best, self._scores, strict=True)
            ]
        for reply, action in zip(replies, self._actions, strict=False) if self._actions else ():
            reply["action"] = action
        for name, column in self._remarks.items():
            for reply, remark in zip(replies, column, strict=False):
                if remark is not None:
                    reply.setdefault(name, remark)
        return replies


def _check_reply_size(model: Model, batch: int, top: int, taught: Sequence[Label]) -> None:
    new = [label for label in taught if model.labels.number(label) is None]
    scores = batch * min(top, model.outputs + len(new))
    if scores > _MAX_SCORES or scores * max(model.labels.longest, longest(new)) > _MAX_LABEL_BYTES:
        raise TooLarge(
            f"a reply may hold {_MAX_SCORES} scores, with {_MAX_LABEL_BYTES >> 20} MiB of labels; "
            "lower `top` or send a smaller batch"
        )


def _best(scores: Floats, numbers: Array, top: int) -> tuple[Array, Floats]:
    order = (-scores).argsort(axis=1, kind="stable")[:, :top]
    return numbers[order], scores[np.arange(len(scores))[:, None], order]


def _read_among(given: Any, model: Model) -> list[Any]:
    if model.regresses:
        raise Unsupported("`among` needs labels, and this model regresses; leave it out")
    labels = as_list(given, "among")
    if not isinstance(labels, list) or not labels or any(type(label) not in KINDS for label in labels):
        raise Invalid("`among` must be a list of one or more labels")
    model.labels.check_kind(labels, "among")
    return list(labels)
