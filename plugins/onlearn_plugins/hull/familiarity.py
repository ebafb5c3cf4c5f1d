"""Says when a sample lies farther from all examples than lessons usually do."""

import math
from typing import Any

import numpy as np

from onlearn.sdk import Floats, State, read_array

_RECENT = 512
_USUAL = 0.985
# Those who ask are less like the teachers than the teachers are like each other.
_ALLOWANCE = 1.08
# Bounds on the squared distance that is unfamiliar, as shares of the examples' squared length. The lower
# keeps a run of very neat lessons from making every other hand strange; the upper, a run of new labels.
_AT_LEAST, _AT_MOST = 0.21, 0.35
# Where most lessons lie that far out, as in text or noise, this many times their median is the upper bound.
_PAST_MEDIAN = 1.5
# As a share of that distance. A label that comes nearer still speaks no more against the others.
_WELL_EXPLAINED = 0.25


class Familiarity:
    MEMORY = 8 * _RECENT

    def __init__(self) -> None:
        # How far the latest lessons lay from the examples before them.
        self._recent: Floats = np.zeros(0)
        self._usual, self._median = math.inf, 0.0

    def labels_like(self, distances: Floats, length: float) -> list[int]:
        """The labels that a sample may be taken for, given its distance from each."""
        if not len(distances):
            return []
        reach = self._reach(length)
        # One that another explains much better has to be nearer: a neat E is no careless 5.
        least = min(max(distances.item(distances.argmin()), _WELL_EXPLAINED * reach), reach)
        labels: list[int] = (distances <= math.cbrt(reach * reach * least)).nonzero()[0].tolist()
        return labels

    @staticmethod
    def remarks(familiar: list[list[int]]) -> dict[str, list[Any]]:
        """From each sample's `labels_like`."""
        return {"unfamiliar": [not labels for labels in familiar], "familiar": familiar}

    def _reach(self, length: float) -> float:
        at_most = max(_AT_MOST * length, _PAST_MEDIAN * self._median)
        return min(max(_ALLOWANCE * self._usual, _AT_LEAST * length), at_most)

    def note(self, distance: float) -> None:
        if distance < math.inf:
            self._take(np.append(self._recent[1 - _RECENT :], distance))

    def state(self) -> State:
        return {"recent_distances": self._recent}

    def restore(self, state: Any) -> None:
        self._take(read_array(state, "recent_distances", (None,), low=0)[-_RECENT:])

    def _take(self, recent: Floats) -> None:
        self._recent = recent
        if count := len(recent):
            ordered = np.sort(recent)
            self._usual = float(ordered[int(_USUAL * count)])
            # The first lessons are each of a new kind, and say little of how near a familiar sample comes.
            self._median = float(ordered[count // 2]) if count >= _RECENT // 2 else 0.0
