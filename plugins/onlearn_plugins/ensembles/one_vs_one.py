"""A binary learner per pair of labels (Friedman, 1996)."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Chunk, Context, Floats, Integers, LearnerChoice, Names, Reasons, State
from onlearn_plugins.ensembles.ensemble import Ensemble, merged, roll_call, room_for_members
from onlearn_plugins.ensembles.voter import Voter

_LABELS = (128, 90, 64, 44, 32, 22, 16, 11, 8, 5, 4, 3, 2)
_LEAST_CHANCE = 1e-9


class OneVsOne(Ensemble):
    """A binary learner per pair of labels; the label that wins most of its pairs is the answer.

    Each member sees the lessons of its two labels only, also those from before the later label came. The
    members' probabilities are combined by pairwise coupling (Price and others, 1995), which also breaks ties
    in the vote. The cost grows with the square of the number of labels. It takes up to 128, and fewer inside
    another ensemble.
    """

    name = "one_vs_one"
    abilities = Ensemble.abilities | {"take_back"}

    class Settings(sdk.Settings, frozen=True):
        learner: Annotated[LearnerChoice, Meta(description="The binary learner.")] = "logistic"

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        options = ((labels, _members(labels)) for labels in _LABELS)
        self.max_labels, self._blank = room_for_members(settings.learner, context, options)
        self._blank.grow(2, ())
        self.voters = [self._blank]
        self.narrow_abilities()
        # A label paired with itself learns only that label, and is copied for each later rival.
        self._pairs: dict[tuple[int, int], Voter] = {}
        self._labels = 0

    def _sides(self, first: int, second: int) -> tuple[str, ...]:
        return (str(self.label_name(first)), str(self.label_name(second))) if first < second else ()

    def _rivals(self) -> Iterator[tuple[int, int, Voter]]:
        return ((first, second, voter) for (first, second), voter in self._pairs.items() if first < second)

    def grow(self, labels: int) -> None:
        for second in range(self._labels, labels):
            for first in range(second + 1):
                source = self._pairs.get((first, first), self._blank)
                self._pairs[first, second] = source.twin(self._sides(first, second))
        self._labels = labels
        self.voters = [*self._pairs.values()] or self.voters

    def learn(self, chunk: Chunk) -> Floats:
        own = chunk.targets == np.arange(self._labels)[:, None]
        as_first = replace(chunk, targets=np.zeros(len(chunk)))
        for label in np.flatnonzero(own.any(axis=1)).tolist():
            for start, stop in np.flatnonzero(np.diff(own[label], prepend=False, append=False)).reshape(
                -1, 2
            ):
                self._pairs[label, label].learn(as_first[start:stop])
        sided = [replace(chunk, targets=row.astype(np.float64)) for row in own]
        return self._decide(len(chunk), lambda a, b, voter: voter.learn_some(sided[b], own[a] | own[b]))

    def score(self, features: Any, users: Integers) -> Floats:
        return self._decide(len(features), lambda a, b, voter: voter.score(features))

    def _decide(self, samples: int, ask: Callable[[int, int, Voter], Floats]) -> Floats:
        votes, odds_against = np.zeros((self._labels, samples)), np.ones((self._labels, samples))
        for first, second, voter in self._rivals():
            for_first, for_second = np.maximum(ask(first, second, voter), _LEAST_CHANCE).T
            votes[first] += for_first >= for_second
            votes[second] += for_first < for_second
            odds_against[first] += for_second / for_first
            odds_against[second] += for_first / for_second
        coupled = 1 / odds_against.T
        # Coupling now and then ranks labels otherwise than the votes, which have the last word.
        scores = np.empty((samples, self._labels))
        np.put_along_axis(scores, np.lexsort((coupled, votes.T)), np.sort(coupled), axis=1)
        scores /= scores.sum(axis=1, keepdims=True)
        return scores

    def shared_out(self, chunk: Chunk) -> Iterator[tuple[Voter, Chunk]]:
        for sample, label in enumerate(chunk.targets.astype(np.int64).tolist()):
            for other in range(self._labels):
                lesson = replace(chunk[sample : sample + 1], targets=np.array([float(other < label)]))
                yield self._pairs[min(label, other), max(label, other)], lesson

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        """The mean of the reasons of the label's members, or else how it fares against each rival."""
        own = [(a + b - label, int(b == label), voter) for a, b, voter in self._rivals() if label in (a, b)]
        return merged(
            (1 / len(own), voter.explain(features, side, names)) for _, side, voter in own
        ) or merged(
            (1.0, [(f"against {self.label_name(rival)}", 2 * voter.score(features)[0, side] - 1)])
            for rival, side, voter in own
        )

    def inspect(self, names: Names) -> tuple[str, Any]:
        members = [
            (" against ".join(self._sides(a, b)), {"labels": [self.label_name(a), self.label_name(b)]}, voter)
            for a, b, voter in self._rivals()
        ]
        return roll_call(f"A {self._blank.name} for each of {len(members)} pairs of labels.", members, names)

    def state(self) -> State:
        return {"members": [voter.state() for voter in self._pairs.values()]}

    def restore(self, state: State, labels: int) -> None:
        saved = self.saved_members(state, _members(labels), labels)
        self.grow(labels)
        for (pair, voter), own in zip(self._pairs.items(), saved, strict=True):
            voter.restore(own, 2, self._sides(*pair))

    def memory(self, labels: int, features: Any = None) -> int:
        new = max(labels - self._labels, 0)
        copied = sum(
            self._pairs[at, at].learner.memory(2, features) for at in range(self._labels if new else 0)
        )
        fresh = _members(new) * self._blank.learner.memory(2, features)
        return super().memory(2, features) + new * copied + fresh


def _members(labels: int) -> int:
    return labels * (labels + 1) // 2
