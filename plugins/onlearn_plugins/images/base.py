"""What the extractors of pictures share."""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk import Extractor, Features, Floats, Samples, SampleTooLarge, Size, Vectors
from onlearn_plugins.images.decoding import count_pixels, read_image

Width = Annotated[int, Meta(ge=1, le=1000, description="The width that every image is brought to.")]
Height = Annotated[int, Meta(ge=1, le=1000, description="The height that every image is brought to.")]
Greys = NDArray[np.uint8]

# A GiB of features. A batch of tiny files could otherwise ask for any amount of memory.
_NUMBERS_IN_A_BATCH = 1 << 27


class ImageExtractor(Extractor):
    kind = Vectors
    examples = (
        b"P5 2 2 255 \x00\x55\xaa\xff",
        [[0, 200, 0], [0, 200, 0], [0, 200, 0]],
        [[[1.0, 0.0, 0.0], [0.0, 0.5, 0.0]]],
    )
    # How many numbers an image becomes.
    length: int

    def size(self, x: Any) -> Size:
        return Size(pixels=count_pixels(x))

    def extract_many(self, xs: Samples) -> Features:
        if len(xs) > (most := _NUMBERS_IN_A_BATCH // self.length):
            raise SampleTooLarge(
                f"at {self.length:,} features each, a batch may have {most:,} images; send fewer", most
            )
        return self._extract_batch(xs)

    def _extract_batch(self, xs: Samples) -> Features:
        return super().extract_many(xs)


class GreyExtractor(ImageExtractor):
    """Works on grey images of the size that the settings `width` and `height` give."""

    @abstractmethod
    def describe(self, greys: Greys) -> Floats:
        """A row of features for each of a stack of images."""

    def extract(self, x: Any) -> Vectors:
        from PIL.Image import Resampling

        size = self.settings.width, self.settings.height
        image = read_image(x, "L").resize(size, Resampling.BILINEAR, reducing_gap=4.0)
        return Vectors(self.describe(np.array(image)[None]))

    def _extract_batch(self, xs: Samples) -> Features:
        shape = self.settings.height, self.settings.width
        if isinstance(xs, np.ndarray) and xs.dtype == np.uint8 and xs.shape[1:] == shape:
            return Vectors(self.describe(xs.copy()))
        return super()._extract_batch(xs)
