"""The task `transcribe`: a target is a text of any length, and its number is a digest of that."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from onlearn.engine.model.digests import digest
from onlearn.engine.model.drift.watch import TextWatch
from onlearn.engine.model.error_rates import ErrorRates, errors_in, guess_from, is_guess
from onlearn.engine.model.ids import Known
from onlearn.engine.model.predictions import PredictionBuilder, Question, Scores
from onlearn.engine.model.tasks.label_predictions import DEFAULT_TOP
from onlearn.engine.model.tasks.task import Numbered, Task
from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.operations.samples import Prediction, Predictions, TeachingRequest
from onlearn.protocol.texts import TextErrors, plain
from onlearn.sdk import Chunk, Floats, Guide, Samples
from onlearn.store.errors import Damaged
from onlearn.store.held import Served
from onlearn.store.lessons import Lessons
from onlearn.store.targets import Array, Targets

_LONGEST_TEXT, _MOST_AMONG, _BEFORE_HEEDED = 1_000_000, 50_000, 100
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# The text that a correction replaces is known only by its number, which follows this in its place.
_BY_NUMBER = "\0"


class Transcription(Task):
    taught_as, abilities, is_slow = "transcribe", frozenset({"transcribe"}), True
    score_range, no_guess = (0.0, 1.0), math.nan

    def __init__(self) -> None:
        super().__init__()
        self.metrics, self.watch = ErrorRates(), TextWatch()

    def read_targets(self, ys: Samples, nil: bool) -> Targets:
        return Targets.of([None if nil and y is None else _checked(y, index) for index, y in enumerate(ys)])

    def new_outputs(self, targets: Targets) -> int:
        return 1 - self.outputs

    def numbered(self, lessons: Lessons) -> Numbered:
        replaced = None if lessons.replaced is None else _numbers(lessons.replaced)
        numbers, texts = _numbers(lessons.targets), [text or "" for text in lessons.targets.tolist()]
        # Each must be read before it is learned, so none is learned in a run.
        return Numbered(numbers, replaced, list(range(len(lessons))), texts)

    def number_of(self, target: Any) -> int | None:
        return 0 if self.outputs else None

    def target_of(self, number: float) -> str | None:
        return f"{_BY_NUMBER}{number:.0f}" if number >= 0 else None

    def is_same(self, target: Any, other: Any) -> bool:
        return target is other or (None not in (target, other) and _number(target) == _number(other))

    def count(self, numbers: Floats) -> None:
        """Texts seldom repeat, so counts would say nothing."""

    def prior(self) -> Floats | None:
        return None

    def guess(self, scores: Floats) -> float:
        return math.nan

    def judge(self, lesson: Chunk, scores: Scores) -> float | None:
        assert lesson.texts is not None
        if scores.read is None:
            return math.nan
        readings = scores.read(Guide()).readings
        return guess_from(TextErrors.of(readings[0][0] if readings else None, lesson.texts[0]))

    def stored_guesses(self, guesses: Floats) -> Array:
        return guesses.copy()

    def guess_of(self, stored: Any) -> float:
        if not is_guess(np.array([stored], float)):
            raise Damaged("a row does not fit the model")
        return float(stored)

    def errors_of(self, stored: Any) -> dict[str, int] | None:
        return None if math.isnan(guess := self.guess_of(stored)) else errors_in(guess)._asdict()

    def predictions(self, question: Question, visible: Callable[[], Array | None]) -> PredictionBuilder:
        return _Readings(question)

    def served_for(self, served: Served, target: Any) -> tuple[Any, float]:
        if served.text is None:
            return math.nan, math.nan
        return guess_from(TextErrors.of(served.text, target)), 0.0

    def served_before(self, lessons: Lessons, index: int) -> Served:
        return Served()

    def held_prediction(self, served: Served) -> Prediction:
        scores: list[Any] = [(served.text, probability) for probability in served.probabilities]
        return {"label": served.text, "scores": scores}

    def _is_sound(self, known: Floats) -> bool:
        return super()._is_sound(known) and is_guess(known[:, Known._fields.index("guess")])


def _checked(y: Any, index: int) -> str:
    if type(y) is not str:
        raise Invalid("this model transcribes, so `y` must be text; send a number as its digits", index=index)
    if len(y) > _LONGEST_TEXT:
        raise TooLarge(f"a text may have {_LONGEST_TEXT:,} characters; send it in parts", index=index)
    if not (text := plain(y)):
        raise Invalid("`y` is empty; send the text that was written", index=index)
    if _CONTROL.search(text):
        raise Invalid("`y` has a control character, which cannot be written; remove it", index=index)
    return "\n".join(filter(None, map(plain, y.splitlines())))


def _number(text: str) -> float:
    if text.startswith(_BY_NUMBER) and text[1:].isdecimal():
        return float(text[1:20])
    return float(digest("text", plain(text)) % 2**52)


def _numbers(targets: Targets) -> Floats:
    texts = targets.tolist()
    if any(text is not None and type(text) is not str for text in texts):
        raise Damaged("a row does not fit the model")
    return np.array([math.nan if text is None else _number(text) for text in texts])


class _Readings(PredictionBuilder):
    def __init__(self, question: Question) -> None:
        super().__init__()
        request, self._holds = question.request, question.holds
        self._top = DEFAULT_TOP if request.top is None and not question.is_batch else request.top
        # Each as it was listed, which is how its sender will look for it.
        self._as_listed = {} if request.among is None else _read_among(request.among)
        before = plain((request.before or "")[-_BEFORE_HEEDED:])
        is_asked = not (question.is_batch or isinstance(request, TeachingRequest))
        self._guide = Guide(self._top or 1, request.pattern, tuple(self._as_listed) or None, before, is_asked)
        self._scores: list[list[Any]] = []

    def add(self, scores: Scores) -> None:
        readings, remarks = scores.read(self._guide) if scores.read else ([], {})
        if self._as_listed:
            readings = [(self._as_listed[plain(text)], probability) for text, probability in readings]
        self._scores.append(readings)
        super().add(Scores(scores.values, {name: [value] for name, value in remarks.items()}))

    def _add(self, scores: Floats) -> None:
        text, probability = next(iter(self._scores[-1]), (None, 0.0))
        self.best.append(text)
        if self._holds:
            self.served.append(Served() if text is None else Served(probabilities=[probability], text=text))

    def _singles(self) -> list[Prediction]:
        return [
            {"label": label, "scores": scores[: self._top]}
            for label, scores in zip(self.best, self._scores, strict=True)
        ]

    def _batch(self) -> Predictions:
        if self._top is None:
            return {"labels": self.best}
        return {"labels": self.best, "scores": [scores[: self._top] for scores in self._scores]}


def _read_among(given: Any) -> dict[str, str]:
    if not isinstance(given, list) or not given or set(map(type, given)) != {str}:
        raise Invalid("`among` must be a list of one or more texts")
    if len(given) > _MOST_AMONG:
        raise TooLarge(f"`among` may list {_MOST_AMONG:,} texts; list fewer, or teach them as words")
    return {plain(text): text for text in given}
