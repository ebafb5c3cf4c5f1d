"""The random weights that `backprop` starts from, which a column gets only once it has appeared."""

import math

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Integers, kernel

Columns = NDArray[np.int32]

# The size of the random weights that a network starts with.
_GAIN = 1.5
# The columns of this many first lessons get their random weights at once.
YOUTH = 16
# A later column gets them in instalments, one after each so many of its lessons. It needs them to learn
# an XOR, but in a column that soon vanishes they are only noise.
_INSTALMENTS, _INTERVAL = 8, 16
COLUMNS, LESSONS, SIZES = range(3)


@kernel
def randomise(w: Floats, row: int, units: int, deviation: float, seed: int) -> None:
    """Adds uniform weights of _GAIN · deviation, from a hash of their place, so chunks do not matter."""
    for unit in range(units):
        bits = np.uint64(seed) + np.uint64((row << 20) + unit + 1) * np.uint64(0x9E3779B97F4A7C15)
        for _ in range(2):
            bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0xD6E8FEB86659FD93)
        w[0, row, unit] += _GAIN * (float(bits >> np.uint64(11)) / 2.0**52 - 1) * math.sqrt(3) * deviation


@kernel
def _deviation(started: Integers) -> float:
    """Suits the median size of the lessons so far, so that one odd sample does not set it."""
    lessons = started[LESSONS]
    return 1 / math.sqrt(started[SIZES + (lessons - 1) // 2] + 1) if lessons else 0.0


@kernel
def start_columns(w: Floats, units: int, started: Integers, columns: Columns, seed: int) -> None:
    """Gives new columns their random weights, and brings those of the others to the same size."""
    before = _deviation(started)
    at = SIZES + started[LESSONS]
    while at > SIZES and started[at - 1] > len(columns):
        started[at] = started[at - 1]
        at -= 1
    started[at] = len(columns)
    started[LESSONS] += 1
    deviation = _deviation(started)
    if deviation != before:
        for column in range(started[COLUMNS]):
            randomise(w, column + 1, units, deviation - before, seed)
    for column in columns:
        while started[COLUMNS] <= column:
            started[COLUMNS] += 1
            randomise(w, started[COLUMNS], units, deviation, seed)


@kernel
def start_late_columns(
    w: Floats, units: int, started: Integers, uses: Floats, columns: Columns, seed: int
) -> None:
    for column in columns:
        if column >= started[COLUMNS] and uses[column] < _INSTALMENTS * _INTERVAL:
            uses[column] += 1
            if uses[column] % _INTERVAL == 0:
                # Their sum grows with the square of their number, and ends at 1.
                share = (2 * uses[column] / _INTERVAL - 1) / _INSTALMENTS**2
                randomise(w, column + 1, units, share * _deviation(started), seed)
