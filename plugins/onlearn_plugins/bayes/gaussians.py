"""A multivariate Gaussian per label, kept as running means and sums of products (Welford, 1962).

Columns are joint within blocks of 64, which bounds the work on a wide row. A missing number is left out of
an answer exactly, by using only the rows and columns of the covariance that the sample has.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from onlearn.sdk import Floats, Integers, RawEntries, Shapes, Standardised, State, Tables, kernel

BLOCK = 64
# A number this many deviations out counts as missing.
WILD = 1000.0
_TINY = 1e-100


@kernel
def _factorise(matrix: Floats, size: int) -> float:
    """Cholesky's lower triangle, in place. Returns half the logarithm of the determinant."""
    half_log = 0.0
    for row in range(size):
        for column in range(row + 1):
            rest = matrix[row, column]
            for inner in range(column):
                rest -= matrix[row, inner] * matrix[column, inner]
            matrix[row, column] = (
                rest / matrix[column, column] if column < row else math.sqrt(max(rest, 1e-12))
            )
        half_log += math.log(matrix[row, row])
    return half_log


class _Moments(NamedTuple):
    counts: Floats
    means: Floats
    products: Floats


@kernel
def _weigh(
    moments: _Moments,
    columns: Integers,
    x: Floats,
    shared: bool,
    smoothing: float,
    floor: float,
    logs: Floats,
) -> None:
    """Adds the log densities of one block, worked out in units of each column's overall deviation."""
    counts, means, products = moments
    labels, size = len(logs), 0
    used, values = np.empty(len(x), np.int64), np.empty(len(x))
    centres, units, pulls, solved = np.empty(len(x)), np.empty(len(x)), np.empty(len(x)), np.empty(len(x))
    for at in range(len(x)):
        column, total, centre, squares = columns[at], _TINY, 0.0, 0.0
        for label in range(labels):
            total += counts[column, label]
            centre += counts[column, label] * means[column, label]
        centre /= total
        for label in range(labels):
            between = counts[column, label] * (means[column, label] - centre) ** 2
            squares += products[column, label, column % BLOCK] + between
        if squares > total * (1e-12 * centre) ** 2 + _TINY:
            used[size], values[size], centres[size] = column, x[at], centre
            units[size], pulls[size] = math.sqrt(total / squares), 1 / math.sqrt(total + smoothing)
            size += 1

    # The shared covariance leans on no correlation, and a label's own on the shared one.
    pooled, matrix, half_log = np.empty((size, size)), np.empty((size, size)), 0.0
    for i in range(size):
        for j in range(i + 1):
            total = 0.0
            for label in range(labels):
                total += products[used[i], label, used[j] % BLOCK]
            pooled[i, j] = (total * units[i] * units[j] + smoothing * (i == j)) * pulls[i] * pulls[j]
    for label in range(labels):
        if label == 0 or not shared:
            for i in range(size):
                pulls[i] = 1 / math.sqrt(counts[used[i], label] + smoothing)
                for j in range(i + 1):
                    own = products[used[i], label, used[j] % BLOCK] * units[i] * units[j]
                    own = (own + smoothing * pooled[i, j]) * pulls[i] * pulls[j]
                    matrix[i, j] = (pooled[i, j] if shared else own) + floor * (i == j)
            half_log = _factorise(matrix, size)
        square = 0.0
        for i in range(size):
            rest = (
                values[i] - (means[used[i], label] if counts[used[i], label] > 0 else centres[i])
            ) * units[i]
            for j in range(i):
                rest -= matrix[i, j] * solved[j]
            solved[i] = min(max(rest / matrix[i, i], -1e50), 1e50)
            square += solved[i] ** 2
        logs[label] -= half_log + square / 2


