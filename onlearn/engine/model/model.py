"""A model in memory: an extractor, a learner, and what the engine keeps about their lessons."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from onlearn.engine.model.digests import digest, id_digest
from onlearn.engine.model.drift.watch import Findings, Watch
from onlearn.engine.model.extraction import FeatureReader
from onlearn.engine.model.faults import plugin_code
from onlearn.engine.model.fields import reported
from onlearn.engine.model.ids import Ids, Known
from onlearn.engine.model.labels import Labels
from onlearn.engine.model.metrics import CERTAINTY, CHANCE, GUESS, MISS, OUTCOME, LabelMetrics, ValueMetrics
from onlearn.engine.model.migration import is_outdated, upgraded
from onlearn.engine.model.registry import Registry
from onlearn.engine.model.saved import require, saved_texts
from onlearn.engine.model.seen import SeenFilter
from onlearn.engine.model.weights import believed
from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.limits import Limits
from onlearn.sdk import (
    Chunk,
    Context,
    Features,
    Floats,
    Integers,
    Learner,
    Names,
    Reasons,
    Records,
    State,
    Vectors,
    kernel,
)
from onlearn.sdk._pipeline.pipeline import assemble, upgrade
from onlearn.sdk._pipeline.scaling import TargetScale
from onlearn.store.disk import Bytes
from onlearn.store.errors import Damaged
from onlearn.store.lessons import Array, Lessons
from onlearn.store.records import Spec
from onlearn.store.state_format import decode_state, encode_state

# Takes the scores of the next samples, while the model still has the labels that they are for.
Listener = Callable[[Floats], None]

# Per sample, the fields that no lesson has had. None stands for none at all.
_Unknown = list[list[str] | None] | None

_NUMBERS_AT_ONCE = 1 << 20
_SAMPLES_AT_ONCE = 4096
_NOTHING_FOUND = Findings()


class Model:
    def __init__(self, spec: Spec, registry: Registry) -> None:
        self._registry = registry
        extractor_class, extractor_settings = registry.extractors.installed(spec.extractor)
        self._learner_class, learner_settings = registry.learners.installed(spec.learner)
        with plugin_code(extractor_class):
            extractor = extractor_class(extractor_settings, spec.extractor.version, registry.plugins)
        with plugin_code(self._learner_class):
            context = Context(extractor.kind, spec.task, spec.seed, registry.plugins)
            self._learner = assemble(self._learner_class, learner_settings, context)
        self.abilities = self._learner.abilities
        self.regresses = spec.task == "regress"
        self.reader = FeatureReader(extractor, partial(_check, self._learner_class, self._learner))
        self._start_labels()
        self.ids = Ids()
        self.traces = SeenFilter()
        self.columns: list[str] | None = None
        self._fields = self.reader.fields
        self._mean_target = TargetScale()
        self._heaviest = 0.0
        # Reply fields for the scores that a listener is being given.
        self.remarks: Mapping[str, Sequence[Any]] = {}
        # Whether any lesson has left a trace in it.
        self.is_taught = False
        # Whether its state was converted from that of a release which learned by other rules.
        self.is_converted = False
        # The width of the scores: one per label, or one for regression, and none before the first lesson.
        self.outputs = 0
        self.learned = 0
        self.seq = 0
        if given := self._learner.given_labels:
            self.labels.extend(list(given))
            self._grow(len(given))

    @property
    def keeps_users_apart(self) -> bool:
        """Whether `forget_user` leaves nothing of a user's samples. The fields of records are shared."""
        return self._learner.keeps_users_apart and self._fields is None

    def figures(self) -> dict[str, float | None]:
        """Safe to call while the model learns."""
        return {
            **self.metrics.brief(),
            **self.watch.figures(),
            "changed_fields": len(self.watch.changed_fields),
        }

    def memory(self, outputs: int | None = None, features: Features | None = None) -> int:
        with plugin_code(self._learner_class):
            learner = int(self._learner.memory(self.outputs if outputs is None else outputs, features))
        own = self.labels.memory + self.metrics.memory + self.watch.memory + self.ids.memory
        return learner + own + self.traces.memory + (self._fields.memory if self._fields else 0)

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
        self.labels.check_kind(lessons.labels, "y")
        outputs = self.outputs + sum(self.labels.number(label) is None for label in lessons.labels)
        if outputs > (most := self._learner.max_labels or outputs):
            known = f"; it has {', '.join(repr(name)[:64] for name in self.labels.names[:5])}" * bool(
                self.outputs
            )
            raise Invalid(f"the learner {self._learner_class.name!r} takes only {most} labels{known}")
        if outputs > limits.labels and outputs > self.outputs:
            raise TooLarge(
                f"a model may have {limits.labels} labels; is `y` a value that needs task 'regress'?"
            )
        if (needed := self.memory(max(outputs, 1), features)) > limits.model_bytes:
            raise TooLarge(
                f"the model would need {needed} bytes of memory, over the limit of {limits.model_bytes}; "
                "use fewer labels or features, or smaller settings"
            )

    def apply(
        self, lessons: Lessons, features: Features, seqs: Array, listener: Listener | None = None
    ) -> Array:
        """The one way in which a model learns, live or in a replay. Returns the lessons' `predicted`.

        A lesson with neither an old nor a new label is only scored. After an exception, discard the model.
        """
        count = len(lessons)
        targets, old_targets, singles = self._numbered(lessons)
        if lessons.weights is None:
            weights = _filled(count, 1.0)
        else:
            weights, self._heaviest = believed(lessons, self.learned, self._heaviest)
        chunk = Chunk(
            features, targets, weights, _filled(count, digest("user", lessons.user), np.int64), seqs
        )
        outcomes, unknown = self._served(lessons), None
        if self._fields and isinstance(features, Records):
            unknown = self._fields.learn(features)
            singles = sorted({*singles, *_without_known_fields(features, unknown)})
        self.watch.findings, start = _NOTHING_FOUND, 0
        for single in (*singles, count):
            for run in self._runs(features, start, single):
                part = chunk if run.stop - run.start == count else chunk[run]
                scores = self._learn(part, run.start)
                self._remark(unknown and unknown[run])
                self._record(lessons, run.start, part, scores, outcomes[run])
                if listener:
                    listener(scores)
            if single < count:
                run = slice(single, single + 1)
                scores = self._score(features[run], chunk.users[run], single, unknown and unknown[run])
                if listener:
                    listener(scores)
                if old_targets is not None and not np.isnan(old_targets[single]):
                    self._correct(lessons, single, chunk[run], old_targets[run].copy())
                elif not np.isnan(targets[single]):
                    self._learn_single(lessons, single, chunk[run])
                    self._record(lessons, single, chunk[run], scores, outcomes[run])
                if np.isnan(outcomes[single, MISS]) and np.isnan(outcomes[single, CHANCE]) and scores.size:
                    outcomes[single, GUESS] = scores[0, 0] if self.regresses else scores.argmax()
            start = single + 1
        if lessons.columns and not self.columns and not np.isnan(targets).all():
            self.columns = lessons.columns
        guesses = outcomes[:, GUESS]
        return guesses.copy() if self.regresses else self.labels.digests[guesses.astype(np.intp)]

    def forget_user(self, user: str) -> None:
        with plugin_code(self._learner_class):
            own_labels = self._learner.forget_user(digest("user", user))
        if self.keeps_users_apart:
            self.traces.remove_sender(digest("user", user))
        self.labels.retire([] if own_labels is None else list(map(int, own_labels)))

    def visible(self, user: str | None) -> Array | None:
        """The numbers of the labels that this user may see, or None for all."""
        if "personalise" not in self.abilities or self.regresses or not self.outputs:
            return None
        with plugin_code(self._learner_class):
            visible = self._learner.visible_labels(digest("user", user))
            return None if visible is None else np.arange(self.outputs)[visible]

    def fit(self) -> None:
        if "fit" in self.abilities and self.outputs:
            with plugin_code(self._learner_class):
                self._learner.fit()

    def explain(self, features: Features, user: str | None, label: int, names: Names) -> Reasons:
        with plugin_code(self._learner_class):
            reasons = self._learner.explain(features, digest("user", user), label, names)
            return [(reason, float(contribution)) for reason, contribution in reasons]

    def inspect(self, names: Names) -> tuple[str, Any]:
        with plugin_code(self._learner_class):
            return self._learner.inspect(names)

    def save(self, base: int) -> list[Bytes]:
        """Its whole state. Ids that were learned up to `base` are let go."""
        state = {
            "seq": self.seq,
            "learned": self.learned,
            "outputs": self.outputs,
            "labels": self.labels.state(),
            "metrics": self.metrics.state(),
            "columns": self.columns,
            "is_taught": self.is_taught,
            "heaviest": self._heaviest,
            "mean_target": self._mean_target.state(),
            "watch": self.watch.state(),
            "fields": self._fields and self._fields.state(),
            "ids": self.ids.state(base),
            "traces": self.traces.state(),
            "learner_version": self._learner_class.version,
        }
        with plugin_code(self._learner_class):
            return encode_state({**state, "learner": self._learner.state()})

    def restore(self, data: bytes) -> None:
        state: State = decode_state(data)
        if is_outdated(state):
            state, self.is_converted = upgraded(state, self.regresses), True
        counters = [state.get(name) for name in ("seq", "learned", "outputs", "learner_version")]
        require(all(type(value) is int and 0 <= value < 2**53 for value in counters), "counters")
        self.seq, self.learned, self.outputs = state["seq"], state["learned"], state["outputs"]
        self._start_labels()
        self.labels.restore(state.get("labels"))
        labels = len(self.labels)
        require(self.outputs in (0, 1) and not labels if self.regresses else self.outputs == labels, "labels")
        self.metrics.restore(state.get("metrics"), labels)
        self.columns = None if state.get("columns") is None else saved_texts(state, "columns")
        self.is_taught, self._heaviest = bool(state.get("is_taught")), state.get("heaviest", 0.0)
        require(type(self._heaviest) is float and 0 <= self._heaviest < 2**53, "counters")
        self.watch.restore(state.get("watch"), labels)
        if self._fields:
            self._fields.restore(state.get("fields"))
        self.ids.restore(state.get("ids"), None if self.regresses else labels)
        self.traces.restore(state.get("traces"))
        version, learned = state["learner_version"], state.get("learner", {})
        self._registry.learners.check_version(self._learner_class, version)
        with plugin_code(self._learner_class):
            self._mean_target.restore(state, "mean_target")
            if version < self._learner_class.version:
                learned = upgrade(self._learner_class, version, learned)
            self._learner.restore(learned, self.outputs)

    def _start_labels(self) -> None:
        self.labels = Labels()
        self.metrics = ValueMetrics() if self.regresses else LabelMetrics()
        self.watch = Watch(self.regresses)
        self._learner.label_names = self.labels.names

    def _grow(self, outputs: int) -> None:
        self.outputs = outputs
        self.metrics.grow(outputs)
        self.watch.grow(outputs)
        with plugin_code(self._learner_class):
            self._learner.grow(outputs)

    def _numbered(self, lessons: Lessons) -> tuple[Floats, Floats | None, list[int]]:
        """The new and old targets, and the lessons that must go one by one: new labels and corrections."""
        ys, old_ys = lessons.ys, lessons.old_ys
        singles: set[int] = set()
        if old_ys is not None:
            singles.update(np.flatnonzero(np.isnan(ys) | ~np.isnan(old_ys)).tolist())
        if self.regresses:
            if not self.outputs:
                singles.update(np.flatnonzero(~np.isnan(ys))[:1].tolist())
            return ys.copy(), old_ys, sorted(singles)
        known = [self.labels.number(label) for label in lessons.labels]
        numbers = np.array([*known, np.nan], np.float64)
        if None in known:
            places, firsts = np.unique(ys, return_index=True)
            new = sorted(
                (int(at), int(y))
                for y, at in zip(places, firsts, strict=True)
                if y == y and known[int(y)] is None
            )
            for number, (first, place) in enumerate(new, self.outputs):
                numbers[place] = number
                singles.add(first)
        if old_ys is None:
            return numbers[ys.astype(np.intp)], None, sorted(singles)
        targets, old_targets = (numbers[np.nan_to_num(some, nan=-1).astype(np.intp)] for some in (ys, old_ys))
        if (np.isnan(old_targets) != np.isnan(old_ys)).any():
            raise Damaged("a row corrects a lesson that was never given")
        return targets, old_targets, sorted(singles)

    def _served(self, lessons: Lessons) -> Floats:
        """The lessons' outcomes, as far as they are known: the predictions that late labels were served."""
        outcomes = np.empty((len(lessons), OUTCOME))
        outcomes.fill(np.nan)
        if not self.regresses:
            outcomes[:, GUESS] = -1
        if lessons.served is not None and lessons.predicted is not None:
            for index in np.flatnonzero(~np.isnan(lessons.served)).tolist():
                given = lessons.predicted[index].item()
                outcomes[index, GUESS] = given if self.regresses else self.labels.number_of_digest(given)
                outcomes[index, CHANCE], outcomes[index, CERTAINTY] = lessons.chances_served(index)
        return outcomes

    def _record(self, lessons: Lessons, first: int, run: Chunk, scores: Floats, outcomes: Floats) -> None:
        """For first lessons, once they are learned."""
        assert run.seqs is not None
        self.metrics.record(scores, run.targets, run.seqs, outcomes)
        self.watch.observe(run.features, run.targets, run.seqs, outcomes)
        self._note(lessons, first, run, outcomes)

    def _correct(self, lessons: Lessons, index: int, one: Chunk, old_targets: Floats) -> None:
        """The metrics hold the new label against the prediction that the sample got at first."""
        assert lessons.old_weights is not None and one.seqs is not None
        id = lessons.ids[index] if lessons.ids else None
        known = None if id is None else self.ids.find(id_digest(lessons.user, id), 0)
        if known is not None and known.target != old_targets[0]:
            known = None
        weight = known.weight if known else lessons.old_weights[index]
        self._take_back(Chunk(one.features, old_targets, _filled(1, weight), one.users))
        if not np.isnan(one.targets[0]):
            self._learn_single(lessons, index, one)
        outcomes = _filled(OUTCOME, np.nan)[None]
        if known is not None and not np.isnan(known.guess):
            self.metrics.correct(known, float(one.targets[0]), int(one.seqs[0]), outcomes[0])
        self.watch.observe(None, one.targets, one.seqs, outcomes)
        self._note(lessons, index, one, outcomes)

    def _learn_single(self, lessons: Lessons, index: int, one: Chunk) -> None:
        if not self.outputs or (not self.regresses and one.targets[0] == self.outputs):
            if not self.regresses:
                self.labels.extend([lessons.label_at(lessons.ys[index])])
            self._grow(self.outputs + 1)
        self._learn(one, index)

    def _take_back(self, old: Chunk) -> None:
        if not self.outputs or (not self.regresses and old.targets[0] >= self.outputs):
            raise Damaged("a row corrects a lesson that was never given")
        self.learned -= 1
        if not self.regresses:
            self.labels.counts[int(old.targets[0])] -= 1
        with plugin_code(self._learner_class):
            (self._learner.take_back if "take_back" in self.abilities else self._learner.withdraw)(old)

    def _learn(self, chunk: Chunk, first: int) -> Floats:
        self.learned += len(chunk)
        self.is_taught = True
        if not self.regresses:
            self.labels.counts += np.bincount(chunk.targets.astype(np.intp), minlength=self.outputs)
        elif self._fields:
            self._mean_target.apply(chunk.targets, learn=True)
        with plugin_code(self._learner_class, first):
            return self._usable(self._learner.learn(chunk), len(chunk))

    def _score(self, features: Features, users: Integers, first: int, unknown: _Unknown) -> Floats:
        if not self.outputs:
            return np.zeros((len(features), 0))
        with plugin_code(self._learner_class, first):
            scores = self._usable(self._learner.score(features, users), len(features))
            self._remark(unknown)
            if self._fields and isinstance(features, Records):
                blind = _without_known_fields(features, unknown)
                if blind and not self._fields.is_whole:
                    # The learner may know a field that is not listed, and then answers unlike for none.
                    for_none = self._learner.score(Records([{}]), users[:1])
                    blind = [index for index in blind if np.allclose(scores[index], for_none[0])]
                if blind and (prior := self._prior()) is not None:
                    scores = scores.copy()
                    scores[blind] = prior
        return scores

    def _prior(self) -> Floats | None:
        if self.regresses:
            return self._mean_target.mean()
        counts = np.maximum(self.labels.counts, 0)
        return counts / counts.sum() if counts.any() else None

    def _remark(self, unknown: _Unknown) -> None:
        self.remarks = self._learner.remarks
        if unknown and any(unknown):
            self.remarks = {**self.remarks, "unknown_fields": reported(unknown)}

    def _usable(self, given: Any, count: int) -> Floats:
        scores = np.ascontiguousarray(given, np.float64)
        low, high = (-sys.float_info.max, sys.float_info.max) if self.regresses else (0.0, 1.001)
        if scores.shape != (count, self.outputs) or not _all_within(scores, low, high):
            raise ValueError(
                f"a learner must give probabilities, or finite values, of shape {(count, self.outputs)}"
            )
        return scores

    def _runs(self, features: Features, start: int, stop: int) -> Iterator[slice]:
        width = features.width if isinstance(features, Vectors) else 1
        step = min(_SAMPLES_AT_ONCE, _NUMBERS_AT_ONCE // max(self.outputs + 1, width) + 1)
        return (slice(at, min(at + step, stop)) for at in range(start, stop, step))

    def _note(self, lessons: Lessons, first: int, run: Chunk, outcomes: Floats) -> None:
        for kind, name in (("user", lessons.user), ("key", lessons.key)):
            if name is not None:
                self.traces.add_sender(digest(kind, name))
        if lessons.ids is not None:
            assert run.seqs is not None
            facts = np.column_stack([run.seqs, run.targets, run.weights, outcomes[:, :MISS]]).tolist()
            for id, known in zip(lessons.ids[first : first + len(run)], facts, strict=True):
                if id is not None:
                    hashed = id_digest(lessons.user, id)
                    self.ids.note(hashed, Known(*known))
                    self.traces.add(int.from_bytes(hashed, "little"))


def _check(plugin: type[Learner], learner: Learner, features: Features) -> None:
    with plugin_code(plugin):
        learner.check(features)


def _without_known_fields(records: Records, unknown: _Unknown) -> list[int]:
    if unknown is None and all(records.rows):
        return []
    pairs = zip(records.rows, unknown or [None] * len(records), strict=True)
    return [index for index, (row, names) in enumerate(pairs) if len(row) == len(names or ())]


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
