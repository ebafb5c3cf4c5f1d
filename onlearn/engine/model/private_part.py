"""One user's private part of a model: all that the user's lessons leave behind, but for their rows."""

import numpy as np

from onlearn.engine.model.extraction import FeatureReader
from onlearn.engine.model.faults import plugin_code
from onlearn.engine.model.ids import Known
from onlearn.engine.model.part import ModelPart
from onlearn.engine.model.saved import require, saved_array
from onlearn.engine.model.tasks.private import PrivateTask
from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.limits import Limits
from onlearn.sdk import Chunk, Features, Floats, Learner
from onlearn.sdk._pipeline.pipeline import Pipeline
from onlearn.store.lessons import Lessons
from onlearn.store.state_format import decode_state, encode_state
from onlearn.store.targets import Array

_NUMBERED = [Known._fields.index(name) for name in ("target", "guess")]


class PrivatePart(ModelPart):
    task: PrivateTask

    def __init__(
        self, plugin: type[Learner], learner: Pipeline, task: PrivateTask, reader: FeatureReader
    ) -> None:
        super().__init__(plugin, learner, task, reader)
        # Of its lessons in the history, so that their rows are found without a search.
        self._seqs: list[int] = []
        # The names of a vector's columns are everybody's, whoever brought them.
        self.has_named_columns = False
        self._grow_learner()

    @property
    def learner(self) -> Learner:
        return self._learner.learner

    @property
    def tally(self) -> list[int]:
        """What it adds to the model's counters: its lessons, and then the sums of its metrics."""
        return [self.learned, *self.task.sums()]

    def seqs_after(self, base: int) -> Array | None:
        """None if the shared part has a trace of them."""
        seqs = np.array(self._seqs, np.int64)
        return None if self.has_named_columns and (seqs > base).any() else seqs[seqs > base]

    def memory(self, outputs: int | None = None, features: Features | None = None) -> int:
        return super().memory(outputs, features) + 40 * len(self._seqs)

    def admit(self, lessons: Lessons, features: Features, limits: Limits) -> None:
        with plugin_code(self._learner_class):
            self._learner.check(features)
        super().admit(lessons, features, limits)
        labels = self.task.labels
        # As keys, True and 1 are the same.
        if any(
            type(y) is not str and labels.number(y) is None and y in labels.names
            for y in lessons.targets.names
        ):
            raise Invalid("this user has taught that label as another kind; forget the user's lessons first")
        if (most := self._learner.max_taught_labels) is None:
            return
        targets, replaced, growing, *_ = self.task.numbered(lessons)
        counts = np.append(labels.counts, np.zeros(len(growing), np.int64))
        before = int(np.count_nonzero(counts > 0))
        for numbers, step in ((targets, 1), (np.zeros(0) if replaced is None else replaced, -1)):
            np.add.at(counts, numbers[numbers >= 0].astype(np.intp), step)
        if np.count_nonzero(counts > 0) > max(most, before):
            raise TooLarge(
                f"a user may teach {most:,} different labels; take back or forget some lessons first"
            )

    def catch_up(self, anew: bool = False) -> None:
        """With the shared labels. The result is the same whenever it is done."""
        if (numbers := self.task.catch_up(anew)) is not None:
            self._renumber(numbers)

    def take_over(self, learner: Learner, own_labels: list[int], user: int) -> None:
        """For a new part: a user's learner, and those of the shared labels that are to be the user's own."""
        labels = self.task.labels
        self._learner.take_over(learner)
        self.seen.add_sender(user)
        self.is_taught, labels.counts[own_labels] = True, 1
        # Only texts lose their names in the shared table.
        if own := [number for number in own_labels if type(labels.names[number]) is str]:
            numbers = np.arange(len(labels))
            numbers[own] = len(labels) + np.arange(len(own))
            names, labels.counts[own] = [labels.names[number] for number in own], 0
            for name in names:
                self.task.add_output(name)
            labels.counts[numbers[own]] = 1
            self._renumber(numbers)

    def save(self, base: int) -> bytes:
        self._seqs = [seq for seq in self._seqs if seq > base]
        state = {**self._counters(base), "task": self.task.state(), "seqs": np.array(self._seqs, np.int64)}
        with plugin_code(self._learner_class):
            state |= {"learner": self._learner.state(), "has_named_columns": self.has_named_columns}
            return b"".join(encode_state(state))

    def restore(self, data: bytes) -> None:
        state = decode_state(data)
        counters = [state.get(name) for name in ("learned", "learner_version")]
        require(all(type(value) is int and abs(value) < 2**53 for value in counters), "counters")
        require(type(state.get("task")) is dict, "labels")
        self._restore_counters(state)
        seqs = saved_array(state, "seqs", np.int64, None)
        require((np.diff(seqs) > 0).all(), "counters")
        self._seqs, self.has_named_columns = seqs.tolist(), bool(state.get("has_named_columns"))
        numbers, known = self.task.reopen(state["task"]), self.ids.restore(state.get("ids"))
        if self.task.labels and len(known):
            require(not (known[:, _NUMBERED] >= len(numbers)).any(), "ids")
        self._restore_learner(state, len(numbers))
        if self.task.labels:
            self._renumber(numbers)

    def _renumber(self, numbers: Array) -> None:
        self._grow_learner()
        if (numbers != np.arange(len(numbers))).any():
            self.ids.renumber(numbers)
            with plugin_code(self._learner_class):
                self._learner.renumber(numbers)

    def _grow_learner(self) -> None:
        with plugin_code(self._learner_class):
            self._learner.grow(self.task.outputs)

    def _note(self, lessons: Lessons, first: int, run: Chunk, outcomes: Floats) -> None:
        assert run.seqs is not None
        super()._note(lessons, first, run, outcomes)
        self._seqs += run.seqs.tolist()
