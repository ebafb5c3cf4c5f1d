"""The path of a lesson: resolve its id, check it, learn it, and queue its row for the disk."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from onlearn.engine.history.lookup import Lookup
from onlearn.engine.model.answering import Listener
from onlearn.engine.model.dedupe import BY_ID, IdMatches, Sources, match_ids
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.tasks import TASKS
from onlearn.engine.operations.every_epoch import EveryEpoch, ids_of_epochs
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import EditAccess
from onlearn.protocol.errors import Paused, TooLarge
from onlearn.protocol.limits import Limits
from onlearn.protocol.prescan import measure
from onlearn.store.lessons import Lessons, encode
from onlearn.store.records import ModelRecord
from onlearn.store.rows import Row
from onlearn.store.targets import NO_TARGET
from onlearn.store.transaction import Transaction


def apply_lessons(
    engine: Engine, access: EditAccess, lessons: Lessons, context: RequestContext, listener: Listener | None
) -> IdMatches:
    """The reply must wait for `context.durable`."""
    check_not_paused(access.record)
    lessons.key, lessons.targets = context.key, lessons.targets.composed()
    if lessons.ids is None:
        return _learn(engine, access, lessons, context, listener, IdMatches())
    given = replace(lessons, xs=lessons.xs[:])
    matches = _match(engine, access, lessons, context)
    if indices := matches.changed + matches.unknown:
        ids = ids_of_epochs(access.model, given, indices, access.record.base, Lookup(engine, access, context))
        if ids:
            every = EveryEpoch(given, ids)
            with every.blaming_own():
                matches = _match(engine, access, every.lessons, context)
                _learn(engine, access, every.lessons, context, every.listener(listener), matches)
            return every.own(matches)
    return _learn(engine, access, lessons, context, listener, matches)


def _match(engine: Engine, access: EditAccess, lessons: Lessons, context: RequestContext) -> IdMatches:
    lookup, by_id = Lookup(engine, access, context), len(lessons) > 0 and lessons.xs[0] is BY_ID
    sources = Sources(access.record.base, lookup.held, lookup.learned, pasts=lookup.pasts)
    matches = match_ids(access.model, lessons, sources)
    matches.by_id = by_id
    if not (matches.changed or matches.corrections):
        lessons.source = None
    return matches


def _learn(
    engine: Engine,
    access: EditAccess,
    lessons: Lessons,
    context: RequestContext,
    listener: Listener | None,
    matches: IdMatches,
) -> IdMatches:
    model, record = access.model, access.record
    if not lessons:
        context.durable = access.submit(None, 0, context.onces)
        return matches
    # Corrections and new labels use kernels that may not be compiled yet, and any lesson may bring a refit.
    if (
        matches.corrections
        or "fit" in model.abilities
        or model.task.is_slow
        or model.task.observed
        or model.of(lessons.user).task.new_outputs(lessons.targets)
    ):
        context.require_worker()
    model.reader.check_sizes(lessons.xs, engine.limits)
    lessons.xs = model.reader.reduced(lessons.xs)
    if matches.fetched:
        check_stored_size(encode(lessons.xs), engine.limits)
    features = model.reader.features(lessons.xs, teaching=True, stored=matches.by_id)
    model.shared.check_user(lessons)
    model.admit(lessons, features, engine.limits)

    after = model.seq
    seqs = np.arange(after + 1, after + 1 + len(lessons))
    if matches.duplicates:
        fresh = np.ones(len(lessons), bool)
        fresh[matches.duplicates] = False
        seqs = after + fresh.cumsum()
    try:
        if model.task.is_slow or model.task.observed or lessons.targets.unlabelled() is not None:
            with model.read_during(access.letting_reads_in):
                lessons.predicted = model.apply(lessons, features, seqs, listener)
            # A prediction may have held one of them meanwhile, and counts as having come first.
            matches.labelled = [
                id_digest(lessons.user, id)
                for at, id in enumerate(lessons.ids or ())
                if id is not None and (model.task.is_slow or lessons.targets[at] not in (None, NO_TARGET))
            ]
        else:
            lessons.predicted = model.apply(lessons, features, seqs, listener)
        if matches.duplicates:
            lessons = lessons.take(np.flatnonzero(fresh))
            lessons.places = None
        model.seq += (count := len(lessons))
        row = Row.of(after, model.seq, engine.clock.stamp(), lessons)
        for hashed in matches.labelled:
            access.held.release(hashed)
        # Before the row, so that an alarm is on disk by the time that its lessons are acknowledged.
        if any(findings := model.task.watch.findings):
            engine.alarms.report(record.id, findings, record.options.watch)
        # Even duplicates wait, since their first lesson may still be on its way to the disk.
        write = (
            partial(Transaction.append, model=record.id, row=row, learned=model.learned) if count else None
        )
        context.durable = access.submit(write, row.size, context.onces)
    except BaseException:
        access.invalidate()
        raise
    if count:
        engine.counters.count_samples(count, 0)
        # Such a model is taught only its mistakes, so every lesson is a correction.
        corrected_after = after if record.options.watch == "corrections" else None
        access.activity.note_lessons(count, corrected_after, engine.clock.elapsed())
        engine.alarms.undertrained(record, model.seq, model.lacks())
    return matches


def learns_slowly(engine: Engine, name: str) -> bool:
    record = engine.catalog.named(name)
    if record is None or record.spec.task not in TASKS:
        return False
    handle = engine.cache.known(record.id)
    return TASKS[record.spec.task].is_slow or (handle is not None and handle.has_observed)


def check_not_paused(record: ModelRecord) -> None:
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
