"""How much each user's lesson weighs in the shared filter.

It weighs less if it goes against a sure verdict, or if the user has often done so. A user's further lessons
on like mail add nothing, so the shared verdict moves as far as different users agree.
"""

import math
from array import array
from bisect import bisect
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from onlearn.sdk import BadState, Floats, State, read_array

# A verdict is sure below the first score, and from the second. It is plain beyond the other two.
_SURE_HAM, SURE_SPAM, _PLAIN_HAM, _PLAIN_SPAM = -3.0, 6.0, -8.0, 10.0
# Per band of scores, the weight of a lesson of ham and of one of spam. What the filter knows already weighs
# little, and so does what it is sure is wrong. Losing ham is the worse mistake, so a rescue weighs more.
_BANDS = (_SURE_HAM, SURE_SPAM, _PLAIN_SPAM)
_HAM_WEIGHTS, _SPAM_WEIGHTS = (0.3, 0.8, 0.5, 0.1), (0.1, 0.6, 0.3, 0.3)
# A user's dissent is their count of lessons against a sure verdict, twice if that was plain. Each lesson
# lessens it by this factor.
_FORGIVEN = 0.95
# Their lessons weigh less from the first dissent, and nothing from the second.
_DOUBTED, _IGNORED = 2.0, 6.0
# Then so many of their latest lessons leave the shared filter, since they may be as wrong.
_DISOWNED = 50
# The weight that a user may have in any case, and the share of the postmaster's that they may have too.
_OWN_WEIGHT, _OF_POSTMASTER = 20.0, 0.25
_LIGHTEST = 0.01
# A lesson's weight is a whole number of these, and is kept for a user's latest lessons, to take them back.
_UNIT, _KEPT = 1 / 1024, 8192
_WEIGHT_BITS = 20
_TEACHER_BYTES = 500


class Lesson(NamedTuple):
    label: int
    weight: float
    fingerprint: int
    is_spam: bool = False
    # The shared filter's, or 0 while that has learned too little.
    score: float = 0.0
    # From 0 to 1: how like it is to one that this user has given that label.
    repetition: float = 0.0


class Share(NamedTuple):
    """A lesson in the shared filter, known by the last 32 bits of its fingerprint."""

    key: int
    label: int
    weight: float


@dataclass(slots=True)
class _Teacher:
    dissent: float = 0.0
    # The weight of their lessons in the shared filter.
    weight: float = 0.0
    # How many of the last `shares` would be disowned.
    recent: int = 0
    # Per label, the weight of their lessons as they were given.
    taught: list[float] = field(default_factory=lambda: [0.0, 0.0])
    # Of each lesson that the shared filter has: its `_tag`, and then its weight.
    shares: "array[int]" = field(default_factory=lambda: array("Q"))


