"""When snapshots are taken, and which are kept."""

from onlearn.engine.engine import Engine
from onlearn.engine.slot import Slot
from onlearn.store.cleaning import remove_strays
from onlearn.store.records import Record, SnapshotFile

# A replay is kept to about this many seconds, unless saving the model costs a good part of that.
_REPLAY_SECONDS = 0.25
_WORK_PER_SAVING = 8
_MILESTONES = 16


def is_unsaved(record: Record) -> bool:
    return record.seq > (record.snapshots[-1].seq if record.snapshots else 0)


def snapshot_due(slot: Slot, record: Record) -> bool:
    worth_it = slot.unsaved_work > max(_REPLAY_SECONDS, _WORK_PER_SAVING * slot.snapshot_seconds)
    return worth_it and slot.model is not None and is_unsaved(record)


def take_snapshot(engine: Engine, slot: Slot) -> int:
    """Returns its seq. Needs `slot.writer`; predictions go on meanwhile, as they change nothing."""
    model = engine.settled(slot)
    record = slot.record
    if is_unsaved(record):
        remove_strays(engine.store, record)
        started = engine.clock.elapsed()
        file = engine.store.snapshots.write(slot.id, model.seq, model.save(record.base))
        slot.snapshot_seconds = engine.clock.elapsed() - started
        kept = _worth_keeping(record, [*record.snapshots, file])
        engine.store.commit(lambda transaction: transaction.update(slot.id, snapshots=kept))
        await_loading(slot)
        engine.store.snapshots.sweep(slot.id, kept)
    slot.unsaved_work = 0.0
    return model.seq


def await_loading(slot: Slot) -> None:
    """A load that began before the last commit may still need the files and rows that it let go."""
    with slot.lock:
        pass


def _worth_keeping(record: Record, files: list[SnapshotFile]) -> tuple[SnapshotFile, ...]:
    """The base, the last two, and milestones that are small beside the rows whose replay they spare."""
    bounds = record.options.history
    change_bytes = max(record.bytes / max(record.seq - record.base, 1), 1.0)
    spacing = min(bounds.samples, bounds.bytes / change_bytes) / _MILESTONES
    kept, last = [], record.base
    for file in files[:-2]:
        gap = file.seq - last
        if file.seq == record.base or (gap >= spacing and 4 * file.size <= gap * change_bytes):
            kept.append(file)
            last = file.seq
    return (*kept, *files[-2:])
