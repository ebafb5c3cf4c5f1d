"""Draws ink in a terminal, with the dots of Braille characters."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

_COLUMNS = 76
_BLANK = 0x2800
# What each of a character's dots, four down and two across, adds to its code.
_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])


def picture(strokes: Sequence[ArrayLike]) -> str:
    """Of a line of writing, which is wider than it is high."""
    paths = [np.asarray(stroke, float) for stroke in strokes]
    points = np.concatenate(
        [*paths, *(np.linspace(path[:-1], path[1:], 20).reshape(-1, 2) for path in paths)]
    )
    points -= points.min(axis=0)
    x, y = np.rint(points * (2 * _COLUMNS - 1) / points[:, 0].max()).astype(int).T
    codes = np.full((y.max() // 4 + 1, _COLUMNS), _BLANK)
    np.bitwise_or.at(codes, (y // 4, x // 2), _DOTS[y % 4, x % 2])
    return "\n".join("  " + "".join(map(chr, row)) for row in codes)
