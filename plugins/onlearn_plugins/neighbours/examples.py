"""A bounded store of examples, and the schedule on which they are surveyed for the scale."""

import heapq
from typing import Any

import numpy as np

from onlearn.sdk import BadState, Floats, Integers, Sparse, State, Table, read_array
from onlearn_plugins.neighbours.space import LARGEST, MISSING, NUMBER, Space

_FACTS = 4
_SURVEYED = 512
_SURVEY_EVERY = 256
# A label is rare if it has at most this part of an equal share of the capacity.
_RARE_SHARE = 4
# Each label holds on to this much of its share of all lessons, so that sorted ones do not push it out.
_HELD_SHARE = 0.9
_MOST_LESSONS = 2**52


class Examples:
    """Each example has a slot. `points` has a row per column, so that a scan reads it in order.

    `births` counts lessons from 1, and is 0 in an empty slot. In regression all examples have label 0.
    """

    def __init__(self, space: Space, capacity: int, regresses: bool) -> None:
        self.space, self.capacity, self._regresses = space, capacity, regresses
        self.counts: Integers = np.zeros(0, np.int64)
        self.taught: Integers = np.zeros(0, np.int64)
        self.used = self.lessons = self.surveyed_at = 0
        self._hand = 0
        self._empty: list[int] = []
        self._points, self._facts = Table(), Table()
        self.grow_to(0)

    def __len__(self) -> int:
        return self.used - len(self._empty)

    def grow(self, labels: int) -> None:
        self.counts = np.pad(self.counts, (0, labels - len(self.counts)))
        self.taught = np.pad(self.taught, (0, labels - len(self.taught)))

    def grow_to(self, width: int) -> None:
        self.space.grow_to(width)
        self._make_room()

    def _make_room(self) -> None:
        self.points = self._points.grow_to(len(self.space.roles), self.used)
        self.births, self.targets, self.weights, self.seqs = self._facts.grow_to(_FACTS, self.used)[
            :, : self.used
        ]

    def label(self, slot: int) -> int:
        return 0 if self._regresses else int(self.targets[slot])

    def slots(self, most: int | None = None) -> Integers:
        """Those in use, or `most` of them at even steps."""
        slots = np.flatnonzero(self.births)
        return slots if most is None or len(slots) <= most else slots[np.arange(most) * len(slots) // most]

    def admit(self, x: Sparse, sample: int) -> Integers:
        """Takes in a sample's new columns, and returns them. The earlier examples lack those."""
        columns = self.space.admit(x, sample)
        self.points[columns[self.space.roles[columns] == NUMBER], : self.used] = MISSING
        return columns

    def next_to_go(self) -> int:
        """A hand goes round the slots, so it meets the oldest first. It passes over labels that are short."""
        labels = len(self.counts)
        rare = max(self.capacity // (_RARE_SHARE * labels), int(labels < self.capacity))
        least = np.maximum(self.taught * (_HELD_SHARE * self.capacity / max(self.taught.sum(), 1)), rare)
        can_spare = self.counts > (least if (self.counts > least).any() else rare)
        while True:
            slot, self._hand = self._hand, (self._hand + 1) % self.capacity
            if can_spare[self.label(slot)]:
                return slot

    def add(self, point: Floats, target: float, weight: float, seq: int) -> int:
        """There must be room."""
        if self._empty:
            slot = heapq.heappop(self._empty)
        else:
            slot, self.used = self.used, self.used + 1
            self._make_room()
        self.points[: len(point), slot] = point
        self._facts.array[:, slot] = self.lessons, min(max(target, -LARGEST), LARGEST), weight, seq
        self.counts[self.label(slot)] += 1
        self.taught[self.label(slot)] += 1
        return slot

    def remove(self, slot: int) -> None:
        self.counts[self.label(slot)] -= 1
        self.points[:, slot] = self._facts.array[:, slot] = 0
        heapq.heappush(self._empty, slot)

    def find(self, point: Floats, target: float, weight: float) -> int | None:
        """The newest example of this very lesson, or failing that of one with another weight."""
        slots = np.flatnonzero((self.targets == min(max(target, -LARGEST), LARGEST)) & (self.births > 0))
        for column, value in enumerate(point.tolist()):
            slots = slots[self.points[column, slots] == value]
        return max(slots.tolist(), key=lambda at: (self.weights[at] == weight, self.births[at]), default=None)

    @property
    def survey_is_due(self) -> bool:
        """Often at first, and then seldom enough to cost little per lesson."""
        longest = max(_SURVEY_EVERY, self.used // 16)
        return self.lessons - self.surveyed_at >= min(self.surveyed_at // 8, longest)

    def survey(self, *, within_labels: bool) -> None:
        self.surveyed_at = self.lessons
        if len(self):
            slots = self._representatives()
            self.space.survey(self.points, slots, self.targets[slots] if within_labels else None)

    def _representatives(self) -> Integers:
        """With an example of each label, or a column in which only a rare one differs would look constant."""
        slots = self.slots()
        if self._regresses or len(slots) <= _SURVEYED:
            return self.slots(_SURVEYED)
        firsts = np.unique(self.targets[slots], return_index=True)[1][-_SURVEYED:]
        return np.union1d(self.slots(_SURVEYED), slots[firsts])

    def state(self) -> State:
        return {
            "space": self.space.state(),
            "points": self._points.state(),
            "facts": self._facts.state(),
            "taught": self.taught,
            "clocks": np.array([self.lessons, self.surveyed_at, self._hand], np.int64),
        }

    def restore(self, state: Any, width: int, labels: int) -> None:
        clocks = read_array(state, "clocks", (3,), np.int64, low=0, high=_MOST_LESSONS)
        self.lessons, self.surveyed_at, self._hand = clocks.tolist()
        self.used = read_array(state, "facts", (_FACTS, None), low=-LARGEST, high=LARGEST).shape[1]
        if self.used > self.capacity or self._hand >= self.capacity or self.surveyed_at > self.lessons:
            raise BadState("the examples do not fit the capacity")
        points = read_array(state, "points", (width, self.used), low=MISSING, high=LARGEST)
        self.space.restore(state, "space", width)
        self._points.grow_to(width, self.used)[:width, : self.used] = points
        self._facts.restore(state, "facts", _FACTS, self.used)
        self._make_room()
        kept = self.births > 0
        own = np.zeros(kept.sum()) if self._regresses else self.targets[kept]
        if (self.births < 0).any() or (self.weights[kept] <= 0).any() or ((own < 0) | (own >= labels)).any():
            raise BadState("an example has an impossible age, weight or label")
        self.counts = np.bincount(own.astype(np.int64), minlength=labels)
        self.taught = self.counts.copy()
        if "taught" in state:
            self.taught = read_array(state, "taught", (labels,), np.int64, low=0, high=_MOST_LESSONS)
        self._empty = np.flatnonzero(~kept).tolist()

    def memory(self, width: int, labels: int, more: int) -> int:
        slots = max(self.used, min(len(self) + more, self.capacity))
        return (
            Table.memory(width, slots)
            + Table.memory(_FACTS, slots)
            + Table.memory(3, width)
            + 16 * labels
            + 24
        )
