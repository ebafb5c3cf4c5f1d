"""The path of a lesson: resolve its id, check it, learn it, and queue its row for the disk."""

from functools import partial

import numpy as np

from onlearn.engine.call import Call
from onlearn.engine.engine import Engine
from onlearn.engine.lookup import Lookup
from onlearn.engine.model import Listener, Model
from onlearn.engine.pool import Pool
from onlearn.engine.resolving import BY_ID, Resolution, Sources, resolve
from onlearn.engine.slot import Slot
from onlearn.store.lessons import Lessons, encode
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
    resolution, by_id = Resolution(), len(lessons) > 0 and lessons.xs[0] is BY_ID
    if lessons.ids is not None:
        lookup = Lookup(engine, slot, pool, call)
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
    model.reader.check_sizes(lessons.xs, engine.limits)
    lessons.xs = model.reader.reduced(lessons.xs)
    if resolution.fetched:
        check_stored_size(encode(lessons.xs), engine.limits)
    features = model.reader.features(lessons.xs, teaching=True, stored=by_id)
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
        # Before the row, so that an alarm is on disk by the time that its lessons are acknowledged.
        if any(model.watch.findings):
            engine.alarms.report(slot.id, model.watch.findings, record.options.watch)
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
    _observe(engine, slot, len(lessons), after)
    return resolution


def _observe(engine: Engine, slot: Slot, count: int, after: int) -> None:
    watch = slot.record.options.watch
    engine.traffic.count_samples(count, 0)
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
