from typing import Annotated

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Floats, SampleLearner


class NearestMean(SampleLearner):
    """The label whose running mean lies nearest."""

    name = "nearest_mean"
    gives = "margins"

    class Settings(sdk.Settings, frozen=True):
        span: Annotated[int, Meta(ge=1, description="About how many lessons a mean remembers.")] = 1000

    def shapes(self, labels: int, width: int) -> dict[str, tuple[int, ...]]:
        return {"means": (labels, width), "counts": (labels,)}

    def learn_one(self, x: Floats, y: int, weight: float) -> None:
        means, counts = self.arrays["means"], self.arrays["counts"]
        counts[y] = min(counts[y], self.settings.span) + weight
        means[y] += (x - means[y]) * weight / counts[y]

    def score_one(self, x: Floats) -> Floats:
        distances: Floats = np.linalg.norm(self.arrays["means"] - x, axis=1)
        return -distances
