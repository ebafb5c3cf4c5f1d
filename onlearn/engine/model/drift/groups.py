"""Notices lessons that go through a field one value at a time, as sales do product by product.

Where such groups lie at different levels, a group's errors say nothing against those of the one before. Where
they lie alike, as the days of a date may, a rise is drift.
"""

import math
import zlib
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.engine.model.saved import require, saved_array, saved_texts
from onlearn.sdk import Features, Floats, Records, State, Vectors, kernel

# A field is given up when its credit runs out. A run of a value adds 1 if it is long, or else takes 2.
_LONG_RUN, _FIRST_CREDIT, _MOST_CREDIT = 16, 2, 4
_MOST_FIELDS, _LONGEST_NAME = 64, 256
_POSITIONS = {str(position): position for position in range(_MOST_FIELDS)}
# So many groups are passed over at first, and after a jump in level; each for at most so many lessons.
_DOUBTED_AT_FIRST, _DOUBTED_AFTER_JUMP, _LONGEST_DOUBT = 2, 6, 2000
_LARGEST = 1e100

# Of this group: its lessons, their mean and their squares about it. Then the last one's mean and variance.
_COUNT, _MEAN, _SQUARES, _LAST_MEAN, _LAST_VARIANCE, _GROUPS, _DOUBTED, _NOTES = range(8)


@kernel
def _pass_over(notes: Floats, starts: NDArray[np.bool_], targets: Floats, misses: Floats) -> None:
    for i in range(len(targets)):
        if starts[i] and notes[_COUNT]:
            variance, step = notes[_SQUARES] / notes[_COUNT], notes[_MEAN] - notes[_LAST_MEAN]
            if not notes[_GROUPS]:
                notes[_DOUBTED] = _DOUBTED_AT_FIRST
            elif step * step > min(variance, notes[_LAST_VARIANCE]):
                notes[_DOUBTED] = _DOUBTED_AFTER_JUMP
            else:
                notes[_DOUBTED] = max(notes[_DOUBTED] - 1, 0.0)
            notes[_LAST_MEAN], notes[_LAST_VARIANCE], notes[_GROUPS] = notes[_MEAN], variance, 1
            notes[_COUNT] = notes[_MEAN] = notes[_SQUARES] = 0
        target = min(max(targets[i], -_LARGEST), _LARGEST)
        notes[_COUNT] += 1
        distance = target - notes[_MEAN]
        notes[_MEAN] += distance / notes[_COUNT]
        notes[_SQUARES] += distance * (target - notes[_MEAN])
        if notes[_DOUBTED] and notes[_COUNT] <= _LONGEST_DOUBT:
            misses[i] = math.nan


class Groups:
    def __init__(self) -> None:
        # Of the first lesson's fields, those that may be a key: a hash of the value, its run, the credit.
        self._keys: dict[str, list[int]] = {}
        self._notes = np.zeros(_NOTES)

    @property
    def memory(self) -> int:
        return 300 * len(self._keys)

    def pass_over(self, features: Features, targets: Floats, misses: Floats) -> None:
        """Sets the `misses` of groups that are in doubt to NaN."""
        if not self._notes[_COUNT]:
            self._keys = {name: [0, 0, _FIRST_CREDIT] for name in _first_names(features)}
        starts = np.zeros(len(targets), np.bool_)
        for name, (last, run, credit) in list(self._keys.items()):
            at = 0
            for value, same in groupby(_column(features, name)):
                if (hashed := zlib.crc32(ascii(value).encode())) != last and run:
                    if (credit := min(credit + (1 if run >= _LONG_RUN else -2), _MOST_CREDIT)) < 0:
                        break
                    starts[at], run = starts[at] or run >= _LONG_RUN, 0
                length = len(list(same))
                last, run, at = hashed, run + length, at + length
            self._keys[name] = [last, run, credit]
            if credit < 0:
                del self._keys[name]
        _pass_over(self._notes, starts, targets, misses)

    def state(self) -> State:
        keys = np.array(list(self._keys.values()), np.int64).reshape(-1, 3)
        return {"names": list(self._keys), "keys": keys, "notes": self._notes}

    def restore(self, state: Any) -> None:
        keys = saved_array(state, "keys", np.int64, None, 3)
        self._notes = saved_array(state, "notes", np.float64, _NOTES)
        require(len(keys) <= _MOST_FIELDS and ((keys >= 0) & (keys < 2**53)).all(), "alarms")
        require(np.isfinite(self._notes).all() and self._notes[_COUNT] >= 0, "alarms")
        self._keys = dict(zip(saved_texts(state, "names", len(keys)), keys.tolist(), strict=True))


def _first_names(features: Features) -> list[str]:
    if isinstance(features, Records):
        return [name for name in features.rows[0] if len(name) <= _LONGEST_NAME][:_MOST_FIELDS]
    return list(_POSITIONS)[: features.width] if isinstance(features, Vectors) else []


def _column(features: Features, name: str) -> list[Any]:
    """A zero loses its sign, since runs are told by equality within a batch and by the hash between them."""
    if isinstance(features, Records):
        return [row.get(name) or 0.0 for row in features.rows]
    if isinstance(features, Vectors) and (position := _POSITIONS.get(name, features.width)) < features.width:
        return list((features.values[:, position] + 0.0).tolist())
    return []
