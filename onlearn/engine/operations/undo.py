"""`history`, `forget` and `rollback`."""

from typing import cast

import numpy as np
import structlog
from msgspec.structs import replace

from onlearn._text import counted
from onlearn.engine.clock import DAY
from onlearn.engine.history.copies import holders_of_copies, with_copies_apart
from onlearn.engine.history.epochs import later_epochs
from onlearn.engine.history.erase import Undo
from onlearn.engine.history.flush import finish_cleaning, flush
from onlearn.engine.history.select import CRITERIA, Selector, last_seq_before
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.tasks.task import Task
from onlearn.engine.operations.access import flushed
from onlearn.engine.operations.guards import check_not_swapped, version_of_all
from onlearn.engine.operations.handlers import handles
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import WriteAccess
from onlearn.protocol.errors import Conflict, Invalid
from onlearn.protocol.operations.history import (
    ErasedCopies,
    ErrorCounts,
    ForgetReply,
    ForgetRequest,
    HistoryReply,
    HistoryRequest,
    LessonEntry,
    RollbackReply,
    RollbackRequest,
    Selection,
    UndoReply,
)
from onlearn.store.lessons import Lessons
from onlearn.store.rows import Row
from onlearn.store.targets import NO_TARGET

log = structlog.get_logger()


@handles(HistoryRequest)
def history(engine: Engine, request: HistoryRequest, context: RequestContext) -> HistoryReply:
    _check_times(engine, since=request.since, before=request.before)
    samples: list[LessonEntry] = []
    selector, room = Selector(request), engine.limits.request_bytes // 4
    with flushed(engine, request.model) as writer:
        model, record = writer.committed_model(), writer.record
        for row in selector.rows(engine.store.reader, record, model.private_seqs(request.user, record.base)):
            if request.until is not None and row.after >= request.until:
                break
            matching = np.flatnonzero(selector.matches(row, row.lessons(samples=False))).tolist()
            lessons = row.lessons() if matching else None
            for index in matching:
                if len(samples) == request.limit or room < 0:
                    return {"samples": samples, "more": True}
                assert lessons is not None
                samples.append(_entry(model.of(lessons.user).task, row, lessons, index))
                room -= row.size // row.samples + 100
    return {"samples": samples, "more": False}


def _finish_interrupted(engine: Engine, request: ForgetRequest | RollbackRequest) -> None:
    """It took effect, but its bytes may not have left yet."""
    if request.model in engine.catalog.names:
        handle = engine.handle(request.model)
        with engine.lock_with_followers(handle, *holders_of_copies(engine, handle.record)) as family:
            for member in family:
                if not member.handle.problem:
                    finish_cleaning(engine, member)


@handles(ForgetRequest, if_repeated=_finish_interrupted)
def forget(engine: Engine, request: ForgetRequest, context: RequestContext) -> ForgetReply:
    _check_times(engine, since=request.since, before=request.before)
    handle = engine.handle(request.model)
    if not Selector(request).given or request.ids == []:
        raise Invalid(
            f"`forget` needs a selection: any of {', '.join(CRITERIA)}; `drop` removes a whole model"
        )
    with engine.lock_with_followers(handle, *holders_of_copies(engine, handle.record)) as writers:
        family, others = with_copies_apart(handle, writers)
        originals = later_epochs(engine, family[0], request)
        selector = Selector(replace(request, ids=request.ids and [*request.ids, *originals]))
        undo = Undo(engine, family, selector, only_lessons=False, start_over=request.rebuild, others=others)
        found, held_version = undo.own.found, version_of_all(undo.own.held)
        _check_unchanged(undo, request.if_seq)
        if request.if_held not in (None, held_version):
            raise Conflict("the held samples that match have changed meanwhile", changed="held")
        if request.label is not None:
            family[0].committed_model().of(request.user).task.labels.check_kind([request.label], "label")
        held = {entry.id_digest for entry in undo.own.held}
        reached = {each for _, id in found.ids for each in (id, originals.get(id))}
        missing = [
            id
            for id in dict.fromkeys(request.ids or ())
            if id not in reached and id_digest(request.user, id) not in held
        ]
        if not request.dry_run:
            undo.carry_out(context, spare_later_held=request.if_held is not None)
        complete = undo.remains is False
        if not request.dry_run:
            log.info("samples_forgotten", model=request.model, forgotten=found.samples, complete=complete)
        reply: ForgetReply = {
            "forgotten": found.samples,
            "held": len(held),
            "missing": missing,
            "complete": complete,
            "seq": handle.record.seq,
        }
        _note_detached(reply, undo, context)
        if not complete:
            reply["remains"] = "yes" if undo.remains else "maybe"
        if request.rebuild or not complete:
            reply["rebuild_loses"] = undo.trimmed
        if request.dry_run and held:
            reply["held_version"] = held_version
        if undo.followers:
            reply["in_followers"] = sum(plan.found.samples + len(plan.held) for plan in undo.followers)
        if copies := _erased_copies(undo, context):
            reply["copies"] = copies
        return reply


