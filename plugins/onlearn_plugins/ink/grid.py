"""The `ink_grid` extractor."""

import math
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Floats, Integers, Vectors, kernel
from onlearn_plugins.ink.base import InkExtractor
from onlearn_plugins.ink.strokes import read_strokes

# In cells. Rounding must not decide whether a segment that grazes a cell crosses it.
_GRAZE = 1e-9


@kernel
def _count_crossings(points: Floats, ends: Integers, counts: Floats) -> None:
    """`points` are in cells. A stroke that never moves counts once, where it is."""
    start = 0
    for end in ends:
        moved = False
        for point in range(start + 1, end):
            if points[point, 0] != points[point - 1, 0] or points[point, 1] != points[point - 1, 1]:
                _cross(points[point - 1], points[point], counts)
                moved = True
        if not moved:
            _cross(points[start], points[start], counts)
        start = end


@kernel
def _cross(source: Floats, target: Floats, counts: Floats) -> None:
    top, bottom = min(source[1], target[1]), max(source[1], target[1])
    first_row, last_row = _cells(top, bottom, counts.shape[0])
    for row in range(first_row, last_row + 1):
        enters, leaves = source[0], target[0]
        if last_row > first_row:
            slope = (target[0] - source[0]) / (target[1] - source[1])
            enters = source[0] + slope * (max(top, row) - source[1])
            leaves = source[0] + slope * (min(bottom, row + 1) - source[1])
        first, last = _cells(min(enters, leaves), max(enters, leaves), counts.shape[1])
        for column in range(first, last + 1):
            counts[row, column] += 1


@kernel
def _cells(low: float, high: float, count: int) -> tuple[int, int]:
    first = min(max(math.floor(low + _GRAZE), 0), count - 1)
    return first, min(max(math.floor(high - _GRAZE), first), count - 1)


class InkGrid(InkExtractor):
    """How many segments of a drawing cross each cell of a grid laid over it.

    It takes the samples of `ink`. The grid is stretched over the drawing's bounding box, and read a row
    at a time from the top. A segment joins two successive points, so the counts grow with the sampling
    rate; `ink` is the better choice where pens differ.
    """

    name = "ink_grid"
    recommends = ("knn", "nearest_hull")

    class Settings(sdk.Settings, frozen=True):
        rows: Annotated[int, Meta(ge=1, le=64, description="The grid's rows.")] = 7
        columns: Annotated[int, Meta(ge=1, le=64, description="The grid's columns.")] = 5

    def extract(self, x: Any) -> Vectors:
        points, ends = read_strokes(x)
        # Halved first, since the difference of two finite numbers may be infinite.
        points = points / 2 - points.min(axis=0) / 2
        sides = points.max(axis=0)
        shares = np.divide(points, sides, out=np.full_like(points, 0.5), where=sides > 0)
        counts = np.zeros((self.settings.rows, self.settings.columns))
        _count_crossings(shares * counts.shape[::-1], ends, counts)
        return Vectors(counts.reshape(1, -1))
