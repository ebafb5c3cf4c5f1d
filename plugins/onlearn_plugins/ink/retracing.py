"""Cuts off the end of a stroke that only goes over the stroke's own ink again.

Saved weights depend on every constant here.
"""

import math

import numpy as np

from onlearn.sdk import Floats, Integers, kernel

# Lengths are shares of the drawing's longer side. A point this near to earlier ink lies on it,
_NEAR = 0.025
# provided that the pen has moved this far since.
_SINCE = 2 * _NEAR
_STEP = 0.01
# A shorter overlap is a loop that closes, or a line that ends on another.
_SHORTEST = 0.1
# If the pen reached the old ink by a segment this many times the usual length, that was a lift unnoticed.
_LEAP = 4.0
# Bounds the work on a long tangle.
_LONGEST = 4.0


@kernel
def drop_retraced_ends(points: Floats, ends: Integers) -> int:
    """Moves the points that stay to the front, corrects `ends`, and returns how many there are."""
    start = kept = 0
    for stroke in range(len(ends)):
        count = _cut(points[start : ends[stroke]])
        for point in range(count):
            points[kept + point, 0], points[kept + point, 1] = (
                points[start + point, 0],
                points[start + point, 1],
            )
        start, kept = ends[stroke], kept + count
        ends[stroke] = kept
    return kept


@kernel
def _cut(stroke: Floats) -> int:
    """Walks back from the end in even steps, so that the sampling rate does not count."""
    along = np.zeros(len(stroke))
    for point in range(1, len(stroke)):
        dx, dy = stroke[point, 0] - stroke[point - 1, 0], stroke[point, 1] - stroke[point - 1, 1]
        along[point] = along[point - 1] + math.sqrt(dx * dx + dy * dy)
    last, back = len(stroke) - 1, 0.0
    while back < min(_LONGEST, along[-1] - _SINCE):
        place = along[-1] - back
        while along[last - 1] >= place:
            last -= 1
        share = (place - along[last - 1]) / (along[last] - along[last - 1])
        x = stroke[last - 1, 0] + share * (stroke[last, 0] - stroke[last - 1, 0])
        y = stroke[last - 1, 1] + share * (stroke[last, 1] - stroke[last - 1, 1])
        if not _is_inked(stroke, along, place - _SINCE, x, y):
            if back < _SHORTEST:
                break
            length = along[last] - along[last - 1]
            if length > _LEAP * along[-1] / (len(stroke) - 1) and share * length > _SHORTEST:
                return last
            stroke[last, 0], stroke[last, 1] = x, y
            return last + 1
        back += _STEP
    return len(stroke)


@kernel
def _is_inked(stroke: Floats, along: Floats, until: float, x: float, y: float) -> bool:
    """Whether the first `until` of the stroke's length passes near the point."""
    for point in range(1, len(stroke)):
        if along[point - 1] >= until:
            break
        length = along[point] - along[point - 1]
        if length > 0:
            dx = (stroke[point, 0] - stroke[point - 1, 0]) / length
            dy = (stroke[point, 1] - stroke[point - 1, 1]) / length
            to_x, to_y = x - stroke[point - 1, 0], y - stroke[point - 1, 1]
            foot = min(max(to_x * dx + to_y * dy, 0.0), length, until - along[point - 1])
            if (to_x - foot * dx) ** 2 + (to_y - foot * dy) ** 2 < _NEAR**2:
                return True
    return False
