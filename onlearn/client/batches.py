"""Gathers samples into batches that fit the daemon's limits."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import Raw

from onlearn.client.encoding import count_values, decode, encode, to_plain
from onlearn.client.values import plain_id, plain_record
from onlearn.protocol.errors import Invalid
from onlearn.protocol.limits import MIB, Limits

# Well under the limits: a larger batch is no faster, and keeps the model from other clients for longer.
BATCH_SAMPLES = 4096
_BATCH_BYTES = 4 * MIB
# To a record, a field that is left out is missing and not 0. So zeros are spelled out, up to this many.
WIDEST_FILLED_RECORD = 2000

_NIL = encode(None)
_ONE = encode(1.0)
_FORMATS = {float: ("float64", "d"), int: ("int64", "q")}


class Sample(NamedTuple):
    """One item of a stream. As a lesson, one with an `id` and None for `x` labels a held sample."""

    x: Any
    y: Any = None
    id: str | None = None
    weight: float | None = None
    user: str | None = None


class NamedRow(list[float]):
    """A vector from a table. A stream of lessons tells the model its `columns`."""

    columns: list[str]


def as_lesson(item: Any) -> Sample:
    if isinstance(item, Sample):
        return item
    if isinstance(item, tuple | list) and len(item) == 2:
        return Sample(*item)
    raise Invalid("each item of the stream must be a pair (x, y) or an onlearn.Sample")


@dataclass(frozen=True, slots=True)
class Rows:
    """Samples of `width` numbers each that come packed as float64, so that no Python need run for each."""

    data: bytes
    width: int
    ys: list[Any] | None = None
    ids: list[str | None] | None = None

    def __len__(self) -> int:
        return len(self.data) // (8 * self.width)

    def __getitem__(self, run: slice) -> "Rows":
        start, stop, _ = run.indices(len(self))
        data = self.data[8 * self.width * start : 8 * self.width * stop]
        return Rows(data, self.width, self.ys and self.ys[run], self.ids and self.ids[run])

    def __iter__(self) -> Iterator[Sample]:
        nothing = [None] * len(self)
        xs = map(list, struct.iter_unpack(f"<{self.width}d", self.data))
        return map(Sample, xs, self.ys or nothing, self.ids or nothing)


@dataclass(frozen=True, slots=True)
class TableRows:
    """Some rows of a DataFrame. `xs` is a list or a matrix."""

    xs: Any
    ys: list[Any] | None
    ids: list[Any] | None

    def __len__(self) -> int:
        return len(self.xs)

    def __getitem__(self, run: slice) -> "TableRows":
        return TableRows(self.xs[run], self.ys and self.ys[run], self.ids and self.ids[run])


class Entry(NamedTuple):
    """A sample, encoded as it arrived, since its source may reuse the list or array for the next one."""

    x: bytes
    y: bytes
    id: bytes
    weight: bytes
    user: str | None
    values: int
    # If `x` is a flat row of numbers of one type: its dtype and width, and its packed bytes.
    layout: tuple[str, int] | None
    packed: bytes

    @property
    def is_by_id(self) -> bool:
        return self.x == _NIL != self.id


Samples = list[Entry] | Rows | TableRows


def to_entry(sample: Sample, user: str | None) -> Entry:
    x = to_plain(sample.x) if (was_array := hasattr(sample.x, "__array__")) else plain_record(sample.x)
    encoded = encode(x)
    layout, packed = _as_row(x, was_array)
    return Entry(
        encoded,
        encode(sample.y),
        _NIL if sample.id is None else encode(plain_id(sample.id)),
        _ONE if sample.weight is None else encode(sample.weight),
        user if sample.user is None else sample.user,
        1 + len(x) if layout and type(x) is not dict else count_values(decode(encoded)),
        layout,
        packed,
    )


def _as_row(x: Any, was_array: bool) -> tuple[tuple[str, int] | None, bytes]:
    if was_array and type(x) is dict and len(x["shape"]) == 1:
        return (x["dtype"], x["shape"][0]), x["data"]
    # A mixture stays a list, so that the extractor sees exactly what was given.
    if (
        type(x) in (list, tuple, NamedRow)
        and len(kinds := set(map(type, x))) == 1
        and kinds <= _FORMATS.keys()
    ):
        dtype, code = _FORMATS[kinds.pop()]
        if code == "d" or max(x) < 1 << 63:
            return (dtype, len(x)), struct.pack(f"<{len(x)}{code}", *x)
    return None, b""


class RequestBatch:
    """Entries of one user that fit in one request. `other` is the encoded rest of that request."""

    def __init__(self, limits: Limits, samples: int, other: bytes) -> None:
        self.entries: list[Entry] = []
        self._samples = min(samples, limits.batch_samples)
        # The margins leave room for the field names, `user` and `once`.
        self._bytes_left = min(_BATCH_BYTES, limits.request_bytes - len(other) - 1300)
        self._values_left = limits.request_values - count_values(decode(other)) - 32
        self._x_values = 0
        self._packs = True

    @property
    def full(self) -> bool:
        return len(self.entries) >= self._samples

    def add(self, entry: Entry) -> bool:
        """False if `entry` must go in the next batch. An empty batch takes anything."""
        first = self.entries[0] if self.entries else entry
        packs = self._packs and entry.layout is not None and entry.layout == first.layout
        size = max(len(entry.x), len(entry.packed)) + len(entry.y) + len(entry.id) + len(entry.weight)
        values = 3 * (len(self.entries) + 1) + (0 if packs else self._x_values + entry.values)
        fits = size <= self._bytes_left and values <= self._values_left and entry.user == first.user
        if self.entries and not (fits and entry.is_by_id == first.is_by_id):
            return False
        self.entries.append(entry)
        self._bytes_left -= size
        self._x_values += entry.values
        self._packs = packs
        return True


def columns(entries: Samples, labelled: bool) -> dict[str, Any]:
    """The request fields that carry `entries`."""
    if isinstance(entries, TableRows):
        return {"xs": entries.xs, "ids": entries.ids} | ({"ys": entries.ys} if labelled else {})
    if isinstance(entries, Rows):
        packed = {"dtype": "float64", "shape": [len(entries), entries.width], "data": entries.data}
        return {"xs": packed, "ids": entries.ids} | ({"ys": entries.ys} if labelled else {})
    xs, ys, ids, weights, users, _, layouts, rows = map(list, zip(*entries, strict=True))
    fields: dict[str, Any] = {"xs": list(map(Raw, xs)), "user": users[0]}
    if layouts[0] and len(set(layouts)) == 1:
        dtype, width = layouts[0]
        fields["xs"] = {"dtype": dtype, "shape": [len(rows), width], "data": b"".join(rows)}
    if set(ids) != {_NIL}:
        fields["ids"] = list(map(Raw, ids))
    if labelled:
        fields["ys"] = list(map(Raw, ys))
        if set(weights) != {_ONE}:
            fields["weights"] = list(map(Raw, weights))
    return fields


def single(entry: Entry, labelled: bool) -> dict[str, Any]:
    """The fields of a request for one sample."""
    encoded = {"x": entry.x, "id": entry.id} | ({"y": entry.y, "weight": entry.weight} if labelled else {})
    fields = {name: Raw(value) for name, value in encoded.items()}
    return fields | {"user": entry.user}
