"""Says when a sample lies farther from all examples than lessons usually do."""

import math
from typing import Any

import numpy as np

from onlearn.sdk import Floats, State, read_array

_RECENT = 512
_USUAL = 0.985
# Bounds on the squared distance that is unfamiliar, as shares of the examples' squared length. The lower
# keeps a run of very neat lessons from making every other hand strange; the upper serves a young model.
_AT_LEAST, _AT_MOST = 0.15, 0.4


class Familiarity:
    MEMORY = 8 * _RECENT

    def __init__(self) -> None:
        # How far the latest lessons lay from the examples before them.
        self._recent: Floats = np.zeros(0)
        self._usual = math.inf

    def is_unfamiliar(self, distance: float, length: float) -> bool:
        return distance > min(max(self._usual, _AT_LEAST * length), _AT_MOST * length)

    def note(self, distance: float) -> None:
        if distance < math.inf:
            self._take(np.append(self._recent[1 - _RECENT :], distance))

    def state(self) -> State:
        return {"recent_distances": self._recent}

    def restore(self, state: Any) -> None:
        self._take(read_array(state, "recent_distances", (None,), low=0)[-_RECENT:])

    def _take(self, recent: Floats) -> None:
        self._recent, rank = recent, int(_USUAL * len(recent))
        self._usual = float(np.partition(recent, rank)[rank]) if len(recent) else math.inf
