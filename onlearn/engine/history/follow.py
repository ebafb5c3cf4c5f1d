"""Teaches a model from another's journal: a challenger from its history, a follower from its live stream.

A follower pulls the leader's committed rows and keeps its place on disk with its own. So the leader
never waits for it, and a crash on either side loses nothing.
"""

from contextlib import suppress
from functools import partial

import numpy as np
import structlog

from onlearn.engine.history.copies import note_copies
from onlearn.engine.model.dedupe import Sources, match_ids
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.model import Model
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import EditAccess, WriteAccess
from onlearn.protocol.errors import Busy, Invalid, PluginFailed, StorageFailed, TooLarge
from onlearn.protocol.limits import Limits
from onlearn.sdk import Samples
from onlearn.store.errors import Damaged
from onlearn.store.lessons import Lessons
from onlearn.store.records import ModelRecord
from onlearn.store.rows import Row
from onlearn.store.transaction import SLICE_BYTES, Transaction

log = structlog.get_logger()


def adopt(model: Model, row: Row, base: int, limits: Limits, keep_served: bool) -> tuple[Row, Lessons | None]:
    """Learns what this model can take of another's row, and returns its own row for that.

    The row keeps its time and each lesson its place, by which a `forget` finds them again.
    """
    row = row.folded() if model.reader.has_mailboxes else row
    after, model.seq = model.seq, model.seq + row.seq - row.after
    if row.fits:
        model.fit()
        return Row(after, model.seq, row.time, body=row.body), None
    lessons = _acceptable(model, row.lessons()) if row.samples else None
    if lessons:
        firsts = set(np.flatnonzero(~lessons.corrects()).tolist()) if lessons.ids else ()
        lessons.replaced = lessons.replaced_weights = None
        if not keep_served:
            lessons.served = None
        if lessons.ids:
            matches = match_ids(model, lessons, Sources(base, held=lambda _: None, firsts=firsts))
            lessons = lessons.take(np.setdiff1d(np.arange(len(lessons)), matches.duplicates))
    if lessons and model.shared.refuses_lessons_of(lessons.user):
        lessons = lessons.take(np.flatnonzero(lessons.corrects()))
    if lessons:
        features = model.reader.features(lessons.xs, teaching=True, stored=True)
        model.admit(lessons, features, limits)
        lessons.predicted = model.apply(lessons, features, after + 1 + lessons.all_places())
        if len(lessons) == row.seq - row.after:
            lessons.places = None
    return Row.of(after, model.seq, row.time, lessons), lessons


def _acceptable(model: Model, lessons: Lessons) -> Lessons:
    if "observe" not in model.abilities and (observed := model.task.numbered(lessons).observed) is not None:
        lessons = lessons.take(np.flatnonzero(~observed))
        if not lessons:
            return lessons
    lessons.xs = model.reader.reduced(lessons.xs)
    if _takes(model, lessons.xs):
        return lessons.take(np.arange(len(lessons)))
    kept: list[int] = []
    for index in range(len(lessons)):
        # Beside the first one kept, because samples may have to agree with each other, as in width.
        if _takes(model, [lessons.xs[other] for other in (*kept[:1], index)]):
            kept.append(index)
    return lessons.take(np.array(kept, np.intp))


def _takes(model: Model, xs: Samples) -> bool:
    try:
        model.reader.features(xs, stored=True)
    except (Invalid, TooLarge):
        return False
    return True


def is_behind(engine: Engine, record: ModelRecord) -> bool:
    leader = None if record.leader is None else engine.catalog.records.get(record.leader)
    return (
        leader is not None
        and record.cursor < leader.seq
        and not record.options.paused
        and not engine.store.committer.failing
        and engine.cache.problems.keys().isdisjoint((record.id, leader.id))
    )


def catch_up(engine: Engine, writer: WriteAccess) -> None:
    """It stops early rather than fail, and goes on next time."""
    if writer.handle.name is None or not is_behind(engine, writer.record):
        return
    writer.await_commits()
    with writer.handle.read() as access:
        record, lineage, size = access.record, access.lineage, 0
    leader = engine.catalog.records[record.leader or 0]
    try:
        with suppress(StorageFailed, Busy):
            if (missed := leader.base - record.cursor) > 0:
                skip = partial(
                    Transaction.update, model=record.id, cursor=leader.base, missed=record.missed + missed
                )
                engine.store.commit(skip)
                log.warning("follower_skipped", model=record.name, changes=missed, cause="trimmed")
            for row in engine.store.reader.rows(leader, max(record.cursor, leader.base)):
                with writer.edit() as access:
                    # A commit has failed, so the follower's place has moved back.
                    if access.lineage is not lineage:
                        break
                    _follow(access, row, engine.limits, keep_served=leader.spec == record.spec)
                if (size := size + row.size) > SLICE_BYTES:
                    writer.await_commits()
                    size = 0
    except Damaged as damage:
        # Unless a trim overtook this follower, the damage is the leader's.
        if engine.catalog.records[leader.id].base == leader.base:
            engine.cache.handle(leader.id).put_out_of_service(str(damage))
    writer.await_commits()


def _follow(access: EditAccess, row: Row, limits: Limits, keep_served: bool) -> None:
    model, record = access.model, access.record
    # Its seq keeps up with the leader's, so that one seq means the same lessons after a swap.
    start, model.seq = model.seq, max(model.seq, row.after if row.body else row.seq)
    rows = [Row(start, model.seq, row.time)] if model.seq > start else []
    learned, missed, marks = model.learned, row.samples, set[int]()
    try:
        if row.body:
            with model.read_during(access.letting_reads_in):
                own, lessons = adopt(model, row, record.base, limits, keep_served)
            rows.append(own)
            learned, missed = model.learned, row.samples - own.samples
            if lessons and lessons.ids:
                marks = {origin.mark for origin in lessons.origins or ()}
                for id in filter(None, lessons.ids):
                    access.held.release(id_digest(lessons.user, id))
    except Busy:
        access.invalidate()
        raise
    except (PluginFailed, Invalid, TooLarge) as error:
        access.invalidate()
        log.warning("follower_skipped", model=record.name, changes=row.samples, cause=error.code)

    def write(transaction: Transaction) -> None:
        for mark in marks:
            note_copies(transaction, record.id, mark)
        for each in rows:
            transaction.append(record.id, each, learned)
        transaction.update(record.id, cursor=row.seq, missed=transaction.record(record.id).missed + missed)

    access.submit(write, row.size)
    access.activity.learned += row.samples - missed
