"""A picture as its grey values."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Floats, Plugins
from onlearn_plugins.images.base import GreyExtractor, Greys, Height, Width

_LEVELS = 256


class Pixels(GreyExtractor):
    """An image file's bytes, or an array, as its grey values at a fixed size.

    The values run from 0 for black to 1 for white, row by row. The image is stretched to the size, so
    it suits pictures that are framed alike, such as portraits or scanned characters.
    """

    name = "pixels"
    recommends = ("knn",)

    class Settings(sdk.Settings, frozen=True):
        width: Width = 24
        height: Height = 24
        contrast: Annotated[
            Literal["keep", "equalise"],
            Meta(
                description="`equalise` replaces each value by its rank in the image, which undoes exposure."
            ),
        ] = "keep"

    settings: Settings

    def __init__(self, settings: Settings, model_version: int | None = None, plugins: Plugins | None = None):
        super().__init__(settings, model_version, plugins)
        self.length = settings.width * settings.height

    def describe(self, greys: Greys) -> Floats:
        rows = greys.reshape(len(greys), -1)
        if self.settings.contrast == "keep":
            return rows / (_LEVELS - 1)
        bins = rows + _LEVELS * np.arange(len(rows))[:, None]
        counts = np.bincount(bins.ravel(), minlength=_LEVELS * len(rows)).reshape(-1, _LEVELS)
        ranks: Floats = ((counts.cumsum(axis=1) - counts / 2) / self.length).ravel()[bins]
        return ranks
