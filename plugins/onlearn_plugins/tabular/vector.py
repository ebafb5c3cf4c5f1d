"""A row of numbers, taken as it comes or stretched to a set length."""

from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Extractor, Features, Floats, Rejected, Samples, Size, Vectors, read_numbers

MAX_NUMBERS = 1_000_000
# A model's samples mostly have one size, and making it anew would cost more than learning them.
_size = lru_cache(maxsize=64)(Size)


class Vector(Extractor):
    """A list or packed array of numbers; nil or NaN is a missing value."""

    name = "vector"
    sample_type = "vector"
    kind = Vectors
    recommends = ("auto", "backprop", "widrow_hoff")
    examples = ([5.1, 3.5, 1.4], [0, -2, 1e6], [None, 1.0, True])

    class Settings(sdk.Settings, frozen=True):
        resample: Annotated[
            Annotated[int, Meta(ge=1, le=MAX_NUMBERS)] | None,
            Meta(description="Resamples a list of any length to this many numbers."),
        ] = None

    settings: Settings

    def extract(self, x: Any) -> Vectors:
        return self._finish(read_numbers(x).reshape(1, -1))

    def extract_many(self, xs: Samples) -> Features:
        if isinstance(xs, np.ndarray) and xs.ndim < 2:
            raise Rejected("xs must have a row per sample; give it the shape [samples, numbers]")
        with suppress(Rejected):
            if isinstance(xs, np.ndarray):
                return self._finish(read_numbers(xs).reshape(len(xs), -1))
            if len(xs) > 1 and set(map(type, xs)) == {list} and len(set(map(len, xs))) == 1:
                return self._finish(read_numbers(list(chain.from_iterable(xs))).reshape(len(xs), -1))
        # One by one, which also finds the sample that is at fault.
        return super().extract_many(xs)

    def size(self, x: Any) -> Size:
        return _size(len(x) if type(x) is list else x.size if isinstance(x, np.ndarray) else 0)

    def _finish(self, rows: Floats) -> Vectors:
        width = rows.shape[1]
        if width == 0:
            raise Rejected("x is empty; send at least one number")
        length = self.settings.resample
        return Vectors(rows if length is None or length == width else _resample(rows, length))


def _resample(rows: Floats, length: int) -> Floats:
    """Interpolates to stretch, and averages to shrink, so that every number counts."""
    width = rows.shape[1]
    if length > width:
        places = np.linspace(0, width - 1, length)
        left, right = np.floor(places).astype(np.int64), np.ceil(places).astype(np.int64)
        resampled = rows[:, left] * (1 - (places - left)) + rows[:, right] * (places - left)
    else:
        starts = np.arange(length) * width // length
        known = ~np.isnan(rows)
        counts = np.add.reduceat(known, starts, axis=1, dtype=np.int64)
        shares = np.where(known, rows, 0) / np.repeat(counts.clip(1), np.diff(starts, append=width), axis=1)
        resampled = np.where(counts > 0, np.add.reduceat(shares, starts, axis=1), np.nan)
    # Rounding may carry a mean of the very largest floats over the edge.
    largest = np.finfo(np.float64).max
    return np.ascontiguousarray(resampled.clip(-largest, largest))