class Teachers:
    """The postmaster is user 0, whose lessons count in full."""

    def __init__(self, enough: int) -> None:
        self._enough = max(enough, 1)
        self._users: dict[int, _Teacher] = {}
        # Per label, the weight of everybody's lessons as they were given.
        self.taught: Floats = np.zeros(2)
        # In the shared filter: the postmaster's lessons, and all users'.
        self._weights: Floats = np.zeros(2)
        self._shares = 0

    def __len__(self) -> int:
        return len(self._users)

    def taught_by(self, user: int) -> float:
        return sum(self._users[user].taught) if user in self._users else 0.0

    def note_full(self, label: int, weight: float) -> None:
        """A lesson that counts in full, or with a negative weight one that is taken back."""
        self.taught[label] = max(self.taught[label] + weight, 0.0)
        self._weights[0] = max(self._weights[0] + weight, 0.0)

    def admit(self, user: int, lesson: Lesson) -> float:
        """Notes a user's lesson, and gives its weight in the shared filter."""
        teacher, label = self._users.setdefault(user, _Teacher()), lesson.label
        # While others have taught next to nothing of a label, there is nobody to agree with.
        is_alone = self.taught[label] - teacher.taught[label] < self._enough
        share = lesson.weight if is_alone else self._earned(teacher, lesson)
        units = math.ceil(share / _UNIT) if is_alone or share >= _LIGHTEST else 0
        if lesson.is_spam:
            dissents = (lesson.score < _SURE_HAM) + (lesson.score < _PLAIN_HAM)
        else:
            dissents = (lesson.score >= SURE_SPAM) + (lesson.score >= _PLAIN_SPAM)
        teacher.dissent = _FORGIVEN * teacher.dissent + dissents
        self._count(teacher, lesson, lesson.weight, units * _UNIT)
        if units:
            self._shares += len(teacher.shares) < _KEPT
            teacher.shares.append(_tag(lesson) << _WEIGHT_BITS | units)
            del teacher.shares[:-_KEPT]
            teacher.recent = min(teacher.recent + 1, _DISOWNED)
        return units * _UNIT

    def withdraw(self, user: int, lesson: Lesson) -> float:
        """Gives the weight that the lesson has in the shared filter."""
        if (teacher := self._users.get(user)) is None:
            return 0.0
        share = 0.0
        for at in np.flatnonzero(np.array(teacher.shares, np.uint64) >> _WEIGHT_BITS == _tag(lesson))[-1:]:
            share = _unpacked(teacher.shares.pop(at)).weight
            teacher.recent = max(teacher.recent - 1, 0)
            self._shares -= 1
        self._count(teacher, lesson, -lesson.weight, -share)
        return share

    def disown(self, user: int) -> list[Share]:
        """The lessons that must leave the shared filter, if this user has just come to be ignored."""
        teacher = self._users[user]
        if teacher.dissent < _IGNORED or not teacher.recent or self._has_no_peers(teacher):
            return []
        latest = [_unpacked(share) for share in teacher.shares[-teacher.recent :]]
        del teacher.shares[-teacher.recent :]
        teacher.recent = 0
        self._shares -= len(latest)
        self._weigh(teacher, -sum(share.weight for share in latest))
        return latest

    def _has_no_peers(self, teacher: _Teacher) -> bool:
        return bool(min(self.taught - teacher.taught) < self._enough)

    def forget(self, user: int) -> None:
        if teacher := self._users.pop(user, None):
            self._shares -= len(teacher.shares)

    def _earned(self, teacher: _Teacher, lesson: Lesson) -> float:
        trust = min((_IGNORED - teacher.dissent) / (_IGNORED - _DOUBTED), 1.0)
        most = (_SPAM_WEIGHTS if lesson.is_spam else _HAM_WEIGHTS)[bisect(_BANDS, lesson.score)]
        postmaster, users = self._weights.tolist()
        # With one other user that is as much as they have, and with fifty a seventh of what all have.
        others = (users - teacher.weight) / math.sqrt(max(len(self._users) - 1, 1))
        room = _OWN_WEIGHT + _OF_POSTMASTER * postmaster + others - teacher.weight
        return float(min(min(lesson.weight, 1.0) * most * trust * (1 - lesson.repetition), room))

    def _count(self, teacher: _Teacher, lesson: Lesson, weight: float, share: float) -> None:
        label = lesson.label
        teacher.taught[label] = max(teacher.taught[label] + weight, 0.0)
        self.taught[label] = max(self.taught[label] + weight, 0.0)
        self._weigh(teacher, share)

    def _weigh(self, teacher: _Teacher, share: float) -> None:
        teacher.weight = max(teacher.weight + share, 0.0)
        self._weights[1] = max(self._weights[1] + share, 0.0)

    def state(self) -> State:
        teachers = self._users.values()
        return {
            "taught": self.taught,
            "weights": self._weights,
            "users": np.array(list(self._users), np.int64),
            "records": np.array(
                [(one.dissent, one.weight, one.recent, *one.taught) for one in teachers]
            ).reshape(-1, 5),
            "kept": np.array([len(one.shares) for one in teachers], np.int64),
            "shares": np.frombuffer(b"".join(one.shares.tobytes() for one in teachers), np.uint64),
        }

    def restore(self, state: Any) -> None:
        self.taught, self._weights = (
            read_array(state, name, (2,), low=0, high=1e12) for name in ("taught", "weights")
        )
        users = read_array(state, "users", (None,), np.int64)
        records = read_array(state, "records", (len(users), 5), low=0, high=1e12).tolist()
        kept = read_array(state, "kept", users.shape, np.int64, low=0, high=_KEPT)
        shares = read_array(state, "shares", (int(kept.sum()),), np.uint64)
        if len(np.unique(users)) < len(users) or not users.all():
            raise BadState("users must all differ, and none may be 0")
        rows = zip(users.tolist(), records, np.split(shares, kept.cumsum())[:-1], strict=True)
        self._users = {
            user: _Teacher(dissent, weight, int(recent), taught, array("Q", own.tobytes()))
            for user, (dissent, weight, recent, *taught), own in rows
        }
        self._shares = len(shares)

    def memory(self, lessons: int) -> int:
        """After one user has taught so many more."""
        return _TEACHER_BYTES * (len(self._users) + bool(lessons)) + 9 * (self._shares + min(lessons, _KEPT))


def _tag(lesson: Lesson) -> int:
    return (lesson.fingerprint & 0xFFFFFFFF) << 1 | lesson.label


def _unpacked(share: int) -> Share:
    tag, units = divmod(share, 1 << _WEIGHT_BITS)
    return Share(tag >> 1, tag & 1, units * _UNIT)
