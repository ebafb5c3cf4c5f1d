"""The path of a lesson: resolve its id, check it, learn it, and queue its row for the disk."""

from functools import partial
from typing import Any

import numpy as np

from onlearn.engine.call import Call
from onlearn.engine.engine import Engine
from onlearn.engine.model import Listener, Model
from onlearn.engine.pool import Pool
from onlearn.engine.resolving import Resolution, Sources, resolve
from onlearn.engine.slot import Slot
from onlearn.store.errors import Damaged, storage_failed
from onlearn.store.held import HeldSample
from onlearn.store.lessons import Array, Lessons, encode
from onlearn.store.records import Record
from onlearn.store.rows import Row
from onlearn.store.transaction import Transaction
from onlearn.wire.errors import Paused, TooLarge
from onlearn.wire.limits import Limits
from onlearn.wire.measuring import measure


def teach(
    engine: Engine,
    slot: Slot,
    model: Model,
    pool: Pool,
    lessons: Lessons,
    call: Call,
    listener: Listener | None,
) -> Resolution:
    """Needs both of the slot's locks. The reply must wait for `call.durable`."""
    record = slot.record
    check_not_paused(record)
    lessons.key = call.key
    resolution = Resolution()
    if lessons.ids is not None:
        lookup = _Lookup(engine, slot, pool, call)
        resolution = resolve(model, lessons, Sources(record.base, lookup.held, lookup.learned))
    if not lessons:
        call.durable = slot.submit(onces=call.onces)
        return resolution
    # Corrections and new labels use kernels that may not be compiled yet, and any lesson may bring a refit.
    if (
        lessons.old_ys is not None
        or "fit" in model.abilities
        or None in map(model.labels.number, lessons.labels)
    ):
        call.will_take_long()
    model.check_sizes(lessons.xs, engine.limits)
    lessons.xs = model.reduced(lessons.xs)
    if resolution.fetched:
        check_stored_size(encode(lessons.xs), engine.limits)
    features = model.features(lessons.xs)
    model.admit(lessons, features, engine.limits)

    after = model.seq
    seqs = np.arange(after + 1, after + 1 + len(lessons))
    if resolution.duplicates:
        fresh = np.ones(len(lessons), bool)
        fresh[resolution.duplicates] = False
        seqs = after + fresh.cumsum()
    try:
        lessons.predicted = model.apply(lessons, features, seqs, listener)
        if resolution.duplicates:
            lessons = lessons.take(np.flatnonzero(fresh))
            lessons.places = None
        model.seq += len(lessons)
        row = Row.of(after, model.seq, engine.clock.stamp(), lessons)
        for hashed in resolution.labelled:
            pool.release(hashed)
        # Even duplicates wait, since their first lesson may still be on its way to the disk.
        write = (
            partial(Transaction.append, model=slot.id, row=row, learned=model.learned) if lessons else None
        )
        call.durable = slot.submit(write, row.size, call.onces)
    except BaseException:
        # The instance is ahead of the journal, and no row will catch up with it.
        slot.model = None
        raise
    if row.is_large:
        slot.last_large_row = engine.clock.elapsed()
    _observe(engine, slot, model, len(lessons), after)
    return resolution


def _observe(engine: Engine, slot: Slot, model: Model, count: int, after: int) -> None:
    watch = slot.record.options.watch
    engine.traffic.count_samples(count, 0)
    if model.drift is not None and watch == "errors":
        engine.alarms.drift(slot.id, model.drift, watch)
    if slot.activity is not None and count:
        # Such a model is taught only its mistakes, so every lesson is a correction.
        slot.activity.note_lessons(count, after if watch == "corrections" else None, engine.clock.elapsed())


def check_not_paused(record: Record) -> None:
    if record.options.paused:
        raise Paused(f"learning is paused for the model {record.name!r}; resume it with `configure`")


def check_stored_size(encoded: bytes, limits: Limits) -> None:
    """For samples that did not arrive in one request, so that its limits have not seen them together."""
    if len(encoded) > limits.request_bytes:
        raise TooLarge(
            f"these samples have over {limits.request_bytes} bytes together; send fewer or smaller ones"
        )
    measure(
        encoded,
        max(limits.stored_values - limits.request_values, limits.stored_values // 2),
        limits.request_depth + 4,
    )


class _Lookup:
    """Reads the samples that are held or were learned under ids."""

    def __init__(self, engine: Engine, slot: Slot, pool: Pool, call: Call) -> None:
        self._engine, self._slot, self._pool, self._call = engine, slot, pool, call
        self._bytes = 0
        self._row: tuple[Row, Lessons, Array] | None = None

    def held(self, hashed: bytes) -> HeldSample | None:
        entry = self._pool.entries.get(hashed)
        if entry is None:
            return None
        self._count(entry.size)
        return self._pool.read(entry)

    def learned(self, seq: int) -> Any:
        self._call.will_take_long()
        if self._row is None or not self._row[0].after < seq <= self._row[0].seq:
            if seq > self._slot.record.seq:
                self._slot.await_commits()
                if self._slot.lineage.failed:
                    raise storage_failed("an earlier change to this model was not saved")
            row = next(self._engine.store.reader.rows(self._slot.record, seq - 1, seq))
            lessons = row.lessons()
            self._row = row, lessons, row.after + 1 + lessons.all_places()
        row, lessons, seqs = self._row
        index = int(seqs.searchsorted(seq))
        if index == len(seqs) or seqs[index] != seq:
            raise Damaged(f"the lesson at seq {seq} is missing")
        self._count(row.size // row.samples)
        x = lessons.xs[index]
        # A view would keep its whole row in memory.
        return x.copy() if isinstance(x, np.ndarray) else x

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > 16 << 10:
            self._call.will_take_long()
        if self._bytes > 2 * self._engine.limits.request_bytes:
            raise TooLarge("the samples under these ids are too large for one batch; send fewer ids")
