"""Generates pen strokes: digits as a careless hand might write them."""

import math
from itertools import pairwise
from random import Random

Stroke = list[list[float]]

# Each digit's strokes, as corners on a grid 6 wide and 10 high, y downwards.
_DIGITS = {
    "0": [[(3, 0), (0, 2), (0, 8), (3, 10), (6, 8), (6, 2), (3, 0)]],
    "1": [[(1, 3), (4, 0), (4, 10)]],
    "2": [[(0, 2), (3, 0), (6, 2), (5, 5), (0, 10), (6, 10)]],
    "3": [[(0, 1), (4, 0), (6, 2), (2, 5), (6, 7), (4, 10), (0, 9)]],
    "4": [[(3, 0), (0, 7), (6, 7)], [(4, 3), (4, 10)]],
    "5": [[(1, 0), (0, 5), (4, 4), (6, 7), (4, 10), (0, 9)], [(1, 0), (6, 0)]],
    "6": [[(5, 0), (1, 3), (0, 8), (3, 10), (6, 8), (4, 5), (0, 7)]],
    "7": [[(0, 0), (6, 0), (2, 10)]],
    "8": [[(5, 1), (3, 0), (0, 2), (6, 8), (3, 10), (0, 8), (6, 2), (5, 1)]],
    "9": [[(6, 2), (3, 0), (0, 2), (2, 5), (6, 3), (5, 10), (1, 9)]],
}


def drawing(random: Random) -> tuple[list[Stroke], str]:
    digit = random.choice(list(_DIGITS))
    size, width, slant = random.uniform(5, 30), random.uniform(0.7, 1.3), random.gauss(0, 0.2)
    turn = random.gauss(0, 0.12)

    def place(x: float, y: float) -> list[float]:
        x, y = width * (x + random.gauss(0, 0.7)) + slant * y, y + random.gauss(0, 0.7)
        return [
            size * (x * math.cos(turn) - y * math.sin(turn)),
            size * (x * math.sin(turn) + y * math.cos(turn)),
        ]

    return [_rounded([place(x, y) for x, y in corners]) for corners in _DIGITS[digit]], digit


def _rounded(stroke: Stroke) -> Stroke:
    """Cuts every corner, as a moving pen does."""
    inner = [
        [ax + share * (bx - ax), ay + share * (by - ay)]
        for (ax, ay), (bx, by) in pairwise(stroke)
        for share in (0.25, 0.75)
    ]
    return [stroke[0], *inner, stroke[-1]]
