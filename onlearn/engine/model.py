"""A model in memory: an extractor, a learner, and what the engine keeps about their lessons."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from onlearn.engine.digests import digest, id_digest
from onlearn.engine.drift import Detector, Drift
from onlearn.engine.faults import plugin_code
from onlearn.engine.ids import Ids, Known
from onlearn.engine.labels import Labels
from onlearn.engine.metrics import LabelMetrics, ValueMetrics
from onlearn.engine.registry import Registry
from onlearn.engine.saved import require
from onlearn.engine.traces import Traces
from onlearn.sdk import (
    Chunk,
    Context,
    Extractor,
    Features,
    Floats,
    Integers,
    Names,
    Reasons,
    Records,
    Samples,
    Size,
    State,
    Tokens,
    Vectors,
    kernel,
)
from onlearn.sdk.assembly import assemble, upgrade
from onlearn.sdk.keys import record_words
from onlearn.store.disk import Bytes
from onlearn.store.errors import Damaged
from onlearn.store.lessons import Array, Lessons
from onlearn.store.records import Spec
from onlearn.store.state_format import decode_state, encode_state
from onlearn.wire.errors import Invalid, TooLarge
from onlearn.wire.limits import Limits
from onlearn.wire.packed import is_packed, unpack_array

# Takes the scores of the next samples, while the model still has the labels that they are for.
Listener = Callable[[Floats], None]

_NUMBERS_AT_ONCE = 1 << 20
_SAMPLES_AT_ONCE = 4096


class Model:
    def __init__(self, spec: Spec, registry: Registry) -> None:
        self._registry = registry
        self._extractor_class, extractor_settings = registry.extractors.installed(spec.extractor)
        self._learner_class, learner_settings = registry.learners.installed(spec.learner)
        with plugin_code(self._extractor_class):
            self._extractor = self._extractor_class(
                extractor_settings, spec.extractor.version, registry.plugins
            )
        with plugin_code(self._learner_class):
            context = Context(self._extractor.kind, spec.task, spec.seed, registry.plugins)
            self._learner = assemble(self._learner_class, learner_settings, context)
        self.abilities = self._learner.abilities
        self.regresses = spec.task == "regress"
        self._measures = self._extractor_class.size is not Extractor.size
        self._start_labels()
        self.ids = Ids()
        self.traces = Traces()
        self.columns: list[str] | None = None
        self._detector = Detector()
        # The first rise of the error within the last `apply`.
        self.drift: Drift | None = None
        # The width of the scores: one per label, or one for regression, and none before the first lesson.
        self.outputs = 0
        self.learned = 0
        self.seq = 0
        if given := self._learner.given_labels:
            self.labels.extend(list(given))
            self._grow(len(given))

    @property
    def remarks(self) -> Mapping[str, Sequence[Any]]:
        """The learner's reply fields for the scores that a listener is being given."""
        return self._learner.remarks

    def memory(self, outputs: int | None = None, features: Features | None = None) -> int:
        with plugin_code(self._learner_class):
            learner = int(self._learner.memory(self.outputs if outputs is None else outputs, features))
        return learner + self.labels.memory + self.metrics.memory + self.ids.memory + self.traces.memory

    def check_sizes(self, xs: Samples, limits: Limits) -> None:
        """For new samples only, so that a lower limit leaves the stored ones alone."""
        if self._measures:
            self._check_each_size(xs, limits)
        if len(xs) > 1 and self._extractor.kind is Vectors:
            first = self.features(xs[:1])
            assert isinstance(first, Vectors)
            if len(xs) * first.width > limits.batch_numbers:
                most = max(limits.batch_numbers // first.width, 1)
                raise TooLarge(f"each sample gives {first.width:,} features; send at most {most:,} at a time")

    def _check_each_size(self, xs: Samples, limits: Limits) -> None:
        with plugin_code(self._extractor_class):
            sizes = list(map(self._extractor.size, xs[:1] if isinstance(xs, np.ndarray) else _unpacked(xs)))
        most = limits.vector_numbers, limits.drawing_points, limits.image_pixels
        for index, size in enumerate(sizes):
            if size[0] > most[0] or size[1] > most[1] or size[2] > most[2]:
                count, limit, unit = next(
                    each for each in zip(size, most, Size._fields, strict=True) if each[0] > each[1]
                )
                raise TooLarge(f"the sample has {count:,} {unit}; send at most {limit:,}", index=index)

    def reduced(self, xs: Samples) -> Samples:
        if isinstance(xs, np.ndarray) or self._extractor_class.reduce is Extractor.reduce:
            return xs
        with plugin_code(self._extractor_class):
            return [self._extractor.reduce(x) for x in xs]

    def features(self, xs: Samples) -> Features:
        """Extracts and checks a whole batch. An error has the `index` of the first bad sample."""
        try:
            with plugin_code(self._extractor_class):
                features = self._extractor.extract_many(xs if isinstance(xs, np.ndarray) else _unpacked(xs))
                if not isinstance(features, self._extractor.kind) or len(features) != len(xs):
                    raise TypeError("an extractor must give one row of its declared kind per sample")
        except Invalid as error:
            # The extractor may blame a sample for differing from an earlier one that is the bad one.
            if index := error.details.get("index"):
                self.features(xs[:index])
            raise
        with plugin_code(self._learner_class):
            self._learner.check(features)
        return features

    def score(self, features: Features, user: str | None, listener: Listener) -> None:
        count = len(features)
        users = _filled(count, digest("user", user), np.int64)
        if count == 1:
            listener(self._score(features, users, 0))
            return
        for run in self._runs(features, 0, count):
            listener(self._score(features[run], users[run], run.start))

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
        weights = _filled(count, 1.0) if lessons.weights is None else lessons.weights.copy()
        chunk = Chunk(
            features, targets, weights, _filled(count, digest("user", lessons.user), np.int64), seqs
        )
        served = _filled(count, np.nan) if lessons.served is None else lessons.served.copy()
        predicted = self._predicted_before(lessons)
        misses = _filled(count, np.nan)

        start = 0
        for single in (*singles, count):
            for run in self._runs(features, start, single):
                scores = self._learn(chunk if run.stop - run.start == count else chunk[run], run.start)
                self.metrics.record(scores, targets[run], served[run], predicted[run], misses[run])
                if listener:
                    listener(scores)
            if single < count:
                run = slice(single, single + 1)
                scores = self._score(features[run], chunk.users[run], single)
                if listener:
                    listener(scores)
                if self._apply_single(lessons, single, chunk[run], old_targets):
                    self.metrics.record(scores, targets[run], served[run], predicted[run], misses[run])
                elif scores.size:
                    predicted[single] = scores[0, 0] if self.regresses else scores.argmax()
            start = single + 1

        if lessons.columns and not self.columns and not np.isnan(targets).all():
            self.columns = lessons.columns
        self.drift = self._detector.watch(misses, seqs)
        self._note(lessons, seqs, targets, old_targets, weights)
        return predicted if self.regresses else self.labels.digests[predicted]

    def forget_user(self, user: str) -> None:
        with plugin_code(self._learner_class):
            own_labels = self._learner.forget_user(digest("user", user))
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

    def words(self, xs: Samples) -> dict[int, str]:
        """The text behind the hashes of these samples' features."""
        if self._extractor.kind is Records:
            records = self.features(xs)
            assert isinstance(records, Records)
            return record_words(records)
        words: dict[int, str] = {}
        with plugin_code(self._extractor_class):
            for x in xs if self._extractor.kind is Tokens else ():
                words |= self._extractor.words(x)
        return words

    def save(self, base: int) -> list[Bytes]:
        """Its whole state. Ids that were learned up to `base` are let go."""
        state = {
            "seq": self.seq,
            "learned": self.learned,
            "outputs": self.outputs,
            "labels": self.labels.state(),
            "metrics": self.metrics.state(),
            "columns": self.columns,
            "drift": self._detector.state,
            "ids": self.ids.state(base),
            "traces": self.traces.state(),
            "learner_version": self._learner_class.version,
        }
        with plugin_code(self._learner_class):
            return encode_state({**state, "learner": self._learner.state()})

    def restore(self, data: bytes) -> None:
        state: State = decode_state(data)
        counters = [state.get(name) for name in ("seq", "learned", "outputs", "learner_version")]
        require(all(type(value) is int and 0 <= value < 2**53 for value in counters), "counters")
        self.seq, self.learned, self.outputs = state["seq"], state["learned"], state["outputs"]
        self._start_labels()
        self.labels.restore(state.get("labels"))
        labels = len(self.labels)
        require(self.outputs in (0, 1) and not labels if self.regresses else self.outputs == labels, "labels")
        self.metrics.restore(state.get("metrics"), labels)
        self.columns = state.get("columns")
        require(
            self.columns is None
            or (
                type(self.columns) is list
                and all(
                    type(name) is str and name.encode(errors="replace").decode() == name
                    for name in self.columns
                )
            ),
            "columns",
        )
        self._detector.restore(state, "drift")
        self.ids.restore(state.get("ids"), None if self.regresses else labels)
        self.traces.restore(state.get("traces"))
        version, learned = state["learner_version"], state.get("learner", {})
        self._registry.learners.check_version(self._learner_class, version)
        with plugin_code(self._learner_class):
            if version < self._learner_class.version:
                learned = upgrade(self._learner_class, version, learned)
            self._learner.restore(learned, self.outputs)

    def _start_labels(self) -> None:
        self.labels = Labels()
        self.metrics = ValueMetrics() if self.regresses else LabelMetrics()
        self._learner.label_names = self.labels.names

    def _grow(self, outputs: int) -> None:
        self.outputs = outputs
        self.metrics.grow(outputs)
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

    def _predicted_before(self, lessons: Lessons) -> Array:
        """The predictions served for late labels, as label numbers or values."""
        predicted = _filled(len(lessons), np.nan) if self.regresses else _filled(len(lessons), -1, np.int64)
        if lessons.served is not None and lessons.predicted is not None:
            for index in np.flatnonzero(~np.isnan(lessons.served)):
                given = lessons.predicted[index].item()
                predicted[index] = given if self.regresses else self.labels.number_of_digest(given)
        return predicted

    def _apply_single(self, lessons: Lessons, index: int, one: Chunk, old_targets: Floats | None) -> bool:
        """True if it was a first lesson, which the metrics count, and no correction."""
        corrects = old_targets is not None and not np.isnan(old_targets[index])
        if corrects:
            assert old_targets is not None and lessons.old_weights is not None
            run = slice(index, index + 1)
            self._take_back(
                Chunk(one.features, old_targets[run].copy(), lessons.old_weights[run].copy(), one.users)
            )
        if np.isnan(one.targets[0]):
            return False
        if not self.outputs or (not self.regresses and one.targets[0] == self.outputs):
            if not self.regresses:
                self.labels.extend([lessons.label_at(lessons.ys[index])])
            self._grow(self.outputs + 1)
        self._learn(one, index)
        return not corrects

    def _take_back(self, old: Chunk) -> None:
        if not self.outputs or (not self.regresses and old.targets[0] >= self.outputs):
            raise Damaged("a row corrects a lesson that was never given")
        self.learned -= 1
        if not self.regresses:
            self.labels.counts[int(old.targets[0])] -= 1
        if "take_back" in self.abilities:
            with plugin_code(self._learner_class):
                self._learner.take_back(old)

    def _learn(self, chunk: Chunk, first: int) -> Floats:
        self.learned += len(chunk)
        if not self.regresses:
            self.labels.counts += np.bincount(chunk.targets.astype(np.intp), minlength=self.outputs)
        with plugin_code(self._learner_class, first):
            return self._usable(self._learner.learn(chunk), len(chunk))

    def _score(self, features: Features, users: Integers, first: int) -> Floats:
        if not self.outputs:
            return np.zeros((len(features), 0))
        with plugin_code(self._learner_class, first):
            return self._usable(self._learner.score(features, users), len(features))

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

    def _note(
        self, lessons: Lessons, seqs: Array, targets: Floats, old: Floats | None, weights: Floats
    ) -> None:
        if lessons.user is None and lessons.key is None and lessons.ids is None:
            return
        if old is not None and np.isnan(targets).all() and np.isnan(old).all():
            return
        for kind, name in (("user", lessons.user), ("key", lessons.key)):
            if name is not None:
                self.traces.add(digest(kind, name))
        if lessons.ids is not None:
            changed = (~np.isnan(targets if old is None else np.fmax(targets, old))).tolist()
            columns = zip(seqs.tolist(), targets.tolist(), weights.tolist(), strict=True)
            for id, is_changed, lesson in zip(lessons.ids, changed, columns, strict=True):
                if id is not None and is_changed:
                    hashed = id_digest(lessons.user, id)
                    self.ids.note(hashed, Known(*lesson))
                    self.traces.add(int.from_bytes(hashed, "little"))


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


def _unpacked(xs: list[Any]) -> list[Any]:
    samples = list(xs)
    for index, x in enumerate(xs) if dict in map(type, xs) else ():
        if is_packed(x):
            try:
                samples[index] = unpack_array(x)
            except Invalid as error:
                raise Invalid(error.message, index=index) from None
    return samples
