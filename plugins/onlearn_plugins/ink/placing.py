"""A symbol's size and place in its writing box. Saved weights depend on every constant here."""

import numpy as np

from onlearn.sdk import Floats
from onlearn_plugins.ink.strokes import Box

# As shares of the box's height. A capital has 0.55 and a small letter 0.33. Ink with no box counts as lying
# between them, so that one model serves both, and ink that fills its box as a capital.
_LEAST, _USUAL, _MOST = 0.2, 0.45, 0.58
# What the size and the middle's height count for, beside direction maps of length 1.
_SIZE_WEIGHT, _HEIGHT_WEIGHT = 1.75, 1.3

# In the first reading: the ink's width, height and middle as shares of the box.
_FIRST_USUAL = np.array([0.3, 0.4, 0.5, 0.5])
_FIRST_WEIGHTS = np.array([1.5, 1.5, 0.1, 1.0])


def placing(points: Floats, box: Box | None) -> Floats:
    """The box's width plays no part, so pads of any shape agree."""
    if box is None:
        return np.zeros(2)
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    box_top, box_height = (0, 0, *box)[-3], box[-1]
    size = min(max(max(bottom - top, (right - left) / 2) / box_height, _LEAST), _MOST)
    middle = min(max((top / 2 + bottom / 2 - box_top) / box_height, 0.0), 1.0)
    return np.array([(size - _USUAL) * _SIZE_WEIGHT, (middle - 0.5) * _HEIGHT_WEIGHT])


def first_placing(points: Floats, box: Box) -> Floats:
    corner, sides = np.array(box[:-2] or (0, 0)), np.array(box[-2:])
    # Ink that strays far from the area counts as if it stopped half a side away.
    bounds = np.clip([points.min(axis=0), points.max(axis=0)], corner - sides / 2, corner + 1.5 * sides)
    low, high = (bounds - corner) / sides
    place: Floats = (np.concatenate([high - low, (low + high) / 2]) - _FIRST_USUAL) * _FIRST_WEIGHTS
    return place
