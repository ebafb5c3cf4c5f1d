"""Keeps a model's history and held samples within their bounds. Trimming moves the base snapshot forward."""

import math

from onlearn.engine.clock import DAY
from onlearn.engine.engine import Engine
from onlearn.engine.replay import rebuild
from onlearn.engine.serving import finish_cleaning
from onlearn.engine.slot import Slot
from onlearn.engine.snapshotting import await_loading
from onlearn.store.records import Bounds, Record
from onlearn.store.rows import RowHead
from onlearn.store.transaction import SLICE_ROWS

# History may exceed its bounds by this share, so that each trim has a fair amount to do.
_SLACK = 1 / 8
# How far past its bounds a leader keeps rows for a follower that is slow.
_FOLLOWER_GRACE_BYTES = 256 << 20


def cutoff(bounds: Bounds, now: float) -> float:
    """Whatever is older than this has had its days."""
    return -math.inf if bounds.days is None else now - bounds.days * DAY


def is_overdue(oldest: float | None, bounds: Bounds, now: float) -> bool:
    if oldest is None or bounds.days is None:
        return False
    return oldest < cutoff(bounds, now) - min(bounds.days * _SLACK, 0.5) * DAY


def excess_bytes(record: Record) -> float:
    """Roughly what a trim by count or size would free. Nothing while the history is within its slack."""
    bounds = record.options.history
    share = min(
        bounds.samples / record.samples if record.samples else 1.0, bounds.bytes / max(record.bytes, 1)
    )
    return record.bytes * (1 - share) if share * (1 + _SLACK) < 1 else 0.0


def held_overflows(record: Record, now: float) -> bool:
    held, bounds = record.held, record.options.hold
    return (
        held.samples > bounds.samples
        or held.bytes > bounds.bytes
        or is_overdue(held.oldest_time, bounds, now)
    )


def trim_held(engine: Engine, slot: Slot, ceiling: int | None = None) -> None:
    """`ceiling` is the disk budget's share, in bytes."""
    bounds = slot.record.options.hold
    size = bounds.bytes if ceiling is None else min(bounds.bytes, ceiling)
    finished = False
    while not finished:
        with engine.instance(slot) as (_, pool):
            finished = pool.expire(bounds.samples, size, cutoff(bounds, engine.clock.now()), SLICE_ROWS // 2)
            done = slot.submit()
        done.result()


def trim_history(engine: Engine, slot: Slot, ceiling: int | None = None) -> None:
    """Needs `slot.writer`, and the model at rest."""
    finish_cleaning(engine, slot)
    store, record = engine.store, slot.record
    with engine.watching(slot):
        cut = _choose_cut(engine, record, ceiling)
        if cut is None:
            return
        last, samples, size = cut
        kept = tuple(file for file in record.snapshots if file.seq >= last.seq)
        if not kept or kept[0].seq != last.seq:
            base = rebuild(store, engine.registry, record, last.seq)
            kept = (store.snapshots.write(slot.id, last.seq, base.save(last.seq)), *kept)
        else:
            # The rows before it are about to go, so nothing could stand in for it if it were damaged.
            store.snapshots.read(slot.id, kept[0])
        oldest = next((head.time for head in store.reader.heads(record, last.seq)), None)
        store.commit(
            lambda transaction: transaction.update(
                slot.id,
                base=last.seq,
                base_time=last.time,
                snapshots=kept,
                samples=samples,
                bytes=size,
                oldest_time=oldest,
            ),
            frees=True,
        )
    await_loading(slot)
    finish_cleaning(engine, slot)


def _choose_cut(engine: Engine, record: Record, ceiling: int | None) -> tuple[RowHead, int, int] | None:
    """The last row to go, and the samples and bytes that stay."""
    bounds = record.options.history
    before = cutoff(bounds, engine.clock.now())
    awaited = _awaited(engine, record) if excess_bytes(record) < _FOLLOWER_GRACE_BYTES else record.seq
    snapshots = {file.seq for file in record.snapshots}
    samples, size = record.samples, record.bytes
    cut = at_snapshot = None
    for head in engine.store.reader.heads(record, record.base):
        must_go = head.time < before or (ceiling is not None and size > ceiling)
        samples, size = samples - head.samples, size - head.size
        if not must_go and (head.seq > awaited or (samples < bounds.samples and size < bounds.bytes)):
            break
        cut = head, samples, size
        if head.seq in snapshots:
            at_snapshot = cut
        elif must_go:
            at_snapshot = None
    # A snapshot near enough saves the replay that a new base would take.
    if at_snapshot and cut and at_snapshot[2] <= cut[2] * (1 + _SLACK / 2):
        return at_snapshot
    return cut


def _awaited(engine: Engine, record: Record) -> int:
    """The rows after this seq have yet to reach a follower that is at work."""
    followers = filter(None, map(engine.catalog.records.get, engine.catalog.followers.get(record.id, ())))
    at_work = (
        each for each in followers if not each.options.paused and not engine.residence.problem(each.id)
    )
    return min((follower.cursor for follower in at_work), default=record.seq)
