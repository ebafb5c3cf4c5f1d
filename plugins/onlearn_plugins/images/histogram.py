"""A picture as the shares of its greys or colours."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import ModelTooLarge, Plugins, Vectors
from onlearn_plugins.images.base import ImageExtractor
from onlearn_plugins.images.decoding import read_image

_MOST_COLOUR_BINS = 32
_PIXELS_AT_ONCE = 1 << 20


class Histogram(ImageExtractor):
    """An image file's bytes, or an array, as the share of its pixels in each band of intensity or colour.

    It ignores where things are, so it suits scenes and materials, in any size and rotation. With
    `colour`, red, green and blue are each cut into `bins`, and every combination is counted.
    """

    name = "histogram"
    recommends = ("knn",)

    class Settings(sdk.Settings, frozen=True):
        bins: Annotated[
            Annotated[int, Meta(ge=2, le=256)] | None,
            Meta(description="The bands per channel. By default 32 of intensity, or 4 of each colour."),
        ] = None
        colour: Annotated[bool, Meta(description="Counts colours, and not intensities.")] = False

    settings: Settings

    def __init__(self, settings: Settings, model_version: int | None = None, plugins: Plugins | None = None):
        super().__init__(settings, model_version, plugins)
        self._bins = settings.bins or (4 if settings.colour else 32)
        if settings.colour and self._bins > _MOST_COLOUR_BINS:
            raise ModelTooLarge(f"`colour` counts the cube of `bins`; use at most {_MOST_COLOUR_BINS}")
        self._channels = 3 if settings.colour else 1
        self.length = self._bins**self._channels

    def extract(self, x: Any) -> Vectors:
        image = read_image(x, "RGB" if self.settings.colour else "L")
        pixels, counts = np.asarray(image).reshape(-1, self._channels), np.zeros(self.length)
        for start in range(0, len(pixels), _PIXELS_AT_ONCE):
            bands = pixels[start : start + _PIXELS_AT_ONCE].astype(np.int64) * self._bins >> 8
            cells = np.ravel_multi_index(tuple(bands.T), (self._bins,) * self._channels)
            counts += np.bincount(cells, minlength=self.length)
        return Vectors(counts[None] / len(pixels))
