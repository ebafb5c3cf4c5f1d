"""Scores each sample against a window of recent ones, which is refitted at fixed counts."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import BadState, Chunk, Context, Floats, Integers, Kept, Names, Reasons, State, read_array
from onlearn_plugins.unsupervised.isolation import IsolationForest
from onlearn_plugins.unsupervised.views import MOST_COLUMNS, Views
from onlearn_plugins.unsupervised.windowed import WindowLearner

# The scores from which the rarity of a new one is read: at most, and before those of the window are left out.
_MOST_SCORES, _ENOUGH_SCORES = 16_384, 256
# A smaller window cannot tell a burst, and one of under twice this scores too high to be remembered.
_STEADY = 128
# A burst is so many values above 2 among so many samples, where 1 in 100 is usual.
_STRANGE, _BURST, _STRETCH = 2.0, 8, 64
# The usual scores have anomalies among them, so a score may be taken for up to this much rarer than it was.
_MOST_DISCOUNT = 2.0
_AT_ONCE = 1024
_SEEN, _HELD_BACK = range(2)
_NORMAL, _ANOMALY, _UNLABELLED = range(3)


class Outliers(WindowLearner):
    """Finds anomalies in records, vectors and text: the default for the task `anomaly`, with no tuning.

    It averages three views of the last `capacity` samples: an isolation forest, the distance to the nearest
    samples, and the Mahalanobis distance. A rare category or word, and a new or missing field, add to that.
    Its value is −log₁₀ of the share of normal samples that are as strange. Its first 32 samples get none.

    The strange samples of a burst are not learned, unless it outlasts `patience`. `explain` names the fields
    at fault, each with how far off it is in deviations. See [the guide](../unlabelled.md#anomalies).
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
        # Scores of samples from before they were learned, oldest first. Then the same, sorted.
        self._usual = self._ranked = np.zeros(0)
        # For each fresh sample, its score and its label.
        self._fresh = np.zeros((0, 2))
        self._counters = np.zeros(2, np.int64)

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
        values = np.full((len(features), 1), -1.0)
        for run, kept in self.shelve(features):
            scores = np.zeros(len(kept))
            if self._views:
                scores = self._views.scores(kept)
                values[run, 0] = self._values(scores)
            self._fresh = np.vstack([self._fresh, np.column_stack([scores, labels[run]])])
        return values

    def score(self, features: Any, users: Integers) -> Floats:
        values = np.full((len(features), 1), -1.0)
        for at in range(0, len(features) if self._views else 0, _AT_ONCE):
            assert self._views is not None
            values[at : at + _AT_ONCE, 0] = self._values(
                self._views.scores(Kept.of(features[at : at + _AT_ONCE]))
            )
        return values

    def _values(self, scores: Floats) -> Floats:
        ranked, count = self._ranked, len(self._ranked)
        counted = np.log((count - ranked.searchsorted(scores) + 1) / (count + 1))
        # Where the scores fall off as they do in their bulk, which few anomalies reach.
        low, high = ranked[count // 2], ranked[count * 4 // 5]
        scale = max((high - low) / np.log(2.5), 0.1)
        expected = np.log(0.2) - (scores - high) / scale
        shares = expected.clip(counted - np.log(_MOST_DISCOUNT), counted)
        shares -= np.log1p(np.maximum(scores - ranked[-1], 0) / scale) * 2
        values: Floats = np.abs(shares / np.log(10))
        return values

    def review(self) -> None:
        scores, labels = self._fresh.T
        settled, is_normal = len(self.shelf.settled), labels != _ANOMALY
        if self._views and settled >= _STEADY:
            values = self._values(scores)
            around = np.convolve(values > _STRANGE, np.ones(_STRETCH))[_STRETCH // 2 :][: len(values)]
            in_burst = np.convolve(around >= _BURST, np.ones(_STRETCH))[_STRETCH // 2 :][: len(values)] > 0
            suspect = in_burst & (values > _STRANGE / 2) & (labels == _UNLABELLED)
            lasted = int(in_burst.sum()) + self._counters[_HELD_BACK] * in_burst[0]
            before = self._counters[_SEEN] + len(values) - lasted
            self._counters[_HELD_BACK] = lasted * in_burst[-1]
            if settled >= 2 * _STEADY:
                self._usual = np.append(self._usual, scores[is_normal & ~suspect])[-_MOST_SCORES:]
            if lasted <= min(self.settings.patience, before):
                is_normal &= ~suspect
        self._counters[_SEEN] += len(scores)
        self._fresh = np.zeros((0, 2))
        self.shelf.settle(np.append(np.arange(settled), settled + np.flatnonzero(is_normal))[-self.room :])
        self._fit()

    def _fit(self) -> None:
        self._views = None
        if len(self.shelf.settled) >= self.FIRST_FIT // 2:
            self._views = Views(
                self.shelf.settled, self.context.kind, self.context.seed + int(self._counters[_SEEN])
            )
            own = self._views.own_scores if len(self._usual) < _ENOUGH_SCORES else np.zeros(0)
            self._ranked = np.sort(np.append(self._usual, own))

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        return self._views.reasons(Kept.of(features), names) if self._views else []

    def state(self) -> State:
        return {
            "shelf": self.shelf.state(),
            "usual": self._usual,
            "fresh": self._fresh,
            "counters": self._counters,
        }

    def restore(self, state: State, labels: int) -> None:
        super().restore(state, labels)
        self._usual = read_array(state, "usual", (None,), low=-1e30, high=1e30)
        self._fresh = read_array(state, "fresh", (self.shelf.fresh, 2), low=-1e30, high=1e30)
        self._counters = read_array(state, "counters", (2,), np.int64, low=0, high=2**53)
        if len(self._usual) > _MOST_SCORES:
            raise BadState("it has too many usual scores")
        self._fit()

    def memory(self, labels: int, features: Any = None) -> int:
        return (
            super().memory(labels, features) + IsolationForest.BYTES + 16 * _MOST_SCORES + 5120 * MOST_COLUMNS
        )
