"""Brings a line of writing to one size and an upright slant, on a level middle line, in reading order."""

import numpy as np

from onlearn.sdk import Floats, Integers, kernel
from onlearn_plugins.ink.strokes import stroke_start

# The unit is the ink's standard deviation about its middle line; a small letter is about 2.2 high.
_CLOSEST_POINTS = 0.25
_WIDEST_GAP = 7.0
# The middle line is followed at knots this far apart, each from the ink within this many knots.
_KNOTS_APART, _KNOTS_HEEDED = 4.0, 9
_X, _Y, _ACROSS, _DOWN, _LENGTH = range(5)


@kernel
def level(points: Floats, ends: Integers) -> None:
    """Moves the points of one line, in place."""
    settled = _settled(len(points))
    first_x, first_y, extent = points[0, 0], points[0, 1], 1e-300
    for at in range(len(points)):
        points[at, 0], points[at, 1] = points[at, 0] - first_x, points[at, 1] - first_y
        extent = max(extent, (1.0 if at < settled else 1e-6) * max(abs(points[at, 0]), abs(points[at, 1])))
    _shrink(points, 0.0, extent)
    turn = np.arctan(_slope(_pieces(points, ends, settled)))
    cosine, sine = np.cos(turn), np.sin(turn)
    for at in range(len(points)):
        x, y = points[at, 0], points[at, 1]
        points[at, 0], points[at, 1] = cosine * x + sine * y, cosine * y - sine * x
    _centre_and_scale(points, ends, settled)
    _straighten(points, _pieces(points, ends, settled))
    _centre_and_scale(points, ends, settled)
    slant = _slant(_pieces(points, ends, settled))
    for at in range(len(points)):
        points[at, 0] -= slant * points[at, 1]


@kernel
def _shrink(points: Floats, middle: float, unit: float) -> None:
    for at in range(len(points)):
        points[at, 0], points[at, 1] = points[at, 0] / unit, (points[at, 1] - middle) / unit


@kernel
def _settled(count: int) -> int:
    """How many of the points decide the level: all but the last eighth at most.

    While a pen adds points the earlier ones then stay where they are, and need not be read again.
    """
    spare = 0
    while count >> spare >= 16:
        spare += 1
    return count >> spare << spare


@kernel
def _pieces(points: Floats, ends: Integers, count: int) -> Floats:
    """The middle, extent and length of the ink that leads to each of the first `count` points."""
    pieces, stroke, start = np.zeros((count, 5)), 0, 0
    for at in range(count):
        if at == ends[stroke]:
            stroke, start = stroke + 1, at
        before = max(at - 1, start)
        across, down = points[at, 0] - points[before, 0], points[at, 1] - points[before, 1]
        pieces[at, _X], pieces[at, _Y] = points[at, 0] - across / 2, points[at, 1] - down / 2
        pieces[at, _ACROSS], pieces[at, _DOWN] = across, down
        # Dots alone still weigh something.
        pieces[at, _LENGTH] = np.sqrt(across * across + down * down) + 1e-9
    return pieces


@kernel
def _moment(pieces: Floats, first: int, second: int) -> float:
    """The covariance of two coordinates along the ink."""
    total = one = other = both = 0.0
    for piece in pieces:
        length = piece[_LENGTH]
        total, one, other = total + length, one + length * piece[first], other + length * piece[second]
        both += length * (piece[first] * piece[second] + piece[first + 2] * piece[second + 2] / 12)
    return both / total - one * other / total**2


@kernel
def _slope(pieces: Floats) -> float:
    """A short word's tall and hanging letters look like a slope, so there it is mostly not believed."""
    across, down, both = _moment(pieces, _X, _X) + 1e-12, _moment(pieces, _Y, _Y), _moment(pieces, _X, _Y)
    scatter = max(down - both**2 / across, 0)
    return min(max(both / (across + 12 * scatter), -0.6), 0.6)


@kernel
def _centre_and_scale(points: Floats, ends: Integers, settled: int) -> None:
    pieces = _pieces(points, ends, settled)
    length, travel, height, strokes = 0.0, 0.0, 0.0, 1
    for piece in pieces:
        length, travel = length + piece[_LENGTH], travel + abs(piece[_ACROSS])
        height += piece[_Y] * piece[_LENGTH]
    while ends[strokes - 1] < settled:
        strokes += 1
    width = points[:settled, 0].max() - points[:settled, 0].min()
    # Dashes and dots have no height to go by.
    dashes = travel / strokes / 6 if travel > 0.9 * length else 0.0
    dots = (_nearest_starts(points, ends[:strokes]) - 10 * length / strokes) / 5
    unit = max(np.sqrt(max(_moment(pieces, _Y, _Y), 0)), dashes, dots)
    _shrink(points, height / length, max(unit, width / 5000) if unit > 1e-7 else 1.0)


