"""Several views of how strange a sample is, fitted to some normal ones. No single view wins on all data."""

import math

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Features, Floats, Integers, Kept, Names, Reasons, Space, Vectors, kernel
from onlearn_plugins.unsupervised.isolation import IsolationForest, Singles
from onlearn_plugins.unsupervised.rarity import Rarity

MOST_COLUMNS = 128
# The neighbours are sought among so many, and the usual scores measured on so many.
_REFERENCES, _NEIGHBOUR, _MEASURED = 256, 3, 512
_TRUSTED, _SHRINKAGE = 0.9, 0.01
# Squared distances below this are all alike, or samples that are nearly copies would differ greatly.
_NEAR = 0.01
# A clock has risen to a new height so often among so many samples, and has hardly ever been below one.
_LEAST_RISES, _PROBED = 12, 64
_REASONS, _COLUMNS_AT_ONCE = 8, 4


@kernel
def _neighbour_distances(across: Singles, references: Singles, nearest: Singles) -> None:
    """The squared distances of the four nearest, in order. A sample is a column of `across` and `nearest`.

    The inner loops run over the samples and never branch, so they take vector instructions.
    """
    sums = np.empty(across.shape[1], np.float32)
    first, second, third, fourth = nearest[0], nearest[1], nearest[2], nearest[3]
    for reference in references:
        sums[:] = 0
        for at in range(0, len(across), _COLUMNS_AT_ONCE):
            a, b, c, d = across[at], across[at + 1], across[at + 2], across[at + 3]
            p, q, r, s = reference[at], reference[at + 1], reference[at + 2], reference[at + 3]
            for i in range(len(sums)):
                sums[i] += (a[i] - p) ** 2 + (b[i] - q) ** 2 + (c[i] - r) ** 2 + (d[i] - s) ** 2
        for i in range(len(sums)):
            distance = sums[i]
            fourth[i] = min(fourth[i], max(third[i], distance))
            third[i] = min(third[i], max(second[i], distance))
            second[i] = min(second[i], max(first[i], distance))
            first[i] = min(first[i], distance)


@kernel
def _mahalanobis(across: Singles, mean: Singles, whitening: Singles, squares: Singles) -> None:
    """Not through BLAS, whose last bits would depend on the batch."""
    white = np.empty(across.shape[1], np.float32)
    for axis in range(len(mean)):
        white[:] = 0
        for column in range(axis + 1):
            values, centre, weight = across[column], mean[column], whitening[axis, column]
            for i in range(len(white)):
                white[i] += (values[i] - centre) * weight
        for i in range(len(white)):
            squares[i] += white[i] ** 2


def _padded(rows: Singles) -> Singles:
    padded = np.zeros((len(rows), rows.shape[1] + -rows.shape[1] % _COLUMNS_AT_ONCE), np.float32)
    padded[:, : rows.shape[1]] = rows
    return padded


def _whitening(offsets: Singles) -> Singles:
    """Lower triangular, for a covariance that is shrunk the more, the fewer the samples."""
    (count, width), wide = offsets.shape, offsets.astype(np.float64)
    covariance = wide.T @ wide / count
    covariance.flat[:: width + 1] += (_SHRINKAGE + width / count / 4) * covariance.trace() / width + 1e-4
    return np.linalg.inv(np.linalg.cholesky(covariance)).astype(np.float32)


