"""Several views of how strange a sample is, fitted to some normal ones. No single view wins on all data."""

import numpy as np

from onlearn.sdk import Features, Floats, Kept, Names, Reasons, Space, Vectors, kernel
from onlearn_plugins.unsupervised.isolation import IsolationForest, Singles
from onlearn_plugins.unsupervised.rarity import Rarity

MOST_COLUMNS = 128
# The neighbours are sought among so many, and the views' scales measured on so many.
_REFERENCES, _NEIGHBOUR, _MEASURED = 384, 3, 256
_TRUSTED, _SHRINKAGE = 0.9, 0.01
# Squared distances below this are all alike, or samples that are nearly copies would differ greatly.
_NEAR = 0.01
_REASONS = 8


@kernel
def _neighbour_distances(rows: Singles, across: Singles, result: Floats) -> None:
    """`across` has a column for each reference. Gives the squared distances of the nearest, in order."""
    distances, last = np.empty(across.shape[1], np.float32), result.shape[1] - 1
    for sample in range(len(rows)):
        distances[:] = 0
        for column in range(len(across)):
            value, others = rows[sample, column], across[column]
            for other in range(len(others)):
                distances[other] += (others[other] - value) ** 2
        nearest, bound = result[sample], np.float32(np.inf)
        for distance in distances:
            if distance < bound:
                at = last
                while at and nearest[at - 1] > distance:
                    nearest[at] = nearest[at - 1]
                    at -= 1
                nearest[at] = distance
                bound = np.float32(nearest[last])


@kernel
def _mahalanobis(rows: Singles, mean: Floats, whitening: Floats, result: Floats) -> None:
    """Not through BLAS, whose last bits would depend on the batch."""
    white = np.empty(len(mean))
    for sample in range(len(rows)):
        white[:] = 0
        for column in range(len(mean)):
            offset, weights = rows[sample, column] - mean[column], whitening[column]
            for axis in range(len(white)):
                white[axis] += offset * weights[axis]
        for value in white:
            result[sample] += value * value


class Views:
    def __init__(self, kept: Kept, kind: type[Features], seed: int) -> None:
        random = np.random.default_rng(seed)
        self._space = Space(kept, kind)
        self._rarity = None if kind is Vectors else Rarity(kept, self._space)
        rows = self._space.folded(kept, MOST_COLUMNS)
        self._forest = IsolationForest(rows, random)
        # The other two would take the anomalies among these samples for normal.
        drawn = random.permutation(len(rows))[: int(_REFERENCES / _TRUSTED)]
        order = self._forest.strangeness(rows[drawn]).argsort(kind="stable")
        is_trusted = order.argsort() < _TRUSTED * len(drawn)
        trusted = rows[drawn[is_trusted]]
        self._across, self._mean = trusted.T.copy(), trusted.mean(axis=0, dtype=np.float64)
        covariance = (trusted - self._mean).T @ (trusted - self._mean) / len(trusted)
        width = len(covariance)
        shrinkage = (_SHRINKAGE + width / len(trusted) / 4) * np.trace(covariance) / width + 1e-4
        sizes, axes = np.linalg.eigh(covariance + shrinkage * np.eye(width))
        self._whitening = np.ascontiguousarray(axes / np.sqrt(sizes))
        measured = self._measure(rows[drawn[:_MEASURED]], is_trusted[:_MEASURED])
        quartiles = np.arange(1, 4) * measured.shape[1] // 4
        low, self._middles, high = np.sort(measured)[:, quartiles].T[:, :, None]
        self._spreads = np.maximum((high - low) / 1.35, measured.std(axis=1, keepdims=True) / 2).clip(0.1)
        # Of some of the samples themselves, for a learner that has scored too few others yet.
        self.own_scores = self._combined(measured, kept[drawn[:_MEASURED]])

    def _measure(self, rows: Singles, is_reference: np.typing.NDArray[np.bool_] | bool = False) -> Floats:
        nearest, squares = np.full((len(rows), _NEIGHBOUR + 1), np.inf), np.zeros(len(rows))
        _neighbour_distances(rows, self._across, nearest)
        _mahalanobis(rows, self._mean, self._whitening, squares)
        neighbour = np.where(is_reference, nearest[:, -1], nearest[:, -2])
        return np.array([self._forest.strangeness(rows), np.log(neighbour + _NEAR), np.log(squares + 0.1)])

    def _combined(self, measured: Floats, kept: Kept) -> Floats:
        forest, neighbour, gaussian = (measured - self._middles) / self._spreads
        scores: Floats = (forest + neighbour + gaussian) / 3
        if self._rarity:
            scores += np.maximum(self._rarity.by_field(kept).max(axis=1) - 1, 0)
        return scores

    def scores(self, kept: Kept) -> Floats:
        """About 0 for a usual sample, in deviations."""
        return self._combined(self._measure(self._space.folded(kept, MOST_COLUMNS)), kept)

    def reasons(self, one: Kept, names: Names) -> Reasons:
        """In deviations: how far each number is from its normal neighbours', and how rare the rest is."""
        row = self._space.folded(one, MOST_COLUMNS)[0]
        distances = ((self._across - row[:, None]) ** 2).sum(axis=0)
        expected = self._across[:, distances.argsort(kind="stable")[:_NEIGHBOUR]].mean(axis=1)
        values, slots = self._space.values(one), self._space.own_slots(one, MOST_COLUMNS)
        gaps = np.abs(values - np.where(slots >= 0, expected[slots], 0)) * self._space.is_number(one)
        order = np.argsort(-gaps, kind="stable")[:_REASONS].tolist()
        found: Reasons = [(self._space.name(one, at, names), float(gaps[at])) for at in order if gaps[at]]
        found += self._rarity.reasons(one, names) if self._rarity else []
        found.sort(key=lambda reason: -reason[1])
        return [reason for reason in found[:_REASONS] if reason[1] >= found[0][1] / 4]
