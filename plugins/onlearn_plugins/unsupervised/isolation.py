"""An isolation forest (Liu, Ting and Zhou, 2008): random cuts set a strange sample apart sooner."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Integers, kernel

Singles = NDArray[np.float32]

_TREES, _SAMPLES, _DEPTH = 32, 128, 7
_NODES = 1 << _DEPTH
_TRIES = 8


@kernel
def _grow(
    rows: Singles, chosen: Integers, draws: Floats, columns: NDArray[np.uint8], cuts: Singles, lengths: Floats
) -> None:
    """Trees are complete, with node `n` above `2n` and `2n + 1`. Below a leaf, all samples go left."""
    bounds, depths = np.zeros((2 * _NODES, 2), np.int64), np.zeros(2 * _NODES)
    for tree in range(len(chosen)):
        own = chosen[tree]
        bounds[1, 1] = len(own)
        for node in range(1, _NODES):
            start, stop = bounds[node]
            middle, step = stop, 0
            for attempt in range(_TRIES if stop - start > 1 else 0):
                column = int(draws[tree, node, 0] * 2.0 ** (6 * attempt) % 1 * rows.shape[1])
                low = high = rows[own[start], column]
                for at in range(start, stop):
                    low, high = min(low, rows[own[at], column]), max(high, rows[own[at], column])
                if high > low:
                    columns[tree, node], cuts[tree, node] = column, low + (high - low) * draws[tree, node, 1]
                    middle, step = start, 1
                    for at in range(start, stop):
                        own[at], own[middle] = own[middle], own[at]
                        middle += rows[own[middle], column] <= cuts[tree, node]
                    break
            bounds[2 * node, 0], bounds[2 * node, 1] = start, middle
            bounds[2 * node + 1, 0], bounds[2 * node + 1, 1] = middle, stop
            depths[2 * node] = depths[2 * node + 1] = depths[node] + step
        for leaf in range(_NODES):
            size = bounds[_NODES + leaf, 1] - bounds[_NODES + leaf, 0]
            # The mean depth that so many samples would still take.
            rest = 2 * (math.log(size - 1) + 0.5772 - (size - 1) / size) if size > 2 else max(size - 1.0, 0.0)
            lengths[tree, leaf] = depths[_NODES + leaf] + rest


@kernel
def _walk(rows: Singles, columns: NDArray[np.uint8], cuts: Singles, lengths: Floats, totals: Floats) -> None:
    """A level at a time for many samples, whose steps the processor can then overlap."""
    nodes = np.empty(256, np.uint32)
    for first in range(0, len(rows), len(nodes)):
        some = rows[first : first + len(nodes)]
        for tree in range(len(columns)):
            own_columns, own_cuts = columns[tree], cuts[tree]
            nodes[: len(some)] = 1
            for _ in range(_DEPTH):
                for sample in range(len(some)):
                    node = nodes[sample]
                    nodes[sample] = 2 * node + (some[sample, own_columns[node]] > own_cuts[node])
            for sample in range(len(some)):
                totals[first + sample] += lengths[tree, nodes[sample] - _NODES]


class IsolationForest:
    BYTES = 13 * _TREES * _NODES

    def __init__(self, rows: Singles, random: np.random.Generator) -> None:
        """Of at most 256 columns."""
        self._parts: tuple[Any, Any, Any] = (
            np.zeros((_TREES, _NODES), np.uint8),
            np.full((_TREES, _NODES), np.inf, np.float32),
            np.zeros((_TREES, _NODES)),
        )
        starts = random.integers(len(rows), size=(_TREES, 1))
        chosen = random.permutation(len(rows)).take(starts + np.arange(min(len(rows), _SAMPLES)), mode="wrap")
        _grow(rows, chosen, random.random((_TREES, _NODES, 2)), *self._parts)

    def strangeness(self, rows: Singles) -> Floats:
        totals = np.zeros(len(rows))
        _walk(rows, *self._parts, totals)
        return totals / -_TREES
