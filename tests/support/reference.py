"""What the daemon should do with `ledger` models, written the slow and obvious way."""

import copy
from dataclasses import dataclass, field

import numpy as np

from tests.support.plugins import shares


@dataclass
class Lesson:
    seq: int
    # The same in a model and in its copies and followers.
    stamp: int
    x: float
    y: str | None
    weight: float
    id: str | None
    user: str | None
    corrects: "Lesson | None" = None
    was_held: bool = False


@dataclass(eq=False)
class Reference:
    decay: float = 0.9
    lessons: list[Lesson] = field(default_factory=list)
    held: dict = field(default_factory=dict)
    seq: int = 0
    # The daemon may trim later than it could, so this is read from it.
    oldest: int = 0
    paused: bool = False
    leader: "Reference | None" = None

    def history(self):
        return [lesson for lesson in self.lessons if lesson.seq > self.oldest]

    def known(self, user, id):
        same = (each for each in reversed(self.history()) if (each.user, each.id) == (user, id))
        return None if id is None else next(same, None)

    def learn(self, stamp, x, y, weight, id, user, was_held=False):
        """The lesson, or None for a duplicate."""
        known = self.known(user, id)
        if y == (known.y if known else None):
            return None
        was_held |= self.held.pop((user, id), None) == x and not known
        self.seq += 1
        corrects = known if known and known.y is not None else None
        self.lessons.append(
            Lesson(self.seq, stamp, known.x if known else x, y, weight, id, user, corrects, was_held)
        )
        return self.lessons[-1]

    def with_corrections(self, matches):
        chosen, ids = [], set()
        for lesson in self.history():
            if matches(lesson) or (lesson.user, lesson.id) in ids:
                chosen.append(lesson)
                if lesson.id is not None:
                    ids.add((lesson.user, lesson.id))
        return chosen

    def erase(self, lessons, held=()):
        seqs = {lesson.seq for lesson in lessons}
        self.lessons = [lesson for lesson in self.lessons if lesson.seq not in seqs]
        self.held = {key: x for key, x in self.held.items() if key not in held}
        self.seq += bool(lessons or held)

    def copy(self):
        twin = copy.copy(self)
        twin.lessons, twin.held, twin.leader = list(self.lessons), dict(self.held), None
        return twin

    def challenger(self, decay):
        other = Reference(decay, held=dict(self.held), oldest=self.oldest, paused=self.paused)
        for lesson in self.history():
            other.seq = lesson.seq - 1
            other.learn(
                lesson.stamp, lesson.x, lesson.y, lesson.weight, lesson.id, lesson.user, lesson.was_held
            )
        other.seq, other.held = self.seq, dict(self.held)
        return other

    def counts(self):
        counts = {}
        for lesson in self.lessons:
            if lesson.corrects:
                counts[lesson.corrects.y] -= 1
            if lesson.y is not None:
                counts[lesson.y] = counts.get(lesson.y, 0) + 1
        return counts

    def scores(self):
        sums = {}
        for lesson in self.lessons:
            if old := lesson.corrects:
                sums[old.y] -= old.weight * lesson.x / 2
            if lesson.y is not None:
                sums = {label: value * self.decay for label, value in sums.items()}
                sums[lesson.y] = sums.get(lesson.y, 0.0) + lesson.weight * lesson.x
        return dict(zip(sums, shares(np.array(list(sums.values()))), strict=True)) if sums else {}
