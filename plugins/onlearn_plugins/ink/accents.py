"""What stands clear above or below a symbol: an accent, or the dot of an i or a question mark.

It has too little ink to show in the direction maps, where one writer's é is nearer to their e than to
another's é. Saved weights depend on every constant here.
"""

import math

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Integers, kernel
from onlearn_plugins.ink.strokes import stroke_start

# For each side: that there is a mark, that it has two parts, that it is a dot, and then how much ink
# runs in each orientation in its left half and in its right.
_THERE, _TWO, _DOT, _INK = range(4)
_ORIENTATIONS = 4
_SIDE = _INK + 2 * _ORIENTATIONS
WIDTH = 2 * _SIDE
# What each counts for, beside direction maps of length 1. Below, less tells symbols apart.
WEIGHTS = np.outer([1.0, 0.5], [0.6, 0.45, 0.3, *[0.45] * (_SIDE - _INK)]).ravel()

_TOP, _BOTTOM, _LEFT, _RIGHT, _LENGTH = range(5)
# A symbol of more strokes, such as most kanji, has no accent, but many parts that may or may not touch.
_MOST_IN_BODY, _MOST_PARTS = 4, 2
_PLACES = 9
# Each pair is the stretch over which a verdict turns, so that a slight change of the ink is a slight one
# here. Lengths are shares of the drawing's longer side.
# How far a stroke's middle lies above the body's top, and how near it comes to the body's ink.
_ABOVE, _CLEAR = (-0.04, 0.03), (0.03, 0.09)
# The bar of a T or a 5 may come loose too. It is long, and hardly rises or waves.
_LONG, _FLAT = (0.2, 0.35), (0.25, 0.5)
# What is wide, or lies far to one side, is a part of the symbol.
_WIDE, _ASIDE = (0.55, 0.7), (0.25, 0.4)
# Below this, a stroke is a dot.
_SMALL = (0.1, 0.22)


@kernel
def find_accents(points: Floats, ends: Integers, found: Floats) -> None:
    """Fills a row of `WIDTH` zeros. `points` must have been through `fit_unit_box`."""
    if 1 < len(ends) <= _MOST_IN_BODY + _MOST_PARTS:
        _describe_above(points, ends, found[:_SIDE])
        upside_down, bottom = points.copy(), points[:, 1].max()
        for point in upside_down:
            point[1] = bottom - point[1]
        _describe_above(upside_down, ends, found[_SIDE:])


@kernel
def _describe_above(points: Floats, ends: Integers, found: Floats) -> None:
    bounds = _bounds(points, ends)
    beliefs = _beliefs(points, ends, bounds)
    parts, body = np.flatnonzero(beliefs > 0), np.flatnonzero(beliefs == 0)
    if not 0 < len(parts) <= _MOST_PARTS or len(body) > _MOST_IN_BODY:
        return
    left, right = bounds[parts, _LEFT].min(), bounds[parts, _RIGHT].max()
    middle = (left + right) / 2
    aside = abs(middle - (bounds[body, _LEFT].min() + bounds[body, _RIGHT].max()) / 2)
    beliefs = beliefs * (1 - _ramp(right - left, _WIDE)) * (1 - _ramp(aside, _ASIDE))
    there = beliefs.max()
    if there == 0:
        return
    ink, dots = np.zeros(2 * _ORIENTATIONS), 0.0
    for stroke in parts:
        own = bounds[stroke]
        side = max(own[_BOTTOM] - own[_TOP], own[_RIGHT] - own[_LEFT])
        dots += beliefs[stroke] * (1 - _ramp(side, _SMALL)) / beliefs.sum()
        for point in range(stroke_start(ends, int(stroke)) + 1, ends[stroke]):
            _add_segment(ink, points[point - 1], points[point], middle, beliefs[stroke])
    two = beliefs.sum() - there
    # By an angle, so that a mark between a dot and a line counts no less than either.
    angle = dots * math.pi / 2
    found[_THERE], found[_TWO], found[_DOT] = there, two, there * math.sin(angle) * (1 - two)
    length = math.sqrt((ink * ink).sum())
    for at in range(len(ink) if length > 0 else 0):
        found[_INK + at] = there * math.cos(angle) * (1 - two / 2) * ink[at] / length


