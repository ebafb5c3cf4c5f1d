"""How well each feature tells the labels apart: the share of its variance that lies between them.

That is the correlation ratio, which ranks numbers as the F test of an analysis of variance does, and
categories and words, as 0 or 1, as the χ² test does.
"""

import math
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import (
    BadState,
    Chunk,
    Floats,
    Integers,
    Shapes,
    State,
    Tables,
    Tokens,
    Vectors,
    kernel,
    read_array,
)

Hashes = NDArray[np.uint64]

MOST_HASHES = 1 << 16
_LARGEST = 1e50
# A number's largest value so far waits outside its sums, so that an absurd first one does no harm.
_SEEN, _MASS, _MEAN, _SQUARES, _PEAK, _PEAK_LABEL, _PEAK_WEIGHT, _FACTS = range(8)
# A number enters from at most this many deviations away, once there are enough to tell.
_REACH, _SETTLED = 12.0, 8
# Stands for the value of a category or word, of which only the presence counts.
_PRESENT = math.inf


class Entries(NamedTuple):
    """Per number, category or word of some samples. Its owner is what gets selected, such as its field."""

    samples: Integers
    keys: Hashes
    owners: Hashes
    values: Floats


def hashed(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), "little")


def entries_of(features: Any) -> Entries:
    if isinstance(features, Vectors):
        samples, places = np.nonzero(~np.isnan(features.values))
        keys = places.astype(np.uint64)
        return Entries(samples.copy(), keys, keys, features.values[samples, places])
    if isinstance(features, Tokens):
        samples = np.arange(len(features)).repeat(np.diff(features.offsets))
        return Entries(samples, features.hashes, features.hashes, np.full(len(samples), _PRESENT))
    found = []
    for sample, row in enumerate(features.rows):
        for name, value in sorted(row.items()):
            owner = hashed(name)
            if isinstance(value, str | tuple):
                words = [value] if isinstance(value, str) else sorted(set(value))
                found += [(sample, hashed(f"{owner} {word}"), owner, _PRESENT) for word in words]
            else:
                found.append((sample, owner, owner, value))
    table = np.array(found, "i8,u8,u8,f8")
    return Entries(*(table[f"f{column}"].copy() for column in range(4)))


@kernel
def _enter(facts: Floats, masses: Floats, means: Floats, value: float, label: int, weight: float) -> None:
    reach = _REACH * math.sqrt(facts[_SQUARES] / facts[_MASS]) if facts[_SEEN] > _SETTLED else 0.0
    if reach > 0:
        value = min(max(value, facts[_MEAN] - reach), facts[_MEAN] + reach)
    step, before = value - facts[_MEAN], facts[_MASS]
    facts[_MASS] += weight
    facts[_MEAN] += step * (weight / facts[_MASS])
    facts[_SQUARES] += step * step * weight * (before / facts[_MASS])
    masses[label] += weight
    means[label] += (value - means[label]) * (weight / masses[label])


@kernel
def _observe(
    facts: Floats,
    masses: Floats,
    means: Floats,
    rows: Integers,
    values: Floats,
    labels: Floats,
    weights: Floats,
) -> None:
    for entry, row in enumerate(rows):
        own, value, label, weight = facts[row], values[entry], labels[entry], weights[entry]
        own[_SEEN] += 1
        if value == _PRESENT:
            masses[row, int(label)] += weight
            continue
        value = min(max(value, -_LARGEST), _LARGEST)
        if own[_PEAK_WEIGHT] == 0 or abs(value) > abs(own[_PEAK]):
            value, own[_PEAK] = own[_PEAK], value
            label, own[_PEAK_LABEL] = own[_PEAK_LABEL], label
            weight, own[_PEAK_WEIGHT] = own[_PEAK_WEIGHT], weight
        if weight > 0:
            _enter(own, masses[row], means[row], value, int(label), weight)


@kernel
def _rate(
    facts: Floats, masses: Floats, means: Floats, totals: Floats, lessons: float, merits: Floats
) -> None:
    """A number counts by the share of the lessons that have it, and less what chance would give it."""
    total = 0.0
    for mass in totals:
        total += mass
    for row in range(len(merits)):
        between, present, groups = 0.0, 0.0, 0
        if facts[row, _PEAK_WEIGHT] > 0:
            own, mass_of, mean_of = facts[row].copy(), masses[row].copy(), means[row].copy()
            _enter(own, mass_of, mean_of, own[_PEAK], int(own[_PEAK_LABEL]), own[_PEAK_WEIGHT])
            for label in range(len(totals)):
                between += mass_of[label] * (mean_of[label] - own[_MEAN]) ** 2
                groups += mass_of[label] > 0
            merit = min(between / own[_SQUARES], 1.0) if own[_SQUARES] > 0 else 0.0
            chance = (groups - 1) * (1 / max(own[_SEEN] - 1, 1) - 1 / max(lessons - 1, 1))
            merits[row] = max(merit - chance, 0.0) * min(own[_SEEN] / lessons, 1.0)
        else:
            for label in range(len(totals)):
                present += masses[row, label]
            share = present / total
            for label in range(len(totals)):
                if totals[label] > 0:
                    between += totals[label] * (masses[row, label] / totals[label] - share) ** 2
            spread = present * (1 - share)
            merits[row] = min(between / spread, 1.0) if spread > 1e-9 * present else 0.0