@kernel
def _count(
    counts: Floats, means: Floats, products: Floats, columns: Integers, x: Floats, label: int, weight: float
) -> None:
    steps = np.empty(len(x))
    for at in range(len(x)):
        column, before = columns[at], counts[columns[at], label]
        counts[column, label] += weight
        distance, share = x[at] - means[column, label], weight / counts[column, label]
        means[column, label] += distance * share
        steps[at] = distance * math.sqrt(before * share)
    for i in range(len(x)):
        for j in range(len(x)):
            products[columns[i], label, columns[j] % BLOCK] += steps[i] * steps[j]


@kernel
def _run(
    moments: _Moments,
    entries: RawEntries,
    targets: Floats,
    weights: Floats,
    shared: bool,
    smoothing: float,
    floor: float,
    logs: Floats,
) -> None:
    """Adds to every sample's `logs`, and learns from as many as there are `targets`."""
    counts, means, products = moments
    offsets, columns, fields, raw, centres, gains = entries
    blocks = len(counts) // BLOCK + 1
    present, x = np.zeros((blocks, BLOCK), np.bool_), np.empty((blocks, BLOCK))
    places, values = np.empty(BLOCK, np.int64), np.empty(BLOCK)
    for sample in range(len(logs)):
        learns = sample < len(targets)
        for entry in range(offsets[sample], offsets[sample + 1]):
            column = columns[entry]
            if column == fields[entry] and abs(raw[entry] - centres[entry]) * gains[entry] <= WILD:
                present[column // BLOCK, column % BLOCK], x[column // BLOCK, column % BLOCK] = (
                    True,
                    raw[entry],
                )
        for block in range(blocks):
            size = 0
            for at in range(BLOCK):
                places[size], values[size] = block * BLOCK + at, x[block, at]
                size += present[block, at]
                present[block, at] = False
            if size:
                own, given = places[:size], values[:size]
                _weigh(moments, own, given, shared, smoothing, floor, logs[sample])
                if learns:
                    _count(counts, means, products, own, given, int(targets[sample]), weights[sample])

        # A wild number among the very first cannot be told at once. Its label starts that column afresh.
        for entry in range(offsets[sample], offsets[sample + 1] if learns else 0):
            column = columns[entry]
            for label in range(logs.shape[1] if column == fields[entry] else 0):
                far = abs(means[column, label] - centres[entry]) * gains[entry] > WILD
                if far and counts[column, label] > 0:
                    counts[column, label] = means[column, label] = 0
                    first = column - column % BLOCK
                    for other in range(first, min(first + BLOCK, len(counts))):
                        products[other, label, column % BLOCK] = 0
                    for at in range(products.shape[2]):
                        products[column, label, at] = 0


class Gaussians:
    def __init__(self, shared: bool, smoothing: float, floor: float) -> None:
        self._rule = shared, max(smoothing, 1e-12), floor
        self._tables = Tables(_shapes(0, 0))

    def grow_to(self, width: int, labels: int) -> None:
        self._tables.grow_to(_shapes(width, labels))

    def run(self, x: Standardised, targets: Floats, weights: Floats, logs: Floats) -> None:
        _run(_Moments(*self._tables.arrays()), x.raw_entries, targets, weights, *self._rule, logs)

    def moments(self, label: int, columns: Integers) -> tuple[Floats, Floats]:
        """A label's own means and covariance in these columns."""
        counts, means, products = (table.array[columns, label] for table in self._tables.values())
        roots, blocks = np.sqrt(np.maximum(counts, _TINY)), columns // BLOCK
        return means, products[:, columns % BLOCK] * (blocks == blocks[:, None]) / np.outer(roots, roots)

    def columns(self) -> Integers:
        return np.flatnonzero(self._tables["counts"].array.any(axis=1))

    def state(self) -> State:
        return self._tables.state()

    def restore(self, state: Any, width: int, labels: int) -> None:
        self._tables.restore(state, _shapes(width, labels), never_negative=("counts",))

    @staticmethod
    def memory(width: int, labels: int) -> int:
        return Tables.memory(_shapes(width, labels))


def _shapes(width: int, labels: int) -> Shapes:
    return {
        "counts": (width, labels),
        "means": (width, labels),
        "products": (width, labels, min(width, BLOCK)),
    }
