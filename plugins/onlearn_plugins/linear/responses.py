"""One sample's response `w·x` for each label, and a step `w += step · x`.

A sparse sample meets a table with a row for each column, so that it touches few places in memory. A whole
row of numbers meets the transpose, with a row for each label, whose loops are long enough for vector
instructions. Either way the biases come first.
"""

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, inline_kernel, summing_kernel

Columns = NDArray[np.int32]


@inline_kernel
def respond(w: Floats, columns: Columns, x: Floats, responses: Floats) -> float:
    """Returns `x·x`, with 1 for the bias."""
    square = 1.0
    for label in range(len(responses)):
        responses[label] = w[0, label]
    for entry in range(len(x)):
        # Unsigned indices spare numba a test for negative ones at every access.
        row, value = np.uint32(columns[entry] + 1), x[entry]
        square += value * value
        for label in range(len(responses)):
            responses[label] += w[row, label] * value
    return square


@inline_kernel
def move(w: Floats, columns: Columns, x: Floats, steps: Floats) -> None:
    for label in range(len(steps)):
        w[0, label] += steps[label]
    for entry in range(len(x)):
        row, value = np.uint32(columns[entry] + 1), x[entry]
        for label in range(len(steps)):
            w[row, label] += steps[label] * value


@summing_kernel
def respond_to_row(w: Floats, row: Floats, responses: Floats) -> float:
    """Returns `x·x`, with 1 for the bias."""
    square = 0.0
    for column in range(len(row)):
        square += row[column] * row[column]
    for label in range(len(responses)):
        response = 0.0
        for column in range(len(row)):
            response += w[label, column + 1] * row[column]
        responses[label] = w[label, 0] + response
    return 1 + square


@summing_kernel
def move_along_row(w: Floats, row: Floats, steps: Floats) -> None:
    for label in range(len(steps)):
        step = steps[label]
        w[label, 0] += step
        for column in range(len(row)):
            w[label, column + 1] += step * row[column]


@inline_kernel
def spread(columns: Columns, x: Floats, row: Floats) -> None:
    """Makes a whole row of a sample with missing values."""
    for column in range(len(row)):
        row[column] = 0
    for entry in range(len(x)):
        row[columns[entry]] = x[entry]
