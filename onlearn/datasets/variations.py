"""Varies a designed way of writing a symbol, as different hands would.

A form is points `x,y` through which a smooth curve runs. `;` after a point makes it a corner, and `|`
lifts the pen. Capitals reach from y = 0 to the baseline at 10, small letters from 4, and tails to 14.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from random import Random

Point = tuple[float, float]
Drawing = list[list[Point]]

# The side of the square writing area, and where y = 0 lies in it.
_AREA, _TOP = 18.0, 3.0
_STEPS = 4
_JOINED = 0.1


def variations(form: str, count: int, may_join: bool = True) -> Iterator[Drawing]:
    """The form as designed, and then varied; always the same ones, in a writing area of 1 by 1."""
    strokes = [read_stroke(stroke) for stroke in form.split("|")]
    across = [x for stroke in strokes for (x, _), _ in stroke]
    middle = (min(across) + max(across)) / 2
    for number in range(count):
        hand = _Hand(Random(f"{form} {number}"), carelessness=min(number, 1))
        drawing = [
            _curve([(hand.place(x - middle, y), corner) for (x, y), corner in stroke]) for stroke in strokes
        ]
        yield [[point for stroke in drawing for point in stroke]] if hand.joins and may_join else drawing


def read_stroke(stroke: str) -> list[tuple[Point, bool]]:
    points = ((point.rstrip(";").split(","), point.endswith(";")) for point in stroke.split())
    return [((float(x), float(y)), corner) for (x, y), corner in points]


class _Hand:
    def __init__(self, random: Random, carelessness: float) -> None:
        self._random, self._carelessness = random, carelessness
        self.joins = random.random() < _JOINED * carelessness
        self._size, self._width = math.exp(self._error(0.1)), math.exp(self._error(0.2))
        self._slant, self._rise = self._error(0.2) + 0.08 * carelessness, self._error(0.12)
        self._waist, self._taper, self._bow = self._error(0.9), self._error(0.15), self._error(0.5)

    def place(self, x: float, y: float) -> Point:
        """Takes `x` from the symbol's middle."""
        x, y = x + self._error(0.3), y + self._error(0.3)
        swell = math.sin(math.pi * y / 10)
        x = x * self._width * (1 + self._taper * (y - 5) / 5) + self._bow * swell
        x, y = x - self._slant * (y - 5), y + self._waist * swell - self._rise * x
        return 0.5 + self._size * x / _AREA, (_TOP + 10 + self._size * (y - 10)) / _AREA

    def _error(self, deviation: float) -> float:
        # From `random()` alone, whose numbers are the same in every version of Python.
        return self._carelessness * deviation * 2 * (sum(self._random.random() for _ in range(3)) - 1.5)


def _curve(points: list[tuple[Point, bool]]) -> list[Point]:
    """A Catmull-Rom spline, begun anew at each corner."""
    places = [complex(*point) for point, _ in points]
    corners = [0, *(at for at, (_, corner) in enumerate(points[:-1]) if corner and at), len(points) - 1]
    curve = [places[0]]
    for first, last in pairwise(corners):
        for at in range(first, last):
            before, start, end, after = (places[min(max(at + step, first), last)] for step in range(-1, 3))
            for step in range(1, _STEPS + 1):
                t = step / _STEPS
                bend = ((end - before) / 2 - (end - start)) * (1 - t) - (
                    (after - start) / 2 - (end - start)
                ) * t
                curve.append(start + (end - start) * t + bend * t * (1 - t))
    return [(place.real, place.imag) for place in curve]
