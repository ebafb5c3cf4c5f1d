"""Notices lessons that are sorted by value. Each lies beyond those before it, so its error is no drift."""

import math
from typing import Any

import numpy as np

from onlearn.engine.model.saved import require, saved_array
from onlearn.sdk import Floats, State, kernel

# Each direction has a credit, to which a step that way adds 1. A jump back to a new block must not empty it.
_MOST_CREDIT, _STEP_BACK, _SORTED = 12.0, 3.0, 5.0
_LAST, _RISING, _FALLING = range(3)


@kernel
def _pass_over(notes: Floats, targets: Floats, misses: Floats) -> None:
    for i in range(len(targets)):
        if math.isnan(targets[i]):
            continue
        if targets[i] != notes[_LAST]:
            gaining, losing = (_RISING, _FALLING) if targets[i] > notes[_LAST] else (_FALLING, _RISING)
            notes[gaining] = min(notes[gaining] + 1, _MOST_CREDIT)
            notes[losing] = max(notes[losing] - _STEP_BACK, 0.0)
        notes[_LAST] = targets[i]
        if max(notes[_RISING], notes[_FALLING]) >= _SORTED:
            misses[i] = math.nan


class SortedValues:
    memory = 24

    def __init__(self) -> None:
        self._notes = np.array([0.0, _MOST_CREDIT, _MOST_CREDIT])

    def pass_over(self, targets: Floats, misses: Floats) -> None:
        """Sets the `misses` of sorted lessons to NaN."""
        _pass_over(self._notes, targets, misses)

    def state(self) -> State:
        return {"notes": self._notes}

    def restore(self, state: Any) -> None:
        self._notes = saved_array(state, "notes", np.float64, 3)
        credits = self._notes[_RISING:]
        require(((credits >= 0) & (credits <= _MOST_CREDIT)).all(), "alarms")
