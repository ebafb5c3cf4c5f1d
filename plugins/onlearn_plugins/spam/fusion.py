"""The `spam` learner."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from onlearn.sdk import Context, Floats, Names, Reasons, State, Tokens, read_array
from onlearn_plugins.spam.evidence import Evidence
from onlearn_plugins.spam.fused import Fused
from onlearn_plugins.spam.layer import Layers
from onlearn_plugins.spam.lone_lessons import LoneLessons
from onlearn_plugins.spam.teachers import SURE_SPAM, Lesson, Teachers
from onlearn_plugins.spam.verdicts import REASONS, THRESHOLD, Filter, FilterSettings

# From this margin on a message is spam.
_SPAM_MARGIN = 0.5
_POINTS = THRESHOLD / _SPAM_MARGIN
# A report of a message with this score adds nothing that would have to be held back.
_TYPICAL = 10.0
# Up to so many users have too few others to agree with. So the first of them gets a whole filter.
_HOUSEHOLD = 4
# It answers from so many lessons on. Until then the layer does, which leaves unlike mail alone.
_OWNERS_LESSONS = 5


class Spam(Filter):
    """A spam filter of two online support vector machines and counts of tokens, which adapts to each user.

    One machine reads runs of four bytes. The other reads words and pairs of words, weighted by how much more
    often each has come in one label than in the other. It takes two labels, and is made for `mail`; it also
    works with `text`.

    Each prediction has a `score` and a `verdict`: spam from 5, ham below 0, and unsure between. Act on the
    verdict, since `label` is just the likelier of the two. Until it has had `enough` lessons of both labels
    it calls nothing spam, and says so in `caution`. While it has had less ham than spam, it needs more
    evidence to call a message spam.

    After a lesson of full weight with no `user`, that message gets that verdict. A lesson with a `user`
    decides, for that user alone and whatever others teach, about messages much like it, or a little like it
    and from the same sender. It moves the others' verdicts as far as
    [users agree](../mail.md#whose-lesson-counts). If a lesson is sent again after the filter has come to
    disagree with it, it is learned again.

    The order of lessons matters little. A lesson that is taken back is removed from the counts and from the
    user's own lessons. The machines unlearn it too, if it is among the `rehearsed` lessons that they still
    keep. `forget` is exact.

    `explain` gives the words and pairs that speak most for the label, each with its points of the score.
    The runs of four bytes, which make up the rest, are not listed.

    Sculley and Wachman, "Relaxed Online SVMs for Spam Filtering", 2007.
    """

    name = "spam"
    version = 2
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
                description="The lessons kept per user, at about 0.5 KB each. Beyond it, the first to go is "
                "the oldest that only confirmed the shared verdict.",
            ),
        ] = 128
        rehearsed: Annotated[
            int,
            Meta(ge=1, le=4096, description="The lessons per label that the machines keep and rehearse."),
        ] = 500
        table_bits: Annotated[
            int,
            Meta(ge=8, le=24, description="Tokens are hashed to 2 to this power places, of 32 bytes each."),
        ] = 21
        trust: Annotated[
            Literal["earned", "full"],
            Meta(
                description="With `earned`, a user's lesson counts for the others as far as users agree. "
                "With `full`, it counts as much as a lesson with no user."
            ),
        ] = "earned"
        half_life: Annotated[
            Annotated[int, Meta(ge=100, le=1_000_000_000)] | None,
            Meta(description="A lesson counts half after so many more of its label. With `null` none fades."),
        ] = 5000
        passages: Annotated[
            bool,
            Meta(
                description="Also judges passages of a long mail by themselves, so that "
                "harmless filler hides less spam."
            ),
        ] = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self._shared = self._new_filter()
        self._layers = Layers(settings.personal)
        self._teachers = Teachers(settings.enough)
        self._lone = LoneLessons()
        # In a household: the user with a filter of their own, in which their lessons count in full.
        self._owner = 0
        self._own: Fused | None = None

    @classmethod
    def upgrade_settings(cls, version: int, settings: dict[str, Any]) -> dict[str, Any]:
        return {**settings, "trust": "full", "half_life": None, "passages": False}

    @classmethod
    def upgrade_state(cls, version: int, state: State) -> State:
        teachers = Teachers(0)
        for label, weight in enumerate(read_array(state.get("counts"), "lessons", (2,)).tolist()):
            teachers.note_full(label, weight)
        new = {"fresh": np.zeros(2), "owner": np.zeros(1, np.int64), "lone": LoneLessons().state()}
        return {**state, **new, "teachers": teachers.state()}

    def grow(self, labels: int) -> None:
        self._set_labels(labels)
        self._shared.allocate()

    def lessons(self, user: int) -> Floats:
        layer, lessons = None if self.settings.share else self._layers.of(user), self._teachers.taught
        return lessons + layer.lessons() if layer else lessons

    def lacks(self) -> str | None:
        # Without `share`, users may each teach enough for themselves.
        return self.caution(0) if self.settings.share else None

    def judge(self, message: Tokens, user: int) -> float:
        fused = self._filter_of(user)
        x = fused.evidence(message)
        return _points(self._personal(x, self._agreed(x, fused.margin(x, self.spam), user), user), self.spam)

    def judge_then_learn(self, message: Tokens, user: int, label: int, weight: float) -> float:
        x = self._shared.evidence(message)
        before = self._shared.margin(x, self.spam)
        margin = self._agreed(x, before, 0)
        if self._filter_of(user) is not self._shared:
            score = self.judge(message, user)
        else:
            score = _points(
                self._personal(x, margin if margin == before else self._agreed(x, before, user), user),
                self.spam,
            )
        share = 0.0
        if self._is_trusted(user):
            self._teachers.note_full(label, share := weight)
        elif self.settings.share:
            share = self._teachers.admit(user, self._lesson(x, margin, user, label, weight))
            self._settle_owner(user, is_discounted=share < weight)
        if user:
            self._layers.add(user, x, label, weight, _points(margin, label) >= THRESHOLD)
        is_rescue, points = label != self.spam, _points(margin, self.spam)
        is_lone = share > 0 and not self._lone.bear_out(user, x, is_rescue, self._experience())
        for fused, own in self._shares(user, weight, share):
            taught, in_full = x if fused is self._shared else fused.evidence(message), own >= weight
            fused.learn(taught, label, own, overrules=in_full)
            if in_full and weight >= 1:
                fused.insist(message, taught, label, self.spam)
        if is_lone and share < weight and (points >= SURE_SPAM if is_rescue else points < _TYPICAL):
            after = self._shared.margin(self._shared.evidence(message), self.spam)
            self._lone.add(user, x, is_rescue, abs(after - before), was_caught=points >= THRESHOLD)
        if user and not self._is_trusted(user) and self.settings.share:
            self._disown(user)
        return score

    def unlearn(self, message: Tokens, user: int, label: int, weight: float) -> None:
        x, share = self._shared.evidence(message), 0.0
        self._layers.remove(user, x.fingerprint, label)
        self._lone.remove(user, x.fingerprint)
        if self._is_trusted(user):
            self._teachers.note_full(label, -(share := weight))
        elif self.settings.share:
            share = self._teachers.withdraw(user, Lesson(label, weight, x.fingerprint))
        for fused, own in self._shares(user, weight, share):
            fused.unlearn(x, label, own, among_copies=own < weight)

    def has_lost(self, features: Tokens, user: int, label: int) -> bool:
        score = self.judge(features, user)
        return not self.caution(user) and (score < THRESHOLD if label == self.spam else score >= 0)

    def forget_user(self, user: int) -> None:
        self._layers.forget(user)
        self._teachers.forget(user)
        self._lone.forget(user)
        if user == self._owner:
            self._owner, self._own = 0, None

    def rename_user(self, old: int, new: int) -> bool:
        """Only the first release kept two spellings apart, and all that it had of a user was a layer."""
        had_layer = self._layers.of(old) is not None
        self._layers.join(old, new)
        return had_layer

    def explain(self, features: Tokens, user: int, label: int, names: Names) -> Reasons:
        fused = self._filter_of(user)
        x = fused.evidence(features)
        points = fused.word_margins(x) * _points(1, label)
        strongest = [at for at in np.argsort(-points, kind="stable")[:REASONS] if points[at]]
        reasons: Reasons = [(names.token(x.words[at]), float(points[at])) for at in strongest]
        margin = self._agreed(x, fused.margin(x, self.spam), user)
        if moved := self._personal(x, margin, user) - margin:
            reasons.append(("(like a message that this user taught)", _points(moved, label)))
        return sorted(reasons, key=lambda reason: -reason[1])

    def inspect(self, names: Names) -> tuple[str, Any]:
        hashes = np.fromiter(names.words, np.uint64, len(names.words))
        counts, lessons = self._shared.counts.of(hashes), self._shared.counts.lessons
        # The log odds of the counts, drawn towards even so that a rare word cannot lead.
        shares = (counts + 1) / (lessons[:, None] + 1) + 0.01
        leanings = np.log(shares[self.spam] / shares[1 - self.spam])
        known = np.flatnonzero(counts.sum(axis=0) > 0)
        ranked = known[np.argsort(leanings[known], kind="stable")]
        ends = {
            names.token(hashes[at]): float(leanings[at]) for at in (*ranked[:REASONS], *ranked[-REASONS:])
        }
        lines, data = self.summary(ends, self._teachers.taught.tolist())
        lines.insert(1, f"Users with lessons of their own: {len(self._layers)}.")
        return "\n".join(lines), {**data, "users": len(self._layers)}

    def state(self) -> State:
        return {
            **self._shared.state(),
            "layers": self._layers.state(),
            "teachers": self._teachers.state(),
            "lone": self._lone.state(),
            "owner": np.array([self._owner], np.int64),
            "own": self._own and self._own.state(),
        }

    def restore(self, state: State, labels: int) -> None:
        self._set_labels(labels)
        self._shared.restore(state)
        self._layers.restore(state.get("layers"))
        self._teachers.restore(state.get("teachers"))
        self._lone.restore(state.get("lone"))
        (self._owner,) = read_array(state, "owner", (1,), np.int64).tolist()
        if self._owner:
            self._own = self._new_filter()
            self._own.restore(state.get("own"))

    def memory(self, labels: int, features: Tokens | None = None) -> int:
        lessons, tokens = (0, 0) if features is None else (len(features), len(features.hashes))
        size = self._shared.memory(lessons, tokens)
        if self._own:
            size += self._own.memory(lessons, tokens)
        return size + sum(part.memory(lessons) for part in (self._layers, self._teachers, self._lone))

    def _new_filter(self) -> Fused:
        settings = self.settings
        return Fused(1 << settings.table_bits, settings.rehearsed, settings.half_life, settings.passages)

    def _filter_of(self, user: int) -> Fused:
        if self._own and user == self._owner and self._teachers.taught_by(user) >= _OWNERS_LESSONS:
            return self._own
        return self._shared

    def _is_trusted(self, user: int) -> bool:
        return not user or (self.settings.share and self.settings.trust == "full")

    def _shares(self, user: int, weight: float, share: float) -> list[tuple[Fused, float]]:
        """Each filter that has this user's lesson, with its weight there."""
        shares = (self._shared, share), (self._own, weight if user == self._owner else share)
        return [(fused, own) for fused, own in shares if fused and own]

    def _disown(self, user: int) -> None:
        if shares := self._teachers.disown(user):
            self._lone.forget(user)
            self._shared.disown(shares)
            if self._own and user != self._owner:
                self._own.disown(shares)

    def _settle_owner(self, user: int, is_discounted: bool) -> None:
        if len(self._teachers) > _HOUSEHOLD:
            self._owner, self._own = 0, None
        elif is_discounted and not self._own:
            self._owner, self._own = user, self._shared.copy()

    def _lesson(self, x: Evidence, margin: float, user: int, label: int, weight: float) -> Lesson:
        score = 0.0 if self.caution(0) else _points(margin, self.spam)
        layer = self._layers.of(user)
        pull, pulled_to = layer.pull(x, self._experience()) if layer else (0.0, label)
        return Lesson(
            label, weight, x.fingerprint, label == self.spam, score, pull if pulled_to == label else 0.0
        )

    def _experience(self) -> float:
        return float(self._shared.counts.lessons.sum())

    def _agreed(self, x: Evidence, margin: float, user: int) -> float:
        sign = 2 * self.spam - 1
        return sign * self._lone.margin_for(user, x, sign * margin, self._experience())

    def _personal(self, x: Evidence, margin: float, user: int) -> float:
        if not (layer := self._layers.of(user)):
            return margin
        pull, label = layer.pull(x, float(self._filter_of(user).counts.lessons.sum()))
        sign = 2 * label - 1
        return margin + sign * pull * max(1 - sign * margin, 0.0)


def _points(margin: float, label: int) -> float:
    """A margin as a score for `label`."""
    return _POINTS * (margin if label else -margin) + 0.0
