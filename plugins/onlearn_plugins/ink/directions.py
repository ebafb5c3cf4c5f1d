"""Direction maps: how much ink runs which way, in each cell of a grid over the drawing.

Saved weights depend on every constant here.
"""

import math

import numpy as np

from onlearn.sdk import Floats, Integers, kernel

GRID = 8
DIRECTIONS = 8
CELLS = GRID * GRID
# Where the three blocks end: ink by direction, ink by orientation, and the ends of strokes.
DIRECTED = DIRECTIONS * CELLS
UNDIRECTED = DIRECTED + DIRECTED // 2
WIDTH = UNDIRECTED + CELLS

_LEAST_STEP = 0.05
_PIECE = 0.04
_BLUR = 0.075
# Ink beyond this adds under 1e-12 to any cell. Skipping it bounds the work of a long move.
_REACH = 1.0
_PEN_UP = 0.5
_ENDS_SHARE = 0.3


@kernel
def direction_maps(points: Floats, ends: Integers, forwards: Floats, backwards: Floats) -> None:
    """Fills two rows of `WIDTH` zeros, for the ink as drawn and as if drawn backwards.

    `points` must have been through `fit_unit_box`, and are used up.
    """
    _normalise(points, ends)
    down = np.zeros((DIRECTIONS, CELLS))
    up = np.zeros((DIRECTIONS, CELLS))
    tips = np.zeros((1, CELLS))
    bells = np.empty((2, GRID))
    start = 0
    for end in ends:
        if start > 0:
            _add_segment(up, points[start - 1], points[start], bells)
        kept = start
        for point in range(start + 1, end):
            step = math.hypot(points[point, 0] - points[kept, 0], points[point, 1] - points[kept, 1])
            if step >= _LEAST_STEP or point == end - 1:
                _add_segment(down, points[kept], points[point], bells)
                kept = point
        for point in (start, end - 1):
            if _blur(points[point, 0], points[point, 1], bells):
                _spread(tips[0], bells, 1.0)
        start = end

    half = DIRECTIONS // 2
    for cell in range(CELLS):
        for direction in range(DIRECTIONS):
            forwards[direction * CELLS + cell] = down[direction, cell] + _PEN_UP * up[direction, cell]
            forwards[DIRECTED + direction % half * CELLS + cell] += down[direction, cell]
        forwards[UNDIRECTED + cell] = tips[0, cell]
    _finish_block(forwards[:DIRECTED], 1.0)
    _finish_block(forwards[DIRECTED:UNDIRECTED], 1.0)
    _finish_block(forwards[UNDIRECTED:], _ENDS_SHARE)
    for at in range(WIDTH):
        backwards[at] = forwards[(at + half * CELLS) % DIRECTED if at < DIRECTED else at]


@kernel
def fit_unit_box(points: Floats) -> None:
    """Makes the longer side 1, so that no square overflows or vanishes, whatever the canvas."""
    side = 0.0
    for axis in range(2):
        low = points[:, axis].min()
        for point in range(len(points)):
            # Halved first, since the difference of two finite numbers may be infinite.
            points[point, axis] = points[point, axis] / 2 - low / 2
            side = max(side, points[point, axis])
    if side > 0:
        for point in range(len(points)):
            points[point, 0] /= side
            points[point, 1] /= side


@kernel
def _normalise(points: Floats, ends: Integers) -> None:
    """Centres the ink and scales it by its spread, widening a narrow drawing only part of the way."""
    x, x_spread = _moments(points, ends, 0)
    y, y_spread = _moments(points, ends, 1)
    size = max(x_spread, y_spread, 1 / 20)
    width = 4 * size * math.sqrt(max(x_spread / size, 0.1))
    height = 4 * size * math.sqrt(max(y_spread / size, 0.1))
    for point in range(len(points)):
        points[point, 0] = (points[point, 0] - x) / width
        points[point, 1] = (points[point, 1] - y) / height


@kernel
def _moments(points: Floats, ends: Integers, axis: int) -> tuple[float, float]:
    """Mean and deviation along the line itself, so that the sampling rate does not count."""
    total = first = second = 0.0
    start = 0
    for end in ends:
        for point in range(start + 1, end):
            length = math.hypot(
                points[point, 0] - points[point - 1, 0], points[point, 1] - points[point - 1, 1]
            )
            extent = points[point, axis] - points[point - 1, axis]
            middle = points[point, axis] - extent / 2
            total += length
            first += length * middle
            second += length * (middle * middle + extent * extent / 12)
        start = end
    if total == 0:
        for point in range(len(points)):
            total += 1
            first += points[point, axis]
            second += points[point, axis] ** 2
    mean = first / total
    return mean, math.sqrt(max(second / total - mean * mean, 0.0))


@kernel
def _add_segment(planes: Floats, source: Floats, target: Floats, bells: Floats) -> None:
    dx, dy = target[0] - source[0], target[1] - source[1]
    length = math.hypot(dx, dy)
    pieces = math.ceil(length / _PIECE)
    turn = math.atan2(dy, dx) / (2 * math.pi) * DIRECTIONS
    below = math.floor(turn)
    share = turn - below
    for piece in range(pieces):
        along = (piece + 0.5) / pieces
        if _blur(source[0] + along * dx, source[1] + along * dy, bells):
            _spread(planes[below % DIRECTIONS], bells, (1 - share) * length / pieces)
            _spread(planes[(below + 1) % DIRECTIONS], bells, share * length / pieces)


@kernel
def _blur(x: float, y: float, bells: Floats) -> bool:
    """Puts a Gaussian's factor for each column and each row in `bells`, if the point is within reach."""
    if abs(x) > _REACH or abs(y) > _REACH:
        return False
    for line in range(GRID):
        centre = (line + 0.5) / GRID - 0.5
        bells[0, line] = math.exp(-((x - centre) ** 2) / (2 * _BLUR**2))
        bells[1, line] = math.exp(-((y - centre) ** 2) / (2 * _BLUR**2))
    return True


@kernel
def _spread(plane: Floats, bells: Floats, amount: float) -> None:
    for row in range(GRID):
        in_row = amount * bells[1, row]
        for column in range(GRID):
            plane[row * GRID + column] += in_row * bells[0, column]


@kernel
def _finish_block(block: Floats, share: float) -> None:
    """Takes square roots, and scales them so that the three blocks together have unit length."""
    total = block.sum()
    if total > 0:
        for at in range(len(block)):
            block[at] = math.sqrt(block[at] / total * share / (2 + _ENDS_SHARE))
