"""Paul Graham's filter, from "A Plan for Spam" (2002)."""

import math
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn.sdk import Context, Floats, Names, Reasons, State, Tokens
from onlearn_plugins.mail.tokens import IS_WORD
from onlearn_plugins.spam.counts import Counts, Hashes
from onlearn_plugins.spam.verdicts import THRESHOLD, Filter, FilterSettings

_HAM_FACTOR = 2
_FEWEST = 5
_UNKNOWN = 0.4
_SUREST = 0.99
_DECIDING = 15
_SPAM_ABOVE = 0.9


class Graham(Filter):
    """Graham's spam filter: the 15 most telling words decide.

    A word that came `g` times in ham and `b` times in spam has the spam probability
    `min(1, b/Nspam) / (min(1, 2g/Nham) + min(1, b/Nspam))`, kept within 0.01 to 0.99, or 0.4 while
    `2g + b < 5`. The 15 furthest from 0.5 are multiplied, and the verdict is spam above 0.9, which is a
    `score` of 5, and ham below 0.5. Predictions have the same fields as those of `spam`, which misses
    less. It takes two labels, and takes a lesson back exactly.

    Paul Graham, "A Plan for Spam", 2002.
    """

    name = "graham"
    abilities = frozenset({"take_back", "explain", "inspect"})
    slope = math.log(_SPAM_ABOVE / (1 - _SPAM_ABOVE)) / THRESHOLD
    even = 0.0

    class Settings(FilterSettings, frozen=True):
        table_bits: Annotated[
            int,
            Meta(
                ge=8, le=24, description="It counts up to 2 to this power words, and then drops the rarest."
            ),
        ] = 20

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self._counts = Counts(1 << settings.table_bits)

    def grow(self, labels: int) -> None:
        self._set_labels(labels)
        self._counts.allocate()

    def lessons(self, user: int) -> Floats:
        return self._counts.lessons

    def judge(self, message: Tokens, user: int) -> float:
        _, logits = self._deciding(message)
        return float(logits.sum()) / self.slope

    def judge_then_learn(self, message: Tokens, user: int, label: int, weight: float) -> float:
        score = self.judge(message, user)
        self._count(message, label, weight)
        return score

    def unlearn(self, message: Tokens, user: int, label: int, weight: float) -> None:
        self._count(message, label, -weight)

    def explain(self, features: Tokens, user: int, label: int, names: Names) -> Reasons:
        words, logits = self._deciding(features)
        points = logits / self.slope * (1 if label == self.spam else -1)
        return [(names.token(words[at]), float(points[at])) for at in np.argsort(-points, kind="stable")]

    def inspect(self, names: Names) -> tuple[str, Any]:
        words = np.fromiter(names.words, np.uint64, len(names.words))
        counts = self._counts.of(words)
        logits, seen = self._logits(counts), counts.sum(axis=0)
        known = np.argsort(-seen, kind="stable")[: np.count_nonzero(seen >= _FEWEST)]
        leanings = {names.token(words[at]): float(logits[at]) / self.slope for at in known}
        lines, data = self.summary(leanings, self._counts.lessons.tolist())
        return "\n".join(lines), data

    def state(self) -> State:
        return self._counts.state()

    def restore(self, state: State, labels: int) -> None:
        self._set_labels(labels)
        self._counts.restore(state)

    def memory(self, labels: int, features: Any = None) -> int:
        return self._counts.memory()

    def _count(self, message: Tokens, label: int, weight: float) -> None:
        words = IS_WORD[message.groups]
        self._counts.add(message.hashes[words], message.counts[words], label, weight)

    def _deciding(self, message: Tokens) -> tuple[Hashes, Floats]:
        words = message.hashes[IS_WORD[message.groups]]
        counts = self._counts.of(words)
        logits = self._logits(counts)
        # Many words are as sure as can be, and the commonest of those say most.
        deciding = np.lexsort((-counts.sum(axis=0), -np.abs(logits)))[:_DECIDING]
        return words[deciding], logits[deciding]

    def _logits(self, counts: Floats) -> Floats:
        """`ln(p / (1 - p))` of each word. Their sum is that of `P = Πp / (Πp + Π(1 - p))`."""
        lessons = np.maximum(self._counts.lessons, 1e-100)
        good, bad = _HAM_FACTOR * counts[1 - self.spam], counts[self.spam]
        in_ham, in_spam = (
            np.minimum(good / lessons[1 - self.spam], 1),
            np.minimum(bad / lessons[self.spam], 1),
        )
        p = np.divide(in_spam, in_ham + in_spam, out=np.full(len(bad), _UNKNOWN), where=good + bad >= _FEWEST)
        surest = math.log(_SUREST / (1 - _SUREST))
        with np.errstate(divide="ignore"):
            logits: Floats = np.clip(np.log(p) - np.log1p(-p), -surest, surest)
        return logits
