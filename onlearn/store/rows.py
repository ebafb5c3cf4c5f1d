"""Journal rows. Each covers the changes after `after` up to `seq`, so a missing row leaves a gap."""

import zlib
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from onlearn.store.lessons import Lessons, decode_lessons, encode
from onlearn.store.shelves import Location
from onlearn.store.targets import Array

# Roughly what the database spends on a row or a held sample beside its body.
OVERHEAD = 64
# The body of the row of a `fit`.
FIT = b"fit"
LARGE_BYTES = 64 << 10


def mailbox(user: str) -> str:
    """The one spelling of a user's name in a model of mail."""
    # A few letters get longer, and a name has at most 256.
    return user.lower()[:256]


class Row(Struct, frozen=True, array_like=True):
    """A row without samples stands for a change that was no lesson, or for erased lessons."""

    after: int
    seq: int
    # Unique in the daemon and kept by copies, so it identifies a row across followers.
    time: float
    samples: int = 0
    body: bytes = b""

    @classmethod
    def of(cls, after: int, seq: int, time: float, lessons: Lessons | None) -> "Row":
        return cls(after, seq, time, len(lessons), encode(lessons)) if lessons else cls(after, seq, time)

    @property
    def size(self) -> int:
        return OVERHEAD + len(self.body)

    @property
    def fits(self) -> bool:
        return self.body == FIT

    def lessons(self, samples: bool = True) -> Lessons:
        lessons = decode_lessons(self.body, samples)
        # The first release stored labels as they were spelt.
        lessons.targets = lessons.targets.composed()
        if lessons.replaced is not None:
            lessons.replaced = lessons.replaced.composed()
        return lessons

    def folded(self) -> "Row":
        """With its user named as a `mailbox`."""
        user = self.lessons(samples=False).user if self.samples else None
        if user is None or user == mailbox(user):
            return self
        return Row.of(self.after, self.seq, self.time, replace(self.lessons(), user=mailbox(user)))

    def split(self, count: int) -> list["Row"]:
        """Two rows for the same changes, the first with `count` lessons."""
        lessons = self.lessons()
        first, second = lessons.take(np.arange(count)), lessons.take(np.arange(count, self.samples))
        span = int(first.all_places()[-1]) + 1
        second.places, second.cut_off = second.all_places() - span, second.cut_off + span
        middle = self.after + span
        return [Row.of(self.after, middle, self.time, first), Row.of(middle, self.seq, self.time, second)]

    def without(self, seqs: Array) -> "Row":
        """This row less the lessons at `seqs`, which is sorted."""
        start, stop = seqs.searchsorted((self.after + 1, self.seq + 1))
        if start == stop or not self.body:
            return self
        if stop - start == self.seq - self.after:
            return Row(self.after, self.seq, self.time)
        lessons = self.lessons()
        kept = np.flatnonzero(~np.isin(self.after + 1 + lessons.all_places(), seqs[start:stop]))
        if len(kept) == self.samples:
            return self
        return Row.of(self.after, self.seq, self.time, lessons.take(kept))


class RowHead(Struct, frozen=True, array_like=True):
    """What the journal table holds of a row. The body is on the shelves."""

    model: int
    after: int
    seq: int
    time: float
    samples: int
    size: int
    body: Location | None
    # That of the body.
    format: int = 1


def rows_without(rows: Iterable[Row], seqs: Array) -> Iterator[Row]:
    return (row.without(seqs) for row in rows) if len(seqs) else iter(rows)


def pack_numbers(numbers: Array) -> bytes:
    """A sorted set of numbers, in little space."""
    return zlib.compress(np.diff(numbers, prepend=0).astype("<i8").tobytes())


def unpack_numbers(packed: bytes) -> Array:
    return np.cumsum(np.frombuffer(zlib.decompress(packed), "<i8"))
