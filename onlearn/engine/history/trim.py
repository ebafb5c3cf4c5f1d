"""Keeps a model's history and held samples within their bounds. Trimming moves the base snapshot forward."""

import math
from typing import NamedTuple

from onlearn.engine.clock import DAY, Clock
from onlearn.engine.history.flush import finish_cleaning
from onlearn.engine.history.snapshot import remove_old_snapshots
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import WriteAccess
from onlearn.engine.runtime.replay import rebuild
from onlearn.engine.runtime.saving import save
from onlearn.store.cleaning import remove_strays
from onlearn.store.layer_index import LayerHead
from onlearn.store.records import Bounds, ModelRecord
from onlearn.store.transaction import SLICE_ROWS, Transaction

# History may exceed its bounds by this share, so that each trim has a fair amount to do.
_SLACK = 1 / 8
# How far past its bounds a leader keeps rows for a follower that is slow.
_FOLLOWER_GRACE_BYTES = 256 << 20


def cutoff(bounds: Bounds, now: float) -> float:
    """Whatever is older than this has had its days."""
    return -math.inf if bounds.days is None else now - bounds.days * DAY


def is_overdue(oldest: float | None, bounds: Bounds, clock: Clock) -> bool:
    """Also if it is dated in the future, since it would then shield all that came after it."""
    if oldest is None or bounds.days is None:
        return False
    earliest = cutoff(bounds, clock.earliest()) - min(bounds.days * _SLACK, 0.5) * DAY
    return not earliest <= oldest <= clock.latest() + DAY


def excess_bytes(record: ModelRecord) -> float:
    """Roughly what a trim by count or size would free. Nothing while the history is within its slack."""
    bounds = record.options.history
    share = min(
        bounds.samples / record.samples if record.samples else 1.0, bounds.bytes / max(record.bytes, 1)
    )
    return record.bytes * (1 - share) if share * (1 + _SLACK) < 1 else 0.0


def held_overflows(record: ModelRecord, clock: Clock) -> bool:
    held, bounds = record.held, record.options.hold
    return (
        held.samples > bounds.samples
        or held.bytes > bounds.bytes
        or is_overdue(held.oldest_time, bounds, clock)
    )


def trim_held(engine: Engine, writer: WriteAccess, ceiling: int | None = None) -> None:
    """`ceiling` is the disk budget's share, in bytes."""
    bounds = writer.record.options.hold
    size = bounds.bytes if ceiling is None else min(bounds.bytes, ceiling)
    finished = False
    while not finished:
        with writer.handle.read() as access:
            finished = access.held.redate(engine.clock.latest(), SLICE_ROWS // 2)
            before, paused = cutoff(bounds, engine.clock.earliest()), writer.record.options.paused
            finished &= access.held.expire(bounds.samples, size, before, SLICE_ROWS // 2, paused)
            done = access.save_held()
        done.result()


def trim_history(engine: Engine, writer: WriteAccess, ceiling: int | None = None) -> None:
    """It comes after a `flush`. The rows that it lets go are left to `finish_cleaning`."""
    finish_cleaning(engine, writer)
    with writer.in_service():
        _move_base(engine, writer, ceiling)
        if excess_bytes(writer.record) and _split_oldest_row(engine, writer.record):
            _move_base(engine, writer, ceiling)


class _Cut(NamedTuple):
    """The record's fields once the rows up to `base` have gone."""

    base: int
    base_time: float
    samples: int
    bytes: int


def _move_base(engine: Engine, writer: WriteAccess, ceiling: int | None) -> None:
    store, record = engine.store, writer.record
    cut = _choose_cut(engine, record, ceiling)
    if cut is None:
        return
    kept = tuple(file for file in record.snapshots if file.seq >= cut.base)
    layers: list[LayerHead] = []
    if record.layers or not kept or kept[0].seq != cut.base:
        remove_strays(store, record)
    if not kept or kept[0].seq != cut.base:
        base = rebuild(store, engine.registry, record, cut.base)
        file, layers = save(store, record.id, base, cut.base)
        # Either all snapshots have their users inside, as an older release saved them, or none has.
        kept = (file,) if base.users and base.is_converted else (file, *kept)
    else:
        # The rows before it are about to go, so nothing could stand in for it if it were damaged.
        store.snapshots.read(record.id, kept[0])
        store.layers.check_between(record, record.base, cut.base)
    oldest = next((head.time for head in store.reader.heads(record, cut.base)), None)

    def write(transaction: Transaction) -> list[LayerHead]:
        transaction.update(record.id, oldest_time=oldest, trimmed_at=record.seq, **cut._asdict())
        return transaction.set_snapshots(record.id, kept, layers)

    remove_old_snapshots(engine, writer, store.commit(write, frees=True))


def _split_oldest_row(engine: Engine, record: ModelRecord) -> bool:
    """Rows go whole, so one batch that is large beside the bounds must first be cut in two."""
    head, row = next(engine.store.reader.stored_rows(record.id, record.base, record.seq))
    bounds = record.options.history
    by_size = (record.bytes - bounds.bytes) * row.samples // row.size
    surplus = min(max(record.samples - bounds.samples, by_size), row.samples - 1)
    if surplus < 1 or row.seq > _awaited(engine, record):
        return False
    halves = row.split(surplus)
    engine.store.commit(lambda transaction: transaction.replace_rows(record.id, [head], halves), row.size)
    return True


def _choose_cut(engine: Engine, record: ModelRecord, ceiling: int | None) -> _Cut | None:
    bounds = record.options.history
    before, future = cutoff(bounds, engine.clock.earliest()), engine.clock.latest() + DAY
    awaited = _awaited(engine, record) if excess_bytes(record) < _FOLLOWER_GRACE_BYTES else record.seq
    snapshots = {file.seq for file in record.snapshots}
    samples, size, time = record.samples, record.bytes, record.base_time
    cut = at_snapshot = None
    for head in engine.store.reader.heads(record, record.base):
        must_go = head.time < before or (ceiling is not None and size > ceiling)
        samples, size = samples - head.samples, size - head.size
        if not must_go and (head.seq > awaited or (samples < bounds.samples and size < bounds.bytes)):
            # One that is dated in the future is as old as the next.
            if head.time > future:
                continue
            break
        # A follower's rows keep its leader's times, so they need not be in order.
        time = max(time, head.time) if head.samples and head.time <= future else time
        cut = _Cut(head.seq, time, samples, size)
        if head.seq in snapshots:
            at_snapshot = cut
        elif must_go:
            at_snapshot = None
    # A snapshot near enough saves the replay that a new base would take.
    if at_snapshot and cut and at_snapshot.bytes <= cut.bytes * (1 + 0.8 * _SLACK):
        return at_snapshot
    return cut


def _awaited(engine: Engine, record: ModelRecord) -> int:
    """The rows after this seq have yet to reach a follower that is at work."""
    followers = filter(None, map(engine.catalog.records.get, engine.catalog.followers.get(record.id, ())))
    at_work = (each for each in followers if not each.options.paused and each.id not in engine.cache.problems)
    return min((follower.cursor for follower in at_work), default=record.seq)
