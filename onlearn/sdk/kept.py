"""Samples as a learner keeps them: raw, with no text, and of bounded size."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk._pipeline.hashing import WORD, keyed
from onlearn.sdk.errors import BadState
from onlearn.sdk.features import Features, Integers, Records, Tokens, Vectors
from onlearn.sdk.learner import State
from onlearn.sdk.state import read_array

# A number is cut to this size, and a missing one is stored as twice that, since a state holds no NaN.
LARGEST = 1e30
_MOST_TOKENS, _MOST_ENTRIES = 512, 2048
# Vectors wider than this are kept in single precision.
_WIDE = 64
_MOST_PARTS, _FORESEEN = 256, 512
_NONE = np.zeros(0, np.uint64), np.zeros(0, np.uint64), np.zeros(0, np.uint8)


@dataclass(frozen=True, slots=True)
class Kept:
    """Samples as a learner keeps them for later: raw, with no text, and of bounded size.

    Sample `i` owns the entries from `offsets[i]` to `offsets[i + 1]`. Vectors have only `values`, tokens
    have `keys` too, and records have all.
    """

    offsets: Integers
    values: NDArray[Any]
    keys: NDArray[np.uint64]
    fields: NDArray[np.uint64]
    roles: NDArray[np.uint8]

    @classmethod
    def of(cls, features: Features) -> Self:
        """Keeps these samples, cutting any that is very long."""
        if isinstance(features, Vectors):
            values = np.fmin(features.values.clip(-LARGEST, LARGEST), 2 * LARGEST).ravel()
            offsets = np.arange(len(features) + 1) * features.width
            return cls(offsets, values.astype(np.float32) if features.width > _WIDE else values, *_NONE)
        if isinstance(features, Tokens):
            return cls.join([cls._of_tokens(features[at : at + 1]) for at in range(len(features))])
        assert isinstance(features, Records)
        offsets, keys, fields, values, roles = keyed(features)
        whole = cls(offsets, values.clip(-LARGEST, LARGEST), keys, fields, roles)
        sizes = np.diff(offsets)
        if sizes.max() <= _MOST_ENTRIES:
            return whole
        # Words go first, or one long text would push out the fields that follow it.
        order = np.lexsort((roles == WORD, whole.owners()))
        kept = np.sort(order[np.arange(len(order)) - offsets[:-1].repeat(sizes) < _MOST_ENTRIES])
        return whole._with(np.minimum(sizes, _MOST_ENTRIES), kept)

    @classmethod
    def _of_tokens(cls, one: Tokens) -> Self:
        keys, counts = one.hashes[:_MOST_TOKENS], one.counts[:_MOST_TOKENS].clip(0, LARGEST)
        if one.second_view:
            finer = np.frombuffer(one.second_view[0], "<u8")[: _MOST_TOKENS - len(keys)]
            finer, repeats = np.unique(finer, return_counts=True)
            keys, counts = np.concatenate([keys, finer]), np.concatenate([counts, repeats])
        return cls(np.array([0, len(keys)]), counts.astype(np.float32), keys, *_NONE[1:])

    @classmethod
    def none(cls) -> Self:
        """No samples."""
        return cls(np.zeros(1, np.int64), np.zeros(0, np.float32), *_NONE)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The samples of all the parts, in order."""
        parts = [cls.none(), *(part for part in parts if len(part))]
        starts = accumulate((len(part.values) for part in parts), initial=0)
        offsets = np.concatenate(
            [[0], *(part.offsets[1:] + at for part, at in zip(parts, starts, strict=False))]
        )
        return cls(offsets, *map(np.concatenate, zip(*(part._columns for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, chosen: slice | NDArray[Any]) -> Self:
        places = np.arange(len(self))[chosen]
        if len(self.values) and not len(self.keys):
            rows = self.values.reshape(len(self), -1).take(places, axis=0)
            return type(self)(self.offsets[1] * np.arange(len(rows) + 1), rows.ravel(), *_NONE)
        sizes = self.offsets[places + 1] - self.offsets[places]
        shifts = self.offsets[places] - (sizes.cumsum() - sizes)
        return self._with(sizes, np.arange(sizes.sum()) + shifts.repeat(sizes))

    def _with(self, sizes: Integers, entries: Integers) -> Self:
        columns = (each[entries] if len(each) else each for each in self._columns)
        return type(self)(np.concatenate([[0], sizes.cumsum()]), *columns)

    @property
    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.values, self.keys, self.fields, self.roles

    @property
    def nbytes(self) -> int:
        """The bytes that they take."""
        return self.offsets.nbytes + sum(each.nbytes for each in self._columns)

    @staticmethod
    def foresee(features: Features) -> int:
        """About the bytes that these would take."""
        if isinstance(features, Vectors):
            return 8 * len(features) * (features.width + 1)
        if isinstance(features, Tokens):
            finer = sum(map(len, features.second_view or ())) // 8
            return 8 * len(features) + 12 * min(len(features.hashes) + finer, _MOST_TOKENS * len(features))
        assert isinstance(features, Records)
        values = (value for row in features.rows[:_FORESEEN] for value in row.values())
        entries = sum(len(value) if type(value) is tuple else 1 for value in values)
        return 8 * len(features) + 25 * entries * -(-len(features) // _FORESEEN)

    def owners(self) -> Integers:
        """Each entry's sample."""
        return np.arange(len(self)).repeat(np.diff(self.offsets))

    def find(self, one: Self) -> Integers:
        """The places of the samples that are the same as `one`."""
        size = len(one.values)
        places = np.flatnonzero(np.diff(self.offsets) == size)
        for ours, theirs in ((self.keys, one.keys), (self.values, one.values)):
            if len(theirs) and len(places):
                places = places[(ours[self.offsets[places, None] + np.arange(size)] == theirs).all(axis=1)]
        return places

    def state(self) -> State:
        """What `restored` takes."""
        return dict(zip(self.__slots__, (self.offsets, *self._columns), strict=True))

    @classmethod
    def restored(cls, state: Any, kind: type[Features], width: int = 0) -> Self:
        """Or `BadState`. `width` is that of vectors."""
        offsets = read_array(state, "offsets", (None,), np.int64)
        sizes = np.diff(offsets)
        if offsets[:1].tolist() != [0] or (sizes != width if kind is Vectors else sizes < 0).any():
            raise BadState("the kept samples do not fit their offsets")
        count = int(offsets[-1])
        dtype = np.float32 if getattr(state.get("values"), "dtype", None) == np.float32 else np.float64
        keyed_count, field_count = count * (kind is not Vectors), count * (kind is Records)
        return cls(
            offsets,
            read_array(state, "values", (count,), dtype, low=-3 * LARGEST, high=3 * LARGEST),
            read_array(state, "keys", (keyed_count,), np.uint64),
            read_array(state, "fields", (field_count,), np.uint64),
            read_array(state, "roles", (field_count,), np.uint8, high=WORD),
        )


class Shelf:
    """Kept samples in two parts: those `settled` at the last fit, and the `fresh` ones since."""

    def __init__(self) -> None:
        self.settled = Kept.none()
        self._parts: list[Kept] = []
        self.fresh = self.nbytes = 0

    def __len__(self) -> int:
        return len(self.settled) + self.fresh

    def add(self, samples: Kept) -> None:
        """Adds fresh samples."""
        self._parts.append(samples)
        self.fresh += len(samples)
        self.nbytes += samples.nbytes - 8
        if len(self._parts) > _MOST_PARTS:
            self._parts = [Kept.join(self._parts)]

    def whole(self) -> Kept:
        """The settled samples, and then the fresh ones."""
        return Kept.join([self.settled, *self._parts])

    def settle(self, chosen: slice | NDArray[Any]) -> None:
        """Keeps only these places of the whole."""
        self.settled = self.whole()[chosen]
        self._parts, self.fresh, self.nbytes = [], 0, self.settled.nbytes - 8

    def remove(self, places: Integers) -> None:
        """Of settled samples. The fresh ones stay fresh."""
        self.nbytes -= self.settled.nbytes
        self.settled = self.settled[np.delete(np.arange(len(self.settled)), places)]
        self.nbytes += self.settled.nbytes

    def state(self) -> State:
        """What `restore` takes."""
        return {**self.whole().state(), "settled": len(self.settled)}

    def restore(self, state: Any, kind: type[Features], width: int, most: int) -> None:
        """Into a new one, or `BadState`. `width` is that of vectors, and `most` a bound on the samples."""
        whole = Kept.restored(state, kind, width)
        if type(settled := state.get("settled")) is not int or not 0 <= settled <= len(whole) <= most:
            raise BadState("the kept samples are miscounted")
        self.add(whole[:settled])
        self.settle(slice(None))
        self.add(whole[settled:])
