"""The `spam` learner."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn.sdk import Context, Floats, Names, Reasons, State, Tokens
from onlearn_plugins.spam.counts import Counts
from onlearn_plugins.spam.evidence import Evidence, gather, leanings_of
from onlearn_plugins.spam.layer import Layers
from onlearn_plugins.spam.machines import Machines
from onlearn_plugins.spam.verdicts import REASONS, THRESHOLD, Filter, FilterSettings

# The say of the machine on grams, the machine on words and the counts, and of the latter two without grams.
_SHARES = 0.4, 0.4, 0.32
_SHARES_WITHOUT_GRAMS = 0.0, 0.8, 0.32
# A margin of 1 is a typical message of label 1, and -1 one of label 0. From this on it is spam.
_SPAM_MARGIN = 0.5
_POINTS = THRESHOLD / _SPAM_MARGIN
# A message has the first margin just after its lesson. It is not in doubt if it has the second without
# its own counts.
_TAUGHT, _SAFE = 0.6, 0.9
# Few lessons show less of what a label's messages are like, so the rarer label is given this over their root.
_ALLOWANCE, _FEWEST = 1.5, 10.0
# Ham is given so many times that, since losing it is the worse mistake.
_FOR_HAM = 2.0


class Spam(Filter):
    """A spam filter: two online support vector machines fused with token statistics, and a layer per user.

    One machine reads runs of four bytes and one reads words and pairs, weighted by how one-sided each has
    been. It takes two labels, and is made for `mail`; it also works with `text`.

    Each prediction has a `score` and a `verdict`: spam from 5, ham below 0, and unsure between. Act on the
    verdict, since `label` is just the likelier of the two. Until it has had `enough` lessons of both labels
    it calls nothing spam, and says so in `caution`. While it has had less ham than spam, it needs more
    evidence to call a message spam.

    After a lesson of full weight, that message gets that verdict. A lesson with a `user` also decides, for
    that user alone and whatever others teach, about messages much like it, or a little like it and from the
    same sender.

    The order of lessons matters little. A lesson that is taken back leaves the counts and the user's layer,
    and the machines too if it is among the lessons that they still keep. `forget` is exact.

    `explain` gives the words and pairs that speak most for the label, each with its points of the score.
    The runs of four bytes, which make up the rest, are not listed.

    Sculley and Wachman, "Relaxed Online SVMs for Spam Filtering", 2007.
    """

    name = "spam"
    abilities = frozenset({"take_back", "personalise", "explain", "inspect"})
    slope = 0.7
    even = 0.3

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
            Meta(ge=1, le=4096, description="The lessons per label that the machines keep and rehearse."),
        ] = 500
        table_bits: Annotated[
            int, Meta(ge=8, le=24, description="Each table has 2 to this power places, at 32 bytes for all.")
        ] = 21

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self._slots = 1 << settings.table_bits
        self._counts = Counts(self._slots)
        self._machines = Machines(self._slots, settings.rehearsed, self._counts)
        self._layers = Layers(settings.personal)

    def grow(self, labels: int) -> None:
        self._set_labels(labels)
        self._counts.allocate()
        self._machines.allocate()

    def lessons(self, user: int) -> Floats:
        layer = None if self.settings.share else self._layers.of(user)
        return self._counts.lessons + layer.lessons() if layer else self._counts.lessons

    def judge(self, message: Tokens, user: int) -> float:
        x = gather(message, self._counts, self._slots)
        return _points(self._personal(x, self._margin(x), user), self.spam)

    def judge_then_learn(self, message: Tokens, user: int, label: int, weight: float) -> float:
        x = gather(message, self._counts, self._slots)
        margin = self._margin(x)
        score = _points(self._personal(x, margin, user), self.spam)
        if user:
            self._layers.add(user, x, label, weight, _points(margin, label) >= THRESHOLD)
        if self.settings.share or not user:
            self._counts.add(x.words, np.ones(len(x.words)), label, weight)
            self._machines.learn(x, label, weight)
            if weight >= 1:
                self._insist(message, x, label)
        return score

    def unlearn(self, message: Tokens, user: int, label: int, weight: float) -> None:
        x = gather(message, self._counts, self._slots)
        self._layers.remove(user, x.fingerprint, label)
        if self.settings.share or not user:
            self._counts.add(x.words, np.ones(len(x.words)), label, -weight)
            self._machines.take_back(x.fingerprint, label)

    def forget_user(self, user: int) -> None:
        self._layers.forget(user)

    def explain(self, features: Tokens, user: int, label: int, names: Names) -> Reasons:
        x = gather(features, self._counts, self._slots)
        _, of_words, of_counts = _shares(x)
        leanings = leanings_of(x.counts, self._counts.lessons) / max(len(x.words), 1)
        points = (of_words * self._machines.word_responses(x) + of_counts * leanings) * _points(1, label)
        strongest = [at for at in np.argsort(-points, kind="stable")[:REASONS] if points[at]]
        reasons: Reasons = [(names.token(x.words[at]), float(points[at])) for at in strongest]
        margin = self._margin(x)
        if moved := self._personal(x, margin, user) - margin:
            reasons.append(("(like a message that this user taught)", _points(moved, label)))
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
        self._set_labels(labels)
        for name, part in self._parts().items():
            part.restore(state.get(name))

    def memory(self, labels: int, features: Tokens | None = None) -> int:
        lessons, tokens = (0, 0) if features is None else (len(features), len(features.hashes))
        return self._counts.memory() + self._machines.memory(lessons, tokens) + self._layers.memory(lessons)

    def _parts(self) -> dict[str, Counts | Machines | Layers]:
        return {"counts": self._counts, "machines": self._machines, "layers": self._layers}

    def _margin(self, x: Evidence) -> float:
        """The shared model's."""
        (of_grams, of_words, of_counts), (grams, words) = _shares(x), self._machines.responses(x)
        return of_grams * grams + of_words * words + of_counts * x.leaning + self._allowance()

    def _allowance(self) -> float:
        zeros, ones = self._counts.lessons.tolist()
        allowance = _ALLOWANCE * (max(ones, _FEWEST) ** -0.5 - max(zeros, _FEWEST) ** -0.5)
        # Which label is spam is settled only once both have been taught.
        ham_is_rarer = zeros and ones and _points(allowance, self.spam) < 0
        return float(_FOR_HAM * allowance if ham_is_rarer else allowance)

    def _insist(self, message: Tokens, taught: Evidence, label: int) -> None:
        """The counts, or lessons that contradict this one, may outvote it. Then the machines go further."""
        sign = 2 * label - 1
        if sign * self._margin(taught) >= _SAFE:
            return
        x = gather(message, self._counts, self._slots)
        if (short := _TAUGHT - sign * self._margin(x)) > 0:
            of_grams, of_words, _ = _shares(x)
            # The machine has the lesson with the values that it had before it was counted.
            overlap = float((x.values * taught.values).sum())
            self._machines.insist(label, short / (of_grams + of_words * overlap))

    def _personal(self, x: Evidence, margin: float, user: int) -> float:
        if not (layer := self._layers.of(user)):
            return margin
        pull, label = layer.pull(x, float(self._counts.lessons.sum()))
        sign = 2 * label - 1
        return margin + sign * pull * max(1 - sign * margin, 0.0)


def _shares(x: Evidence) -> tuple[float, float, float]:
    return _SHARES if len(x.grams) else _SHARES_WITHOUT_GRAMS


def _points(margin: float, label: int) -> float:
    """A margin as a score for `label`."""
    return _POINTS * (margin if label else -margin) + 0.0