@kernel
def _beliefs(points: Floats, ends: Integers, bounds: Floats) -> Floats:
    """How surely each stroke stands above the body, which has all that reach into the lower half."""
    beliefs = np.zeros(len(ends))
    is_high = bounds[:, _BOTTOM] < (bounds[:, _TOP].min() + bounds[:, _BOTTOM].max()) / 2
    for stroke in np.flatnonzero(is_high):
        own = bounds[stroke]
        height, width = own[_BOTTOM] - own[_TOP], own[_RIGHT] - own[_LEFT]
        above = bounds[~is_high, _TOP].min() - (own[_TOP] + own[_BOTTOM]) / 2
        unevenness = max(height, 3 * (own[_LENGTH] - width)) / (width + 1e-9)
        beliefs[stroke] = _ramp(above, _ABOVE) * (1 - _ramp(width, _LONG) * (1 - _ramp(unevenness, _FLAT)))
    is_body = beliefs < 0.5
    for stroke in np.flatnonzero(beliefs > 0):
        beliefs[stroke] *= _ramp(_clearance(points, ends, int(stroke), is_body), _CLEAR)
    return beliefs


@kernel
def _bounds(points: Floats, ends: Integers) -> Floats:
    bounds, start = np.zeros((len(ends), 5)), 0
    for stroke, end in enumerate(ends):
        xs, ys = points[start:end, 0], points[start:end, 1]
        bounds[stroke, _TOP], bounds[stroke, _BOTTOM] = ys.min(), ys.max()
        bounds[stroke, _LEFT], bounds[stroke, _RIGHT] = xs.min(), xs.max()
        for at in range(1, len(xs)):
            bounds[stroke, _LENGTH] += math.hypot(xs[at] - xs[at - 1], ys[at] - ys[at - 1])
        start = end
    return bounds


@kernel
def _clearance(points: Floats, ends: Integers, mark: int, is_body: NDArray[np.bool_]) -> float:
    """The least distance to the body, from a few places along the stroke `mark`."""
    first, least = stroke_start(ends, mark), math.inf
    for place in np.linspace(first, ends[mark] - 1, _PLACES):
        before, after, share = points[math.floor(place)], points[math.ceil(place)], place % 1
        x, y = before[0] + share * (after[0] - before[0]), before[1] + share * (after[1] - before[1])
        for stroke in np.flatnonzero(is_body & (np.arange(len(ends)) != mark)):
            start = stroke_start(ends, int(stroke))
            for point in range(start, ends[stroke]):
                least = min(least, _squared_distance(x, y, points[max(point - 1, start)], points[point]))
    return math.sqrt(least)


@kernel
def _squared_distance(x: float, y: float, source: Floats, target: Floats) -> float:
    dx, dy, to_x, to_y = target[0] - source[0], target[1] - source[1], x - source[0], y - source[1]
    along = min(max((to_x * dx + to_y * dy) / (dx * dx + dy * dy + 1e-30), 0.0), 1.0)
    squared: float = (to_x - along * dx) ** 2 + (to_y - along * dy) ** 2
    return squared


@kernel
def _add_segment(ink: Floats, source: Floats, target: Floats, middle: float, weight: float) -> None:
    dx, dy = target[0] - source[0], target[1] - source[1]
    amount, turn = weight * math.hypot(dx, dy), math.atan2(dy, dx) / math.pi * _ORIENTATIONS
    below = math.floor(turn)
    on_left = min(max((middle - min(source[0], target[0])) / abs(dx), 0.0), 1.0) if dx else 0.5
    for orientation, share in ((below, 1 - (turn - below)), (below + 1, turn - below)):
        ink[orientation % _ORIENTATIONS] += amount * share * on_left
        ink[_ORIENTATIONS + orientation % _ORIENTATIONS] += amount * share * (1 - on_left)


@kernel
def _ramp(value: float, stretch: tuple[float, float]) -> float:
    return min(max((value - stretch[0]) / (stretch[1] - stretch[0]), 0.0), 1.0)
