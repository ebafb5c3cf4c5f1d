"""When snapshots are taken, and which are kept."""

from onlearn.engine.engine import Engine
from onlearn.engine.model import Model
from onlearn.engine.slot import Slot
from onlearn.store.cleaning import remove_strays
from onlearn.store.records import Record, SnapshotFile

# A replay is kept to about this many seconds, unless saving the model costs a good part of that.
_REPLAY_SECONDS = 0.25
# A milestone spares a trim its replay, which is not worth a file if it is shorter than this.
_MILESTONE_SECONDS = 0.02
_WORK_PER_SAVING = 8
_MILESTONES = 16


def is_unsaved(record: Record) -> bool:
    return record.seq > (record.snapshots[-1].seq if record.snapshots else 0)


def _replaces_all(model: Model, record: Record) -> bool:
    """A model that was converted is saved at once, so that it is not retrained at every load."""
    return model.is_converted and record.seq > record.base


def snapshot_due(slot: Slot, record: Record) -> bool:
    if (model := slot.model) is not None and _replaces_all(model, record):
        return True
    work = slot.unsaved_work
    if work <= max(_MILESTONE_SECONDS, _WORK_PER_SAVING * slot.snapshot_seconds):
        return False
    if slot.model is None or not is_unsaved(record):
        return False
    seq, size = (record.snapshots[-1].seq, record.snapshots[-1].size) if record.snapshots else (0, 0)
    return work > _REPLAY_SECONDS or _is_milestone(record, record.seq - seq, size)


def take_snapshot(engine: Engine, slot: Slot) -> int:
    """Returns its seq. Needs `slot.writer`; predictions go on meanwhile, as they change nothing."""
    model = engine.settled(slot)
    record = slot.record
    if is_unsaved(record) or _replaces_all(model, record):
        remove_strays(engine.store, record)
        started = engine.clock.elapsed()
        file = engine.store.snapshots.write(slot.id, model.seq, model.save(record.base))
        slot.snapshot_seconds = engine.clock.elapsed() - started
        earlier = [each for each in record.snapshots if each.seq == record.base or not model.is_converted]
        kept = _worth_keeping(record, [*earlier, file])
        engine.store.commit(lambda transaction: transaction.update(slot.id, snapshots=kept))
        model.is_converted = False
        await_loading(slot)
        engine.store.snapshots.sweep(slot.id, kept)
    slot.unsaved_work = 0.0
    return model.seq


def await_loading(slot: Slot) -> None:
    """A load that began before the last commit may still need the files and rows that it let go."""
    with slot.lock:
        pass


def _worth_keeping(record: Record, files: list[SnapshotFile]) -> tuple[SnapshotFile, ...]:
    """The base, the milestones and the last two."""
    kept, last = [], record.base
    for file in files[:-2]:
        if file.seq == record.base or _is_milestone(record, file.seq - last, file.size):
            kept.append(file)
            last = file.seq
    return (*kept, *files[-2:])


def _is_milestone(record: Record, gap: int, size: int) -> bool:
    """Whether a snapshot is far enough from the one before, and small beside the rows between them."""
    bounds = record.options.history
    change_bytes = max(record.bytes / max(record.seq - record.base, 1), 1.0)
    spacing = min(bounds.samples, bounds.bytes / change_bytes) / _MILESTONES
    return gap >= spacing and 4 * size <= gap * change_bytes
