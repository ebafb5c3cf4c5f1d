"""The `ink` extractor."""

from typing import Any

import numpy as np

from onlearn.sdk import Extractor, Vectors
from onlearn_plugins.ink.directions import WIDTH, direction_maps
from onlearn_plugins.ink.strokes import read_strokes


class Ink(Extractor):
    """Direction maps of one symbol drawn with a pen, whatever its size, place and sampling rate.

    A sample is a list of strokes, and a stroke a list of `[x, y]`, `[x, y, t]` or `{x, y, t?}`, with y
    growing downwards. The second view is the same ink drawn backwards.
    """

    name = "ink"
    kind = Vectors
    recommends = ("nearest_hull", "perceptron")
    examples = (
        [[[10, 10], [60, 10], [30, 90]]],
        [[[0.5, 0.1, 0], [0.5, 0.9, 80]], [[0.1, 0.5, 300], [0.9, 0.5, 390]]],
        [[{"x": 4, "y": 0}, {"x": 0, "y": 4}, {"x": 4, "y": 8}, {"x": 8, "y": 4}, {"x": 4, "y": 0}]],
        [[[5, 2]], [[5, 8]]],
    )

    def extract(self, x: Any) -> Vectors:
        points, ends = read_strokes(x)
        forwards, backwards = np.zeros((1, WIDTH)), np.zeros((1, WIDTH))
        direction_maps(points, ends, forwards[0], backwards[0])
        return Vectors(forwards, backwards)
