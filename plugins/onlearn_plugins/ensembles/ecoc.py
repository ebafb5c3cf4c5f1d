"""Error-correcting output codes (Dietterich and Bakiri, 1995)."""

from dataclasses import replace
from functools import cache
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn import sdk
from onlearn.sdk import Chunk, Context, Floats, Integers, LearnerChoice, Names, Reasons, State
from onlearn_plugins.ensembles.ensemble import Ensemble, merged, roll_call
from onlearn_plugins.ensembles.voter import Voter, seeded, steady

_MOST_DOUBLINGS = 15
_CANDIDATES = 256
_SCATTER = 0x9E3779B97F4A7C15


@cache
def code_words(bits: int, doublings: int) -> NDArray[np.uint64]:
    """A linear code. Each doubling adds one word to all the earlier ones, so those stay as they were.

    It starts as a Hadamard code, which is the best there is. Then it takes the best of fixed candidates.
    """
    if not doublings:
        return np.zeros(1, np.uint64)
    words = code_words(bits, doublings - 1)
    hadamard = (bits + 1).bit_length() - 1
    if doublings <= hadamard:
        digits = (((bit % (2**hadamard - 1) + 1) >> (doublings - 1)) & 1 for bit in range(bits))
        candidates = [sum(digit << bit for bit, digit in enumerate(digits))]
    else:
        scattered = ((n * _SCATTER) ** 2 >> 40 for n in range(1, _CANDIDATES))
        candidates = [2**bits - 1, *(n % 2**bits for n in scattered), *(1 << bit for bit in range(bits))]
    best = max(map(np.uint64, candidates), key=lambda word: int(np.bitwise_count(words ^ word).min()))
    return np.concatenate([words, words ^ best])


class Ecoc(Ensemble):
    """A binary learner per bit of an error-correcting code; the label with the nearest code word wins.

    The cost does not grow with the labels, and a few members may be wrong without harm: with 15 bits and up
    to 32 labels, any 3 may be. Each member must tell one mixed half of the labels from the other, so it needs
    a learner that can draw a curved boundary. It takes 2 to the power of `bits` labels, up to 32,768. After
    Dietterich and Bakiri (1995).
    """

    name = "ecoc"
    abilities = Ensemble.abilities | {"take_back"}
    gives = "log_probabilities"

    class Settings(sdk.Settings, frozen=True):
        learner: Annotated[LearnerChoice, Meta(description="The binary learner.")] = "backprop"
        bits: Annotated[
            int, Meta(ge=2, le=64, description="The length of a code word, which is the number of members.")
        ] = 15

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.voters = [
            Voter(settings.learner, seeded(context, bit), settings.bits) for bit in range(settings.bits)
        ]
        for voter in self.voters:
            voter.grow(2, ())
        self.max_labels = 2 ** min(settings.bits, _MOST_DOUBLINGS)
        self.narrow_abilities()
        self.grow(0)

    def grow(self, labels: int) -> None:
        words = code_words(self.settings.bits, max(labels - 1, 0).bit_length())[:labels]
        # A row per bit, a column per label.
        self._code = (words >> np.arange(self.settings.bits, dtype=np.uint64)[:, None] & 1).astype(np.bool_)

    def shared_out(self, chunk: Chunk) -> list[tuple[Voter, Chunk]]:
        sides = self._code[:, chunk.targets.astype(np.int64)].astype(np.float64, order="C")
        return [(voter, replace(chunk, targets=own)) for voter, own in zip(self.voters, sides, strict=True)]

    def learn(self, chunk: Chunk) -> Floats:
        return self._decode([voter.learn(lessons) for voter, lessons in self.shared_out(chunk)])

    def score(self, features: Any, users: Integers) -> Floats:
        return self._decode([voter.score(features) for voter in self.voters])

    def _decode(self, answers: list[Floats]) -> Floats:
        """How many bits of each code word are expected to be right."""
        margins = np.zeros((len(answers[0]), self._code.shape[1]))
        for answer, sides in zip(steady(np.array(answers)), self._code, strict=True):
            margins += np.where(sides, answer[:, 1:], answer[:, :1])
        return margins

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        """The mean of the members' reasons for the label's bits, or else how far each agrees."""
        telling = np.flatnonzero(self._code.any(axis=1)).tolist()
        own = [(bit, int(self._code[bit, label]), self.voters[bit]) for bit in telling]
        return merged(
            (1 / len(own), voter.explain(features, side, names)) for _, side, voter in own
        ) or merged(
            (1.0, [(f"bit {bit + 1}", 2 * voter.score(features)[0, side] - 1)]) for bit, side, voter in own
        )

    def inspect(self, names: Names) -> tuple[str, Any]:
        words = [
            [self.label_name(label), "".join(map(str, word))]
            for label, word in enumerate(self._code.T.astype(np.int64).tolist())
        ]
        heading = "\n".join(["Code words:", *(f"{word}  {label}" for label, word in words)])
        members = [(f"Bit {bit}", {"bit": bit}, voter) for bit, voter in enumerate(self.voters, 1)]
        text, data = roll_call(heading, members, names)
        return text, {**data, "code": words}

    def restore(self, state: State, labels: int) -> None:
        for voter, saved in zip(
            self.voters, self.saved_members(state, len(self.voters), labels), strict=True
        ):
            voter.restore(saved, 2, ())
        self.grow(labels)

    def memory(self, labels: int, features: Any = None) -> int:
        return super().memory(2, features) + labels * self.settings.bits