def _clocks(rows: Singles) -> Integers:
    """The columns that only count or tell the time, in which every new sample is far from all before it."""
    some = rows[:: len(rows) // _PROBED + 1]
    # A missing number is 0, and is passed over.
    present = some != 0
    highest = np.maximum.accumulate(np.where(present, some, -np.inf))[:-1]
    rises, falls = (present[1:] & [some[1:] > highest, some[1:] < highest]).sum(axis=1)
    return np.flatnonzero((rises >= _LEAST_RISES) & (10 * falls <= rises))


class Views:
    def __init__(self, kept: Kept, kind: type[Features], seed: int) -> None:
        random = np.random.default_rng(seed)
        self._space = Space(kept, kind)
        self._rarity = None if kind is Vectors else Rarity(kept, self._space)
        rows = self._space.folded(kept, MOST_COLUMNS)
        self._clocks = _clocks(rows)
        rows[:, self._clocks] = 0
        self._forest = IsolationForest(rows, random)
        own = random.permutation(len(rows))[:_MEASURED]
        rows = rows.take(own, axis=0)
        strangeness = self._forest.strangeness(rows)
        # The other two views would take the anomalies among these samples for normal.
        drawn = strangeness[: int(_REFERENCES / _TRUSTED)].argsort(kind="stable")
        is_trusted = np.zeros(len(rows), bool)
        is_trusted[drawn[: math.ceil(_TRUSTED * len(drawn))]] = True
        trusted = rows[is_trusted]
        self._references, self._mean = _padded(trusted), trusted.mean(axis=0)
        self._whitening = _whitening(trusted - self._mean)
        measured = np.array([strangeness, *self._distances(rows, is_trusted)])
        low, self._middles, high = np.sort(measured)[:, np.arange(1, 4) * len(rows) // 4].T[:, :, None]
        self._spreads = np.maximum((high - low) / 1.35, measured.std(axis=1, keepdims=True) / 2).clip(0.1)
        scores = self._combined(measured)
        if self._rarity:
            scores += self._rarity.excess(kept[own], own=1)
        # Of some of the samples themselves, sorted. Those under an earlier fit would be on another scale.
        self.own_scores = np.sort(scores)

    def _rows(self, kept: Kept) -> Singles:
        rows = self._space.folded(kept, MOST_COLUMNS)
        rows[:, self._clocks] = 0
        return rows

    def _distances(
        self, rows: Singles, is_trusted: NDArray[np.bool_] | bool = False
    ) -> tuple[Singles, Singles]:
        """Their logarithms: from the neighbours, among which a sample itself does not count, and the mean."""
        across, squares = _padded(rows).T.copy(), np.zeros(len(rows), np.float32)
        nearest = np.full((_NEIGHBOUR + 1, len(rows)), np.inf, np.float32)
        _neighbour_distances(across, self._references, nearest)
        _mahalanobis(across, self._mean, self._whitening, squares)
        return np.log(np.where(is_trusted, nearest[-1], nearest[-2]) + _NEAR), np.log(squares + 0.1)

    def _combined(self, measured: Floats) -> Floats:
        forest, neighbour, gaussian = (measured - self._middles) / self._spreads
        scores: Floats = (forest + neighbour + gaussian) / 3
        return scores

    def scores(self, kept: Kept) -> Floats:
        """About 0 for a usual sample, in deviations."""
        rows = self._rows(kept)
        scores = self._combined(np.array([self._forest.strangeness(rows), *self._distances(rows)]))
        return scores + self._rarity.excess(kept) if self._rarity else scores

    def reasons(self, one: Kept, names: Names) -> Reasons:
        """In deviations: how far each number is from its normal neighbours', and how rare the rest is."""
        row = self._rows(one)[0]
        distances = ((self._references[:, : len(row)] - row) ** 2).sum(axis=1)
        expected = self._references[distances.argsort(kind="stable")[:_NEIGHBOUR]].mean(axis=0)
        values, slots = self._space.values(one), self._space.own_slots(one, MOST_COLUMNS)
        gaps = np.abs(values - np.where(slots >= 0, expected[slots], 0)) * self._space.is_number(one)
        gaps[np.isin(slots, self._clocks)] = 0
        order = np.argsort(-gaps, kind="stable")[:_REASONS].tolist()
        found: Reasons = [(self._space.name(one, at, names), float(gaps[at])) for at in order if gaps[at]]
        found += self._rarity.reasons(one, names) if self._rarity else []
        # A code may be both far off and rare. Its greater amount stays.
        amounts = dict(sorted(found, key=lambda reason: reason[1]))
        found = sorted(amounts.items(), key=lambda reason: -reason[1])
        return [reason for reason in found[:_REASONS] if reason[1] >= found[0][1] / 4]
