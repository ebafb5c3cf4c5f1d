"""Which ids a model has learned, by digest.

It is part of the model's state, not an index on disk: so a lookup never waits for the disk, snapshots
and checksums cover it, and `forget` and `rollback` put it right by the same replay as all else.
"""

from typing import Any, NamedTuple

import numpy as np

from onlearn.engine.model.digests import ID_BYTES
from onlearn.engine.model.saved import require, saved_array
from onlearn.sdk import State
from onlearn.store.targets import Array

_DIGEST = np.dtype(f"S{ID_BYTES}")
_MAX_RECENT = 16_384
# The target of a sample that has had no label yet, in a model that can observe.
OBSERVED = -1.0


class Known(NamedTuple):
    """An id's latest lesson. Its target is NaN once it was taken back."""

    seq: float
    target: float
    # As it was learned, which may be less than was asked.
    weight: float
    # The label's number or the value that was predicted for the sample, and the probabilities that the target
    # and that guess were given. The guess is NaN if the lesson has not been scored.
    guess: float
    chance: float
    certainty: float


_COLUMNS = len(Known._fields)


class Ids:
    def __init__(self) -> None:
        self._recent: dict[bytes, Known] = {}
        # Sorted digests, and a `Known` for each. One tuple, so that a reader never sees half a merge.
        self._sorted: tuple[Array, Array] = np.zeros(0, _DIGEST), np.zeros((0, _COLUMNS))

    @property
    def memory(self) -> int:
        return 350 * len(self._recent) + 64 * len(self._sorted[0])

    def find(self, digest: bytes, base: int) -> Known | None:
        """None also if the lesson was trimmed, as all up to `base` are."""
        known = self._recent.get(digest)
        digests, lessons = self._sorted
        if known is None and len(digests):
            place = digests.searchsorted(digest)
            if digests[place : place + 1].tobytes() == digest:
                known = Known(*lessons[place].tolist())
        return known if known is not None and known.seq > base else None

    def note(self, digest: bytes, known: Known) -> None:
        self._recent[digest] = known
        if len(self._recent) > _MAX_RECENT:
            self.compact(0)

    def compact(self, base: int) -> None:
        digests, lessons = self._sorted
        if self._recent:
            new = np.array(list(self._recent), _DIGEST)
            order = new.argsort()
            new, values = new[order], np.array(list(self._recent.values()), np.float64)[order]
            places = digests.searchsorted(new)
            digests, lessons = np.insert(digests, places, new), np.insert(lessons, places, values, axis=0)
        kept = lessons[:, 0] > base
        # A new entry stands just before the one that it replaces.
        kept[1:] &= digests[1:] != digests[:-1]
        self._sorted = digests[kept], lessons[kept]
        self._recent = {}

    def renumber(self, numbers: Array) -> None:
        """Gives each label its new number."""
        self.compact(0)
        lessons = self._sorted[1]
        for column in (lessons[:, Known._fields.index(name)] for name in ("target", "guess")):
            column[column >= 0] = numbers[column[column >= 0].astype(np.intp)]

    def state(self, base: int) -> State:
        self.compact(base)
        digests, lessons = self._sorted
        return {"digests": digests.view(np.uint8).reshape(-1, ID_BYTES), "lessons": lessons}

    def restore(self, state: Any) -> Array:
        """Gives its rows, whose targets and guesses only the task can check."""
        digests = saved_array(state, "digests", np.uint8, None, ID_BYTES)
        lessons = saved_array(state, "lessons", np.float64, len(digests), _COLUMNS)
        if not len(lessons):
            return lessons
        seqs, _, weights, _, *probabilities = lessons.T
        require(np.isfinite([seqs, weights]).all() and (weights > 0).all(), "ids")
        require(not np.isinf(lessons).any() and not (np.abs(probabilities) > 1.001).any(), "ids")
        self._sorted = digests.reshape(-1).view(_DIGEST), lessons
        return lessons