@kernel
def _nearest_starts(points: Floats, ends: Integers) -> float:
    """The least distance along the line from one stroke's start to the next's, or 0 for a single stroke."""
    least, start = np.inf, 0
    for end in ends[:-1]:
        least, start = min(least, abs(points[end, 0] - points[start, 0])), end
    return least if len(ends) > 1 else 0.0


@kernel
def _straighten(points: Floats, pieces: Floats) -> None:
    """Takes out the slow rise and fall of writing without ruled lines."""
    left = pieces[:, _X].min()
    knots = int((pieces[:, _X].max() - left) / _KNOTS_APART) + 2
    lengths, heights, middle = np.zeros(knots), np.zeros(knots), np.zeros(knots)
    for piece in pieces:
        nearest = int((piece[_X] - left) / _KNOTS_APART + 0.5)
        lengths[nearest] += piece[_LENGTH]
        heights[nearest] += piece[_LENGTH] * piece[_Y]
    for knot in range(knots):
        height, weight = 0.0, 8.0
        for other in range(max(knot - _KNOTS_HEEDED, 0), min(knot + _KNOTS_HEEDED + 1, knots)):
            share = 1 - abs(other - knot) / (_KNOTS_HEEDED + 1)
            height, weight = height + share * heights[other], weight + share * lengths[other]
        middle[knot] = height / weight
    for at in range(len(points)):
        place = min(max((points[at, 0] - left) / _KNOTS_APART, 0), knots - 1.000001)
        knot = int(place)
        points[at, 1] -= middle[knot] + (place - knot) * (middle[knot + 1] - middle[knot])


@kernel
def _slant(pieces: Floats) -> float:
    """Of the strokes that go down, which are the steadiest in any hand."""
    slant = 0.0
    for _ in range(2):
        across, down = 0.0, 4.0
        for piece in pieces:
            if abs(piece[_ACROSS] - slant * piece[_DOWN]) < 0.8 * piece[_DOWN]:
                across, down = across + piece[_ACROSS], down + piece[_DOWN]
        slant = across / down
    return slant


@kernel
def reading_order(points: Floats, ends: Integers) -> Integers:
    """The strokes as they were written, except that each goes before those that begin to the right of it."""
    order, lefts, start = np.zeros(len(ends), np.int64), np.zeros(len(ends)), 0
    for stroke, end in enumerate(ends):
        lefts[stroke] = points[start:end, 0].min()
        middle, place = (lefts[stroke] + points[start:end, 0].max()) / 2, stroke
        while place and lefts[order[place - 1]] > middle + 0.3:
            order[place] = order[place - 1]
            place -= 1
        order[place], start = stroke, end
    return order


@kernel
def _line(points: Floats, ends: Integers, lines: Integers, line: int) -> tuple[Floats, Integers, Integers]:
    """A copy of one line's points, where its strokes end among them, and their numbers on the page."""
    own, own_ends = np.zeros((len(points), 2)), np.zeros(len(ends), np.int64)
    strokes, count, taken = np.zeros(len(ends), np.int64), 0, 0
    for stroke, end in enumerate(ends):
        if lines[stroke] == line:
            for at in range(stroke_start(ends, stroke), end):
                own[count, 0], own[count, 1] = points[at, 0], points[at, 1]
                count += 1
            own_ends[taken], strokes[taken], taken = count, stroke, taken + 1
    return own[:count], own_ends[:taken], strokes[:taken]


@kernel
def lay_out(points: Floats, ends: Integers, lines: Integers) -> Floats:
    """Rows of x, y, stroke and line: the levelled lines of a page, end to end and thinned."""
    rows, count, right = np.zeros((len(points), 4)), 0, 0.0
    for line in range(lines.max() + 1):
        own, own_ends, strokes = _line(points, ends, lines, line)
        level(own, own_ends)
        shift = np.nan
        for stroke in reading_order(own, own_ends):
            ink = own[stroke_start(own_ends, stroke) : own_ends[stroke]]
            if np.isnan(shift):
                shift = right + _WIDEST_GAP - ink[0, 0]
            else:
                shift = min(shift, right + _WIDEST_GAP - ink[:, 0].min())
            for at in range(len(ink)):
                x, y = ink[at, 0] + shift, min(max(ink[at, 1], -12), 12)
                apart = (x - rows[count - 1, 0]) ** 2 + (y - rows[count - 1, 1]) ** 2
                if at == 0 or apart >= (_CLOSEST_POINTS if at < len(ink) - 1 else 0.02) ** 2:
                    rows[count, 0], rows[count, 1], rows[count, 2], rows[count, 3] = (
                        x,
                        y,
                        strokes[stroke],
                        line,
                    )
                    count, right = count + 1, max(right, x)
    return rows[:count]
