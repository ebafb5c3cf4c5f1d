"""Turns distances into probabilities: each label's is a power of its distance, so the unit does not count.

The SDK's calibration learns from every lesson, and so would carry one user's private lessons into
everybody's probabilities. This one is told only of shared lessons.
"""

import math
from typing import Any

import numpy as np

from onlearn.sdk import Floats, State, kernel, read_array

_FIRST, _LEAST, _MOST = 10.0, 2.0, 16.0
_RATE = 0.005
# A single confident mistake may pull this many nats, and no more.
_PULL = 4.0


@kernel
def _weigh(row: Floats, power: float, target: int) -> float:
    """Overwrites distances with probabilities. Returns the log loss's slope in the power's logarithm."""
    least = row.min()
    if least == math.inf:
        row[:] = 1 / len(row)
        return 0.0
    behind = power * math.log(row[target] / least) if target >= 0 else math.inf
    total = expected = 0.0
    for label in range(len(row)):
        if row[label] < math.inf:
            gap = power * math.log(row[label] / least)
            # Far labels keep their order, for `among`, where the plain power would vanish.
            row[label] = math.exp(-min(gap, 600 + math.log1p(gap)))
            total += row[label]
            expected += row[label] * gap
        else:
            row[label] = 0.0
    for label in range(len(row)):
        row[label] /= total
    return behind - expected / total if behind < math.inf else 0.0


class Confidence:
    def __init__(self) -> None:
        self._power = _FIRST

    def weigh(self, row: Floats, target: int = -1) -> None:
        """Overwrites a sample's distances with probabilities, and then learns from `target` if given."""
        slope = min(max(_weigh(row, self._power, target), -_PULL), _PULL)
        if slope:
            self._power = min(max(self._power * math.exp(-_RATE * slope), _LEAST), _MOST)

    def state(self) -> State:
        return {"power": np.array([self._power])}

    def restore(self, state: Any) -> None:
        self._power = float(read_array(state, "power", (1,), low=_LEAST, high=_MOST)[0])
