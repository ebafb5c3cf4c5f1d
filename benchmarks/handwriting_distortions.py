"""Other ways to draw the same thing, and drawings of nothing."""

import math
from collections.abc import Callable
from random import Random

Drawing = list[list[list[float]]]


def _reordered(drawing: Drawing) -> Drawing:
    return drawing[1:] + drawing[:1]


def _thinned(drawing: Drawing) -> Drawing:
    return [stroke[::2] for stroke in drawing]


def _retraced(drawing: Drawing) -> Drawing:
    """The pen goes back over the last third of each stroke."""
    return [stroke + stroke[::-1][1 : 1 + len(stroke) // 3] for stroke in drawing]


# Each with the points of accuracy that it may cost.
DISTORTIONS: dict[str, tuple[Callable[[Drawing], Drawing], float]] = {
    "drawn backwards": (lambda drawing: [stroke[::-1] for stroke in drawing[::-1]], 2),
    "each stroke reversed": (lambda drawing: [stroke[::-1] for stroke in drawing], 2),
    "strokes reordered": (_reordered, 2),
    "strokes joined": (lambda drawing: [[point for stroke in drawing for point in stroke]], 2),
    "every other point": (_thinned, 2),
    "last third retraced": (_retraced, 5),
}


def _zigzag(random: Random, fewest: int, most: int) -> Drawing:
    return [[[random.random(), random.random()] for _ in range(random.randint(fewest, most))]]


def _walk(random: Random, turning: float) -> list[list[float]]:
    x, y, heading = random.uniform(0, 10), random.uniform(0, 10), random.uniform(0, math.tau)
    stroke = []
    for _ in range(random.randint(30, 80)):
        heading += random.gauss(0, turning)
        x, y = x + math.cos(heading), y + math.sin(heading)
        stroke.append([x, y])
    return stroke


SCRIBBLES: dict[str, Callable[[Random], Drawing]] = {
    "lines between random points": lambda random: _zigzag(random, 8, 30),
    "dense tangles": lambda random: _zigzag(random, 50, 500),
    "random walks": lambda random: [_walk(random, turning=math.tau)],
    "wandering curves": lambda random: [_walk(random, turning=0.6) for _ in range(random.randint(1, 3))],
}
