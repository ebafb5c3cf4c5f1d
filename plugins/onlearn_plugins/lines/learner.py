"""The `ctc` learner."""

from typing import Annotated, Any, cast

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    BadState,
    Chunk,
    Context,
    Floats,
    Guide,
    Rejected,
    SampleTooLarge,
    Sequences,
    State,
    Transcriber,
    Transcript,
)
from onlearn_plugins.lines.ctc import rows_needed
from onlearn_plugins.lines.frames import MOST_STEPS, is_short_enough, path_of
from onlearn_plugins.lines.kept import Line
from onlearn_plugins.lines.language import Language
from onlearn_plugins.lines.network import STRIDE, Weights
from onlearn_plugins.lines.personal import CHANGE_BYTES, Personal
from onlearn_plugins.lines.reader import Reader
from onlearn_plugins.lines.starter import Starter
from onlearn_plugins.lines.training import MOST_CHARACTERS, Trainer

_LANGUAGE_CHARACTERS = 2_000_000
# With this many lines of its own, a network reads better than a starter, and keeps its weights.
_BETTER_THAN_STARTER = 2000
# After a starter it takes a step for each kept line, up to so many.
_MOST_CATCHING_UP = 300
_FIT_STEPS_PER_LINE, _MOST_FIT_STEPS = 1.5, 8000


