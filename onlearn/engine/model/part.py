"""A learner with what the engine keeps about its lessons: everybody's part of a model, or one user's."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from onlearn.engine.model.answering import Answering, Listener, filled
from onlearn.engine.model.choices import check_version
from onlearn.engine.model.digests import digest, id_digest
from onlearn.engine.model.extraction import FeatureReader
from onlearn.engine.model.faults import plugin_code
from onlearn.engine.model.fields import without_known_fields
from onlearn.engine.model.ids import OBSERVED, Ids, Known
from onlearn.engine.model.metrics import CERTAINTY, CHANCE, GUESS, MISS, OUTCOME
from onlearn.engine.model.saved import require
from onlearn.engine.model.seen import SeenFilter
from onlearn.engine.model.tasks.task import Task
from onlearn.engine.model.weights import believed
from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.limits import Limits
from onlearn.sdk import (
    Chunk,
    Features,
    Floats,
    Learner,
    Records,
    Sequences,
    State,
)
from onlearn.sdk._pipeline.pipeline import Pipeline, upgrade
from onlearn.store.errors import Damaged
from onlearn.store.lessons import Lessons
from onlearn.store.targets import Array


class ModelPart(Answering):
    def __init__(self, plugin: type[Learner], learner: Pipeline, task: Task, reader: FeatureReader) -> None:
        super().__init__(plugin, learner, task, reader)
        self.ids, self.seen = Ids(), SeenFilter()
        self.learned, self._heaviest = 0, 0.0
        # Whether any lesson has left a trace in it.
        self.is_taught = False

    def memory(self, outputs: int | None = None, features: Features | None = None) -> int:
        with plugin_code(self._learner_class):
            learner = int(self._learner.memory(self.task.outputs if outputs is None else outputs, features))
        own = self.task.memory + self.ids.memory + self.seen.memory
        return learner + own + (self._fields.memory if self._fields else 0)

    def admit(self, lessons: Lessons, features: Features, limits: Limits) -> None:
        """Refuses lessons that would take the model past a limit."""
        task, most = self.task, self._learner.max_labels
        task.labels.check_kind(lessons.targets.names, "y")
        outputs = task.outputs + task.new_outputs(lessons.targets)
        if most and outputs > most:
            names = ", ".join(repr(name)[:64] for name in task.labels.names[:5])
            known = f"; it has {names}" if names else ""
            raise Invalid(f"the learner {self._learner_class.name!r} takes only {most} labels{known}")
        if outputs > limits.labels and outputs > task.outputs:
            raise TooLarge(
                f"a model may have {limits.labels} labels; is `y` a value that needs task 'regress'?"
            )
        if self._transcriber and isinstance(features, Sequences):
            for index in np.flatnonzero(lessons.targets.present()).tolist():
                with plugin_code(self._learner_class, index):
                    sample, user = features[index : index + 1], digest("user", lessons.user)
                    self._transcriber.check_lesson(sample, lessons.targets[index], user)
        if (needed := self.memory(max(outputs, 1), features)) > limits.model_bytes:
            raise TooLarge(
                f"the model would need {needed} bytes of memory, over the limit of {limits.model_bytes}; "
                "use fewer labels or features, or smaller settings"
            )

    def apply(
        self, lessons: Lessons, features: Features, seqs: Array, listener: Listener | None = None
    ) -> Array:
        """Only for `Model.apply`."""
        task, count = self.task, len(lessons)
        targets, replaced, growing, texts, observed = task.numbered(lessons)
        if observed is not None:
            if "observe" not in self.abilities:
                raise Damaged("a row does not fit the model")
            targets[observed] = OBSERVED
        if lessons.weights is None:
            weights = filled(count, 1.0)
        else:
            weights, self._heaviest = believed(lessons, self.learned, self._heaviest)
        chunk = Chunk(
            features,
            targets,
            weights,
            filled(count, digest("user", lessons.user), np.int64),
            seqs,
            None,
            texts,
        )
        outcomes, unknown = self._served(lessons), None
        # These go one by one, and the lessons between them in runs.
        singles = set(growing)
        if replaced is not None or lessons.targets.states is not None:
            singles.update(np.flatnonzero(lessons.corrects() | ~lessons.targets.present()).tolist())
        if self._fields and isinstance(features, Records):
            unknown = self._fields.learn(features)
            singles.update(without_known_fields(features, unknown))
        start = 0
        for single in (*sorted(singles), count):
            for run in _parted(self._runs(features, start, single), observed):
                part = chunk if run.stop - run.start == count else chunk[run]
                if observed is not None and observed[run.start]:
                    values = self._observe(lessons, run.start, part, outcomes[run])
                else:
                    values = self._learn(part, run.start)
                    self._record(lessons, run.start, part, values, outcomes[run])
                if listener:
                    listener(self._with_extras(values, unknown and unknown[run]))
            if single < count:
                run = slice(single, single + 1)
                scores = self._score(features[run], chunk.users[run], single, unknown and unknown[run])
                if listener:
                    listener(scores)
                if replaced is not None and lessons.replaced and lessons.replaced[single] is not None:
                    self._correct(lessons, single, chunk[run], replaced[run].copy())
                elif observed is not None and observed[single]:
                    self._observe(lessons, single, chunk[run], outcomes[run])
                elif lessons.targets[single] is not None:
                    if (
                        np.isnan(outcomes[single, CHANCE])
                        and (guess := task.judge(chunk[run], scores)) is not None
                    ):
                        outcomes[single, GUESS] = guess
                    self._learn_single(lessons, single, chunk[run])
                    self._record(lessons, single, chunk[run], scores.values, outcomes[run])
                if (
                    np.isnan(outcomes[single, MISS])
                    and np.isnan(outcomes[single, CHANCE])
                    and scores.values.size
                ):
                    outcomes[single, GUESS] = task.guess(scores.values[0])
            start = single + 1
        return task.stored_guesses(outcomes[:, GUESS])

    def is_observed(self, known: Known | None) -> bool:
        """Whether it has the sample, and has had no label for it."""
        return known is not None and known.target == OBSERVED and "observe" in self.abilities

    def _grow(self, *targets: Any) -> None:
        for target in targets:
            self.task.add_output(target)
        if targets:
            with plugin_code(self._learner_class):
                self._learner.grow(self.task.outputs)

    def _served(self, lessons: Lessons) -> Floats:
        """The lessons' outcomes, as far as they are known: the predictions that late labels were served."""
        outcomes = np.empty((len(lessons), OUTCOME))
        outcomes.fill(np.nan)
        outcomes[:, GUESS] = self.task.no_guess
        if lessons.served is not None and lessons.predicted is not None:
            for index in np.flatnonzero(~np.isnan(lessons.served)).tolist():
                outcomes[index, GUESS] = self.task.guess_of(lessons.predicted[index].item())
                outcomes[index, CHANCE], outcomes[index, CERTAINTY] = lessons.chances_served(index)
        return outcomes

    def _record(self, lessons: Lessons, first: int, run: Chunk, scores: Floats, outcomes: Floats) -> None:
        """For first lessons, once they are learned."""
        assert run.seqs is not None
        self.task.metrics.record(scores, run.targets, run.seqs, outcomes)
        self.task.observe(scores, run.targets, outcomes, self._learner.remarks)
        self.task.watch.observe(run.features, run.targets, run.seqs, outcomes)
        self._note(lessons, first, run, outcomes)

    def _correct(self, lessons: Lessons, index: int, one: Chunk, old_targets: Floats) -> None:
        """The metrics hold the new label against the prediction that the sample got at first."""
        assert lessons.replaced_weights is not None and one.seqs is not None
        id = lessons.ids[index] if lessons.ids else None
        known = None if id is None else self.ids.find(id_digest(lessons.user, id), 0)
        if known is not None and known.target != old_targets[0]:
            known = None
        if not self.task.take_back(old_targets[0]):
            raise Damaged("a row corrects a lesson that was never given")
        self.learned -= 1
        weight = known.weight if known else lessons.replaced_weights[index]
        old = Chunk(one.features, old_targets, filled(1, weight), one.users)
        is_replaced = lessons.targets[index] is not None
        # A transcriber may have to train anew to take a lesson back, which training on its new text spares.
        takes_back = "take_back" in self.abilities and not (is_replaced and self._transcriber)
        with plugin_code(self._learner_class):
            (self._learner.take_back if takes_back else self._learner.withdraw)(old)
        if is_replaced:
            self._learn_single(lessons, index, one)
        outcomes = filled(OUTCOME, np.nan)[None]
        if known is not None and not np.isnan(known.guess):
            self.task.metrics.correct(known, float(one.targets[0]), int(one.seqs[0]), outcomes[0])
        self.task.watch.observe(None, one.targets, one.seqs, outcomes)
        self._note(lessons, index, one, outcomes)

    def _learn_single(self, lessons: Lessons, index: int, one: Chunk) -> None:
        if self.task.number_of(target := lessons.targets[index]) is None:
            self._grow(target)
        self._learn(one, index)

    def _learn(self, chunk: Chunk, first: int) -> Floats:
        self.learned += len(chunk)
        self.is_taught = True
        self.task.count(chunk.targets)
        with plugin_code(self._learner_class, first):
            return self._usable(self._learner.learn(chunk), len(chunk))

    def _observe(self, lessons: Lessons, first: int, run: Chunk, outcomes: Floats) -> Floats:
        self.learned += len(run)
        self.task.observed += len(run)
        self.is_taught = True
        # No guess goes into the index of ids: the sample's label will be scored as a first lesson.
        self._note(lessons, first, run, np.full(outcomes.shape, np.nan))
        with plugin_code(self._learner_class, first):
            scores = self._usable(self._learner.observe(run), len(run))
        if scores.size:
            outcomes[:, GUESS] = self.task.guesses(scores)
        return scores

    def _note(self, lessons: Lessons, first: int, run: Chunk, outcomes: Floats) -> None:
        for kind, name in (("user", lessons.user), ("key", lessons.key)):
            if name is not None:
                self.seen.add_sender(digest(kind, name))
        if lessons.ids is not None:
            assert run.seqs is not None
            facts = np.column_stack([run.seqs, run.targets, run.weights, outcomes[:, :MISS]]).tolist()
            for id, known in zip(lessons.ids[first : first + len(run)], facts, strict=True):
                if id is not None:
                    hashed = id_digest(lessons.user, id)
                    self.ids.note(hashed, Known(*known))
                    self.seen.add(int.from_bytes(hashed, "little"))

    def _counters(self, base: int) -> State:
        """Ids that were learned up to `base` are let go."""
        return {
            "learned": self.learned,
            "is_taught": self.is_taught,
            "heaviest": self._heaviest,
            "ids": self.ids.state(base),
            "traces": self.seen.state(),
            "learner_version": self._learner_class.version,
        }

    def _restore_counters(self, state: State) -> None:
        """But for the ids, which only the task can check."""
        self.learned, self.is_taught = state["learned"], bool(state.get("is_taught"))
        self._heaviest = state.get("heaviest", 0.0)
        require(type(self._heaviest) is float and 0 <= self._heaviest < 2**53, "counters")
        self.seen.restore(state.get("traces"))

    def _restore_learner(self, state: State, outputs: int) -> None:
        version, learned = state["learner_version"], state.get("learner", {})
        check_version("learner", self._learner_class, version)
        self._learner.label_names = self.task.labels.names
        with plugin_code(self._learner_class):
            if version < self._learner_class.version:
                learned = upgrade(self._learner_class, version, learned)
            self._learner.restore(learned, outputs)


def _parted(runs: Iterator[slice], observed: Array | None) -> Iterator[slice]:
    """So that no run has lessons both with and without a label."""
    for run in runs:
        turns = [] if observed is None else (np.flatnonzero(np.diff(observed[run])) + run.start + 1).tolist()
        yield from map(slice, [run.start, *turns], [*turns, run.stop]) if turns else [run]
