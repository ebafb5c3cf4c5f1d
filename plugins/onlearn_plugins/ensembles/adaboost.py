"""AdaBoost online (Oza and Russell, 2001), for many labels as in SAMME (Zhu and others, 2009).

A lesson passes down the line of members. Each one's mistake makes it heavier for the next, and each
right answer lighter, by just so much that the next member would see this one as no better than chance.
"""

import math
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn.sdk import (
    BatchLearner,
    Chunk,
    Context,
    Floats,
    Integers,
    LearnerChoice,
    Names,
    Reasons,
    State,
    kernel,
    read_array,
)
from onlearn_plugins.ensembles.boosted_rounds import BoostedRounds
from onlearn_plugins.ensembles.ensemble import Ensemble, merged, roll_call
from onlearn_plugins.ensembles.voter import Voter, seeded, steady

_RIGHT, _WRONG = range(2)
# A member's record fades over about this many lessons, since it is no longer the member that it was.
_MEMORY = 100.0
# An online learner is thrown off by one very heavy lesson, where a batch learner would not be.
_LEAST_EMPHASIS, _MOST_EMPHASIS = 1e-3, 20.0
_HEAVIEST = 1e15
# Every member has at least this say, so that there is an answer while none is better than chance.
_LEAST_SAY = 1e-3


@kernel
def _error(record: Floats, labels: int) -> float:
    """It starts at chance."""
    return float((record[_WRONG] + 1 - 1 / labels) / (record[_RIGHT] + record[_WRONG] + 1))


@kernel
def _say(record: Floats, labels: int) -> float:
    error = _error(record, labels)
    return math.log((1 - error) / error * (labels - 1)) if 0 < error < 1 - 1 / labels else 0.0


@kernel
def _count(
    record: Floats, answers: Floats, targets: Floats, weights: Floats, emphases: Floats, votes: Floats
) -> None:
    """Adds one member's votes, and judges it on as many samples as there are `targets`."""
    labels = votes.shape[1]
    for sample in range(len(votes)):
        say, best = _say(record, labels) + _LEAST_SAY, 0
        for label in range(labels):
            votes[sample, label] += say * answers[sample, label]
            best = label if answers[sample, label] > answers[sample, best] else best
        if sample < len(targets) and labels > 1:
            right = best == targets[sample]
            record[_RIGHT] *= 1 - 1 / _MEMORY
            record[_WRONG] *= 1 - 1 / _MEMORY
            record[_RIGHT if right else _WRONG] += weights[sample] * emphases[sample]
            error = _error(record, labels)
            if error < 1 - 1 / labels:
                change = 1 / (labels * (1 - error)) if right else (labels - 1) / (labels * error)
                emphases[sample] = min(max(emphases[sample] * change, _LEAST_EMPHASIS), _MOST_EMPHASIS)


_NO_LESSONS = np.zeros(0)


class AdaBoost(Ensemble):
    """A weighted vote of members, each of which concentrates on the earlier ones' mistakes.

    It makes a strong learner out of weak ones, and suffers from wrong labels. Over an incremental
    learner it is incremental (Oza and Russell, 2001), and judges each member by its answers before a lesson.

    Over a batch learner, such as the stump `{"name": "tree", "max_depth": 1, "prune": "none"}`, it is Freund
    and Schapire's algorithm (1997). It then keeps one training set for all members, and runs every round
    afresh at each fit. With two labels, its training error is at most the product of 2√(ε(1 − ε)) over the
    members' errors ε, which `inspect` shows. With more labels, it uses the multi-class rule SAMME.
    """

    name = "adaboost"
    gives = "margins"

    class Settings(BatchLearner.Settings, frozen=True):
        learner: Annotated[
            LearnerChoice,
            Meta(description="The members' learner. `capacity` and `growth` are for a batch one."),
        ] = "naive_bayes"
        members: Annotated[int, Meta(ge=1, le=1000, description="How many there are, at most.")] = 10

    def __new__(cls, settings: Settings, context: Context) -> Any:
        """The two algorithms share their settings and nothing else."""
        member = BoostedRounds.batch_member(settings, context, 0)
        return BoostedRounds(settings, context, member) if member else super().__new__(cls)

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        count = settings.members
        self.voters = [Voter(settings.learner, seeded(context, member), count) for member in range(count)]
        self._records = np.zeros((count, 2))
        self._labels = 0
        self.max_labels = self.voters[0].learner.max_labels
        self.narrow_abilities()

    def grow(self, labels: int) -> None:
        self._labels = labels
        super().grow(labels)

    def learn(self, chunk: Chunk) -> Floats:
        votes, emphases = np.zeros((len(chunk), self._labels)), np.ones(len(chunk))
        for voter, record in zip(self.voters, self._records, strict=True):
            answers = steady(voter.learn(replace(chunk, weights=chunk.weights * emphases)))
            _count(record, answers, chunk.targets, chunk.weights, emphases, votes)
        return votes

    def score(self, features: Any, users: Integers) -> Floats:
        votes = np.zeros((len(features), self._labels))
        for voter, record in zip(self.voters, self._records, strict=True):
            _count(record, steady(voter.score(features)), _NO_LESSONS, _NO_LESSONS, _NO_LESSONS, votes)
        return votes

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        """The members' reasons, each by its say, or else their votes."""
        says = np.array([_say(record, self._labels) + _LEAST_SAY for record in self._records])
        line = list(zip(says / says.sum(), self.voters, strict=True))
        return merged((say, voter.explain(features, label, names)) for say, voter in line) or merged(
            (say, [(f"member {at}", voter.score(features)[0, label])])
            for at, (say, voter) in enumerate(line, 1)
        )

    def inspect(self, names: Names) -> tuple[str, Any]:
        members = []
        for at, (voter, record) in enumerate(zip(self.voters, self._records, strict=True), 1):
            error, say = _error(record, self._labels), _say(record, self._labels)
            members.append(
                (f"Member {at}: error {error:.3f}, say {say:.3f}", {"error": error, "say": say}, voter)
            )
        return roll_call(f"The vote of {len(members)} members, each a {self.voters[0].name}.", members, names)

    def state(self) -> State:
        return {**super().state(), "records": self._records}

    def restore(self, state: State, labels: int) -> None:
        self._labels = labels
        self._records = read_array(state, "records", self._records.shape, low=0, high=_HEAVIEST)
        super().restore(state, labels)

    def memory(self, labels: int, features: Any = None) -> int:
        return super().memory(labels, features) + self._records.nbytes
