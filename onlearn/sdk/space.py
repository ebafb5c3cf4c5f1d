"""Distances between samples of any kind, on a scale that is fitted to some kept ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk._pipeline.hashing import CATEGORY, NUMBER, WORD
from onlearn.sdk.compiling import kernel
from onlearn.sdk.features import Features, Floats, Integers, Vectors
from onlearn.sdk.kept import LARGEST, Kept
from onlearn.sdk.layout import standardise
from onlearn.sdk.names import Names

Singles = NDArray[np.float32]
# A row per sample: a numpy array, or SciPy's sparse one.
Points = Any

# In deviations.
_FARTHEST = 1000.0
# The length of a record's words beside its numbers.
_WORDS_LENGTH = 2.0
_EMBEDDING = 64
_MOST_DENSE, _DISTANCES_AT_ONCE = 512, 1 << 20
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class Space:
    """Numbers are standardised, a category counts 1, and words are weighed by their rarity (TF-IDF).

    A sample's point does not depend on the samples that are placed with it.
    """

    def __init__(self, kept: Kept, kind: type[Features]) -> None:
        self._is_dense, self._samples = kind is Vectors, len(kept)
        if self._is_dense:
            self.keys = np.arange(len(kept.values) // len(kept), dtype=np.uint64)
            self.uses = np.full(len(self.keys), len(kept))
            self._fit_columns(kept.values.reshape(len(kept), -1))
            is_id = np.zeros(len(self.keys), bool)
        else:
            self.keys, groups, self.uses = np.unique(kept.keys, return_inverse=True, return_counts=True)
            self._centres, self._gains = np.zeros(len(self.keys)), np.ones(len(self.keys))
            is_id = np.zeros(len(self.keys), bool)
            is_id[groups[np.flatnonzero(kept.roles == CATEGORY)]] = True
            is_id &= self.uses == 1
            if len(numbers := np.flatnonzero(kept.roles == NUMBER)):
                columns, groups = np.unique(groups[numbers], return_inverse=True)
                _, means, deviations = standardise(groups, kept.values[numbers], len(columns))
                self._centres[columns], self._gains[columns] = means, _gains(means, deviations)
        self._ranks = np.argsort(np.argsort(is_id - self.uses, kind="stable"))
        # The keys that `folded` places. They rank first.
        self._placed = len(self.keys) - int(np.count_nonzero(is_id))

    def _fit_columns(self, rows: NDArray[Any]) -> None:
        missing = rows > 1.5 * LARGEST
        if missing.any():
            # The missing ones sort last.
            counts = np.count_nonzero(~missing, axis=0)
            middles = np.sort(rows, axis=0)[counts // 2, np.arange(len(counts))] * (counts > 0)
            rows = np.where(missing, middles, rows)
        elif rows.shape[1] > _EMBEDDING and np.allclose(np.linalg.norm(rows.astype(np.float64), axis=1), 1):
            # These are embeddings, whose columns have the scale that they should.
            self._centres = np.zeros(rows.shape[1])
            self._gains = self._centres + rows.shape[1] ** 0.5
            return
        outer = 1 + len(rows) // 100 if len(rows) >= 10 else 0
        ordered = rows.T.astype(np.float64, order="C")
        ordered.sort()
        self._centres, deviations = np.zeros((2, len(ordered)))
        _tame_moments(ordered, outer, self._centres, deviations)
        self._gains = _gains(self._centres, deviations)

    def columns(self, kept: Kept) -> Integers:
        """Of each entry of records or tokens: its place among `keys`, or −1."""
        if not len(self.keys):
            return np.full(len(kept.keys), -1)
        places = np.minimum(self.keys.searchsorted(kept.keys), len(self.keys) - 1)
        return np.where(self.keys[places] == kept.keys, places, -1)

    def values(self, kept: Kept) -> Floats:
        """Of each entry. A missing number, and one in a new field, is 0."""
        if self._is_dense:
            standard = np.empty((len(kept), len(self.keys)))
            _standardise(kept.values.reshape(standard.shape), self._centres, self._gains, standard)
            return standard.ravel()
        columns, owners = self.columns(kept), kept.owners()
        roles = kept.roles if len(kept.roles) else np.full(len(columns), WORD)
        centres, gains, uses = (
            np.append(each, 0)[columns] for each in (self._centres, self._gains, self.uses)
        )
        # Its root, or one rare word in common would make two texts neighbours.
        rarity = np.sqrt(1 + np.log((1 + self._samples) / (1 + uses)))
        words = np.log1p(np.abs(kept.values, dtype=np.float64)) * rarity * (roles == WORD)
        lengths = np.sqrt(np.bincount(owners, words**2, len(kept))) / _WORDS_LENGTH
        numbers = ((kept.values - centres) * gains).clip(-_FARTHEST, _FARTHEST)
        others = np.where(roles == CATEGORY, 1.0, words / np.maximum(lengths, 1e-30)[owners])
        return np.where(roles == NUMBER, numbers, others)

    def points(self, kept: Kept, farthest: float = 6.0) -> Points:
        """A column for each of `keys`, cut at `farthest`. It is sparse if there are many."""
        values = self.values(kept).clip(-farthest, farthest).astype(np.float32)
        if self._is_dense:
            return values.reshape(len(kept), -1)
        from scipy.sparse import csr_array

        known = np.flatnonzero((columns := self.columns(kept)) >= 0)
        entries = values[known], columns[known], known.searchsorted(kept.offsets)
        points = csr_array(entries, (len(kept), max(len(self.keys), 1)))
        return points.toarray() if len(self.keys) <= _MOST_DENSE else points

    def folded(self, kept: Kept, most: int) -> Singles:
        """At most so many columns. The commonest keys have their own, and the rest share the others.

        A category that has not come twice is left out: it may be an id, which would only add noise.
        """
        values, own = self.values(kept), self._own(most)
        if self._is_dense and own == self._placed:
            return values.reshape(len(kept), own).astype(np.float32)
        if len(kept.roles):
            values[(kept.roles == CATEGORY) & (self._ranks_of(kept) >= self._placed)] = 0
        keys = np.tile(self.keys, len(kept)) if self._is_dense else kept.keys
        width, mixed = own + 1 if own == self._placed else most, (keys * _SCRAMBLE >> 40).astype(np.int64)
        slots = self.own_slots(kept, most)
        signed = np.where((slots >= 0) | (mixed & 1 == 0), values, -values)
        slots = np.where(slots >= 0, slots, own + (mixed >> 1) % (width - own))
        sums = np.bincount(kept.owners() * width + slots, signed, len(kept) * width)
        return sums.reshape(len(kept), width).astype(np.float32)

    def _own(self, most: int) -> int:
        return self._placed if self._placed < most else 0 if self._is_dense else most // 2

    def _ranks_of(self, kept: Kept) -> Integers:
        if self._is_dense:
            return np.tile(self._ranks, len(kept))
        ranks: Integers = np.append(self._ranks, len(self.keys))[self.columns(kept)]
        return ranks

    def own_slots(self, kept: Kept, most: int) -> Integers:
        """Of each entry: its column in `folded`, or −1 if it shares one."""
        ranks = self._ranks_of(kept)
        return np.where(ranks < self._own(most), ranks, -1)

    def is_number(self, kept: Kept) -> NDArray[np.bool_]:
        """Of each entry."""
        return kept.roles == NUMBER if len(kept.roles) else np.full(len(kept.values), self._is_dense)

    def name(self, one: Kept, entry: int, names: Names) -> str:
        """The name of the field or word behind an entry of one sample."""
        return names.column(entry) if self._is_dense else names.token(one.keys[entry])


@kernel
def _tame_moments(ordered: Floats, outer: int, means: Floats, deviations: Floats) -> None:
    """Of each sorted row. As in `standardise`, a wild value is pulled in, or it would flatten the others."""
    for column, values in enumerate(ordered):
        low, high = values[outer], values[-1 - outer]
        for at, value in enumerate(values):
            within = min(max(value, low), high)
            values[at] = (within if 0 < 3 * (high - low) < abs(value - within) else value) - low
        means[column], deviations[column] = low + values.mean(), values.std()


@kernel
def _standardise(rows: NDArray[Any], centres: Floats, gains: Floats, result: Floats) -> None:
    for sample, row in enumerate(rows):
        for column, value in enumerate(row):
            standard = min(max((value - centres[column]) * gains[column], -_FARTHEST), _FARTHEST)
            result[sample, column] = 0.0 if value > 1.5 * LARGEST else standard


def _gains(means: Floats, deviations: Floats) -> Floats:
    """In a column that has been constant, a change by a hundredth is one deviation."""
    constant = np.where(means != 0, np.abs(means), 1.0) / 100
    gains: Floats = 1 / np.maximum(np.where(deviations > 0, deviations, constant), 1 / LARGEST)
    return gains


class NearestPoints:
    """Finds the nearest of some points. Its last bits may depend on how many are asked about at once."""

    def __init__(self, points: Points) -> None:
        self._squares = _squares(points)
        # An empty sample would be near to all.
        self._squares[self._squares == 0] = np.median(self._squares)
        self._across = points.T.copy() if isinstance(points, np.ndarray) else points.T.tocsr()

    def find(self, points: Points, count: int) -> tuple[Integers, Singles]:
        """For each, the places of `count` of the points and their squared distances, nearest first."""
        total, size = points.shape[0], len(self._squares)
        places = np.zeros((total, min(count, size)), np.int64)
        distances = np.full(places.shape, np.inf, np.float32)
        for start in range(0, total, step := _DISTANCES_AT_ONCE // size + 1):
            run = slice(start, start + step)
            if isinstance(some := points[run], np.ndarray):
                products = some @ self._across
            else:
                products = np.zeros((some.shape[0], size), np.float32)
                _multiply(*_arrays(some), *_arrays(self._across), products)
            _select(products, self._squares, places[run], distances[run])
        return places, np.maximum(distances + _squares(points)[:, None], 0)


def _squares(points: Points) -> Singles:
    return np.asarray((points * points).sum(axis=1), np.float32)


def _arrays(sparse: Points) -> tuple[Integers, NDArray[np.uint32], Singles]:
    return sparse.indptr.astype(np.int64), sparse.indices.astype(np.uint32), sparse.data


@kernel
def _multiply(
    offsets: Integers,
    columns: NDArray[np.uint32],
    values: Singles,
    starts: Integers,
    owners: NDArray[np.uint32],
    others: Singles,
    products: Singles,
) -> None:
    """SciPy's product is sparse, and takes three times as long."""
    for sample in range(len(products)):
        row = products[sample]
        for entry in range(offsets[sample], offsets[sample + 1]):
            value, start, stop = values[entry], starts[columns[entry]], starts[columns[entry] + 1]
            theirs, amounts = owners[start:stop], others[start:stop]
            for other in range(len(theirs)):
                row[theirs[other]] += value * amounts[other]


