"""The `ink` extractor."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Floats, Vectors
from onlearn_plugins.ink.base import InkExtractor
from onlearn_plugins.ink.directions import WIDTH, direction_maps, fit_unit_box
from onlearn_plugins.ink.retracing import drop_retraced_ends
from onlearn_plugins.ink.strokes import BAD_BOX, is_box, read_box, read_strokes

# The ink's width, height and middle as shares of the box: what is usual, and what each counts for
# beside direction maps of length 1.
_BOX_USUAL = np.array([0.3, 0.4, 0.5, 0.5])
_BOX_WEIGHTS = np.array([1.5, 1.5, 0.1, 1.0])


class Ink(InkExtractor):
    """Direction maps of one symbol drawn with a pen, whatever its size, place and sampling rate.

    A sample is a list of strokes, and a stroke a list of `[x, y]`, `[x, y, t]` or `{x, y, t?}`, with y
    growing downwards. Times are not used. The features say how much ink runs which way in each part of the
    drawing. The second view is the same ink drawn backwards.

    With `box`, the symbol's size and place in the writing area count too, which tells c from C.
    """

    name = "ink"
    recommends = ("nearest_hull", "perceptron")

    class Settings(sdk.Settings, frozen=True):
        box: Annotated[
            tuple[Annotated[float, Meta(ge=-1e15, le=1e15)], ...] | None,
            Meta(description="The writing area: `[width, height]`, or `[left, top, width, height]`."),
        ] = None

        def __post_init__(self) -> None:
            if self.box is not None and not is_box(self.box):
                raise ValueError(BAD_BOX)

    def extract(self, x: Any) -> Vectors:
        points, ends = read_strokes(x)
        box = self.settings.box and (read_box(x) or self.settings.box)
        views = np.zeros((2, WIDTH if box is None else WIDTH + len(_BOX_WEIGHTS)))
        if box is not None:
            views[:, WIDTH:] = (_place_in(box, points) - _BOX_USUAL) * _BOX_WEIGHTS
        fit_unit_box(points)
        points = points[: drop_retraced_ends(points, ends)]
        direction_maps(points, ends, views[0, :WIDTH], views[1, :WIDTH])
        return Vectors(views[:1], views[1:])


def _place_in(box: tuple[float, ...], points: Floats) -> Floats:
    corner, sides = np.array(box[:-2] or (0, 0)), np.array(box[-2:])
    # Ink that strays far from the area counts as if it stopped half a side away.
    bounds = np.clip([points.min(axis=0), points.max(axis=0)], corner - sides / 2, corner + 1.5 * sides)
    low, high = (bounds - corner) / sides
    return np.concatenate([high - low, (low + high) / 2])
