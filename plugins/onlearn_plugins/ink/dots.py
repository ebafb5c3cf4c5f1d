"""Takes the slip out of dots, which a pen or a finger hardly ever puts down in one place.

Saved weights depend on every constant here.
"""

import numpy as np

from onlearn.sdk import Floats, Integers, kernel
from onlearn_plugins.ink.strokes import Box

# A dot is at most this share of the drawing's longer side, or of the box's height.
_OF_DRAWING, _OF_BOX = 0.08, 0.04
# Without a box, only its numbers tell a lone dot from a dash in some larger unit. It spans at most so many
# pixels. It moves by whole ones, away from the origin where designed shapes lie; or it has only a few
# places, farther out than a page reaches in centimetres.
_PIXELS, _FROM_ORIGIN, _FEW, _PAST_PAGE = 2, 10, 3, 30


def dot_size(points: Floats, box: Box | None) -> float:
    """The largest stroke that is a dot, as a share of the drawing's longer side."""
    half_side = _half_side(points)
    if box is not None:
        return max(_OF_DRAWING, _OF_BOX * box[-1] / 2 / max(half_side, _OF_BOX * box[-1] / 2))
    return 1.0 if half_side <= _PIXELS / 2 and _is_in_pixels(points) else _OF_DRAWING


@kernel
def _half_side(points: Floats) -> float:
    """Halved first, since the difference of two finite numbers may be infinite."""
    xs, ys = points[:, 0], points[:, 1]
    half: float = max(xs.max() / 2 - xs.min() / 2, ys.max() / 2 - ys.min() / 2)
    return half


def _is_in_pixels(points: Floats) -> bool:
    steps, away = points - points[0], np.abs(points[0]).max()
    is_whole = np.abs(steps - steps.round()).max() < 1e-3 and steps.round().any()
    is_few = len(np.unique(points, axis=0)) <= _FEW
    return bool((is_whole and away >= _FROM_ORIGIN) or (is_few and away >= _PAST_PAGE))


@kernel
def settle_dots(points: Floats, ends: Integers, size: float) -> None:
    """Moves the points of each stroke within `size` to its middle, or to that of a drawing within it."""
    start = 0
    for end in ends[-1:] if size >= 1 else ends:
        xs, ys = points[start:end, 0], points[start:end, 1]
        left, right, top, bottom = xs.min(), xs.max(), ys.min(), ys.max()
        if size >= 1 or max(right - left, bottom - top) <= size:
            xs[:], ys[:] = (left + right) / 2, (top + bottom) / 2
        start = end
