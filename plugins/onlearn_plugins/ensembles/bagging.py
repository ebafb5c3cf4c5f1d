"""Bagging (Breiman, 1996), online as by Oza and Russell (2001).

In a bootstrap sample each lesson comes a Poisson(1) number of times, so that number can be drawn as
the lesson arrives. It is a hash of the seed, the member and the lesson's place, whatever the chunks.
"""

import math
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Chunk, Context, Floats, Integers, LearnerChoice, Names, Reasons, State, read_array
from onlearn_plugins.ensembles.ensemble import Ensemble, merged, roll_call
from onlearn_plugins.ensembles.voter import Voter, seeded

_NEVER = math.exp(-1)
# The chances of at most 1, 2, ... times, for a lesson that comes at all.
_AT_MOST = np.cumsum([_NEVER / math.factorial(times) for times in range(1, 12)]) / (1 - _NEVER)
# Lessons are left out in blocks of up to 2**5, once there are 2**6 blocks, so that members get long runs.
_BLOCK_BITS, _BLOCKS_BITS = 5, 6


def _uniform(seeds: Any, places: Integers) -> Floats:
    """SplitMix64's finaliser: a row per seed."""
    mixed = seeds[:, None] + places.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    shares: Floats = (mixed >> np.uint64(11)) / 2.0**53
    return shares


def bootstrap_counts(seeds: Any, first: int, count: int) -> Integers:
    """Per member, how often each lesson comes. All get the first, so that each has an answer."""
    places = np.arange(first, first + count)
    block_bits = np.minimum(np.maximum(np.frexp(places)[1] - 1 - _BLOCKS_BITS, 0), _BLOCK_BITS)
    blocks = places >> block_bits << block_bits
    # The members draw without replacement, so that no lesson is left out by most of them.
    ranks = _uniform(seeds, 4 * blocks).argsort(axis=0).argsort(axis=0)
    taken = (ranks + _uniform(seeds, 4 * blocks + 1) >= _NEVER * len(seeds)) | (places == 0)
    counts: Integers = taken * (1 + _AT_MOST.searchsorted(_uniform(seeds, 4 * places + 2)))
    return counts


class Bagging(Ensemble):
    """Members that each learn a bootstrap sample of the lessons, and average their answers.

    It steadies a learner whose model depends much on the luck of its lessons, such as a tree or a
    network. Each member gets each lesson a random number of times, once on average, as a weight. Over
    incremental members it is incremental; batch members refit as they would alone, and on `fit`.
    After Breiman (1996), and Oza and Russell (2001).
    """

    name = "bagging"
    abilities = Ensemble.abilities | {"regress"}

    class Settings(sdk.Settings, frozen=True):
        learner: Annotated[LearnerChoice, Meta(description="The members' learner.")] = "backprop"
        members: Annotated[int, Meta(ge=1, le=1000, description="How many there are.")] = 10

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        contexts = [seeded(context, member) for member in range(settings.members)]
        self.voters = [Voter(settings.learner, own, settings.members) for own in contexts]
        self._seeds = np.array([own.seed * 0xD1342543DE82EF95 % 2**64 for own in contexts], np.uint64)
        self._lessons = np.zeros(1, np.int64)
        self.max_labels = self.voters[0].learner.max_labels
        self.narrow_abilities()

    def learn(self, chunk: Chunk) -> Floats:
        counts = bootstrap_counts(self._seeds, int(self._lessons[0]), len(chunk))
        self._lessons += len(chunk)
        answers = (
            voter.learn_some(replace(chunk, weights=chunk.weights * times), times > 0)
            for voter, times in zip(self.voters, counts, strict=True)
        )
        return sum(answers, np.zeros(1)) / len(self.voters)

    def score(self, features: Any, users: Integers) -> Floats:
        return sum((voter.score(features) for voter in self.voters), np.zeros(1)) / len(self.voters)

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        """The mean of the members' reasons, or else each one's part in the answer."""
        share = 1 / len(self.voters)
        return merged((share, voter.explain(features, label, names)) for voter in self.voters) or merged(
            (share, [(f"member {at}", voter.score(features)[0, label])])
            for at, voter in enumerate(self.voters, 1)
        )

    def inspect(self, names: Names) -> tuple[str, Any]:
        members: list[Any] = [(f"Member {at}", {}, voter) for at, voter in enumerate(self.voters, 1)]
        return roll_call(f"The mean of {len(members)} members, each a {self.voters[0].name}.", members, names)

    def state(self) -> State:
        return {**super().state(), "lessons": self._lessons}

    def restore(self, state: State, labels: int) -> None:
        self._lessons = read_array(state, "lessons", (1,), np.int64, low=0, high=2**52)
        super().restore(state, labels)

    def memory(self, labels: int, features: Any = None) -> int:
        return super().memory(labels, features) + self._lessons.nbytes + self._seeds.nbytes
