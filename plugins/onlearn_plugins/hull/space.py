"""The space in which examples are compared, and a sketch of it in a few dimensions."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, State, kernel, read_array, summing_kernel

Singles = NDArray[np.float32]

DIMENSIONS = 48
# Sketches lie in blocks of this many, a dimension at a time, so that a scan takes many at once.
LANES = 128
# A sum of a million squares of this still fits in single precision.
LARGEST = 1e15
# About the deviation of numbers that fill the range from 0 to 1. Wider columns are shrunk to it.
_WIDEST = 0.3
_SAMPLE_ROWS, _SAMPLE_NUMBERS = 1024, 1 << 21
_ROUNDS = 4


@kernel
def _tidy(values: Floats, centre: Singles, row: Singles) -> None:
    for column in range(len(row)):
        value = values[column]
        row[column] = centre[column] if math.isnan(value) else min(max(value, -LARGEST), LARGEST)


@summing_kernel
def _project(rows: Singles, first: int, centre: Singles, scale: Singles, axes: Singles, out: Singles) -> None:
    moved = np.empty(len(centre), np.float32)
    for index in range(len(rows)):
        for column in range(len(centre)):
            moved[column] = (rows[index, column] - centre[column]) * scale[column]
        block, lane = divmod(first + index, out.shape[2])
        for axis in range(len(axes)):
            total = np.float32(0)
            for column in range(len(centre)):
                total += axes[axis, column] * moved[column]
            out[block, axis, lane] = total


class Space:
    def __init__(self, width: int, is_sketched: bool = True) -> None:
        self.centre = np.zeros(width, np.float32)
        self.scale = np.ones(width, np.float32)
        self.axes = np.eye(self.dimensions(width, is_sketched), width, dtype=np.float32)
        # The examples' usual squared distance from the origin, and from their centre.
        self.length = self.variance = 0.0

    @staticmethod
    def dimensions(width: int, is_sketched: bool) -> int:
        """A multiple of four, as the scan takes them."""
        return min(-(-width // 4) * 4, DIMENSIONS) if is_sketched else 0

    def tidy(self, values: Floats, row: Singles) -> None:
        """Copies a sample into `row`, with the column's centre for a missing value."""
        _tidy(values, self.centre, row)

    def sketch(self, rows: Singles, first: int, sketches: Singles) -> None:
        """Writes the rows' sketches from the place `first` on."""
        _project(rows, first, self.centre, self.scale, self.axes, sketches)

    def fit(self, rows: Singles, rescale: bool) -> None:
        count, width = rows.shape
        wanted = min(count, _SAMPLE_ROWS, max(_SAMPLE_NUMBERS // width, DIMENSIONS))
        sample = rows[np.arange(wanted) * count // wanted].astype(np.float64)
        # Each column loses its extremes, so that an absurd value sets neither its scale nor an axis.
        ordered, cut = np.sort(sample, axis=0), min((wanted - 1) // 2, 1 + wanted // 100)
        np.clip(sample, ordered[cut], ordered[-1 - cut], out=sample)
        centre = sample.mean(axis=0)
        scale = _WIDEST / np.maximum(sample.std(axis=0), _WIDEST) if rescale else np.ones(width)
        sample = (sample - centre) * scale
        self.centre, self.scale = centre.astype(np.float32), scale.astype(np.float32)
        self.variance = float(np.square(sample).sum() / wanted)
        self.length = self.variance + float(np.square(centre * scale).sum())
        if width > DIMENSIONS and len(self.axes):
            self.axes = _principal_axes(sample)

    def state(self) -> State:
        sizes = np.array([self.length, self.variance])
        return {"centre": self.centre, "scale": self.scale, "axes": self.axes, "sizes": sizes}

    def restore(self, state: Any) -> None:
        shape = self.centre.shape
        self.centre = read_array(state, "centre", shape, np.float32, low=-LARGEST, high=LARGEST)
        self.scale = read_array(state, "scale", shape, np.float32, low=0, high=1)
        self.axes = read_array(state, "axes", self.axes.shape, np.float32, low=-1.001, high=1.001)
        self.length, self.variance = read_array(state, "sizes", (2,), low=0, high=1e60).tolist()

    @classmethod
    def memory(cls, width: int, is_sketched: bool) -> int:
        return 4 * width * (cls.dimensions(width, is_sketched) + 2) + 16


def _principal_axes(sample: Floats) -> Singles:
    """By subspace iteration. A rough answer will do, since the sketch only draws up a shortlist."""
    axes: Floats = np.random.default_rng(0).standard_normal((sample.shape[1], DIMENSIONS))
    for _ in range(_ROUNDS):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    return np.ascontiguousarray(axes.T, np.float32)
