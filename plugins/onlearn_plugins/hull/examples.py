"""The stored examples: a row of numbers each, with its sketch, label, owner and weight."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import BadState, Floats, Integers, State, read_array
from onlearn_plugins.hull.space import LANES, LARGEST, Singles, Space

_COLUMNS = ("rows", "labels", "owners", "weights", "births", "seqs")


def _room(count: int) -> int:
    """Rounds up by at most a quarter, so that growing by ones does not copy every time."""
    spare = max(count.bit_length() - 3, 0)
    return -(-count >> spare) << spare


class Examples:
    """The first `count` entries of each array are in use, in no order. `births` numbers the lessons."""

    def __init__(self, width: int, is_sketched: bool = True) -> None:
        self.count, self._is_sketched = 0, is_sketched
        self.space = Space(width, is_sketched)
        self.rows: Singles = np.zeros((0, width), np.float32)
        self.sketches: Singles = np.zeros((0, len(self.space.axes), LANES), np.float32)
        self.weights: Floats = np.zeros(0)
        self.labels: Integers = np.zeros(0, np.int64)
        self.owners: Integers = np.zeros(0, np.int64)
        self.births: Integers = np.zeros(0, np.int64)
        self.seqs: Integers = np.zeros(0, np.int64)

    def add(self, values: Floats, label: int, owner: int, weight: float, birth: int, seq: int) -> None:
        at = self.count
        if at == len(self.rows):
            self._make_room(at + 1)
        self.space.tidy(values, self.rows[at])
        self.space.sketch(self.rows[at : at + 1], at, self.sketches)
        self.labels[at], self.owners[at], self.weights[at] = label, owner, weight
        self.births[at], self.seqs[at] = birth, seq
        self.count += 1

    def remove(self, at: int) -> None:
        """The last example takes its place."""
        last = self.count = self.count - 1
        for name in _COLUMNS:
            column = getattr(self, name)
            column[at] = column[last]
        self.sketches[at // LANES, :, at % LANES] = self.sketches[last // LANES, :, last % LANES]

    def refit(self, rescale: bool) -> None:
        if self.count:
            self.space.fit(self.rows[: self.count], rescale)
            self.space.sketch(self.rows[: self.count], 0, self.sketches)
        else:
            self.space = Space(self.rows.shape[1], self._is_sketched)

    def most_dispensable(self) -> int:
        """The oldest example of whoever has the most of the commonest label."""
        labels = self.labels[: self.count]
        sizes = np.bincount(labels)
        places = np.flatnonzero((sizes == sizes.max())[labels])
        _, owners, counts = np.unique(self.owners[places], return_inverse=True, return_counts=True)
        places = places[counts[owners] == counts.max()]
        return int(places[self.births[places].argmin()])

    def like(self, values: Floats, label: int, owner: int, weight: float) -> tuple[int, bool] | None:
        """The nearest example of such a lesson, the latest among equals, and whether it is the same."""
        used = slice(self.count)
        alike = (self.labels[used] == label) & (self.owners[used] == owner) & (self.weights[used] == weight)
        if not (places := np.flatnonzero(alike)).size:
            return None
        given = np.clip(values, -LARGEST, LARGEST).astype(np.float32)
        parts = np.array_split(places, 1 + len(places) * len(given) // (1 << 20))
        gaps = np.concatenate([np.nansum(np.abs(self.rows[part] - given), axis=1) for part in parts])
        best = np.lexsort((-self.births[places], gaps))[0]
        return int(places[best]), bool(gaps[best] == 0)

    def of(self, owner: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.owners[: self.count] == owner)

    def state(self) -> State:
        return {name: getattr(self, name)[: self.count] for name in _COLUMNS} | self.space.state()

    @classmethod
    def restored(cls, state: Any, width: int, labels: int, capacity: int, is_sketched: bool = True) -> Self:
        # Checked first, since the width alone must not decide how much is allocated.
        read_array(state, "centre", (width,), np.float32)
        read_array(state, "axes", (Space.dimensions(width, is_sketched), width), np.float32)
        examples = cls(width, is_sketched)
        examples._restore(state, labels, capacity)
        return examples

    def _restore(self, state: Any, labels: int, capacity: int) -> None:
        shape = (None, self.rows.shape[1])
        self.rows = read_array(state, "rows", shape, np.float32, low=-LARGEST, high=LARGEST)
        count = self.count = len(self.rows)
        if count > capacity or (count and not self.rows.size):
            raise BadState("rows must be no more than the capacity, and not be empty")
        self.labels = read_array(state, "labels", (count,), np.int64, low=0, high=labels - 1)
        self.owners = read_array(state, "owners", (count,), np.int64)
        self.weights = read_array(state, "weights", (count,), low=0)
        self.births = read_array(state, "births", (count,), np.int64, low=0)
        self.seqs = read_array(state, "seqs", (count,), np.int64, low=0)
        self.space.restore(state)
        self.sketches = np.zeros((-(-count // LANES), *self.sketches.shape[1:]), np.float32)
        self.space.sketch(self.rows, 0, self.sketches)

    @staticmethod
    def memory(count: int, width: int, is_sketched: bool = True) -> int:
        room, dimensions = _room(count), Space.dimensions(width, is_sketched)
        return room * (4 * width + 40) + (room + LANES) * 4 * dimensions + Space.memory(width, is_sketched)

    def _make_room(self, count: int) -> None:
        room = _room(count)
        for name, length in (*((name, room) for name in _COLUMNS), ("sketches", -(-room // LANES))):
            old = getattr(self, name)
            new = np.zeros((length, *old.shape[1:]), old.dtype)
            new[: len(old)] = old
            setattr(self, name, new)
