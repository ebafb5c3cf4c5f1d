"""What the extractors of ink share."""

from typing import Any

from onlearn.sdk import Extractor, Features, Size, Vectors
from onlearn_plugins.ink.strokes import as_arrays, count_points


class InkExtractor(Extractor):
    kind: type[Features] = Vectors
    takes_box = True
    examples = (
        [[[10, 10], [60, 10], [30, 90]]],
        [[[0.5, 0.1, 0], [0.5, 0.9, 80]], [[0.1, 0.5, 300], [0.9, 0.5, 390]]],
        [[{"x": 4, "y": 0}, {"x": 0, "y": 4}, {"x": 4, "y": 8}, {"x": 8, "y": 4}, {"x": 4, "y": 0}]],
        [[[5, 2]], [[5, 8]]],
    )

    def size(self, x: Any) -> Size:
        return Size(points=count_points(x))

    def prepare(self, piece: Any) -> Any:
        return as_arrays(piece)
