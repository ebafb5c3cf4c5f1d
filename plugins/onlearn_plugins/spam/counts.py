"""How often each token came with each label, in a table of fixed size.

A token's hash picks a bucket of four places. When all are taken, the rarest of their tokens makes
way, so the table does not fill up with the words that come only once, however long it learns.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, State, kernel, read_array

Hashes = NDArray[np.uint64]
Singles = NDArray[np.float32]

_PLACES = 4
# A row is a count per label, and then 24 other bits of the hash, or 0 for a free place.
_TAG = 2
_MOST = 1e15


@kernel
def _find(rows: Singles, hashed: np.uint64) -> tuple[int, int, np.float32]:
    """The token's row or -1, the first row of its bucket, and its tag."""
    first = np.int64(hashed & np.uint64(len(rows) // _PLACES - 1)) * _PLACES
    tag = np.float32((hashed >> np.uint64(40)) + np.uint64(1))
    found = -1
    for row in range(first, first + _PLACES):
        found = row if rows[row, _TAG] == tag else found
    return found, int(first), tag


@kernel
def _look_up(rows: Singles, hashes: Hashes) -> Floats:
    counts = np.empty((2, len(hashes)))
    for at in range(len(hashes)):
        row, first, _ = _find(rows, hashes[at])
        # Without a branch, the processor fetches many buckets at once.
        counts[0, at] = rows[max(row, first), 0] * (row >= 0)
        counts[1, at] = rows[max(row, first), 1] * (row >= 0)
    return counts


@kernel
def _add(rows: Singles, hashes: Hashes, amounts: Floats, label: int) -> None:
    for at in range(len(hashes)):
        row, first, tag = _find(rows, hashes[at])
        amount = amounts[at]
        if row < 0 and amount > 0:
            row = first
            for other in range(first + 1, first + _PLACES):
                if rows[other, 0] + rows[other, 1] < rows[row, 0] + rows[row, 1]:
                    row = other
            rows[row, 0], rows[row, 1], rows[row, _TAG] = 0, 0, tag
        if row >= 0:
            count = rows[row, label] + amount
            # What rounding leaves of a count that was taken back must not pass for a lesson.
            rows[row, label] = min(count, _MOST) if count > -amount * 1e-4 else 0.0


class Counts:
    def __init__(self, size: int) -> None:
        """`size` is a power of two. Nothing is allocated before `allocate`."""
        self._size = size
        self._rows: Singles = np.zeros((0, 3), np.float32)
        # Per label, the weight of its lessons.
        self.lessons: Floats = np.zeros(2)

    def allocate(self) -> None:
        if not len(self._rows):
            self._rows = np.zeros((self._size, 3), np.float32)

    def of(self, hashes: Hashes) -> Floats:
        """A row per label."""
        return _look_up(self._rows, hashes)

    def add(self, hashes: Hashes, times: Floats, label: int, weight: float) -> None:
        """One lesson, in which each token came so many `times`. A negative weight takes it back."""
        _add(self._rows, hashes, times * weight, label)
        left = self.lessons[label] + weight
        self.lessons[label] = left if left > -weight * 1e-9 else 0.0

    def fade(self, label: int, factor: float) -> None:
        self._rows[:, label] *= factor
        self.lessons[label] *= factor

    def state(self) -> State:
        taken = np.flatnonzero(self._rows[:, _TAG] != 0)
        return {"taken": taken.astype(np.int32), "rows": self._rows.take(taken, 0), "lessons": self.lessons}

    def restore(self, state: Any) -> None:
        taken = read_array(state, "taken", (None,), np.int32, low=0, high=self._size - 1)
        rows = read_array(state, "rows", (len(taken), 3), np.float32, low=0, high=2 * _MOST)
        self.lessons = read_array(state, "lessons", (2,), low=0, high=1e12)
        self.allocate()
        self._rows[taken] = rows

    def memory(self) -> int:
        # A saved row also has its number.
        return 16 * self._size + 16
