"""The one step that makes a model: load a snapshot, replay some rows.

Start-up, paging in, recovery from a failure, `fork`, `import`, trimming, `forget` and `rollback` all
come here. They differ only in the record that they bring.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import structlog

from onlearn.engine.model.model import Model
from onlearn.engine.runtime.saving import page_from
from onlearn.protocol.errors import Invalid, TooLarge, Unavailable
from onlearn.protocol.limits import Limits
from onlearn.sdk.registry import Registry
from onlearn.store.errors import Damaged
from onlearn.store.lessons import Lessons
from onlearn.store.records import ModelRecord
from onlearn.store.rows import Row
from onlearn.store.store import Store
from onlearn.store.targets import Array, Targets

log = structlog.get_logger()

_JOINED_ROWS = 256
_JOINED_BYTES = 256 << 10


def rebuild(
    store: Store,
    registry: Registry,
    record: ModelRecord,
    until: int | None = None,
    limits: Limits | None = None,
) -> Model:
    """The model as of `until`, the end of a row, or else now. `limits` are for untrusted rows."""
    until = record.seq if until is None else until
    model = _from_snapshot(store, registry, record, until)
    model.is_converted |= model.reader.has_mailboxes and not model.seen.knows_mailboxes
    if model.is_converted and model.seq > record.base:
        # It is taught its history again by today's rules, unless a part of that cannot be read.
        with suppress(Damaged, Unavailable):
            retrained = _from_snapshot(store, registry, record, record.base)
            retrained.is_converted = True
            return replayed(retrained, store, record, until, limits)
    return replayed(model, store, record, until, limits)


def replayed(
    model: Model, store: Store, record: ModelRecord, until: int, limits: Limits | None = None
) -> Model:
    """Takes an instance on to `until`."""
    for lessons, seqs in _runs(store.reader.rows(record, model.seq, until)):
        if lessons is None:
            model.fit()
            continue
        try:
            features = model.reader.features(lessons.xs, teaching=True, stored=True)
            if limits is not None:
                model.admit(lessons, features, limits)
            model.apply(lessons, features, seqs)
        except (Invalid, TooLarge) as error:
            # This reaches the log, and a plugin's message might quote the sample.
            raise Unavailable(
                f"a lesson near seq {seqs[0]} cannot be replayed: it is {error.code} now"
            ) from None
    model.seq = until
    return model


def _from_snapshot(store: Store, registry: Registry, record: ModelRecord, until: int) -> Model:
    model = page_from(store, record.id, Model(record.spec, registry))
    problem = "its base snapshot is missing"
    for file in reversed(record.snapshots):
        if file.seq <= until:
            try:
                data = store.snapshots.read(record.id, file)
            except Damaged as damage:
                problem = str(damage)
                log.error("snapshot_damaged", model=record.name, seq=file.seq, cause=problem)
                continue
            model.restore(data)
            if model.seq != file.seq:
                raise Damaged(f"the snapshot at seq {file.seq} is of another moment")
            return model
    if record.base:
        raise Damaged(problem)
    return model


def _runs(rows: Iterable[Row]) -> Iterator[tuple[Lessons | None, Array]]:
    """The rows' lessons, or None for a fit, and their seqs. Small plain rows are joined, which is faster."""
    run: list[tuple[Lessons, Array]] = []
    size, met = 0, set[int]()
    for row in rows:
        if row.fits:
            if run:
                yield _joined(run)
            run, size = [], 0
            yield None, np.array([row.seq])
        if not row.samples:
            continue
        lessons = row.lessons()
        if run and (
            len(run) == _JOINED_ROWS or size + row.size > _JOINED_BYTES or not _joinable(run[0][0], lessons)
        ):
            yield _joined(run)
            run, size = [], 0
        run.append((lessons, row.after + 1 + lessons.all_places()))
        size += row.size
        # A prediction that was served may name this label, which the model must have before that row begins.
        if not met.issuperset(labels := {hash((lessons.user, name)) for name in lessons.targets.names}):
            met |= labels
            yield _joined(run)
            run, size = [], 0
    if run:
        yield _joined(run)


def _joinable(first: Lessons, other: Lessons) -> bool:
    return (first.user, first.key) == (other.user, other.key) and all(
        type(lessons.xs) is list
        and lessons.replaced is None
        and lessons.weights is None
        and lessons.columns is None
        for lessons in (first, other)
    )


def _joined(run: list[tuple[Lessons, Array]]) -> tuple[Lessons, Array]:
    if len(run) == 1:
        return run[0]
    parts = [lessons for lessons, _ in run]
    targets = Targets.of([target for part in parts for target in part.targets.tolist()])
    ids = [id for part in parts for id in part.ids or [None] * len(part)]
    xs = [x for part in parts for x in part.xs]
    joined = Lessons(xs, targets, parts[0].user, parts[0].key, ids if any(ids) else None)
    if any(part.served is not None for part in parts):
        joined.predicted = np.concatenate([part.predicted for part in parts])
        joined.served = np.concatenate([_or_nan(part.served, len(part)) for part in parts])
        joined.certainty = np.concatenate([_or_nan(part.certainty, len(part)) for part in parts])
    joined.epochs = max(part.epochs for part in parts)
    return joined, np.concatenate([seqs for _, seqs in run])


def _or_nan(column: Array | None, count: int) -> Array:
    return np.full(count, np.nan) if column is None else column