class Ctc(Transcriber):
    """Reads lines of handwriting with a convolutional network, and learns from each by backpropagation.

    A lesson is one training step on the new line and some earlier ones, with the CTC loss (connectionist
    temporal classification). To read, a beam search combines the network's output with a model of which
    characters follow which in the taught texts. A lesson with a `user` changes only that user's answers, and
    can be taken back.
    """

    name = "ctc"
    abilities = frozenset({"transcribe", "personalise", "fit"})
    keeps_users_apart = True

    class Settings(sdk.Settings, frozen=True):
        capacity: Annotated[
            int,
            Meta(
                ge=1,
                le=1_000_000,
                description="How many of the latest shared lines are kept to train on again.",
            ),
        ] = 20_000

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self._start_empty()

    def _start_empty(self) -> None:
        self._trainer = Trainer(self.context.seed, self.settings.capacity)
        self._language = Language(_LANGUAGE_CHARACTERS)
        self._reader = Reader()

    def personal(self) -> "PersonalCtc":
        return PersonalCtc(self)

    def check(self, features: Sequences) -> None:
        for index, ink in enumerate(features.steps):
            if ink.shape[1] != 4:
                raise Rejected("its steps are not those of the extractor ink_line", index)
            if not is_short_enough(ink):
                raise SampleTooLarge(
                    f"it has more ink than about {MOST_STEPS // 16:,} characters need; send less at a time",
                    index,
                )

    def check_lesson(self, sample: Sequences, text: str, user: int) -> None:
        self._check_lesson(sample, text, None)

    def _check_lesson(self, sample: Sequences, text: str, personal: Personal | None) -> None:
        (ink,), (starter,) = sample.steps, sample.starters
        if starter is not None:
            text = _checked_starter(starter, personal).alphabet
        elif not len(ink):
            return
        elif rows_needed(np.array(list(map(ord, text)))) > -(-len(path_of(ink)) // STRIDE):
            raise Rejected(f"its text has {len(text):,} characters, more than its ink has room for")
        own = personal.alphabet if personal else ""
        if len({*self._trainer.alphabet, *own, *text}) > MOST_CHARACTERS:
            raise SampleTooLarge(f"a model may have {MOST_CHARACTERS:,} different characters")

    def read(self, sample: Sequences, user: int, guide: Guide) -> Transcript:
        return self._reader.read(sample.steps[0], self._trainer, self._language, None, guide)

    def teach(self, lesson: Chunk) -> None:
        assert lesson.texts is not None
        (ink,), (starter,), (text,) = lesson.features.steps, lesson.features.starters, lesson.texts
        target = float(lesson.targets[0])
        if starter is not None:
            self._start_from(Starter.of(starter), target)
        elif not len(ink):
            self._language.add(target, text)
        else:
            self._trainer.kept.add(line := _line_of(ink, lesson))
            self._trainer.grow(line.text)
            self._step(line)
            self._language.add(target, line.text)
        self._reader.clear()

    def withdraw(self, chunk: Chunk) -> None:
        self._language.remove(target := float(chunk.targets[0]))
        self._trainer.kept.remove(Line.of(chunk.features.steps[0], "", target))
        self._reader.clear()

    def fit(self) -> None:
        """Ever smaller steps, which settle where the steps of lessons only pass by."""
        trainer = self._trainer
        steps = min(int(_FIT_STEPS_PER_LINE * len(trainer.kept)), _MOST_FIT_STEPS)
        for step in range(steps):
            with self.while_reading():
                trainer.step(None, 1 - step / steps, hard=True)
        if steps:
            trainer.mean = Weights(trainer.weights.vector.copy())
            self._reader.clear()

    def _step(self, line: Line | None) -> None:
        self._reader.clear()
        with self.while_reading():
            self._trainer.step(line)
        self._trainer.average()

    def _start_from(self, starter: Starter, target: float) -> None:
        """What was taught before it is learned again on top of it."""
        trainer = self._trainer
        self._language.add(target, starter.language)
        taught = trainer.alphabet
        if replaces := len(trainer.kept) < _BETTER_THAN_STARTER:
            trainer.start(starter.weights, starter.alphabet)
        trainer.grow(taught + starter.alphabet)
        trainer.given = starter.lines
        if replaces:
            for _ in range(min(len(trainer.kept), _MOST_CATCHING_UP)):
                self._step(None)
            for own in self.each_personal():
                cast(PersonalCtc, own).start_over()

    def state(self) -> State:
        return {"shared": self._trainer.state(), "language": self._language.state()}

    def restore(self, state: State, labels: int) -> None:
        self._start_empty()
        self._trainer.restore(state.get("shared"))
        self._language.restore(state.get("language"))

    def memory(self, labels: int, features: Any = None) -> int:
        return self._trainer.memory + self._language.memory + Reader.MOST_BYTES + _kept_bytes(features)


class PersonalCtc(Transcriber):
    """One user's side of a `Ctc`, which it reads and never changes."""

    name, abilities = Ctc.name, frozenset({"transcribe", "take_back"})

    def __init__(self, shared: Ctc) -> None:
        super().__init__(shared.settings, shared.context)
        self._shared = shared
        # None until the first lesson, so that newcomers share the readings of the plain network.
        self._own: Personal | None = None
        # Only from a correction's `withdraw` to its `teach`.
        self._is_correcting = False

    def check_lesson(self, sample: Sequences, text: str, user: int) -> None:
        self._shared._check_lesson(sample, text, self._own or Personal())

    def read(self, sample: Sequences, user: int, guide: Guide) -> Transcript:
        shared = self._shared
        return shared._reader.read(sample.steps[0], shared._trainer, shared._language, self._own, guide)

    def teach(self, lesson: Chunk) -> None:
        assert lesson.texts is not None
        (ink,), (text,) = lesson.features.steps, lesson.texts
        own = self._own = self._own or Personal()
        if len(ink):
            own.kept.add(line := _line_of(ink, lesson))
            self._adapt(own, line)
            text = line.text
        if self._is_correcting:
            # The change before a correction has the wrong text in it.
            own.drop_step_back()
        self._is_correcting = False
        own.language.add(float(lesson.targets[0]), text)
        self._shared._reader.clear(own)

    def withdraw(self, chunk: Chunk) -> None:
        self._is_correcting = True
        if own := self._own:
            self._remove(own, chunk)

    def take_back(self, chunk: Chunk) -> None:
        if (own := self._own) is None:
            return
        ink = chunk.features.steps[0]
        is_undone = not len(ink) or own.step_back(Line.of(ink, "", float(chunk.targets[0])))
        self._remove(own, chunk)
        if not is_undone:
            self.start_over()

    def start_over(self) -> None:
        """From the kept lines: on a shared network that has been replaced, or without one that has gone."""
        if own := self._own:
            own.start_over()
            for line in own.lines_to_relearn(self._shared._trainer.alphabet):
                self._adapt(own, line)
            # Each of those lessons has rehearsed the latest line already.
            own.drop_step_back()
            self._shared._reader.clear(own)

    def _remove(self, own: Personal, lesson: Chunk) -> None:
        own.language.remove(target := float(lesson.targets[0]))
        own.kept.remove(Line.of(lesson.features.steps[0], "", target))
        self._shared._reader.clear(own)

    def _adapt(self, own: Personal, line: Line) -> None:
        with self._shared.while_reading():
            change = own.adapted(self._shared._trainer, line, self.context.seed)
        own.take(change)

    def state(self) -> State:
        return self._own.state() if self._own else {}

    def restore(self, state: State, labels: int) -> None:
        if state:
            self._own = Personal()
            self._own.restore(state, self._shared._trainer.alphabet)

    def memory(self, labels: int, features: Any = None) -> int:
        coming = 0 if features is None else CHANGE_BYTES + _kept_bytes(features)
        return (self._own.memory if self._own else 0) + coming


def _kept_bytes(features: Sequences | None) -> int:
    return 0 if features is None else sum(8 * len(ink) + 1000 for ink in features.steps)


def _line_of(ink: Floats, lesson: Chunk) -> Line:
    assert lesson.texts is not None
    return Line.of(ink, " ".join(lesson.texts[0].split()), float(lesson.targets[0]), float(lesson.weights[0]))


def _checked_starter(data: bytes, personal: Personal | None) -> Starter:
    if personal:
        raise Rejected("a starter is for everybody; leave out `user`")
    try:
        return Starter.of(data)
    except BadState as error:
        raise Rejected(f"this is no starter for this learner: {error}") from None