@kernel
def _select(products: Singles, squares: Singles, places: Integers, distances: Singles) -> None:
    last = places.shape[1] - 1
    for sample in range(len(products)):
        bound, row = distances[sample, last], products[sample]
        for other in range(len(squares)):
            distance = squares[other] - (row[other] + row[other])
            if distance < bound:
                at = last
                while at and distances[sample, at - 1] > distance:
                    distances[sample, at], places[sample, at] = (
                        distances[sample, at - 1],
                        places[sample, at - 1],
                    )
                    at -= 1
                distances[sample, at], places[sample, at] = distance, other
                bound = distances[sample, last]


def closeness(distances: Singles) -> Singles:
    """Weights for the squared distances of some nearest points, on the scale of the last."""
    weights: Singles = np.exp(-2 * distances / np.maximum(distances[:, -1:], np.float32(1e-6)))
    return weights


def neighbour_graph(points: Points, nearest: NearestPoints, count: int) -> Points:
    """Links each of the points to its nearest others, both ways, as a sparse matrix of weights."""
    from scipy.sparse import csr_array

    places, distances = nearest.find(points, count + 1)
    size, weights = len(places), closeness(distances)
    weights[places == np.arange(size)[:, None]] = 0
    links = csr_array((weights.ravel(), places.ravel(), np.arange(size + 1) * places.shape[1]), (size, size))
    return links + links.T
