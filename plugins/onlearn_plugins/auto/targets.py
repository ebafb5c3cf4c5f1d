"""The scale of regression targets. It comes from the window's own lessons, and changes only in a review."""

from typing import Any

import numpy as np

from onlearn.sdk import Floats, Integers, State, Table, read_array

# In deviations: how far out a target is believed.
FURTHEST_TARGET = 8.0
_LARGEST = 1e50
# One target in this many may be wild, and one of any three.
_WILD = 200


class Targets:
    def __init__(self) -> None:
        # In the window's order.
        self._raw = Table(1)
        self._scale = np.zeros(2)

    def keep(self, targets: Floats, places: Integers, kept: int) -> None:
        if len(targets):
            # Of two in one place, numpy stores the later.
            self._raw.grow_to(kept)[places] = np.minimum(np.maximum(targets, -_LARGEST), _LARGEST)

    def undo(self, answers: Floats) -> Floats:
        centre, spread = self._scale.tolist()
        values: Floats = answers * spread + centre
        return values

    def review(self) -> tuple[Floats, float, float]:
        """The kept targets on a new scale, and the factor and shift that lead there from the old one."""
        raw, (old_centre, old_spread) = self._raw.state(), self._scale.tolist()
        count = len(raw)
        middle = np.partition(raw, count // 2)[count // 2]
        tame = count - 1 - (count >= 3) - count // _WILD
        reach = np.partition(np.abs(raw - middle), tame)[tame]
        distances = np.minimum(np.maximum(raw - middle, -reach), reach)
        self._scale[:] = middle + distances.mean(), distances.std()
        centre, gain = float(self._scale[0]), 1 / max(float(self._scale[1]), 1 / _LARGEST)
        return self.standard(raw), old_spread * gain, (old_centre - centre) * gain

    def standard(self, targets: Floats) -> Floats:
        centre, spread = self._scale.tolist()
        if spread < 1 / _LARGEST:
            return np.zeros(len(targets))
        targets = np.minimum(np.maximum(targets, -_LARGEST), _LARGEST)
        return np.minimum(np.maximum((targets - centre) / spread, -FURTHEST_TARGET), FURTHEST_TARGET)

    def state(self) -> State:
        return {"raw": self._raw.state(), "scale": self._scale}

    def restore(self, state: Any, kept: int) -> None:
        self._raw.grow_to(kept)[:kept] = read_array(state, "raw", (kept,), low=-_LARGEST, high=_LARGEST)
        self._scale = read_array(state, "scale", (2,), low=-3 * _LARGEST, high=3 * _LARGEST)

    def memory(self, kept: int) -> int:
        return Table.memory(kept) + self._scale.nbytes
