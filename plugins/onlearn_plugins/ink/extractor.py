"""The `ink` extractor."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Floats, Integers, Vectors
from onlearn_plugins.ink import accents
from onlearn_plugins.ink.base import InkExtractor
from onlearn_plugins.ink.directions import WIDTH, direction_maps, fit_unit_box
from onlearn_plugins.ink.dots import dot_size, settle_dots
from onlearn_plugins.ink.placing import first_placing, placing
from onlearn_plugins.ink.retracing import drop_retraced_ends
from onlearn_plugins.ink.strokes import BAD_BOX, is_box, read_box, read_strokes


class Ink(InkExtractor):
    """The shape of one symbol drawn with a pen, whatever its size, place and sampling rate.

    A sample is a list of strokes, and a stroke a list of `[x, y]`, `[x, y, t]` or maps with `x` and `y`, with
    y growing downwards. Times and pressures are not used. The features say how much ink runs which way in
    each part of the drawing, and what accent or dot it has. They are also given for the same ink drawn
    backwards, so that `nearest_hull` can take the better match.

    With a `box`, from the request or else the setting, the symbol's size and height in the writing area
    count too, which tells c from C and a comma from an apostrophe.
    """

    name = "ink"
    version = 2
    recommends = ("nearest_hull", "perceptron")

    class Settings(sdk.Settings, frozen=True):
        box: Annotated[
            tuple[Annotated[float, Meta(ge=-1e15, le=1e15)], ...] | None,
            Meta(
                description="The writing area of samples that bring none: `[width, height]`, or "
                "`[left, top, width, height]`."
            ),
        ] = None
        reading: Annotated[
            Literal[1, 2],
            Meta(
                description="The version of its features. Models from release 0.1 have 1, which hardly sees "
                "accents, and heeds a request's `box` only if the setting `box` is given too."
            ),
        ] = 2

        def __post_init__(self) -> None:
            if self.box is not None and not is_box(self.box):
                raise ValueError(BAD_BOX)

    @classmethod
    def upgrade_settings(cls, version: int, settings: dict[str, Any]) -> dict[str, Any]:
        return {**settings, "reading": 1}

    def extract(self, x: Any) -> Vectors:
        points, ends = read_strokes(x)
        box = read_box(x) or self.settings.box
        if self.settings.reading == 1:
            place = first_placing(points, box) if box and self.settings.box else np.zeros(0)
            fit_unit_box(points)
            return _views(points, ends, place)
        place, dot = placing(points, box), dot_size(points, box)
        fit_unit_box(points)
        settle_dots(points, ends, dot)
        found = np.zeros(accents.WIDTH)
        accents.find_accents(points, ends, found)
        return _views(points, ends, np.concatenate([found * accents.WEIGHTS, place]))


def _views(points: Floats, ends: Integers, rest: Floats) -> Vectors:
    """The direction maps each way, followed by the features that are the same for both."""
    views = np.zeros((2, WIDTH + len(rest)))
    views[:, WIDTH:] = rest
    points = points[: drop_retraced_ends(points, ends)]
    direction_maps(points, ends, views[0, :WIDTH], views[1, :WIDTH])
    return Vectors(views[:1], views[1:])
