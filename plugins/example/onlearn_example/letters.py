from string import ascii_lowercase
from typing import Any

import numpy as np

from onlearn.sdk import Extractor, Rejected, Vectors


class Letters(Extractor):
    """Text, as the share that each letter from a to z has in it."""

    name = "letters"
    kind = Vectors
    recommends = ("nearest_mean",)
    examples = ("the weather is fine", "il fait beau", "")

    def extract(self, x: Any) -> Vectors:
        if not isinstance(x, str):
            raise Rejected("x must be text")
        text = x.lower()
        counts = np.array([[text.count(letter) for letter in ascii_lowercase]], dtype=np.float64)
        return Vectors(counts / max(counts.sum(), 1.0))
