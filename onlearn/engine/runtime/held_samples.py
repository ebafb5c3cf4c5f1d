"""A model's held samples: an index in memory, and the samples themselves on disk.

Holding does not wait for the disk. Changes gather here and are written together, so a stroke that is
appended sixty times a second is written only a few times.
"""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

from onlearn.engine.clock import DAY
from onlearn.engine.model.digests import digest, id_digest
from onlearn.store.errors import Damaged
from onlearn.store.held import HeldEntry, HeldSample, decode_held
from onlearn.store.records import ModelRecord
from onlearn.store.rows import OVERHEAD
from onlearn.store.store import Store
from onlearn.store.transaction import Transaction

_ENTRY_MEMORY = 360


class HeldSamples:
    def __init__(self, store: Store, record: ModelRecord) -> None:
        self._store = store
        self._model = record.id
        self._pool = record.held.pool
        self._last_number = record.held.last_number
        self.expired = record.held.expired
        entries = store.reader.held_entries(record.id) if record.held.samples else []
        # By the digest of the id, oldest first.
        self.entries = OrderedDict((entry.id_digest, entry) for entry in entries)
        if len(self.entries) != len(entries):
            raise Damaged("two held samples have one id")
        self.bytes = sum(entry.size for entry in entries)
        # The bodies that are not known to be on disk, by number.
        self._unsaved: dict[int, bytes] = {}
        self.unsaved_bytes = 0
        self._unsent: dict[int, HeldEntry] = {}
        self._released: list[int] = []
        self._sent: deque[tuple[Future[Any], list[int]]] = deque()
        self.changed = False
        self.edits = 0

    @property
    def memory(self) -> int:
        return _ENTRY_MEMORY * len(self.entries) + self.unsaved_bytes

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
        self._put(id_digest(sample.user, sample.id), digest("user", sample.user), key, now, certainty, body)

    def release(self, hashed: bytes) -> None:
        if (number := self._remove(hashed)) is not None:
            self._released.append(number)

    def erase(self, entries: Iterable[HeldEntry]) -> list[int]:
        """Lets go of many at once. The caller deletes the numbers returned from the disk, in slices."""
        numbers = (self._remove(entry.id_digest) for entry in entries)
        return [number for number in numbers if number is not None]

    def expire(self, samples: int, size: int, before: float, at_most: int) -> bool:
        """Lets the oldest go until the rest are within the bounds. False if `at_most` was not enough."""
        for _ in range(at_most):
            oldest = next(iter(self.entries.values()), None)
            if oldest is None or (
                len(self.entries) <= samples and self.bytes <= size and oldest.time >= before
            ):
                return True
            self.release(oldest.id_digest)
            self.expired += 1
        return False

    def redate(self, now: float, at_most: int) -> bool:
        """Holds the oldest anew while they are dated in the future. False if `at_most` was not enough."""
        for _ in range(at_most):
            oldest = next(iter(self.entries.values()), None)
            if oldest is None or oldest.time <= now + DAY:
                return True
            self._put(
                oldest.id_digest, oldest.user_digest, oldest.key, now, oldest.certainty, self._body(oldest)
            )
        return False

    def shed_unsaved(self, size: int) -> None:
        """Lets the oldest go of those that could not be sent to the disk, until they fit in `size`."""
        while self.unsaved_bytes > size and self._unsent:
            self.release(next(iter(self._unsent.values())).id_digest)
            self.expired += 1

    def flush(self, done: Future[Any]) -> tuple[Callable[[Transaction], None], int]:
        """The write that brings the disk up to date, and its size. `done` is the future of its commit."""
        added = [(entry, self._unsaved[number]) for number, entry in self._unsent.items()]
        released, expired, last_number = self._released, self.expired, self._last_number
        oldest = next((entry.time for entry in self.entries.values()), None)
        self._sent.append((done, list(self._unsent)))
        self._unsent, self._released, self.changed = {}, [], False

        def write(transaction: Transaction) -> None:
            transaction.release(self._model, released)
            for entry, body in added:
                transaction.hold(self._model, entry, body)
            transaction.update_held(self._model, oldest_time=oldest, expired=expired, last_number=last_number)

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
                self._put(entry.id_digest, entry.user_digest, entry.key, entry.time, entry.certainty, body)

    def _put(
        self, hashed: bytes, user: int, key: str | None, time: float, certainty: float, body: bytes
    ) -> None:
        self.release(hashed)
        self._last_number += 1
        entry = HeldEntry(self._last_number, hashed, user, key, time, certainty, OVERHEAD + len(body))
        self.entries[hashed] = self._unsent[entry.number] = entry
        self._unsaved[entry.number] = body
        self.bytes += entry.size
        self.unsaved_bytes += len(body)
        self.changed, self.edits = True, self.edits + 1

    def _remove(self, hashed: bytes) -> int | None:
        """The number under which the disk has the sample, if it does."""
        entry = self.entries.pop(hashed, None)
        if entry is None:
            return None
        self.bytes -= entry.size
        self.unsaved_bytes -= len(self._unsaved.pop(entry.number, b""))
        self.changed, self.edits = True, self.edits + 1
        return None if self._unsent.pop(entry.number, None) else entry.number
