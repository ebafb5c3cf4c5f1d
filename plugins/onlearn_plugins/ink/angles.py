"""The `ink_angles` extractor."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Vectors
from onlearn_plugins.ink.base import InkExtractor
from onlearn_plugins.ink.strokes import read_strokes


class InkAngles(InkExtractor):
    """A histogram of the directions of a drawing's segments, turned to start at its largest bin.

    It takes the samples of `ink`. Each bin holds a share of the ink's length, so neither size nor sampling
    rate counts, and turning the drawing by a whole number of bins changes nothing. Bins run clockwise on
    the screen, and are centred on multiples of their width. Dots alone give zeros.
    """

    name = "ink_angles"
    recommends = ("knn", "nearest_hull")

    class Settings(sdk.Settings, frozen=True):
        bins: Annotated[int, Meta(ge=1, le=360, description="The parts of the full circle.")] = 10

    def extract(self, x: Any) -> Vectors:
        points, ends = read_strokes(x)
        # Halved first, since the difference of two finite numbers may be infinite.
        steps = np.delete(np.diff(points / 2, axis=0), ends[:-1] - 1, axis=0)
        bins = self.settings.bins
        if not steps.any():
            return Vectors(np.zeros((1, bins)))
        across, down = (steps / np.abs(steps).max()).T
        # The nudge keeps a line on the border of two bins from being split between them by rounding.
        places = np.floor(np.arctan2(down, across) / (2 * np.pi) * bins + 0.5 + 1e-6).astype(np.int64) % bins
        lengths = np.bincount(places, np.hypot(across, down), bins)
        shares = lengths / lengths.sum()
        # Where bins tie for the largest, those after them decide.
        rounded = shares.round(9).tolist()
        largest = max(rounded)
        starts = [at for at, share in enumerate(rounded) if share == largest]
        return Vectors(np.roll(shares, -max(starts, key=lambda at: rounded[at:] + rounded[:at]))[None])
