"""A model in memory: an extractor, a learner, a task, and what the engine keeps about their lessons."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from onlearn.engine.model.choices import check_version, installed
from onlearn.engine.model.digests import digest, id_digest
from onlearn.engine.model.drift.watch import Findings
from onlearn.engine.model.extraction import FeatureReader
from onlearn.engine.model.faults import plugin_code
from onlearn.engine.model.fields import Unknown, reported, without_known_fields
from onlearn.engine.model.ids import OBSERVED, Ids, Known
from onlearn.engine.model.metrics import CERTAINTY, CHANCE, GUESS, MISS, OUTCOME
from onlearn.engine.model.migration import is_outdated, upgraded
from onlearn.engine.model.predictions import PredictionBuilder, Question, Scores
from onlearn.engine.model.saved import require, saved_texts
from onlearn.engine.model.seen import SeenFilter
from onlearn.engine.model.tasks import TASKS
from onlearn.engine.model.weights import believed
from onlearn.protocol.errors import Invalid, TooLarge, Unavailable
from onlearn.protocol.limits import Limits
from onlearn.sdk import (
    Chunk,
    Context,
    Features,
    Floats,
    Guide,
    Integers,
    Learner,
    Names,
    Reasons,
    Records,
    Sequences,
    State,
    Transcriber,
    Transcript,
    Vectors,
    kernel,
)
from onlearn.sdk._assembly import assemble
from onlearn.sdk._pipeline.hashing import record_words
from onlearn.sdk._pipeline.pipeline import upgrade
from onlearn.sdk.registry import Registry
from onlearn.store.disk import Bytes
from onlearn.store.errors import Damaged
from onlearn.store.lessons import Lessons
from onlearn.store.records import Spec
from onlearn.store.state_format import decode_state, encode_state
from onlearn.store.targets import Array

# Takes the scores of the next samples, while the model still has the labels that they are for.
Listener = Callable[[Scores], None]

_NUMBERS_AT_ONCE = 1 << 20
_SAMPLES_AT_ONCE = 4096
_NOTHING_FOUND = Findings()


class Model:
    def __init__(self, spec: Spec, registry: Registry) -> None:
        if spec.task not in TASKS:
            raise Unavailable(f"this onlearn has no task {spec.task!r}; upgrade it")
        self.task = TASKS[spec.task]()
        extractor_class, extractor_settings = installed(registry, "extractor", spec.extractor)
        self._learner_class, learner_settings = installed(registry, "learner", spec.learner)
        with plugin_code(extractor_class):
            extractor = extractor_class(extractor_settings, spec.extractor.version, registry)
        with plugin_code(self._learner_class):
            context = Context(extractor.kind, self.task.taught_as, spec.seed, registry)
            self._learner = assemble(self._learner_class, learner_settings, context)
        if lacking := self.task.abilities - self._learner.abilities:
            raise Invalid(f"the task {spec.task!r} needs a learner that can {', '.join(sorted(lacking))}")
        self._learner.label_names = self.task.labels.names
        self.abilities = self._learner.abilities
        inner = getattr(self._learner, "learner", None)
        self._transcriber = inner if isinstance(inner, Transcriber) else None
        self.reader = FeatureReader(extractor, partial(_check, self._learner_class, self._learner))
        self.ids = Ids()
        self.seen = SeenFilter()
        self.columns: list[str] | None = None
        self._fields = self.reader.fields
        self._heaviest, self._only_counts = 0.0, False
        # Whether any lesson has left a trace in it.
        self.is_taught = False
        # Whether its state was converted from that of a release which learned by other rules.
        self.is_converted = False
        self.learned = self.seq = 0
        if self.task.outputs:
            self._learner.grow(self.task.outputs)
        self._grow(*self._learner.given_labels)

    @property
    def keeps_users_apart(self) -> bool:
        """Whether `forget_user` leaves nothing of a user's samples. The fields of records are shared."""
        return self._learner.keeps_users_apart and self._fields is None

    def memory(self, outputs: int | None = None, features: Features | None = None) -> int:
        with plugin_code(self._learner_class):
            learner = int(self._learner.memory(self.task.outputs if outputs is None else outputs, features))
        own = self.task.memory + self.ids.memory + self.seen.memory
        return learner + own + (self._fields.memory if self._fields else 0)

    def predictions(self, question: Question) -> PredictionBuilder:
        self.task.check_question(question.request)
        return self.task.predictions(question, partial(self.visible, question.request.user))

    def score(self, features: Features, user: str | None, listener: Listener) -> None:
        count = len(features)
        users = _filled(count, digest("user", user), np.int64)
        unknown = self._fields.unknown(features) if self._fields and isinstance(features, Records) else None
        if count == 1:
            listener(self._score(features, users, 0, unknown))
            return
        for run in self._runs(features, 0, count):
            listener(self._score(features[run], users[run], run.start, unknown and unknown[run]))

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
        """The one way in which a model learns, live or in a replay. Returns the lessons' `predicted`.

        A lesson that brings and replaces nothing is only scored. After an exception, discard the model.
        """
        task, count = self.task, len(lessons)
        targets, replaced, growing, texts, observed = task.numbered(lessons)
        if observed is not None:
            if "observe" not in self.abilities:
                raise Damaged("a row does not fit the model")
            targets[observed] = OBSERVED
        if lessons.weights is None:
            weights = _filled(count, 1.0)
        else:
            weights, self._heaviest = believed(lessons, self.learned, self._heaviest)
        chunk = Chunk(
            features,
            targets,
            weights,
            _filled(count, digest("user", lessons.user), np.int64),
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
        task.watch.findings, start = _NOTHING_FOUND, 0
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
        if lessons.columns and not self.columns and lessons.targets.present().any():
            self.columns = lessons.columns
        return task.stored_guesses(outcomes[:, GUESS])

    @contextmanager
    def read_during(self, slow_work: Callable[[], AbstractContextManager[None]]) -> Iterator[None]:
        """Inside, the learner does its slow work in `slow_work`, which is to let predictions in."""
        learners = self._learner, getattr(self._learner, "learner", self._learner)
        for learner in learners:
            learner.while_reading = slow_work
        try:
            yield
        finally:
            for learner in learners:
                learner.while_reading = nullcontext

    @contextmanager
    def learner_from(self, other: "Model") -> Iterator[None]:
        """Inside, lessons are counted but not learned. Afterwards it has a copy of the other's learner."""
        self._only_counts = True
        yield
        self._only_counts = False
        with plugin_code(self._learner_class):
            state = decode_state(b"".join(encode_state(other._learner.state())))
            self._learner.restore(state, self.task.outputs)

    def forget_user(self, user: str) -> None:
        with plugin_code(self._learner_class):
            own_labels = self._learner.forget_user(digest("user", user))
        if self.keeps_users_apart:
            self.seen.remove_sender(digest("user", user))
        self.task.labels.retire([] if own_labels is None else list(map(int, own_labels)))

    def rename_user(self, old: str, new: str) -> bool:
        with plugin_code(self._learner_class):
            moved = self._learner.rename_user(digest("user", old), digest("user", new))
        self.seen.remove_sender(digest("user", old))
        self.seen.add_sender(digest("user", new))
        return moved

    def has_lost(self, x: Any, user: str | None, target: Any) -> bool:
        """Whether the repeat of a stored lesson is to be learned again."""
        if not self._learner.relearns or target is None or (number := self.task.number_of(target)) is None:
            return False
        features = self.reader.features([x], stored=True)
        with plugin_code(self._learner_class):
            return self._learner.has_lost(features, digest("user", user), int(number))

    def is_observed(self, known: Known | None) -> bool:
        """Whether it has the sample, and has had no label for it."""
        return known is not None and known.target == OBSERVED and "observe" in self.abilities

    def members(self, number: int) -> list[int]:
        """The seqs of those of a cluster, the most typical first."""
        with plugin_code(self._learner_class):
            return list(map(int, self._learner.members(number)))

    def lacks(self) -> str | None:
        with plugin_code(self._learner_class):
            return self._learner.lacks()

    def visible(self, user: str | None) -> Array | None:
        """The numbers of the labels that this user may see, or None for all."""
        numbers = None
        if "personalise" in self.abilities and self.task.labels:
            with plugin_code(self._learner_class):
                visible = self._learner.visible_labels(digest("user", user))
                numbers = None if visible is None else np.arange(self.task.outputs)[visible]
        return self.task.labels.without_twins(numbers)

    def fit(self) -> None:
        if "fit" in self.abilities and self.task.outputs:
            with plugin_code(self._learner_class):
                self._learner.fit()

    def explain(self, features: Features, user: str | None, output: int, names: Names) -> Reasons:
        if "detect" in self.abilities and isinstance(features, Vectors):
            if self.columns and len(self.columns) == features.width:
                names = replace(names, column=self.columns.__getitem__)
        elif "detect" in self.abilities and self._fields:
            # What is wrong with a record may be a field that it lacks.
            usual = record_words(Records([dict.fromkeys(self._fields.state()["names"], 0.0)]))
            names = replace(names, words={**usual, **names.words})
        with plugin_code(self._learner_class):
            reasons = self._learner.explain(features, digest("user", user), output, names)
            return [(reason, float(contribution)) for reason, contribution in reasons]

    def inspect(self, names: Names) -> tuple[str, Any]:
        with plugin_code(self._learner_class):
            return self._learner.inspect(names)

    def save(self, base: int) -> list[Bytes]:
        """Its whole state. Ids that were learned up to `base` are let go."""
        state = {
            **self.task.state(),
            "seq": self.seq,
            "learned": self.learned,
            "columns": self.columns,
            "is_taught": self.is_taught,
            "heaviest": self._heaviest,
            "fields": self._fields and self._fields.state(),
            "ids": self.ids.state(base),
            "traces": self.seen.state(),
            "learner_version": self._learner_class.version,
        }
        with plugin_code(self._learner_class):
            return encode_state({**state, "learner": self._learner.state()})

    def restore(self, data: bytes) -> None:
        state: State = decode_state(data)
        counters = [state.get(name) for name in ("seq", "learned", "outputs", "learner_version")]
        require(all(type(value) is int and 0 <= value < 2**53 for value in counters), "counters")
        if is_outdated(state):
            state, self.is_converted = upgraded(state, type(self.task)()), True
        self.seq, self.learned = state["seq"], state["learned"]
        self.columns = None if state.get("columns") is None else saved_texts(state, "columns")
        self.is_taught, self._heaviest = bool(state.get("is_taught")), state.get("heaviest", 0.0)
        require(type(self._heaviest) is float and 0 <= self._heaviest < 2**53, "counters")
        if self._fields:
            self._fields.restore(state.get("fields"))
        self.seen.restore(state.get("traces"))
        version, learned = state["learner_version"], state.get("learner", {})
        check_version("learner", self._learner_class, version)
        self.task = type(self.task)()
        self.task.restore(state, self.ids.restore(state.get("ids")))
        self.is_converted |= self.task.labels.has_new_twins
        self._learner.label_names = self.task.labels.names
        with plugin_code(self._learner_class):
            if version < self._learner_class.version:
                learned = upgrade(self._learner_class, version, learned)
            self._learner.restore(learned, self.task.outputs)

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
        old = Chunk(one.features, old_targets, _filled(1, weight), one.users)
        with plugin_code(self._learner_class):
            if not self._only_counts:
                (self._learner.take_back if "take_back" in self.abilities else self._learner.withdraw)(old)
        if lessons.targets[index] is not None:
            self._learn_single(lessons, index, one)
        outcomes = _filled(OUTCOME, np.nan)[None]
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
        if self._only_counts:
            return np.zeros((len(chunk), self.task.outputs))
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


def _parted(runs: Iterator[slice], observed: Array | None) -> Iterator[slice]:
    """So that no run has lessons both with and without a label."""
    for run in runs:
        turns = [] if observed is None else (np.flatnonzero(np.diff(observed[run])) + run.start + 1).tolist()
        yield from map(slice, [run.start, *turns], [*turns, run.stop]) if turns else [run]


def _check(plugin: type[Learner], learner: Learner, features: Features) -> None:
    with plugin_code(plugin):
        learner.check(features)


@kernel
def _all_within(scores: Floats, low: float, high: float) -> bool:
    within = 0
    for score in scores.flat:
        within += 1 if low <= score <= high else 0
    return within == scores.size


def _filled(count: int, value: float, dtype: type = np.float64) -> Array:
    """`np.full`, at a third of its cost for a single sample."""
    array: Array = np.empty(count, dtype)
    array.fill(value)
    return array
