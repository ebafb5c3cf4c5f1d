"""The lessons that a batch learner keeps: the newest ones, and some of every label."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from onlearn.sdk._pipeline.hashing import NUMBER, WORD, Keyed, keyed
from onlearn.sdk._pipeline.scaling import LARGEST
from onlearn.sdk.errors import BadState
from onlearn.sdk.features import Features, Floats, Integers, Records, Sequences, Tokens, Vectors
from onlearn.sdk.learner import Chunk, State
from onlearn.sdk.state import read_array

# Samples with more numbers, categories and words than this, on average, are kept in smaller numbers.
ENTRIES_PER_SAMPLE = 512
# This share of the room is divided among the labels, however rare or old they are.
_RESERVED = 0.2
# Each label holds on to this much of its share of all lessons, so that sorted ones do not push it out.
_HELD_SHARE = 0.9
_HEAVIEST = 1e9

_OF_A_SAMPLE: dict[str, DTypeLike] = {"targets": "f8", "weights": "f8", "seqs": "i8", "lengths": "i8"}
_OF_AN_ENTRY: dict[type[Features], dict[str, DTypeLike]] = {
    Vectors: {"keys": "u4", "values": "f8"},
    Tokens: {"keys": "u8", "values": "f8"},
    Records: {"keys": "u8", "values": "f8", "fields": "u8", "roles": "u1"},
}


def entries_of(features: Features) -> Keyed:
    """Any kind of features in one form. The key of a vector's number is its position."""
    if isinstance(features, Vectors):
        known = ~np.isnan(features.values)
        keys = known.nonzero()[1].astype(np.uint64)
        roles = np.full(len(keys), NUMBER, np.uint8)
        entries = Keyed(_offsets(known.sum(axis=1)), keys, keys, features.values[known], roles)
    elif isinstance(features, Records):
        # Field by field, which keeps them in the order in which they were written. Ties go by it.
        entries = keyed(Records([{name: value} for row in features.rows for name, value in row.items()]))
        entries = entries._replace(offsets=entries.offsets[_offsets([len(row) for row in features.rows])])
    else:
        assert not isinstance(features, Sequences)
        entries = keyed(features)
    return entries._replace(values=np.minimum(np.maximum(entries.values, -LARGEST), LARGEST))


def entries_between(entries: Keyed, start: int, stop: int) -> Keyed:
    offsets = entries.offsets[start : stop + 1]
    own = slice(offsets[0], offsets[-1])
    return Keyed(
        offsets - offsets[0], entries.keys[own], entries.fields[own], entries.values[own], entries.roles[own]
    )


def _offsets(lengths: Any) -> Integers:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


