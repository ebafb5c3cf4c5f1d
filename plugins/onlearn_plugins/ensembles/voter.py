"""One member of an ensemble, which may be taught only some of the lessons."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import (
    BadState,
    Chunk,
    Context,
    Floats,
    Label,
    LearnerChoice,
    Names,
    Reasons,
    State,
    Unsuitable,
    build_learner,
)

_LIGHTEST, _HEAVIEST = 1e-300, 1e6


def seeded(context: Context, member: int) -> Context:
    return replace(context, seed=(context.seed * 1_000_003 + member + 1) % 2**62)


class Voter:
    """It hides who taught a lesson, since an ensemble could not keep a member's private labels private."""

    def __init__(self, choice: LearnerChoice, context: Context, copies: int) -> None:
        self._recipe = choice, context, copies
        self.learner = build_learner(choice, context, copies)
        self.name: str = choice if isinstance(choice, str) else choice["name"]
        if self.learner.given_labels:
            raise Unsuitable(f"{self.name} has labels of its own, so it cannot be a member; choose another")
        self._labels = 0
        self.taught = False

    def grow(self, labels: int, names: Sequence[Label]) -> None:
        """The learner hears of labels only once it has a lesson, as it would from the daemon."""
        self._labels, self.learner.label_names = labels, names
        if self.taught:
            self.learner.grow(labels)

    def twin(self, names: Sequence[Label]) -> "Voter":
        """Another member that has had the same lessons."""
        twin = Voter(*self._recipe)
        twin.restore(copy.deepcopy(self.state()), self._labels, names)
        return twin

    def learn(self, chunk: Chunk) -> Floats:
        if not self.taught:
            self.learner.grow(self._labels)
            self.taught = True
        return self.learner.learn(anonymous(chunk))

    def learn_some(self, chunk: Chunk, wanted: NDArray[np.bool_]) -> Floats:
        """Learns the wanted lessons and only scores the others, each unbroken run of them in one call."""
        cuts = [0, *(np.flatnonzero(wanted[1:] != wanted[:-1]) + 1).tolist(), len(chunk)]
        return np.concatenate(
            [
                self.learn(chunk[start:stop]) if wanted[start] else self.score(chunk.features[start:stop])
                for start, stop in pairwise(cuts)
            ]
        )

    def score(self, features: Any) -> Floats:
        if not self.taught:
            return np.full((len(features), self._labels), 0.0 if self.learner.regresses else 1 / self._labels)
        return self.learner.score(features, np.zeros(len(features), np.int64))

    def can(self, ability: str) -> bool:
        return self.taught and ability in self.learner.abilities

    def explain(self, features: Any, label: int, names: Names) -> Reasons:
        return self.learner.explain(features, 0, label, names) if self.can("explain") else []

    def state(self) -> State:
        return {"taught": self.taught, **(self.learner.state() if self.taught else {})}

    def restore(self, state: Any, labels: int, names: Sequence[Label]) -> None:
        taught = state.get("taught") if isinstance(state, dict) else None
        if type(taught) is not bool or (taught and not labels):
            raise BadState("a member must say whether it was taught")
        self.grow(labels, names)
        self.taught = taught
        if taught:
            self.learner.restore(state, labels)


def anonymous(chunk: Chunk) -> Chunk:
    weights = np.minimum(np.maximum(chunk.weights, _LIGHTEST), _HEAVIEST)
    return Chunk(chunk.features, chunk.targets, weights, np.zeros(len(chunk), np.int64), chunk.seqs)


def steady(scores: Floats) -> Floats:
    """Rounds to 32 bits, for scores that are learned from: their last bits may depend on the chunk."""
    fractions, exponents = np.frexp(scores)
    rounded: Floats = np.ldexp(np.rint(fractions * 2.0**32), exponents - 32)
    return rounded
