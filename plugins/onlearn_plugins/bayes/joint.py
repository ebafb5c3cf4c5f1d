"""A count per label for each combination of categories, in a hash table of fixed size."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Integers, Sparse, State, Table, kernel, read_array

# A new combination takes the emptiest of this many neighbouring cells.
_PROBES = 8


@kernel
def _find(keys: NDArray[np.uint64], counts: Floats, key: np.uint64) -> int:
    """The cell that has `key`, or else the one that it would take."""
    emptiest, least = 0, math.inf
    for probe in range(_PROBES):
        cell, total = (int(np.int64(key >> np.uint64(32))) + probe) % len(keys), 0.0
        if keys[cell] == key:
            return cell
        for label in range(counts.shape[1]):
            total += counts[cell, label]
        if total < least:
            emptiest, least = cell, total
    return emptiest


@kernel
def _run(
    keys: NDArray[np.uint64],
    counts: Floats,
    known: Floats,
    offsets: Integers,
    columns: NDArray[np.int32],
    targets: Floats,
    weights: Floats,
    found: Floats,
) -> None:
    """Copies every sample's cell to `found`, and counts as many as there are `targets`."""
    for sample in range(len(found)):
        # A question has no entry for a category that is new, so neither has the answer before its lesson.
        asked = taught = np.uint64(0)
        for entry in range(offsets[sample], offsets[sample + 1]):
            mixed = np.uint64(columns[entry] + 1) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xD6E8FEB86659FD93)
            mixed ^= mixed >> np.uint64(32)
            taught += mixed
            asked += mixed if known[columns[entry]] else np.uint64(0)
        cell = _find(keys, counts, asked)
        for label in range(found.shape[1] if keys[cell] == asked else 0):
            found[sample, label] = counts[cell, label]
        if sample < len(targets) and taught:
            cell = _find(keys, counts, taught)
            for label in range(found.shape[1] if keys[cell] != taught else 0):
                counts[cell, label] = 0
            keys[cell] = taught
            counts[cell, int(targets[sample])] += weights[sample]
            for entry in range(offsets[sample], offsets[sample + 1]):
                known[columns[entry]] = 1


class JointTable:
    def __init__(self, cells: int) -> None:
        self._cells = cells
        self._keys = np.zeros(0, np.uint64)
        self._counts, self._known = Table(), Table(1)

    def grow_to(self, width: int, labels: int) -> None:
        if labels and not len(self._keys):
            self._keys = np.zeros(self._cells, np.uint64)
        self._counts.grow_to(len(self._keys), labels)
        self._known.grow_to(width)

    def run(self, categories: Sparse, targets: Floats, weights: Floats) -> Floats:
        """The counts that each sample's combination had before its turn."""
        found = np.zeros((len(categories), self._counts.shape[1]))
        learned = self._keys, self._counts.array, self._known.array
        _run(*learned, categories.offsets, categories.columns, targets, weights, found)
        return found

    def combinations(self) -> int:
        return int(np.count_nonzero(self._keys))

    def state(self) -> State:
        return {"keys": self._keys, "counts": self._counts.state(), "known": self._known.state()}

    def restore(self, state: Any, width: int, labels: int) -> None:
        self._keys = read_array(state, "keys", (self._cells * bool(labels),), np.uint64)
        self._counts.restore(state, "counts", len(self._keys), labels, low=0)
        self._known.restore(state, "known", width, low=0)

    def memory(self, width: int, labels: int) -> int:
        return 8 * self._cells + Table.memory(self._cells, labels) + Table.memory(width)