class Relevance:
    """A row of sums per position of a vector, or per hash. When hashes fill it, the rarer half go."""

    def __init__(self, by_position: bool) -> None:
        self._by_position = by_position
        self._row_of: dict[int, int] = {}
        self._owners: list[int] = []
        self._tables = Tables(_shapes(0, 0))
        self._totals: Floats = np.zeros(0)
        self._count = self.lessons = 0

    def grow(self, labels: int) -> None:
        self._totals = np.pad(self._totals, (0, labels - len(self._totals)))

    def _arrays(self) -> list[Floats]:
        return self._tables.grow_to(_shapes(self._count, len(self._totals)))

    def learn(self, chunk: Chunk) -> None:
        entries = entries_of(chunk.features)
        if self._by_position:
            rows, self._count = entries.keys.astype(np.int64), chunk.features.width
        else:
            rows = np.array(list(map(self._row, entries.keys.tolist(), entries.owners.tolist())), np.int64)
            self._count = len(self._owners)
        samples, (facts, masses, means) = entries.samples[rows >= 0], self._arrays()
        lessons = entries.values[rows >= 0], chunk.targets[samples], chunk.weights[samples]
        _observe(facts, masses, means, rows[rows >= 0], *lessons)
        np.add.at(self._totals, chunk.targets.astype(np.int64), chunk.weights)
        self.lessons += len(chunk)

    def _row(self, key: int, owner: int) -> int:
        if key not in self._row_of and len(self._owners) < MOST_HASHES:
            self._row_of[key] = len(self._owners)
            self._owners.append(owner)
        return self._row_of.get(key, -1)

    def best(self, k: int) -> tuple[Hashes, Floats]:
        """The owners with the highest merits. Ties go to the one that came first."""
        merits, (facts, masses, means) = np.empty(self._count), self._arrays()
        _rate(facts, masses, means, self._totals, float(self.lessons), merits)
        order = np.argsort(-merits, kind="stable")
        owners = order.astype(np.uint64) if self._by_position else np.array(self._owners, np.uint64)[order]
        firsts = np.sort(np.unique(owners, return_index=True)[1])[:k]
        return owners[firsts], np.nan_to_num(merits[order[firsts]])

    def make_room(self) -> None:
        if len(self._owners) == MOST_HASHES:
            state = self.state()
            kept = np.sort(np.argsort(-state["facts"][:, _SEEN], kind="stable")[: MOST_HASHES // 2])
            thinned = {name: state[name][kept] for name in ("keys", "owners", *self._tables)}
            self.restore(state | thinned, 0, len(self._totals))

    def state(self) -> State:
        rows = {"keys": np.array(list(self._row_of), np.uint64), "owners": np.array(self._owners, np.uint64)}
        return (
            self._tables.state()
            | rows
            | {"totals": self._totals, "lessons": np.array([self.lessons], np.int64)}
        )

    def restore(self, state: Any, width: int, labels: int) -> None:
        keys = read_array(state, "keys", (None,), np.uint64).tolist()
        self._owners = read_array(state, "owners", (len(keys),), np.uint64).tolist()
        self._row_of = {key: row for row, key in enumerate(keys)}
        if not len(self._row_of) == len(keys) <= MOST_HASHES * (not self._by_position):
            raise BadState(f"keys must hold at most {MOST_HASHES} hashes, all different")
        self._count = width if self._by_position else len(keys)
        self._totals = read_array(state, "totals", (labels,), low=0)
        self.lessons = int(read_array(state, "lessons", (1,), np.int64, low=0, high=2**52)[0])
        self._tables, shapes = Tables(_shapes(0, 0)), _shapes(self._count, labels)
        self._tables.restore(state, shapes if labels else dict.fromkeys(shapes, (0, 0)))
        if labels:
            read_array(
                {"a label": state["facts"][:, _PEAK_LABEL]}, "a label", (None,), low=0, high=labels - 1
            )

    def memory(self, labels: int, features: Any) -> int:
        count = self._count
        if isinstance(features, Vectors):
            count = features.width
        elif isinstance(features, Tokens):
            count = min(count + len(features.hashes), MOST_HASHES)
        elif features is not None:
            new = sum(len(x) if type(x) is tuple else 1 for row in features.rows for x in row.values())
            count = min(count + new, MOST_HASHES)
        # A hash also has a place in a dict and in a list.
        tables = Tables.memory(_shapes(count, labels))
        return tables + 160 * count * (not self._by_position) + 8 * labels + 8


def _shapes(count: int, labels: int) -> Shapes:
    return {"facts": (count, _FACTS), "masses": (count, labels), "means": (count, labels)}
