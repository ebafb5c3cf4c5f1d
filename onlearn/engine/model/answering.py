"""Asks a learner, and checks what it says. Nothing here changes what was learned."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from onlearn.engine.model.digests import digest
from onlearn.engine.model.extraction import FeatureReader
from onlearn.engine.model.faults import plugin_code
from onlearn.engine.model.fields import Unknown, reported, without_known_fields
from onlearn.engine.model.predictions import PredictionBuilder, Question, Scores
from onlearn.engine.model.tasks.task import Task
from onlearn.sdk import (
    Features,
    Floats,
    Guide,
    Integers,
    Learner,
    Names,
    Reasons,
    Records,
    Sequences,
    Transcriber,
    Transcript,
    Vectors,
    kernel,
)
from onlearn.sdk._pipeline.pipeline import Pipeline
from onlearn.store.targets import Array

# Takes the scores of the next samples, while the model still has the labels that they are for.
Listener = Callable[[Scores], None]

# More would not stay in the processor's cache between the kernels.
_NUMBERS_AT_ONCE = 1 << 18
_SAMPLES_AT_ONCE = 4096


class Answering:
    def __init__(self, plugin: type[Learner], learner: Pipeline, task: Task, reader: FeatureReader) -> None:
        self._learner_class, self._learner, self.task, self.reader = plugin, learner, task, reader
        learner.label_names, self.abilities, self._fields = (
            task.labels.names,
            learner.abilities,
            reader.fields,
        )
        self._transcriber = learner.learner if isinstance(learner.learner, Transcriber) else None

    def predictions(self, question: Question) -> PredictionBuilder:
        self.task.check_question(question.request)
        return self.task.predictions(question, partial(self.visible, question.request.user))

    def score(self, features: Features, user: str | None, listener: Listener) -> None:
        count = len(features)
        users = filled(count, digest("user", user), np.int64)
        unknown = self._fields.unknown(features) if self._fields and isinstance(features, Records) else None
        if count == 1:
            listener(self._score(features, users, 0, unknown))
            return
        for run in self._runs(features, 0, count):
            listener(self._score(features[run], users[run], run.start, unknown and unknown[run]))

    def has_lost(self, x: Any, user: str | None, target: Any) -> bool:
        """Whether the repeat of a stored lesson is to be learned again."""
        if not self._learner.relearns or target is None or (number := self.task.number_of(target)) is None:
            return False
        features = self.reader.features([x], stored=True)
        with plugin_code(self._learner_class):
            return self._learner.has_lost(features, digest("user", user), int(number))

    def visible(self, user: str | None) -> Array | None:
        """The numbers of the labels that this user may see, or None for all."""
        numbers = None
        if "personalise" in self.abilities and self.task.labels:
            with plugin_code(self._learner_class):
                visible = self._learner.visible_labels(digest("user", user))
                numbers = None if visible is None else np.arange(self.task.outputs)[visible]
        return self.task.labels.without_twins(numbers)

    def explain(self, features: Features, user: str | None, output: int, names: Names) -> Reasons:
        with plugin_code(self._learner_class):
            reasons = self._learner.explain(features, digest("user", user), output, names)
            return [(reason, float(contribution)) for reason, contribution in reasons]

    def _read(self, sample: Sequences, user: int, first: int, guide: Guide) -> Transcript:
        assert self._transcriber is not None
        with plugin_code(self._learner_class, first):
            return self._transcriber.read(sample, user, guide)

    def _score(self, features: Features, users: Integers, first: int, unknown: Unknown) -> Scores:
        if self._transcriber and isinstance(features, Sequences):
            read = partial(self._read, features, int(users[0]), first) if len(features.steps[0]) else None
            return Scores(np.zeros((1, 0)), read=read)
        if not self.task.outputs:
            return Scores(np.zeros((len(features), 0)))
        with plugin_code(self._learner_class, first):
            scores = self._with_extras(
                self._usable(self._learner.score(features, users), len(features)), unknown
            )
            if self._fields and isinstance(features, Records):
                blind = without_known_fields(features, unknown)
                if blind and not self._fields.is_whole:
                    # The learner may know a field that is not listed, and then answers unlike for none.
                    for_none = self._learner.score(Records([{}]), users[:1])
                    blind = [index for index in blind if np.allclose(scores.values[index], for_none[0])]
                if blind and (prior := self.task.prior()) is not None:
                    scores = Scores(scores.values.copy(), scores.extras)
                    scores.values[blind] = prior
        return scores

    def _with_extras(self, values: Floats, unknown: Unknown) -> Scores:
        """Of the learner's latest answer."""
        if unknown and any(unknown):
            return Scores(values, {**self._learner.remarks, "unknown_fields": reported(unknown)})
        return Scores(values, self._learner.remarks)

    def _usable(self, given: Any, count: int) -> Floats:
        scores, shape = np.ascontiguousarray(given, np.float64), (count, self.task.outputs)
        if scores.shape != shape or not _all_within(scores, *self.task.score_range):
            raise ValueError(f"a learner must give probabilities, or finite values, of shape {shape}")
        return self.task.labels.merged(scores)

    def _runs(self, features: Features, start: int, stop: int) -> Iterator[slice]:
        width = features.width if isinstance(features, Vectors) else 1
        step = min(_SAMPLES_AT_ONCE, _NUMBERS_AT_ONCE // max(self.task.outputs + 1, width) + 1)
        step = 1 if self._transcriber else step
        return (slice(at, min(at + step, stop)) for at in range(start, stop, step))


@kernel
def _all_within(scores: Floats, low: float, high: float) -> bool:
    within = 0
    for score in scores.flat:
        within += 1 if low <= score <= high else 0
    return within == scores.size


def filled(count: int, value: float, dtype: type = np.float64) -> Array:
    """`np.full`, at a third of its cost for a single sample."""
    array: Array = np.empty(count, dtype)
    array.fill(value)
    return array
