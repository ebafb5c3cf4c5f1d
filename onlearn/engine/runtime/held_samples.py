"""A model's held samples: an index in memory, and the samples themselves on disk.

Holding does not wait for the disk. Changes gather here and are written together, so a stroke that is
appended sixty times a second is written only a few times.
"""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any

from msgspec.structs import replace

from onlearn.engine.clock import DAY, Clock
from onlearn.engine.model.digests import digest, id_digest
from onlearn.engine.runtime.growing import Growing
from onlearn.store.errors import Damaged
from onlearn.store.held import HeldEntry, HeldSample, decode_held
from onlearn.store.records import ModelRecord
from onlearn.store.rows import OVERHEAD
from onlearn.store.store import Store
from onlearn.store.transaction import Transaction

_ENTRY_MEMORY = 400


class HeldSamples:
    def __init__(self, store: Store, record: ModelRecord, clock: Clock) -> None:
        self._store = store
        self._model = record.id
        self._pool = record.held.pool
        self._stopwatch = partial(clock.stopwatch, record.held.pool, record.held.stopwatch)
        self._last_number = record.held.last_number
        self.expired = record.held.expired
        entries = store.reader.held_entries(record.id) if record.held.samples else []
        # By the digest of the id, oldest first.
        self.entries = {entry.id_digest: entry for entry in entries}
        # The same in two queues, since those with a default label leave by another clock.
        self._plain: OrderedDict[bytes, HeldEntry] = OrderedDict()
        self._defaulted: OrderedDict[bytes, HeldEntry] = OrderedDict()
        # Those that no longer fit the bounds, and stay only until their default is taught.
        self._pushed_out: OrderedDict[bytes, HeldEntry] = OrderedDict()
        self._pushed_out_bytes = 0
        for entry in entries:
            self._queue(entry)[entry.id_digest] = entry
        if len(self.entries) != len(entries):
            raise Damaged("two held samples have one id")
        self.bytes = sum(entry.size for entry in entries)
        # The bodies that are not known to be on disk, by number.
        self._unsaved: dict[int, bytes] = {}
        self.unsaved_bytes = 0
        self._unsent: dict[int, HeldEntry] = {}
        self._released: list[int] = []
        self._sent: deque[tuple[Future[Any], list[int]]] = deque()
        self.growing = Growing()
        self.changed = False
        self.edits = 0

    @property
    def memory(self) -> int:
        return _ENTRY_MEMORY * len(self.entries) + self.unsaved_bytes + self.growing.memory

    @property
    def unsaved(self) -> int:
        return len(self._unsaved)

    def read(self, entry: HeldEntry) -> HeldSample:
        return decode_held(self._body(entry))

    def _body(self, entry: HeldEntry) -> bytes:
        body = self._unsaved.get(entry.number) or self._store.reader.held_body(self._pool, entry.number)
        if body is None:
            raise Damaged("a held sample is missing")
        return body

    def hold(self, sample: HeldSample, body: bytes, key: str | None, now: float) -> None:
        certainty = sample.served.probabilities[0] if sample.served.probabilities else 0.0
        hashed, user = id_digest(sample.user, sample.id), digest("user", sample.user)
        waits_from = None if sample.default is None else self._stopwatch()
        self._put(HeldEntry(0, hashed, user, key, now, certainty, OVERHEAD + len(body), waits_from), body)

    def has(self, entry: HeldEntry) -> bool:
        return self.entries.get(entry.id_digest) == entry

    def due(self, days: float | None) -> Iterator[HeldEntry]:
        """Those whose default label is to be taught, oldest first."""
        yield from self._pushed_out.values()
        for entry in self._defaulted.values():
            if days is None or self._stopwatch() - (entry.waits_from or 0.0) < days * DAY:
                return
            yield entry

    def give_up(self, entry: HeldEntry) -> None:
        """It leaves without a label, if it is still there."""
        if self.has(entry):
            self.release(entry.id_digest)
            self.expired += 1

    def release(self, hashed: bytes) -> None:
        if (number := self._remove(hashed)) is not None:
            self._released.append(number)

    def erase(self, entries: Iterable[HeldEntry]) -> list[int]:
        """Lets go of many at once. The caller deletes the numbers returned from the disk, in slices."""
        numbers = (self._remove(entry.id_digest) for entry in entries)
        return [number for number in numbers if number is not None]

    def expire(self, samples: int, size: int, before: float, at_most: int, paused: bool) -> bool:
        """Lets the oldest go until the rest are within the bounds. False if `at_most` was not enough.

        One with a default label becomes `due` instead, unless learning is `paused`.
        """
        for _ in range(at_most):
            oldest = _first(self._plain)
            if paused and self._pushed_out:
                oldest = next(iter(self._pushed_out.values()))
            elif (
                len(self._plain) + len(self._defaulted) > samples
                or self.bytes - self._pushed_out_bytes > size
            ):
                oldest = min(filter(None, (oldest, _first(self._defaulted))), key=lambda entry: entry.number)
            elif oldest is None or oldest.time >= before:
                return True
            if oldest.waits_from is None or paused:
                self.give_up(oldest)
            else:
                self._pushed_out[oldest.id_digest] = self._defaulted.pop(oldest.id_digest)
                self._pushed_out_bytes += oldest.size
        return False

    def redate(self, now: float, at_most: int) -> bool:
        """Holds the oldest anew while they are dated in the future. False if `at_most` was not enough."""
        for _ in range(at_most):
            oldest = _first(self._plain)
            if oldest is None or oldest.time <= now + DAY:
                return True
            self._put(replace(oldest, time=now), self._body(oldest))
        return False

    def shed_unsaved(self, size: int) -> None:
        """Lets the oldest go of those that could not be sent to the disk, until they fit in `size`."""
        while self.unsaved_bytes > size and self._unsent:
            self.give_up(next(iter(self._unsent.values())))

    def flush(self, done: Future[Any]) -> tuple[Callable[[Transaction], None], int]:
        """The write that brings the disk up to date, and its size. `done` is the future of its commit."""
        added = [(entry, self._unsaved[number]) for number, entry in self._unsent.items()]
        released, plain = self._released, _first(self._plain)
        defaulted = _first(self._pushed_out) or _first(self._defaulted)
        totals = {
            "oldest_time": plain and plain.time,
            "first_wait": defaulted and defaulted.waits_from,
            "expired": self.expired,
            "last_number": self._last_number,
        }
        self._sent.append((done, list(self._unsent)))
        self._unsent, self._released, self.changed = {}, [], False

        def write(transaction: Transaction) -> None:
            transaction.release(self._model, released)
            for entry, body in added:
                transaction.hold(self._model, entry, body)
            transaction.update_held(self._model, **totals)

        return write, sum(entry.size for entry, _ in added)

    def forget_saved(self) -> bool:
        """Frees the bodies that have reached the disk. True if that is all of them."""
        while self._sent and self._sent[0][0].done() and not self._sent[0][0].exception():
            for number in self._sent.popleft()[1]:
                self.unsaved_bytes -= len(self._unsaved.pop(number, b""))
        return not self._sent and not self.changed

    def take_unsaved(self, failed: "HeldSamples") -> None:
        """Holds again what a failed commit did not save."""
        failed.forget_saved()
        for entry in failed.entries.values():
            if (body := failed._unsaved.get(entry.number)) is not None:
                self._put(entry, body)

    def _queue(self, entry: HeldEntry) -> OrderedDict[bytes, HeldEntry]:
        return self._plain if entry.waits_from is None else self._defaulted

    def _put(self, entry: HeldEntry, body: bytes) -> None:
        """Under the next number."""
        self.release(hashed := entry.id_digest)
        self._last_number += 1
        entry = replace(entry, number=self._last_number)
        self.entries[hashed] = self._queue(entry)[hashed] = self._unsent[entry.number] = entry
        self._unsaved[entry.number] = body
        self.bytes += entry.size
        self.unsaved_bytes += len(body)
        self.changed, self.edits = True, self.edits + 1

    def _remove(self, hashed: bytes) -> int | None:
        """The number under which the disk has the sample, if it does."""
        entry = self.entries.pop(hashed, None)
        if entry is None:
            return None
        if self._pushed_out.pop(hashed, None):
            self._pushed_out_bytes -= entry.size
        else:
            del self._queue(entry)[hashed]
        self.growing.remove(hashed)
        self.bytes -= entry.size
        self.unsaved_bytes -= len(self._unsaved.pop(entry.number, b""))
        self.changed, self.edits = True, self.edits + 1
        return None if self._unsent.pop(entry.number, None) else entry.number


def _first(queue: OrderedDict[bytes, HeldEntry]) -> HeldEntry | None:
    return next(iter(queue.values()), None)
