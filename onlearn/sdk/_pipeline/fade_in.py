"""Fades a new field in, so that one which soon vanishes again does not disturb what was learned.

It goes by a field's age and not by its count, so a rare field is not held back for long. And it goes
by the oldest field of the same sample, so a young model, or a sample of new fields only, learns at once.
"""

from typing import Any

import numpy as np

from onlearn.sdk._pipeline.scaling import Standardised
from onlearn.sdk.compiling import kernel
from onlearn.sdk.features import Entries, Floats, Sparse
from onlearn.sdk.learner import State
from onlearn.sdk.state import read_array
from onlearn.sdk.table import Table

# The age, in lessons, at which a field counts in full.
_MATURE = 200.0
# A category that is new to a mature field may be an id, which would take a step's share and never return.
_FIRST_SIGHT = 0.7
_NO_GAINS = np.zeros(0)


@kernel
def _age(births: Floats, column: int, now: float) -> float:
    """0 for a column that has had no lesson."""
    return now - births[column] if column < len(births) and births[column] > 0 else 0.0


@kernel
def _fade(births: Floats, width: int, lessons: Floats, entries: Entries, learn: bool, gains: Floats) -> None:
    offsets, columns, values, fields = entries
    if learn and 0 < width <= offsets[-1] - offsets[0]:
        mature = 0
        while mature < width and _age(births, mature, lessons[0] + 1) >= _MATURE:
            mature += 1
        # Then there is nothing to fade, as with a table whose columns stay the same.
        if mature == width:
            lessons[0] += len(offsets) - 1
            return
    for sample in range(len(offsets) - 1):
        now, oldest = lessons[0] + 1, 0.0
        for entry in range(offsets[sample], offsets[sample + 1]):
            # A question has no entry for a new category, and must be faded just as its lesson would be.
            if _age(births, columns[entry], now) > 0:
                oldest = max(oldest, _age(births, fields[entry], now))
        full = min(oldest, _MATURE)
        for entry in range(offsets[sample], offsets[sample + 1]):
            age = _age(births, fields[entry], now)
            if age < full:
                values[entry] *= (age + 1) / (full + 1)
                if len(gains):
                    gains[entry] *= (age + 1) / (full + 1)
            elif age >= _MATURE and _age(births, columns[entry], now) == 0:
                # Words come several to a field, and most of them are rare.
                after_word = entry > offsets[sample] and fields[entry - 1] == fields[entry]
                before_word = entry + 1 < offsets[sample + 1] and fields[entry + 1] == fields[entry]
                if not (after_word or before_word):
                    values[entry] *= _FIRST_SIGHT
        if learn:
            lessons[0] = now
            for entry in range(offsets[sample], offsets[sample + 1]):
                for column in (columns[entry], fields[entry]):
                    if births[column] == 0:
                        births[column] = now


class FadeIn:
    """Knows each column's first lesson, counted from 1."""

    def __init__(self) -> None:
        self._births = Table(1)
        self._lessons = np.zeros(1)

    def apply(self, features: Sparse, width: int, *, learn: bool) -> None:
        """Changes the values in place."""
        births = self._births.grow_to(width)
        gains = features.gains if isinstance(features, Standardised) else _NO_GAINS
        _fade(births, width, self._lessons, features.entries, learn, gains)

    def state(self) -> State:
        return {"births": self._births.state(), "lessons": self._lessons}

    def restore(self, state: Any, width: int) -> None:
        self._lessons = read_array(state, "lessons", (1,), low=0, high=2.0**53)
        self._births.grow_to(width)[:width] = read_array(
            state, "births", (width,), low=0, high=self._lessons[0]
        )

    @staticmethod
    def memory(width: int) -> int:
        return Table.memory(width)
