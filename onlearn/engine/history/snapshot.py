"""When snapshots are taken, and which are kept."""

from onlearn.engine.model.model import Model
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.store.cleaning import remove_strays
from onlearn.store.records import ModelRecord, SnapshotFile

# A replay is kept to about this many seconds, unless saving the model costs a good part of that.
_REPLAY_SECONDS = 0.25
# A milestone spares a trim its replay, which is not worth a file if it is shorter than this.
_MILESTONE_SECONDS = 0.02
_WORK_PER_SAVING = 8
_MILESTONES = 16


def is_unsaved(record: ModelRecord) -> bool:
    return record.seq > (record.snapshots[-1].seq if record.snapshots else 0)


def _replaces_all(model: Model, record: ModelRecord) -> bool:
    """A model that was converted is saved at once, so that it is not retrained at every load."""
    return model.is_converted and record.seq > record.base


def snapshot_due(handle: ModelHandle, record: ModelRecord) -> bool:
    if (model := handle.model) is not None and _replaces_all(model, record):
        return True
    work = handle.unsaved_work
    if work <= max(_MILESTONE_SECONDS, _WORK_PER_SAVING * handle.snapshot_seconds):
        return False
    if handle.model is None or not is_unsaved(record):
        return False
    seq, size = (record.snapshots[-1].seq, record.snapshots[-1].size) if record.snapshots else (0, 0)
    return work > _REPLAY_SECONDS or _is_milestone(record, record.seq - seq, size)


def take_snapshot(engine: Engine, handle: ModelHandle) -> int:
    """Returns its seq. Needs `handle.writer`; predictions go on meanwhile, as they change nothing."""
    model = engine.committed_model(handle)
    record = handle.record
    if is_unsaved(record) or _replaces_all(model, record):
        remove_strays(engine.store, record)
        started = engine.clock.elapsed()
        file = engine.store.snapshots.write(handle.id, model.seq, model.save(record.base))
        handle.snapshot_seconds = engine.clock.elapsed() - started
        earlier = [each for each in record.snapshots if each.seq == record.base or not model.is_converted]
        kept = _worth_keeping(record, [*earlier, file])
        engine.store.commit(lambda transaction: transaction.update(handle.id, snapshots=kept))
        model.is_converted = False
        await_loading(handle)
        engine.store.snapshots.sweep(handle.id, kept)
    handle.unsaved_work = 0.0
    return model.seq


def await_loading(handle: ModelHandle) -> None:
    """A load that began before the last commit may still need the files and rows that it let go."""
    with handle.lock:
        pass


def _worth_keeping(record: ModelRecord, files: list[SnapshotFile]) -> tuple[SnapshotFile, ...]:
    """The base, the milestones and the last two."""
    kept, last = [], record.base
    for file in files[:-2]:
        if file.seq == record.base or _is_milestone(record, file.seq - last, file.size):
            kept.append(file)
            last = file.seq
    return (*kept, *files[-2:])


def _is_milestone(record: ModelRecord, gap: int, size: int) -> bool:
    """Whether a snapshot is far enough from the one before, and small beside the rows between them."""
    bounds = record.options.history
    change_bytes = max(record.bytes / max(record.seq - record.base, 1), 1.0)
    spacing = min(bounds.samples, bounds.bytes / change_bytes) / _MILESTONES
    return gap >= spacing and 4 * size <= gap * change_bytes
