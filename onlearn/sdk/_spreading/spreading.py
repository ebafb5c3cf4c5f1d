"""Lets a classifier gain from samples without labels, by mixing its answers with those of `SpreadLabels`.

Only samples are saved. The graph and the spread labels are worked out from them, on a schedule that goes by
counts alone. Until the first sample is observed, the learner's answers are exactly its own.
"""

import math
from typing import Any

import numpy as np

from onlearn.sdk._pipeline.pipeline import Pipeline
from onlearn.sdk._spreading.label_graph import ObservedGraph, SpreadLabels
from onlearn.sdk._spreading.tempering import Tempering
from onlearn.sdk.errors import BadState, Rejected
from onlearn.sdk.features import Floats, Integers, Vectors
from onlearn.sdk.kept import Kept, Shelf
from onlearn.sdk.learner import Chunk, Context, Learner, State
from onlearn.sdk.state import read_array

_MOST_OBSERVED, _MOST_LABELLED, _FEWEST_OBSERVED = 12_288, 2048, 32
# Of vectors, and of the observed samples times the labels.
_MOST_NUMBERS, _MOST_SHARES = 5 << 20, 2 << 20
# A model that learns more than this before it observes anything has no need of it, and stops keeping lessons.
_EARLY_LESSONS, _EARLY_BYTES = 1024, 2 << 20
# The log-odds of the spread labels' share in an answer: at first, at most, and the length of a step.
_FIRST_ODDS, _MOST_ODDS, _STEP = 0.0, 6.0, 0.5
# Among many columns, a learner can make far less of a few labels.
_WIDE_ODDS = 2.5
_OBSERVED, _LESSONS, _NEWS, _WIDTH, _COUNTERS = range(5)
_TARGET, _WEIGHT, _IS_WITHDRAWN = range(3)
_AT_ONCE = 1024


