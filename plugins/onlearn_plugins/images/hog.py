"""Histograms of oriented gradients (Dalal and Triggs, 2005)."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.lib.stride_tricks import sliding_window_view

from onlearn import sdk
from onlearn.sdk import Floats, ModelTooLarge, Plugins, Unsuitable, kernel
from onlearn_plugins.images.base import GreyExtractor, Greys, Height, Width

_MOST_FEATURES = 1_000_000
# No one strong edge may take more than this of a block's unit length.
_CEILING = 0.2
# In grey levels per pixel. A block with gradients far below this is flat, and its noise is not amplified.
_FAINT = 0.5


@kernel
def _collect(greys: Greys, cell: int, turn: float, cells: Floats) -> None:
    """Shares each gradient between its two nearest bins and its four nearest cells."""
    count, height, width = greys.shape
    _, rows, columns, bins = cells.shape
    for image in range(count):
        grey = greys[image]
        for y in range(height):
            for x in range(width):
                dx = float(grey[y, min(x + 1, width - 1)]) - float(grey[y, max(x - 1, 0)])
                dy = float(grey[min(y + 1, height - 1), x]) - float(grey[max(y - 1, 0), x])
                strength, angle = math.sqrt(dx * dx + dy * dy), math.atan2(dy, dx) % turn / turn * bins
                first, second = int(angle) % bins, (int(angle) + 1) % bins
                down, across = (y + 0.5) / height * rows - 0.5, (x + 0.5) / width * columns - 0.5
                for row in range(max(math.floor(down), 0), min(math.floor(down) + 2, rows)):
                    for column in range(max(math.floor(across), 0), min(math.floor(across) + 2, columns)):
                        share = strength * (1 - abs(down - row)) * (1 - abs(across - column)) / cell**2
                        cells[image, row, column, first] += share * (1 - angle % 1)
                        cells[image, row, column, second] += share * (angle % 1)


class Hog(GreyExtractor):
    """An image file's bytes, or an array, as histograms of the directions of its edges.

    The grey image is brought to a fixed size and cut into cells, each with a histogram. Overlapping
    blocks of cells are given unit length, and joined. So it sees shape, and hardly lighting or a shift
    of a few pixels. After Dalal and Triggs (2005).
    """

    name = "hog"
    recommends = ("knn",)

    class Settings(sdk.Settings, frozen=True):
        width: Width = 32
        height: Height = 32
        cell: Annotated[
            int, Meta(ge=1, le=1000, description="About how many pixels wide and high a cell is.")
        ] = 8
        block: Annotated[int, Meta(ge=1, le=16, description="How many cells wide and high a block is.")] = 2
        bins: Annotated[int, Meta(ge=2, le=360, description="The directions that a cell tells apart.")] = 9
        signed: Annotated[bool, Meta(description="Tells dark-to-light from light-to-dark.")] = True

    settings: Settings

    def __init__(self, settings: Settings, model_version: int | None = None, plugins: Plugins | None = None):
        super().__init__(settings, model_version, plugins)
        self._grid = rows, columns = settings.height // settings.cell, settings.width // settings.cell
        if min(self._grid) < settings.block:
            raise Unsuitable("a block is larger than the image; raise `width` and `height`, or lower `cell`")
        blocks = (rows - settings.block + 1) * (columns - settings.block + 1)
        self.length = blocks * settings.block**2 * settings.bins
        if self.length > _MOST_FEATURES:
            raise ModelTooLarge(
                f"these settings make over {_MOST_FEATURES:,} features; raise `cell`, or lower the size"
            )

    def describe(self, greys: Greys) -> Floats:
        settings = self.settings
        cells = np.zeros((len(greys), *self._grid, settings.bins))
        _collect(greys, settings.cell, math.tau if settings.signed else math.pi, cells)
        windows = sliding_window_view(cells, (settings.block, settings.block), axis=(1, 2))
        blocks = np.moveaxis(windows, 3, -1).reshape(len(greys), -1, settings.block**2 * settings.bins)
        blocks = np.minimum(_unit_length(blocks, _FAINT), _CEILING)
        return _unit_length(blocks, _CEILING).reshape(len(greys), -1)


def _unit_length(blocks: Floats, floor: float) -> Floats:
    levelled: Floats = blocks / np.sqrt((blocks * blocks).sum(axis=2, keepdims=True) + floor**2)
    return levelled
