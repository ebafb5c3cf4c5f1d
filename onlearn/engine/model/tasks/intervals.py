"""Intervals for values, from the model's own recent errors: conformal prediction (Vovk and others, 2005).

Each error is kept in units of what was usual just before it. When errors grow or shrink, the unit follows
within some dozens of lessons, while their shape, which takes many more to learn, still holds.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onlearn.engine.model.saved import require, saved_array
from onlearn.sdk import Floats, State, kernel

_KEPT = 1000
# The errors so far, their usual size, the wild and the tiny ones in a row, and whether a target may have been
# negative.
_TURNS, _USUAL, _WILD_RUN, _TINY_RUN, _HAS_NEGATIVES, _NOTES = range(6)
_PACE, _WILD = 0.02, 10.0
_LARGEST = 1e140


@kernel
def _keep(notes: Floats, kept: Floats, errors: Floats) -> None:
    for error in errors:
        if math.isnan(error):
            continue
        size, usual = min(abs(error), _LARGEST), notes[_USUAL]
        # A unit that one huge error has set would fade so slowly as to fill the shape with tiny ones.
        notes[_TINY_RUN] = notes[_TINY_RUN] + 1 if 0 < _WILD * size < usual else 0
        if notes[_TINY_RUN] >= 5:
            notes[_USUAL] = math.sqrt(usual) * math.sqrt(size)
            continue
        if usual > 0 or size == 0:
            kept[int(notes[_TURNS]) % _KEPT] = (
                math.copysign(min(size / usual, 1e6), error) if usual > 0 else 0.0
            )
            notes[_TURNS] += 1
        pace = max(_PACE, 2 / (notes[_TURNS] + 2))
        # One wild error is a slip, and three in a row are a change.
        notes[_WILD_RUN] = notes[_WILD_RUN] + 1 if size > _WILD * usual else 0
        notes[_USUAL] += (
            (min(size, _WILD * usual) if usual and notes[_WILD_RUN] < 3 else size) - usual
        ) * pace


def spreads_in(remarks: Mapping[str, Sequence[Any]], count: int) -> Floats | None:
    """The errors that a learner expects of its answers, if it says. NaN where it does not know."""
    if len(given := remarks.get("spread", ())) != count:
        return None
    return np.array([each if type(each) is float and each > 0 else math.nan for each in given])


class RecentErrors:
    memory = 8 * (_KEPT + _NOTES)

    def __init__(self) -> None:
        self._notes, self._kept = np.zeros(_NOTES), np.zeros(_KEPT)

    def add(self, targets: Floats, guesses: Floats, spreads: Floats | None) -> None:
        self._notes[_HAS_NEGATIVES] = self._notes[_HAS_NEGATIVES] or targets.min() < 0
        errors = targets.clip(-_LARGEST, _LARGEST) - guesses.clip(-_LARGEST, _LARGEST)
        _keep(self._notes, self._kept, errors if spreads is None else errors / spreads.clip(1 / _LARGEST))

    def around(
        self, values: Floats, spreads: Floats | None, coverage: float
    ) -> list[tuple[float, float] | None]:
        """None while too few errors are known to leave the rest out on either side."""
        known = np.sort(self._kept[: int(min(self._notes[_TURNS], _KEPT))])
        place = (len(known) + 1) * (1 - coverage) / 2 - 1
        if place < -1e-9:
            return [None] * len(values)
        below, above = np.interp([place, len(known) - 1 - place], np.arange(len(known)), known)
        units = self._notes[_USUAL] * (1.0 if spreads is None else spreads.clip(None, _LARGEST))
        lows, highs = values + min(below, 0) * units, values + max(above, 0) * units
        if not self._notes[_HAS_NEGATIVES]:
            lows = np.maximum(lows, np.minimum(values, 0))
        pairs = zip(lows.tolist(), highs.tolist(), strict=True)
        return [(low, high) if math.isfinite(high - low) else None for low, high in pairs]

    def state(self) -> State:
        return {"notes": self._notes, "kept": self._kept}

    def restore(self, state: Any) -> None:
        """A snapshot from before there were intervals has none."""
        if state is None:
            self._notes[_HAS_NEGATIVES] = 1
            return
        self._notes = saved_array(state, "notes", np.float64, _NOTES)
        self._kept = saved_array(state, "kept", np.float64, _KEPT)
        require(
            (self._notes >= 0).all() and self._notes[_TURNS] < 2**53 and np.isfinite(self._kept).all(),
            "errors",
        )