class Spreading(Pipeline):
    def __init__(self, learner: Learner, context: Context) -> None:
        super().__init__(learner, context)
        self.abilities |= {"observe"}
        self._observed, self._labelled = Shelf(), Shelf()
        # A row for each of the labelled samples.
        self._lessons = np.zeros((0, 3))
        self._counters, self._odds = np.zeros(_COUNTERS, np.int64), _FIRST_ODDS
        self._labels = 0
        self._tempering = Tempering(learner.gives == "probabilities") if learner.tempers else None
        self._graph: ObservedGraph | None = None
        self._spread: SpreadLabels | None = None

    def check(self, features: Any) -> None:
        super().check(features)
        if (width := self._counters[_WIDTH]) and features.width != width:
            raise Rejected(f"this model takes {width} numbers per sample, not {features.width}")

    def grow(self, labels: int) -> None:
        super().grow(labels)
        self._labels = labels

    def score(self, features: Any, users: Integers) -> Floats:
        scores = super().score(features, users)
        scores = self._tempering.apply(scores) if self._tempering else scores
        if self._spread is None:
            return scores
        runs = (slice(at, at + _AT_ONCE) for at in range(0, len(features), _AT_ONCE))
        return np.concatenate(
            [self._mixed(scores[run], self._opinion(features[run], scores[run])) for run in runs]
        )

    def observe(self, chunk: Chunk) -> Floats:
        scores, start = np.zeros((len(chunk), self._labels)), 0
        self._note_width(chunk.features)
        while start < len(chunk):
            seen = int(self._counters[_OBSERVED]) - self._observed.fresh
            due = min(max(seen // 4, _FEWEST_OBSERVED), self._room(_MOST_OBSERVED))
            run = slice(start, min(start + max(due - self._observed.fresh, 1), len(chunk)))
            if self._labels:
                scores[run] = self.score(chunk.features[run], chunk.users[run])
            self._observed.add(Kept.of(chunk.features[run]))
            self._counters[_OBSERVED] += run.stop - start
            if self._observed.fresh >= due:
                room = min(self._room(_MOST_OBSERVED), max(_MOST_SHARES // max(self._labels, 1), 256))
                self._observed.settle(slice(-room, None))
                self._graph = None
                self._refit()
            start = run.stop
        self.remarks = {}
        return scores

    def learn(self, chunk: Chunk) -> Floats:
        scores = super().learn(chunk)
        scores = self._tempering.apply(scores, chunk.targets) if self._tempering else scores
        if not self._counters[_OBSERVED]:
            if self._counters[_LESSONS] <= _EARLY_LESSONS:
                self._keep_early(chunk)
            return scores
        scores = scores.copy()
        # One by one, or the last bits of the odds would depend on the chunks.
        for at, target in enumerate(chunk.targets.astype(np.int64).tolist()):
            one, own = chunk[at : at + 1], scores[at : at + 1]
            if self._spread is not None:
                spread = self._opinion(one.features, own)
                lead, share = spread[0, target] - own[0, target], self._share()
                own[:] = self._mixed(own, spread)
                self._odds += _STEP * share * (1 - share) * lead / (own[0, target] + 0.01)
                self._odds = float(min(max(self._odds, -_MOST_ODDS), _MOST_ODDS))
            self._keep(one)
            self._hear_of(1)
        return scores

    def _keep_early(self, chunk: Chunk) -> None:
        if self._counters[_LESSONS] + len(chunk) <= _EARLY_LESSONS:
            self._keep(chunk)
            if self._labelled.nbytes <= _EARLY_BYTES:
                return
        self._labelled, self._lessons = Shelf(), np.zeros((0, 3))
        self._counters[[_LESSONS, _WIDTH]] = _EARLY_LESSONS + 1, 0

    def _keep(self, chunk: Chunk) -> None:
        self._note_width(chunk.features)
        self._labelled.add(Kept.of(chunk.features))
        self._lessons = np.vstack(
            [self._lessons, np.column_stack([chunk.targets, chunk.weights, 0 * chunk.targets])]
        )
        self._counters[_LESSONS] += len(chunk)

    def _note_width(self, features: Any) -> None:
        if isinstance(features, Vectors):
            self.check(features)
            self._counters[_WIDTH] = features.width

    def _room(self, most: int) -> int:
        return min(most, max(_MOST_NUMBERS // max(int(self._counters[_WIDTH]), 1), _FEWEST_OBSERVED))

    def _withdrawn(self, chunk: Chunk) -> Chunk:
        for at, target in enumerate(chunk.targets.tolist() if len(self._lessons) else ()):
            same = self._labelled.whole().find(Kept.of(chunk.features[at : at + 1]))
            standing = (self._lessons[same, _TARGET] == target) & (self._lessons[same, _IS_WITHDRAWN] == 0)
            if standing.any():
                self._lessons[same[standing][-1], _IS_WITHDRAWN] = 1
                self._hear_of(8)
        return super()._withdrawn(chunk)

    def _hear_of(self, news: int) -> None:
        if self._counters[_OBSERVED]:
            self._counters[_NEWS] += news
            if self._counters[_NEWS] > min(self._counters[_LESSONS] // 16, _MOST_LABELLED):
                self._refit()

    def _refit(self) -> None:
        kept = np.flatnonzero(self._lessons[:, _IS_WITHDRAWN] == 0)
        if len(kept) > (room := self._room(_MOST_LABELLED)):
            # Each label's newest go first, so that a rare one is not pushed out.
            targets = self._lessons[kept, _TARGET]
            order = np.argsort(targets, kind="stable")
            ages = targets[order].searchsorted(targets[order], "right") - np.arange(len(kept))
            kept = np.sort(kept[order[np.argsort(ages, kind="stable")[:room]]])
        self._labelled.settle(kept)
        self._lessons, self._counters[_NEWS] = self._lessons[kept], 0
        self._spread_labels()

    def _spread_labels(self) -> None:
        """Predictions go on meanwhile, with the labels as they were spread before."""
        observed, labelled, remarks = self._observed.settled, self._labelled.settled, self.remarks
        targets, weights, _ = self._lessons[: len(labelled)].T
        spread = None
        if len(observed) and 2 <= len(set(targets.tolist())) <= 4 * _MOST_SHARES // len(observed):
            with self.while_reading():
                self._graph = self._graph or ObservedGraph(observed, self.context.kind)
                spread = SpreadLabels(self._graph, labelled, targets.astype(np.int64), weights)
        self._spread, self.remarks = spread, remarks

    def _share(self) -> float:
        assert self._spread is not None
        odds = self._odds + (0 if self._spread.is_narrow else _WIDE_ODDS)
        return self._spread.trust / (1 + math.exp(-odds))

    def _opinion(self, features: Any, own: Floats) -> Floats:
        """The labels that have come since the last fit keep what the learner gave them."""
        assert self._spread is not None
        opinion, known = own.copy(), self._spread.labels
        opinion[:, known] = self._spread.probabilities(Kept.of(features)) * own[:, known].sum(axis=1)[:, None]
        return opinion

    def _mixed(self, own: Floats, spread: Floats) -> Floats:
        """The chance of a label that has not come yet is shared out evenly, which changes no rank."""
        assert self._spread is not None
        mixed: Floats = own + (share := self._share()) * (spread - own)
        mixed += share * self._spread.unseen * (1 / own.shape[1] - mixed)
        return mixed

    def state(self) -> State:
        samples = {"observed": self._observed.state(), "labelled": self._labelled.state()}
        rest = {"lessons": self._lessons, "counters": self._counters, "odds": np.array([self._odds])}
        rest |= {"tempering": self._tempering.state()} if self._tempering else {}
        return {**super().state(), "spreading": samples | rest}

    def restore(self, state: State, labels: int) -> None:
        super().restore(state, labels)
        self._labels = labels
        if (own := state.get("spreading")) is None:
            return
        self._counters = read_array(own, "counters", (_COUNTERS,), np.int64, low=0, high=2**53)
        self._odds = float(read_array(own, "odds", (1,), low=-_MOST_ODDS, high=_MOST_ODDS)[0])
        if self._tempering:
            self._tempering.restore(own, "tempering")
        kind, width = self.context.kind, int(self._counters[_WIDTH])
        self._observed.restore(own.get("observed"), kind, width, 2 * _MOST_OBSERVED)
        self._labelled.restore(own.get("labelled"), kind, width, 3 * _MOST_LABELLED)
        self._lessons = read_array(own, "lessons", (len(self._labelled), 3), low=0)
        if (self._lessons[:, _TARGET] >= labels).any() or (width and kind is not Vectors):
            raise BadState("the kept lessons do not fit the model")
        self._spread_labels()

    def memory(self, labels: int, features: Any = None) -> int:
        # Beside the observed samples there are their points, twice, and each label's share in each.
        own = 3 * self._observed.nbytes + 4 * labels * len(self._observed) + self._labelled.nbytes
        if features is not None and (self._counters[_OBSERVED] or self._counters[_LESSONS] <= _EARLY_LESSONS):
            own += min(Kept.foresee(features) + 24 * len(features), _EARLY_BYTES + 24 * _EARLY_LESSONS)
        return super().memory(labels, features) + own + self._lessons.nbytes + 256
