"""The character and word error rates of a model that transcribes."""

import math
from typing import Any

import numpy as np

from onlearn.engine.model.ids import Known
from onlearn.engine.model.metrics import CERTAINTY, CHANCE, GUESS, MISS, RECENT
from onlearn.engine.model.saved import require, saved_array
from onlearn.protocol.requests import Label
from onlearn.protocol.texts import TextErrors
from onlearn.sdk import Floats, Integers, State

_BITS = 13
_FULL = (1 << _BITS) - 1


def guess_from(errors: TextErrors) -> float:
    """A guess is a reading's errors, not its text, which would outlive a `forget` of the words in it.

    It is below 0, where the number of no text is.
    """
    return -1.0 - sum(min(count, _FULL) << _BITS * at for at, count in enumerate(errors))


def is_guess(values: Floats) -> bool:
    return bool((np.isnan(values) | ((values <= -1) & (values >= -(2**52)))).all())


def errors_in(guess: float) -> TextErrors:
    return TextErrors._make(int(-1 - guess) >> _BITS * at & _FULL for at in range(len(TextErrors._fields)))


class ErrorRates:
    memory = 40 * RECENT

    def __init__(self) -> None:
        # The sums of `TextErrors`, and the lessons that were scored. The recent ones have their seqs instead.
        self._totals, self._recent = np.zeros(5, np.int64), np.zeros((0, 5), np.int64)

    def record(self, scores: Floats, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        for seq, outcome in zip(seqs.tolist(), outcomes, strict=True):
            outcome[CHANCE] = outcome[CERTAINTY] = 0.0
            if not math.isnan(outcome[GUESS]):
                counts = errors_in(outcome[GUESS])
                self._totals += [*counts, 1]
                self._recent = np.vstack([self._recent[1 - RECENT :], [*counts, seq]])
                outcome[MISS] = min(counts[0] / max(counts[1], 1), 1.0)

    def correct(self, old: Known, target: float, seq: int, outcome: Floats) -> None:
        """The reading is not kept, so it cannot be held against the new text, and no longer counts."""
        self._totals = np.maximum(self._totals - [*errors_in(old.guess), 1], 0)
        self._recent = self._recent[self._recent[:, -1] != old.seq]

    def report(self, names: list[Label], shown: list[int]) -> dict[str, Any]:
        *sums, scored = self._totals.tolist()
        return {"scored": scored, **TextErrors(*sums).rates(), **self.brief()}

    def sums(self) -> list[int]:
        """Those of `TextErrors`, and the lessons that were scored."""
        return list(map(int, self._totals))

    def brief(self) -> dict[str, float | None]:
        rates = TextErrors(*self._recent[:, :-1].sum(axis=0).tolist()).rates()
        return {f"recent_{name}": rate for name, rate in rates.items()}

    def state(self) -> State:
        return {"totals": self._totals, "recent": self._recent}

    def restore(self, state: Any, labels: int) -> None:
        self._totals = saved_array(state, "totals", np.int64, 5)
        self._recent = saved_array(state, "recent", np.int64, None, 5)
        counts = np.append(self._totals, self._recent)
        require(len(self._recent) <= RECENT and ((counts >= 0) & (counts < 2**53)).all(), "metrics")
