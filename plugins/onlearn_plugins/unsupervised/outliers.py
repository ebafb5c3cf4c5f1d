"""Scores each sample against a window of recent ones, which is refitted sooner where alarms abound."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn import sdk
from onlearn.sdk import Chunk, Context, Floats, Integers, Kept, Names, Reasons, State, read_array
from onlearn_plugins.unsupervised.isolation import IsolationForest
from onlearn_plugins.unsupervised.tail import tail_values
from onlearn_plugins.unsupervised.views import MOST_COLUMNS, Views
from onlearn_plugins.unsupervised.windowed import WindowLearner

# A smaller window cannot tell a burst.
_STEADY = 128
# A burst is so many values above 2 among so many samples, where 1 in 100 is usual.
_STRANGE, _BURST, _STRETCH = 2.0, 8, 64
# One that comes and goes, as with the time of day, is over only after so many samples without it.
_PAUSE = 512
# It is drift if few of its samples are strange, and the others' mean value is raised, from the usual 0.41.
_FEW, _RAISED = 0.25, 0.6
# So often between two fits, the alarms are counted. This share of strange samples brings the fit forward.
_CHECKS, _ALARMING = 16, 0.06
_AT_ONCE = 1024
_SEEN, _BURST_START, _BURST_END, _COUNTERS = range(4)
_NORMAL, _ANOMALY, _UNLABELLED = range(3)


class Outliers(WindowLearner):
    """Finds anomalies in records, vectors and text: the default for the task `anomaly`, with no tuning.

    It compares a sample with the last `capacity` ones, and averages three measures: an isolation forest, the
    distance to the nearest samples, and the Mahalanobis distance. A rare category, code or word, and a new or
    missing field, add to that. A number that only ever rises, such as a counter, is ignored. A prediction's
    `value` is −log₁₀ of the share of normal samples that are as strange, so 3 means one in a thousand. The
    first 32 samples get no value.

    A burst of anomalies is not learned as normal, unless it outlasts `patience`. `explain` names the fields
    at fault, each with how far off it is in standard deviations. See [the guide](../unlabelled.md#anomalies).
    """

    name = "outliers"
    abilities = frozenset({"observe", "detect", "explain"})
    GROWTH = 1.0

    class Settings(sdk.Settings, frozen=True):
        capacity: Annotated[
            int, Meta(ge=256, le=65_536, description="The recent samples that say what is normal.")
        ] = 2048
        patience: Annotated[
            int,
            Meta(
                ge=0,
                le=2**40,
                description="A burst of anomalies that lasts for more samples than this, or than came before "
                "it, is the new normal.",
            ),
        ] = 2048

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self._views: Views | None = None
        # For each fresh sample, its value and its label.
        self._fresh = np.zeros((0, 2))
        self._counters = np.zeros(_COUNTERS, np.int64)

    def observe(self, chunk: Chunk) -> Floats:
        return self._teach(chunk.features, np.full(len(chunk), _UNLABELLED))

    def learn(self, chunk: Chunk) -> Floats:
        """A label goes to the sample's copy, if it has one. It does not wait for the next fit."""
        values = np.zeros((len(chunk), 1))
        for at, label in enumerate(chunk.targets.tolist()):
            one, settled = chunk.features[at : at + 1], len(self.shelf.settled)
            values[at] = self.score(one, chunk.users)
            same = self.shelf.whole().find(Kept.of(one))
            self._fresh[same[same >= settled] - settled, 1] = label
            if label == _ANOMALY and 0 < np.count_nonzero(same < settled) < settled / 2:
                self.shelf.remove(same[same < settled])
                self._fit()
            elif not len(same):
                self._teach(one, np.array([label]))
        return values

    def withdraw(self, chunk: Chunk) -> None:
        for at in range(len(chunk)):
            same = self.shelf.whole().find(Kept.of(chunk.features[at : at + 1])) - len(self.shelf.settled)
            self._fresh[same[same >= 0], 1] = _UNLABELLED

    def _teach(self, features: Any, labels: Any) -> Floats:
        values, start = np.zeros((len(features), 1)), 0
        while start < len(features):
            step = max(len(self.shelf.settled) // _CHECKS, _STEADY)
            # In a burst, most of a long run would have to be scored again.
            most = min(self.due - self.shelf.fresh, step if self._is_in_burst() else len(features))
            kept = Kept.of(features[start : start + max(most, 1)])
            scored = self._values(kept)
            count = self._until_alarming(scored, step)
            run = slice(start, start := start + (count or len(kept)))
            values[run, 0] = scored[:count]
            self._fresh = np.vstack([self._fresh, np.column_stack([values[run], labels[run]])])
            self.shelf.add(kept[:count] if count else kept)
            if count or self.shelf.fresh >= self.due:
                self.review()
        return values

    def _until_alarming(self, values: Floats, step: int) -> int | None:
        """How many of these complete the first `step` of fresh samples that has too many strange ones."""
        begun = self.shelf.fresh % step
        is_strange = np.append(self._fresh[self.shelf.fresh - begun :, 0], values) > _STRANGE
        counts = is_strange[: len(is_strange) // step * step].reshape(-1, step).sum(axis=1)
        alarming = np.flatnonzero(counts >= _ALARMING * step)
        return (int(alarming[0]) + 1) * step - begun if len(alarming) else None

    def _is_in_burst(self, later: int = 0) -> bool:
        end = self._counters[_BURST_END]
        return bool(end and self._counters[_SEEN] + later - end < _PAUSE)

    def score(self, features: Any, users: Integers) -> Floats:
        runs = (features[at : at + _AT_ONCE] for at in range(0, len(features), _AT_ONCE))
        return np.concatenate([self._values(Kept.of(run)) for run in runs])[:, None]

    def _values(self, kept: Kept) -> Floats:
        values = np.full(len(kept), -1.0)
        if self._views:
            tail_values(self._views.scores(kept), self._views.own_scores, values)
        return values

    def review(self) -> None:
        values, labels = self._fresh.T
        settled, is_normal = len(self.shelf.settled), labels != _ANOMALY
        if settled >= _STEADY:
            in_burst = _count_around(_count_around(values > _STRANGE) >= _BURST) > 0
            if (
                in_burst.any()
                and self._note_burst(np.flatnonzero(in_burst))
                and not _is_drift(values[in_burst])
            ):
                is_normal &= ~(in_burst & (values > _STRANGE / 2) & (labels == _UNLABELLED))
        self._counters[_SEEN] += len(values)
        self._fresh = np.zeros((0, 2))
        self.shelf.settle(np.append(np.arange(settled), settled + np.flatnonzero(is_normal))[-self.room :])
        self._fit()

    def _note_burst(self, places: Integers) -> bool:
        """Of the fresh samples that are in one. False if it has lasted long enough to be the new normal."""
        counters = self._counters
        if not self._is_in_burst(later=places[0]):
            counters[_BURST_START] = counters[_SEEN] + places[0]
        counters[_BURST_END] = counters[_SEEN] + places[-1]
        before = counters[_BURST_START]
        return bool(counters[_BURST_END] - before < min(self.settings.patience, before))

    def _fit(self) -> None:
        normal, seed = self.shelf.settled, self.context.seed + int(self._counters[_SEEN])
        self._views = Views(normal, self.context.kind, seed) if len(normal) >= self.FIRST_FIT // 2 else None

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        return self._views.reasons(Kept.of(features), names) if self._views else []

    def state(self) -> State:
        return {"shelf": self.shelf.state(), "fresh": self._fresh, "counters": self._counters}

    def restore(self, state: State, labels: int) -> None:
        super().restore(state, labels)
        self._fresh = read_array(state, "fresh", (self.shelf.fresh, 2), low=-1e30, high=1e30)
        self._counters = read_array(state, "counters", (_COUNTERS,), np.int64, low=0, high=2**53)
        self._fit()

    def memory(self, labels: int, features: Any = None) -> int:
        return super().memory(labels, features) + IsolationForest.BYTES + 5120 * MOST_COLUMNS


def _is_drift(values: Floats) -> bool:
    """Anomalies among normal samples leave those as they were, while drift moves all."""
    others = values[values <= _STRANGE]
    return bool(len(others) > (1 - _FEW) * len(values) and others.mean() > _RAISED)


def _count_around(flags: NDArray[np.bool_]) -> Floats:
    """For each sample, how many are flagged in the stretch that has it in its middle."""
    return np.convolve(flags, np.ones(_STRETCH))[_STRETCH // 2 :][: len(flags)]