class _Lists:
    """Arrays of one length, which grow at the end."""

    def __init__(self, dtypes: dict[str, DTypeLike]) -> None:
        self._arrays = {name: np.zeros(0, dtype) for name, dtype in dtypes.items()}
        self.length = 0
        self.item_bytes = sum(array.itemsize for array in self._arrays.values())

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name][: self.length]

    def extend(self, count: int, items: dict[str, Any]) -> None:
        end = self.length + count
        for name, array in self._arrays.items():
            if end > len(array):
                self._arrays[name] = np.empty(end + end // 4, array.dtype)
                self._arrays[name][: self.length] = array[: self.length]
            self._arrays[name][self.length : end] = items[name]
        self.length = end

    def keep(self, kept: NDArray[np.bool_]) -> None:
        self._arrays = {name: self[name][kept] for name in self._arrays}
        self.length = int(kept.sum())

    def state(self) -> State:
        return {name: self[name] for name in self._arrays}

    def restore(self, state: Any, length: int | None) -> None:
        for name, array in self._arrays.items():
            self._arrays[name] = read_array(state, name, (length,), array.dtype, low=-LARGEST, high=LARGEST)
            self.length = length = len(self._arrays[name])


class TrainingSet:
    """It takes every lesson, and `thin` brings it back within its capacity."""

    def __init__(self, kind: type[Features], capacity: int, labelled: bool) -> None:
        self._kind, self._capacity, self._labelled = kind, capacity, labelled
        self.most_entries = capacity * ENTRIES_PER_SAMPLE
        self._samples, self._entries = _Lists(_OF_A_SAMPLE), _Lists(_OF_AN_ENTRY[kind])
        # Per label, the lessons that it has let go.
        self._gone = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return self._samples.length

    @property
    def size(self) -> int:
        """The number of entries."""
        return self._entries.length

    @property
    def targets(self) -> Floats:
        return self._samples["targets"]

    @property
    def weights(self) -> Floats:
        return self._samples["weights"]

    @property
    def seqs(self) -> Integers:
        return self._samples["seqs"]

    def entries(self) -> Keyed:
        offsets, keys = _offsets(self._samples["lengths"]), self._entries["keys"].astype(np.uint64)
        if self._kind is Records:
            fields, roles = self._entries["fields"], self._entries["roles"]
        else:
            fields, roles = keys, np.full(len(keys), WORD if self._kind is Tokens else NUMBER, np.uint8)
        return Keyed(offsets, keys, fields, self._entries["values"], roles)

    def add(self, entries: Keyed, lessons: Chunk) -> None:
        self._entries.extend(len(entries.keys), entries._asdict())
        samples = {
            "targets": np.minimum(np.maximum(lessons.targets, -LARGEST), LARGEST),
            "weights": np.minimum(lessons.weights, _HEAVIEST),
            "seqs": 0 if lessons.seqs is None else lessons.seqs,
            "lengths": np.diff(entries.offsets),
        }
        self._samples.extend(len(lessons), samples)

    def withdraw(self, entries: Keyed, target: float, weight: float) -> None:
        """Takes the weight off the newest lesson like this one, if it is still there."""
        lengths = self._samples["lengths"]
        alike = np.flatnonzero(
            (self.targets == min(max(target, -LARGEST), LARGEST))
            & (self.weights == min(weight, _HEAVIEST))
            & (lengths == len(entries.keys))
        )
        places = _offsets(lengths)[alike, None] + np.arange(len(entries.keys))
        # A record that is sent again may have its fields in another order.
        places = np.take_along_axis(places, self._entries["keys"][places].argsort(axis=1), axis=1)
        order = entries.keys.argsort()
        same = (self._entries["keys"][places] == entries.keys[order]) & (
            self._entries["values"][places] == entries.values[order]
        )
        self.weights[alike[same.all(axis=1)][-1:]] = 0

    def thin(self) -> None:
        """Drops the weightless lessons, and then the oldest, sparing the last few of each label."""
        lengths = self._samples["lengths"]
        wanted = np.flatnonzero(self.weights > 0)[::-1]
        if len(wanted) and (len(wanted) > self._capacity or self.size > self.most_entries):
            if self._labelled:
                room = min(self._capacity, self.most_entries * len(self) // max(self.size, 1))
                wanted = wanted[_spared_first(self.targets[wanted], room, self._gone)]
            fitting = int(lengths[wanted].cumsum().searchsorted(self.most_entries, "right"))
            wanted, leaving = np.split(wanted, [min(max(fitting, 1), self._capacity)])
            if self._labelled:
                gone = np.bincount(self.targets[leaving].astype(np.int64), minlength=len(self._gone))
                gone[: len(self._gone)] += self._gone
                self._gone = gone
        if len(wanted) < len(self):
            kept = np.zeros(len(self), np.bool_)
            kept[wanted] = True
            self._entries.keep(kept.repeat(lengths))
            self._samples.keep(kept)

    def memory(self, samples: int, entries: int) -> int:
        return (
            samples * self._samples.item_bytes + entries * self._entries.item_bytes
        ) * 5 // 4 + self._gone.nbytes

    def state(self) -> State:
        return {"samples": self._samples.state(), "entries": self._entries.state(), "gone": self._gone}

    def restore(self, state: State, labels: int, width: int) -> None:
        samples, entries = state.get("samples"), state.get("entries")
        self._samples.restore(samples, None)
        read_array(samples, "weights", (None,), low=0, high=_HEAVIEST)
        read_array(samples, "seqs", (None,), np.int64, low=0)
        self._entries.restore(
            entries, int(read_array(samples, "lengths", (None,), np.int64, low=0, high=1 << 31).sum())
        )
        if self._labelled and not np.isin(self.targets, np.arange(labels)).all():
            raise BadState("targets must be the numbers of labels")
        if "gone" in state:
            self._gone = read_array(state, "gone", (None,), np.int64, low=0, high=1 << 53)
        if self._kind is Vectors:
            read_array(entries, "keys", (None,), np.uint32, high=width - 1)
        if self._kind is Records:
            read_array(entries, "roles", (None,), np.uint8, high=WORD)


def _spared_first(labels: Floats, room: int, gone: Integers) -> Integers:
    """An order of preference for lessons that are given newest first."""
    by_label = labels.argsort(kind="stable")
    numbers, firsts, counts = np.unique(labels[by_label], return_index=True, return_counts=True)
    ranks = np.empty(len(labels), np.int64)
    ranks[by_label] = np.arange(len(labels)) - firsts.repeat(counts)
    spared = max(int(room * _RESERVED / len(counts)), 1)
    taught = counts + np.pad(gone, (0, int(numbers[-1]) + 1))[numbers.astype(np.int64)]
    shares = (taught * (_HELD_SHARE * room / taught.sum()))[numbers.searchsorted(labels)]
    return np.where(ranks < spared, ranks, spared + np.minimum(ranks / shares, 1)).argsort(kind="stable")
