"""The task `classify`: a target is one label, and a sample's scores are a probability per label."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from onlearn.engine.model.digests import digest
from onlearn.engine.model.drift.watch import LabelWatch
from onlearn.engine.model.ids import OBSERVED
from onlearn.engine.model.labels import KINDS
from onlearn.engine.model.metrics import LabelMetrics
from onlearn.engine.model.predictions import PredictionBuilder, Question
from onlearn.engine.model.tasks.label_predictions import DEFAULT_TOP, LabelPredictions
from onlearn.engine.model.tasks.task import Numbered, Task
from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.operations.samples import Prediction
from onlearn.protocol.requests import Label, Loss
from onlearn.sdk import Floats, Samples
from onlearn.store.errors import Damaged
from onlearn.store.held import Served
from onlearn.store.lessons import UNSEEN, Lessons
from onlearn.store.targets import Array, Targets

_MAX_LABEL_LENGTH = 1024
_MAX_ACTIONS, _MAX_LOSSES = 1000, 10_000


class Classification(Task):
    taught_as, score_range, no_guess = "classify", (0.0, 1.001), -1.0
    ranks_queue = True
    metrics: LabelMetrics

    def __init__(self) -> None:
        super().__init__()
        self.metrics, self.watch = LabelMetrics(), LabelWatch()

    def read_targets(self, ys: Samples, nil: bool) -> Targets:
        if isinstance(ys, np.ndarray):
            if ys.ndim != 1 or ys.dtype.kind == "f":
                raise Invalid("packed `ys` must be a flat array of integers; for values, use task 'regress'")
            distinct, places = _distinct(ys)
            self.labels.check_kind(distinct[:1].tolist(), "y", index=0)
            return Targets(distinct.tolist(), places.astype(np.int32))
        kind = type(self.labels.names[0] if self.outputs else next((y for y in ys if y is not None), ""))
        if kind in KINDS and set(map(type, ys)) == {kind}:
            codes = {y: code for code, y in enumerate(dict.fromkeys(ys))}
            if kind is not str or max(map(len, codes)) <= _MAX_LABEL_LENGTH:
                return Targets(list(codes), np.fromiter(map(codes.__getitem__, ys), np.int32, len(ys)))
        # One by one, which finds the label that is at fault.
        for index, y in enumerate(ys):
            if y is not None or not nil:
                _check_label(y, kind, index)
        return Targets.of(ys)

    def new_outputs(self, targets: Targets) -> int:
        return list(map(self.labels.number, targets.names)).count(None)

    def numbered(self, lessons: Lessons) -> Numbered:
        targets, replaced = lessons.targets, lessons.replaced
        known, growing, new = list(map(self.labels.number, targets.names)), [], {}
        if None in known and targets.codes is not None:
            codes, firsts = (each.tolist() for each in np.unique(targets.codes, return_index=True))
            growing = sorted(
                at for code, at in zip(codes, firsts, strict=True) if code >= 0 and known[code] is None
            )
            new = {targets[at]: number for number, at in enumerate(growing, self.outputs)}
            known = list(map(new.get, targets.names, known))
        if replaced is None:
            return Numbered(_numbers(targets, known), None, growing, observed=targets.unlabelled())
        old = [new.get(name, self.labels.number(name)) for name in replaced.names]
        return Numbered(
            _numbers(targets, known), _numbers(replaced, old), growing, observed=targets.unlabelled()
        )

    def number_of(self, target: Any) -> int | None:
        return self.labels.number(target)

    def target_of(self, number: float) -> Label | None:
        return None if math.isnan(number) else self.labels.name(int(number))

    def count(self, numbers: Floats) -> None:
        self.labels.counts += np.bincount(numbers.astype(np.intp), minlength=self.outputs)

    def prior(self) -> Floats | None:
        counts = np.maximum(self.labels.counts, 0)
        return counts / counts.sum() if counts.any() else None

    def guess(self, scores: Floats) -> float:
        return float(scores.argmax())

    def guesses(self, scores: Floats) -> Floats:
        return np.asarray(scores.argmax(axis=1), np.float64)

    def urgency(self, served: Served) -> float:
        """The closer the two best labels, the more a lesson tells."""
        best, second = [*served.probabilities, 0.0, 0.0][:2]
        return (second / best) ** 2 if second else 0.0

    def stored_guesses(self, guesses: Floats) -> Array:
        return self.labels.digests[guesses.astype(np.intp)]

    def guess_of(self, stored: Any) -> float:
        return self.labels.number_of_digest(stored)

    def predictions(self, question: Question, visible: Callable[[], Array | None]) -> PredictionBuilder:
        if losses := question.request.losses:
            self.labels.check_kind((label for _, label, _ in losses), "losses")
        return LabelPredictions(self.labels, question, visible)

    def served_for(self, served: Served, target: Any) -> tuple[Any, float]:
        probabilities = dict(zip(served.digests, served.probabilities, strict=False))
        chance = probabilities.get(digest("label", target), UNSEEN if served.rest is None else served.rest)
        return served.digests[0] if served.digests else 0, chance

    def served_before(self, lessons: Lessons, index: int) -> Served:
        """A row keeps two of its probabilities. The other labels share the rest."""
        assert lessons.predicted is not None
        if not (predicted := int(lessons.predicted[index])):
            return Served()
        chance, certainty = lessons.chances_served(index)
        known = {predicted: certainty}
        if chance >= 0:
            known.setdefault(digest("label", lessons.targets[index]), chance)
        others = self.outputs - len(known)
        rest = max(1 - sum(known.values()), 0.0) / others if others > 0 else None
        return Served(list(known), list(known.values()), rest)

    def held_prediction(self, served: Served) -> Prediction:
        pairs = zip(map(self.labels.number_of_digest, served.digests), served.probabilities, strict=False)
        scores = [(self.labels.names[number], probability) for number, probability in pairs if number >= 0]
        return {"label": scores[0][0] if scores else None, "scores": scores[:DEFAULT_TOP]}

    @classmethod
    def check_losses(cls, losses: list[Loss] | None) -> None:
        if losses and (len(losses) > _MAX_LOSSES or len({action for action, _, _ in losses}) > _MAX_ACTIONS):
            raise TooLarge(f"`losses` may have {_MAX_LOSSES} entries and {_MAX_ACTIONS} actions")

    def add_output(self, target: Any) -> None:
        self.labels.extend([target])
        self.outputs += 1
        self.metrics.grow(self.outputs)
        self.watch.grow(self.outputs)

    def take_back(self, number: float) -> bool:
        if is_known := number < self.outputs:
            self.labels.counts[int(number)] -= 1
        return is_known

    def has_learned(self, target: Any) -> bool | None:
        # A label may be given from the start, or have been corrected away.
        number = self.labels.number(target)
        return number is not None and (bool(self.labels.counts[number]) or None)

    def _is_sound(self, known: Floats) -> bool:
        _, targets, _, guesses, *probabilities = known.T
        return not (
            self.outputs != len(self.labels)
            or ((targets < OBSERVED) | (guesses < -1) | (np.fmax(targets, guesses) >= self.outputs)).any()
            or (np.isnan(probabilities) & ~np.isnan(guesses)).any()
        )


def _check_label(y: Any, kind: type, index: int) -> None:
    if type(y) not in KINDS:
        raise Invalid(
            "`y` must be a label: text, an integer or a boolean; to predict numbers, create the model "
            "with task 'regress'",
            index=index,
        )
    if type(y) is not kind:
        raise Invalid(
            f"this model's labels are {KINDS[kind]}, like its first one; send `y` so too", index=index
        )
    if isinstance(y, str) and len(y) > _MAX_LABEL_LENGTH:
        raise TooLarge(f"a label may have {_MAX_LABEL_LENGTH} characters", index=index)


def _numbers(targets: Targets, of_names: list[int | None]) -> Floats:
    if targets.values is not None:
        raise Damaged("a row does not fit the model")
    table = np.array([*of_names, None], np.float64)
    return np.full(len(targets), np.nan) if targets.codes is None else table.take(targets.codes)


def _distinct(ys: Array) -> tuple[Array, Array]:
    """Labels are mostly small numbers, which need no sorting."""
    if len(ys) and ys.min() >= 0 and ys.max() < len(ys):
        present = np.bincount(ys) > 0
        return np.flatnonzero(present), (present.cumsum() - 1)[ys]
    return np.unique(ys, return_inverse=True)
