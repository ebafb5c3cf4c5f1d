"""When snapshots are taken, and which are kept."""

from contextlib import suppress

from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import Staleness, WriteAccess
from onlearn.engine.runtime.replay import rebuild
from onlearn.engine.runtime.saving import save, unsaved_layers
from onlearn.store.cleaning import remove_strays
from onlearn.store.errors import Damaged
from onlearn.store.layer_index import LayerHead
from onlearn.store.records import ModelRecord, SnapshotFile

# A replay is kept to about this many seconds, unless saving the model costs a good part of that.
_REPLAY_SECONDS = 0.25
# A milestone spares a trim its replay, which is not worth a file if it is shorter than this.
_MILESTONE_SECONDS = 0.02
# Without a milestone a trim does that work over again, so one may cost a larger part of it.
_WORK_PER_SAVING, _WORK_PER_MILESTONE = 8, 3
_MILESTONES = 16


def is_unsaved(record: ModelRecord) -> bool:
    return record.seq > (record.snapshots[-1].seq if record.snapshots else 0)


def snapshot_due(staleness: Staleness, record: ModelRecord) -> bool:
    # A model that was converted is saved at once, so that it is not retrained at every load.
    if staleness.is_converted and record.seq > record.base:
        return True
    work, saving = staleness.replay_seconds, staleness.snapshot_seconds
    if work <= max(_MILESTONE_SECONDS, _WORK_PER_MILESTONE * saving):
        return False
    if not (staleness.is_loaded and is_unsaved(record)):
        return False
    seq, size = (record.snapshots[-1].seq, record.snapshots[-1].size) if record.snapshots else (0, 0)
    if work > _WORK_PER_SAVING * saving:
        return work > _REPLAY_SECONDS or _is_milestone(record, record.seq - seq, size)
    # A costly one waits half as long again, which still leaves one between any two trims.
    return _is_milestone(record, (record.seq - seq) * 2 // 3, size)


def take_snapshot(engine: Engine, writer: WriteAccess) -> int:
    """Returns its seq. Predictions go on meanwhile, as they change nothing."""
    model, record, seconds = writer.committed_model(), writer.record, None
    if is_unsaved(record) or (model.is_converted and record.seq > record.base):
        remove_strays(engine.store, record)
        started = engine.clock.elapsed()
        file = engine.store.snapshots.write(record.id, model.seq, model.save(record.base))
        # Without the layers, which are no fewer if the next snapshot is put off.
        seconds = engine.clock.elapsed() - started
        layers = engine.store.layers.write(record.id, unsaved_layers(model, record.base))
        earlier = [each for each in record.snapshots if each.seq == record.base or not model.is_converted]
        if earlier and model.is_converted and model.users:
            # So that no snapshot has its users inside. A damaged base is no reason to go without a new one.
            with suppress(Damaged):
                old = rebuild(engine.store, engine.registry, record, record.base)
                base = save(engine.store, record.id, old, record.base)
                earlier, layers = [base.file], base.layers + layers
        kept = _worth_keeping(record, [*earlier, file])
        unneeded = engine.store.commit(lambda transaction: transaction.set_snapshots(record.id, kept, layers))
        model.is_converted = False
        if model.users:
            model.users.note_saved(model.seq)
        remove_old_snapshots(engine, writer, unneeded)
    writer.note_snapshot(seconds)
    return model.seq


def remove_old_snapshots(engine: Engine, writer: WriteAccess, layers: list[LayerHead] | None = None) -> None:
    """With the `layers` that went with them, if the commit was `set_snapshots`."""
    # A load that began before the last commit may still need the files and rows that it let go.
    with writer.blocking_reads():
        record = writer.record
    engine.store.snapshots.sweep(record.id, record.snapshots)
    if layers is not None:
        engine.store.layers.settle(record.id, layers)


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
