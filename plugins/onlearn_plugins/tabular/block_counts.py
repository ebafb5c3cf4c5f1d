"""A row of numbers, reduced to the sums of its equal parts."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Extractor, Rejected, Size, Vectors, read_numbers
from onlearn_plugins.tabular.vector import MAX_NUMBERS


class BlockCounts(Extractor):
    """A list or packed array of numbers, as the sum of each of its equal parts.

    On bits, that counts the ones in each part. Samples may differ in length. Where `blocks` does not
    divide the length, the parts differ by one number. A missing value adds nothing, and a part with
    only those is missing.
    """

    name = "block_counts"
    sample_type = "vector"
    kind = Vectors
    recommends = ("knn",)
    examples = ([1, 0, 1, 1, 1, 0, 1, 0, 0, 0], [0, 0, 0, 1, 0, 0, 1, 1, 1, 1], [2.5, None, 1, 0, 7, 1])

    class Settings(sdk.Settings, frozen=True):
        blocks: Annotated[int, Meta(ge=1, le=MAX_NUMBERS, description="The number of parts.")] = 2

    settings: Settings

    def extract(self, x: Any) -> Vectors:
        numbers, blocks = read_numbers(x).ravel(), self.settings.blocks
        if len(numbers) < blocks:
            raise Rejected(f"x has {len(numbers)} numbers for {blocks} blocks; send at least one per block")
        starts, known = np.arange(blocks) * len(numbers) // blocks, ~np.isnan(numbers)
        # So that no sum overflows.
        largest = np.finfo(np.float64).max / (2 * len(numbers))
        sums = np.add.reduceat(np.where(known, numbers.clip(-largest, largest), 0.0), starts)
        return Vectors(np.where(np.logical_or.reduceat(known, starts), sums, np.nan).reshape(1, blocks))

    def size(self, x: Any) -> Size:
        return Size(numbers=x.size if isinstance(x, np.ndarray) else len(x) if type(x) is list else 0)
