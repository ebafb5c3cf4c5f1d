"""The `spam` learner."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk import Context, Floats, Names, Reasons, State, Tokens
from onlearn_plugins.mail.tokens import IS_TEXT, SENDER
from onlearn_plugins.spam.counts import Counts
from onlearn_plugins.spam.evidence import MOST_TOKENS, Evidence, weigh
from onlearn_plugins.spam.layer import Layers, Profile
from onlearn_plugins.spam.machine import Machine
from onlearn_plugins.spam.verdicts import REASONS, THRESHOLD, Filter, FilterSettings

# What the machine on grams, the machine on words and the counts have to say.
_GRAMS, _WORDS, _COUNTS = 1.0, 0.5, 0.5
# A margin of 1 is a typical message of label 1, and -1 one of label 0. From this on it is spam.
_SPAM_MARGIN = 0.5
_POINTS = THRESHOLD / _SPAM_MARGIN
# A message has at least this margin just after its lesson.
_TAUGHT = 0.6


class _Opinion(NamedTuple):
    grams: float
    words: float
    counts: float
    # The sum of the shares of those that have a say.
    shares: float

    @property
    def margin(self) -> float:
        return (_GRAMS * self.grams + _WORDS * self.words + _COUNTS * self.counts) / self.shares


class Spam(Filter):
    """A spam filter: two online support vector machines fused with token statistics, and a layer per user.

    One machine reads runs of four bytes and one reads words and pairs, weighted by how one-sided each has
    been. It takes two labels, and is made for `mail`; it also works with `text`.

    Each prediction has a `score` and a `verdict`: spam from 5, ham up to 0, and unsure between. Act on the
    verdict, since `label` is just the likelier of the two. Until it has had `enough` lessons of both labels
    it calls nothing spam, and says so in `caution`.

    Just after a lesson, the same message gets that verdict. A lesson with a `user` also decides, for that
    user alone, about messages that are much like it or come from the same sender, whatever others teach.
    The order of lessons matters little. A lesson that is taken back leaves the counts and the user's layer,
    and the machines too if it is among the lessons that they still keep; `forget` is always exact.

    Sculley and Wachman, "Relaxed Online SVMs for Spam Filtering", 2007.
    """

    name = "spam"
    abilities = frozenset({"take_back", "personalise", "explain", "inspect"})
    slope = 0.8
    even = 0.5

    class Settings(FilterSettings, frozen=True):
        share: Annotated[bool, Meta(description="A lesson with a `user` also teaches everyone else.")] = True
        personal: Annotated[
            int,
            Meta(
                ge=1,
                le=4096,
                description="The lessons kept per user, at about 0.5 KB each. The oldest that only confirmed "
                "the shared verdict makes way first.",
            ),
        ] = 128
        rehearsed: Annotated[
            int,
            Meta(ge=1, le=4096, description="The lessons per label that each machine keeps and rehearses."),
        ] = 200
        bits: Annotated[
            int, Meta(ge=8, le=26, description="Each table has 2 to this power places, at 32 bytes for all.")
        ] = 21

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self._slots = 1 << settings.bits
        self._counts = Counts(self._slots)
        self._grams, self._words = (Machine(self._slots, settings.rehearsed) for _ in range(2))
        self._layers = Layers(settings.personal)

    def grow(self, labels: int) -> None:
        self._labels = labels
        for part in (self._counts, self._grams, self._words):
            part.allocate()

    def lessons(self, user: int) -> Floats:
        layer = None if self.settings.share else self._layers.of(user)
        return self._counts.lessons + layer.lessons() if layer else self._counts.lessons

    def judge(self, message: Tokens, user: int) -> float:
        evidence = weigh(message, self._counts, self._slots)
        return self._points(self._personal(evidence, self._opinion(evidence).margin, user), self.spam)

    def judge_then_learn(self, message: Tokens, user: int, label: int, weight: float) -> float:
        evidence = weigh(message, self._counts, self._slots)
        opinion = self._opinion(evidence)
        score = self._points(self._personal(evidence, opinion.margin, user), self.spam)
        if user:
            agreed = (2 * label - 1) * opinion.margin >= _SPAM_MARGIN
            self._layers.add(user, self._profile(evidence), label, weight, agreed)
        if self.settings.share or not user:
            if len(evidence.grams.slots):
                self._grams.learn(evidence.grams, opinion.grams, evidence.fingerprint, label, weight)
            self._words.learn(evidence.words, opinion.words, evidence.fingerprint, label, weight)
            self._counts.add(evidence.hashes, np.ones(len(evidence.hashes)), label, weight)
            if (2 * label - 1) * opinion.margin < 1.0:
                self._insist(weigh(message, self._counts, self._slots), label, weight)
        return score

    def unlearn(self, message: Tokens, user: int, label: int, weight: float) -> None:
        evidence = weigh(message, self._counts, self._slots)
        self._layers.remove(user, evidence.fingerprint, label)
        if self.settings.share or not user:
            self._counts.add(evidence.hashes, np.ones(len(evidence.hashes)), label, -weight)
            self._grams.take_back(evidence.fingerprint, label)
            self._words.take_back(evidence.fingerprint, label)

    def forget_user(self, user: int) -> None:
        self._layers.forget(user)

    def visible_labels(self, user: int) -> NDArray[np.bool_] | None:
        # While spam is the only label, it would be every message's.
        return np.array([False]) if self._labels == 1 and self.spam == 0 and self.caution(user) else None

    def explain(self, features: Tokens, user: int, label: int, names: Names) -> Reasons:
        evidence = weigh(features, self._counts, self._slots)
        opinion = self._opinion(evidence)
        slots, values = evidence.words
        margins = _WORDS * (self._words.weights[slots] * values)[:-1]
        margins = margins + _COUNTS * evidence.leanings / max(len(margins), 1)
        points = margins * self._points(1 / opinion.shares, label)
        strongest = np.argsort(-points, kind="stable")[:REASONS]
        reasons: Reasons = [
            (names.token(evidence.hashes[at]), float(points[at])) for at in strongest if points[at]
        ]
        if moved := self._personal(evidence, opinion.margin, user) - opinion.margin:
            reasons.append(("(like a message that this user taught)", self._points(moved, label)))
        return sorted(reasons, key=lambda reason: -reason[1])

    def inspect(self, names: Names) -> tuple[str, Any]:
        hashes = np.fromiter(names.words, np.uint64, len(names.words))
        counts, lessons = self._counts.of(hashes), self._counts.lessons
        # The log odds of the counts, drawn towards even so that a rare word cannot lead.
        shares = (counts + 1) / (lessons[:, None] + 1) + 0.01
        leanings = np.log(shares[self.spam] / shares[1 - self.spam])
        known = np.flatnonzero(counts.sum(axis=0) > 0)
        ranked = known[np.argsort(leanings[known], kind="stable")]
        ends = [*ranked[:REASONS], *ranked[-REASONS:]]
        lines, data = self.summary({names.token(hashes[at]): float(leanings[at]) for at in ends})
        lines.insert(1, f"Users with lessons of their own: {len(self._layers)}.")
        return "\n".join(lines), {**data, "users": len(self._layers)}

    def state(self) -> State:
        return {name: part.state() for name, part in self._parts().items()}

    def restore(self, state: State, labels: int) -> None:
        self._labels = labels
        for name, part in self._parts().items():
            part.restore(state.get(name))

    def memory(self, labels: int, features: Tokens | None = None) -> int:
        lessons, entries = (
            (0, 0) if features is None else (len(features), len(features.hashes) + len(features))
        )
        machines = [
            machine.memory(lessons, entries, MOST_TOKENS + 1) for machine in (self._grams, self._words)
        ]
        return self._counts.memory() + sum(machines) + self._layers.memory(lessons)

    def _parts(self) -> dict[str, Counts | Machine | Layers]:
        return {"counts": self._counts, "grams": self._grams, "words": self._words, "layers": self._layers}

    def _opinion(self, evidence: Evidence) -> _Opinion:
        return _Opinion(
            self._grams.response(evidence.grams),
            self._words.response(evidence.words),
            float(evidence.leanings.sum()) / max(len(evidence.leanings), 1),
            _GRAMS * bool(len(evidence.grams.slots)) + _WORDS + _COUNTS / 2,
        )

    def _insist(self, evidence: Evidence, label: int, weight: float) -> None:
        """The counts, or lessons that contradict this one, may outvote it. Then the machines go further."""
        opinion = self._opinion(evidence)
        if (short := _TAUGHT - (2 * label - 1) * opinion.margin) > 0:
            amount = min(weight, 1) * short * opinion.shares / (opinion.shares - _COUNTS / 2)
            if len(evidence.grams.slots):
                self._grams.insist(evidence.grams, evidence.fingerprint, label, amount)
            self._words.insist(evidence.words, evidence.fingerprint, label, amount)

    def _personal(self, evidence: Evidence, margin: float, user: int) -> float:
        if not (layer := self._layers.of(user)):
            return margin
        pull, label = layer.pull(self._profile(evidence))
        sign = 2 * label - 1
        return margin + sign * pull * max(1 - sign * margin, 0.0)

    def _profile(self, evidence: Evidence) -> Profile:
        lessons = float(self._counts.lessons.sum())
        rarities = np.maximum(1 - np.log1p(evidence.seen) / math.log(lessons + 2), 0.0)
        senders = evidence.hashes[evidence.groups == SENDER].tolist()
        parts = IS_TEXT.take(evidence.groups).astype(np.uint8)
        return Profile(evidence.hashes, parts, rarities, senders[0] if senders else 0, evidence.fingerprint)

    @staticmethod
    def _points(margin: float, label: int) -> float:
        return _POINTS * (margin if label else -margin) + 0.0
