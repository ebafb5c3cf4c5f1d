"""Two machines and the counts as one filter, which knows nothing of users."""

import copy
from typing import Any, Self

import numpy as np

from onlearn.sdk import Floats, State, Tokens, read_array
from onlearn_plugins.spam.counts import Counts
from onlearn_plugins.spam.evidence import Evidence, gather
from onlearn_plugins.spam.machines import Machines
from onlearn_plugins.spam.passages import FEWEST_TOKENS, spammiest
from onlearn_plugins.spam.teachers import Share

# The say of the machine on grams, the machine on words and the counts, and of the latter two without grams.
_SHARES = 0.4, 0.4, 0.32
_SHARES_WITHOUT_GRAMS = 0.0, 0.8, 0.32
# A message has the first margin just after its lesson. It is not in doubt if it has the second without
# its own counts.
_TAUGHT, _SAFE = 0.6, 0.9
# Few lessons show less of what a label's messages are like, so the rarer label is given this over their root.
_ALLOWANCE, _FEWEST = 1.5, 10.0
# Ham is given so many times that, since losing it is the worse mistake.
_FOR_HAM = 2.0
# Some passage is always more like spam than the whole. So one starts to count at the first of these margins,
# and of these leads over the whole, and decides from the second.
_PASSAGE_MARGINS, _PASSAGE_LEADS = (0.55, 0.7), (0.6, 0.8)
_FADES_PER_HALF_LIFE = 16


class Fused:
    """A margin of 1 is a typical message of label 1, and -1 one of label 0. `spam` is a label's number."""

    def __init__(self, slots: int, rehearsed: int, half_life: int | None, by_passages: bool) -> None:
        self._slots, self._half_life, self._by_passages = slots, half_life, by_passages
        self.counts = Counts(slots)
        self._machines = Machines(slots, rehearsed, self.counts)
        # Per label, the weight of the lessons since it last faded.
        self._fresh: Floats = np.zeros(2)

    def allocate(self) -> None:
        self.counts.allocate()
        self._machines.allocate()

    def copy(self) -> Self:
        return copy.deepcopy(self)

    def evidence(self, message: Tokens) -> Evidence:
        return gather(message, self.counts, self._slots)

    def margin(self, x: Evidence, spam: int) -> float:
        (of_grams, of_words, of_counts), (grams, words) = _shares(x), self._machines.responses(x)
        allowance = self._allowance(spam)
        whole = of_grams * grams + of_words * words + of_counts * x.leaning + allowance
        if not self._by_passages or len(x.words) < FEWEST_TOKENS:
            return whole
        sign, weights = 2 * spam - 1, self._machines.weights()
        best = spammiest(x, *weights, _shares(x), sign) + sign * allowance
        lead = max(best - sign * whole, 0.0)
        return whole + sign * lead * _ramp(best, *_PASSAGE_MARGINS) * _ramp(lead, *_PASSAGE_LEADS)

    def word_margins(self, x: Evidence) -> Floats:
        _, of_words, of_counts = _shares(x)
        leanings = x.leanings / max(len(x.words), 1)
        return of_words * self._machines.word_responses(x) + of_counts * leanings

    def learn(self, x: Evidence, label: int, weight: float, overrules: bool = True) -> None:
        self._fade(label, weight)
        self.counts.add(x.words, np.ones(len(x.words)), label, weight)
        self._machines.learn(x, label, weight, overrules)

    def insist(self, message: Tokens, taught: Evidence, label: int, spam: int) -> None:
        """The counts, or lessons that contradict this one, may outvote it. Then the machines go further."""
        sign = 2 * label - 1
        if sign * self.margin(taught, spam) >= _SAFE:
            return
        x = self.evidence(message)
        of_grams, of_words, _ = _shares(x)
        # The machine has the lesson with the values that it had before it was counted.
        overlap = float((x.values * taught.values).sum())
        # A passage moves less than the whole, so it may take further steps.
        for step in range(4 if self._by_passages else 1):
            if (short := _TAUGHT - sign * self.margin(x, spam)) <= 0.05 * bool(step):
                return
            self._machines.insist(label, short / (of_grams + of_words * overlap))

    def unlearn(self, x: Evidence, label: int, weight: float, among_copies: bool = False) -> None:
        self.counts.add(x.words, np.ones(len(x.words)), label, -weight)
        self._machines.take_back(x.fingerprint, label, weight if among_copies else None)

    def disown(self, shares: list[Share]) -> None:
        """Takes back those of these lessons that the machines still keep."""
        for share in shares:
            if (words := self._machines.drop(*share)) is not None:
                self.counts.add(words, np.ones(len(words)), share.label, -share.weight)
        self._machines.settle()

    def state(self) -> State:
        return {"counts": self.counts.state(), "machines": self._machines.state(), "fresh": self._fresh}

    def restore(self, state: Any) -> None:
        self._fresh = read_array(state, "fresh", (2,), low=0, high=1e12)
        self.counts.restore(state.get("counts"))
        self._machines.restore(state.get("machines"))

    def memory(self, lessons: int, tokens: int) -> int:
        return self.counts.memory() + self._machines.memory(lessons, tokens)

    def _allowance(self, spam: int) -> float:
        zeros, ones = self.counts.lessons.tolist()
        allowance = _ALLOWANCE * (max(ones, _FEWEST) ** -0.5 - max(zeros, _FEWEST) ** -0.5)
        # Which label is spam is settled only once both have been taught.
        ham_is_rarer = zeros and ones and allowance * (2 * spam - 1) < 0
        return float(_FOR_HAM * allowance if ham_is_rarer else allowance)

    def _fade(self, label: int, weight: float) -> None:
        """A label's counts fade by its own lessons, so that no flood of spam can wear the ham away."""
        if self._half_life is None:
            return
        if self._fresh[label] >= self._half_life / _FADES_PER_HALF_LIFE:
            factor = 0.5 ** (float(self._fresh[label]) / self._half_life)
            self.counts.fade(label, factor)
            self._machines.fade(factor**0.5)
            self._fresh[label] = 0.0
        self._fresh[label] += weight


def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)


def _shares(x: Evidence) -> tuple[float, float, float]:
    return _SHARES if len(x.grams) else _SHARES_WITHOUT_GRAMS
