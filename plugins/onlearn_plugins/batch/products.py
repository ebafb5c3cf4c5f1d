"""Rows times weights: fast for training, and row by row for answering."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Integers, Sparse, kernel

# Rows that are fuller than this multiply faster as a dense matrix.
_DENSE = 0.1


def as_matrix(rows: Sparse, width: int) -> Any:
    """A numpy array or a sparse one of SciPy's, with 0 for a missing value."""
    if len(rows.values) >= _DENSE * len(rows) * width:
        matrix = np.zeros((len(rows), width))
        matrix[np.arange(len(rows)).repeat(np.diff(rows.offsets)), rows.columns] = rows.values
        return matrix
    from scipy.sparse import csr_array

    return csr_array((rows.values, rows.columns, rows.offsets), (len(rows), width), copy=True)


def matrix_memory(samples: int, entries: int, width: int) -> int:
    return min(8 * samples * width, int(8 * entries / _DENSE))


@kernel
def _add_up(offsets: Integers, columns: NDArray[np.int32], values: Floats, w: Floats, sums: Floats) -> None:
    for sample in range(len(sums)):
        for unit in range(w.shape[1]):
            sums[sample, unit] = w[0, unit]
        for entry in range(offsets[sample], offsets[sample + 1]):
            row, value = columns[entry] + 1, values[entry]
            for unit in range(w.shape[1]):
                sums[sample, unit] += w[row, unit] * value


def weighted_sums(rows: Sparse | Floats, weights: Floats) -> Floats:
    """Row 0 of `weights` has the biases. Unlike BLAS, it rounds a row alike in a batch of any size."""
    if not isinstance(rows, Sparse):
        count, width = rows.shape
        columns = np.tile(np.arange(width, dtype=np.int32), count)
        rows = Sparse(np.arange(count + 1) * width, columns, rows.ravel(), columns)
    sums = np.empty((len(rows), weights.shape[1]))
    _add_up(rows.offsets, rows.columns, rows.values, weights, sums)
    return sums