@handles(RollbackRequest, if_repeated=_finish_interrupted)
def rollback(engine: Engine, request: RollbackRequest, context: RequestContext) -> RollbackReply:
    handle = engine.handle(request.model)
    if (request.to is None) == (request.before is None):
        raise Invalid("`rollback` needs either `to`, a seq, or `before`, a Unix time")
    _check_times(engine, before=request.before)
    with engine.lock_with_followers(handle) as family:
        flush(engine, family[0])
        check_not_swapped(family[0].record, request.if_seq)
        later = Selection(model=request.model, after=_point(engine, family[0], request))
        undo = Undo(engine, family, Selector(later, with_fits=True), only_lessons=True)
        _check_unchanged(undo, request.if_seq)
        undone = len(undo.own.found.seqs) - undo.own.found.fits
        if not request.dry_run:
            undo.carry_out(context)
            log.info(
                "model_rolled_back", model=request.model, to=request.to, before=request.before, undone=undone
            )
        reply: RollbackReply = {"undone": undone, "seq": handle.record.seq}
        _note_detached(reply, undo, context)
        return reply


def _check_unchanged(undo: Undo, seq: int | None) -> None:
    """It may erase only lessons that were there at `seq`. Others have no bearing on it."""
    if seq is None:
        return
    record = undo.own.writer.record
    check_not_swapped(record, seq)
    if newer := int((undo.own.found.seqs > seq).sum()):
        raise Conflict(f"this would also erase {counted(newer, 'change')} made meanwhile", changed="lessons")
    if undo.own.starts_over and record.trimmed_at > seq:
        raise Conflict("more lessons have left the history meanwhile, and would be lost", changed="lessons")


def _note_detached(reply: UndoReply, undo: Undo, context: RequestContext) -> None:
    if undo.detached:
        reply["detached"] = [
            name for each in undo.detached if (name := each.record.name) and context.reaches(name)
        ]


def _erased_copies(undo: Undo, context: RequestContext) -> list[ErasedCopies]:
    return [
        {"model": name, "forgotten": plan.found.samples, "complete": plan.remains is False}
        for plan in undo.copies
        if (plan.found.samples or plan.remains is not False)
        and (name := plan.writer.record.name)
        and context.reaches(name)
    ]


def _check_times(engine: Engine, **times: float | None) -> None:
    for name, time in times.items():
        if time is not None and time > engine.clock.latest() + DAY:
            raise Invalid(f"`{name}` is over a day ahead; give it in seconds since 1970, not in milliseconds")


def _point(engine: Engine, writer: WriteAccess, request: RollbackRequest) -> int:
    """The seq to go back to. A time is turned into one, so that what stays is a state that the model had."""
    record, to = writer.record, request.to
    if request.before is not None:
        with writer.in_service():
            to = last_seq_before(engine.store.reader.heads(record, record.base), request.before)
        if to is None and not (record.base_time and request.before <= record.base_time):
            to = record.base
    if to is None or to < record.base:
        raise Conflict(
            f"the history reaches back only to seq {record.base}; choose a later point, or restore a backup",
            oldest=record.base,
        )
    if to > record.seq:
        raise Conflict(f"the model has only reached seq {record.seq}; choose an earlier point")
    return to


def _entry(task: Task, row: Row, lessons: Lessons, index: int) -> LessonEntry:
    x, y = lessons.xs[index], lessons.targets[index]
    assert lessons.predicted is not None
    entry: LessonEntry = {
        "seq": row.after + 1 + (index if lessons.places is None else int(lessons.places[index])),
        "time": row.time,
        "id": lessons.ids[index] if lessons.ids else None,
        "user": lessons.user,
        "key": lessons.key,
        "x": x.tolist() if isinstance(x, np.ndarray | np.generic) else x,
        "y": None if y is NO_TARGET else y,
        "weight": 1.0 if lessons.weights is None else float(lessons.weights[index]),
        "predicted": task.target_of(task.guess_of(lessons.predicted[index].item())),
    }
    if errors := task.errors_of(lessons.predicted[index].item()):
        entry["errors"] = cast("ErrorCounts", errors)
    if lessons.replaced is not None and lessons.replaced[index] is not None:
        entry["corrected"] = True
    return entry
