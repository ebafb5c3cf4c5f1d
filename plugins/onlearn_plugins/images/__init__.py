"""Features of pictures."""

from onlearn.sdk import Extractor, hookimpl
from onlearn_plugins.images.histogram import Histogram
from onlearn_plugins.images.hog import Hog
from onlearn_plugins.images.pixels import Pixels


@hookimpl
def onlearn_extractors() -> list[type[Extractor]]:
    return [Pixels, Histogram, Hog]
