"""Finds the ink that is no part of the writing: underlines, and points that a digitiser got wrong."""

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Integers, kernel
from onlearn_plugins.ink.strokes import stroke_start

# A wrong point lies this many times farther from its neighbours than the rest of its stroke is long.
_JUMP = 6.0
# An underline is so many times longer than the other strokes are high, and than it is high itself.
_LONG, _FLAT = 4.0, 3.5


@kernel
def writing_in(points: Floats, ends: Integers) -> NDArray[np.bool_]:
    """Whether each point is part of it. Some always are."""
    kept, extents, start = np.ones(len(points), np.bool_), np.zeros((len(ends), 3)), 0
    for stroke, end in enumerate(ends):
        own = points[start:end]
        length, farthest, jump = 0.0, 0, 0.0
        for at in range(len(own)):
            before, after = _apart(own, at, at - 1), _apart(own, at, at + 1)
            length += before if at else 0.0
            if min(before, after) > jump:
                farthest, jump = at, min(before, after)
        rest = length - jump * (2 if 0 < farthest < len(own) - 1 else 1)
        # A stroke of few points may well have one long side, and a pen that rests has many at one place.
        if (
            len(own) > 5
            and jump > _JUMP * rest
            and jump > _JUMP * _half_height_without(points, start + farthest)
        ):
            kept[start + farthest] = False
        extents[stroke, 0], extents[stroke, 1] = np.ptp(own[:, 0]), np.ptp(own[:, 1])
        extents[stroke, 2], start = length * kept[start + farthest], end
    is_flat = (extents[:, 0] > _FLAT * extents[:, 1]) & (extents[:, 0] > 0.85 * extents[:, 2])
    heights = extents[:, 1] * ~is_flat * (extents[:, 2] > 0)
    # The mean height of the others, in which dots hardly count.
    height = (heights * heights).sum() / heights.sum()
    for stroke, end in enumerate(ends):
        if is_flat[stroke] and extents[stroke, 0] > _LONG * height and extents[stroke, 2] > 0:
            kept[stroke_start(ends, stroke) : end] = False
    return kept


@kernel
def _apart(stroke: Floats, one: int, other: int) -> float:
    if not 0 <= other < len(stroke):
        return np.inf if len(stroke) > 1 else 0.0
    distance: float = np.sqrt(
        (stroke[one, 0] - stroke[other, 0]) ** 2 + (stroke[one, 1] - stroke[other, 1]) ** 2
    )
    return distance


@kernel
def _half_height_without(points: Floats, left_out: int) -> float:
    top, bottom = np.inf, -np.inf
    for at in range(len(points)):
        if at != left_out:
            top, bottom = min(top, points[at, 1]), max(bottom, points[at, 1])
    return (bottom - top) / 2
