"""`history`, `forget` and `rollback`."""

from functools import partial

import numpy as np
import structlog

from onlearn.engine.clock import DAY
from onlearn.engine.history.erase import Undo
from onlearn.engine.history.flush import finish_cleaning, flush
from onlearn.engine.history.select import CRITERIA, Selector, last_seq_before
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.model import Model
from onlearn.engine.runtime.context import Reply, RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.protocol import requests
from onlearn.protocol.errors import Conflict, Invalid
from onlearn.store.lessons import Lessons
from onlearn.store.rows import Row

log = structlog.get_logger()


def history(engine: Engine, request: requests.History, context: RequestContext) -> Reply:
    context.require_worker()
    _check_times(engine, since=request.since, before=request.before)
    handle, selector = engine.handle(request.model), Selector(request)
    samples: list[Reply] = []
    room = engine.limits.request_bytes // 4
    with handle.writer, engine.watching(handle):
        flush(engine, handle)
        model, record = engine.committed_model(handle), handle.record
        for row in selector.rows(partial(engine.store.reader.rows, record), record):
            if request.until is not None and row.after >= request.until:
                break
            matching = np.flatnonzero(selector.matches(row, row.lessons(samples=False))).tolist()
            lessons = row.lessons() if matching else None
            for index in matching:
                if len(samples) == request.limit or room < 0:
                    return {"samples": samples, "more": True}
                assert lessons is not None
                samples.append(_entry(model, row, lessons, index))
                room -= row.size // row.samples + 100
    return {"samples": samples, "more": False}


def forget(engine: Engine, request: requests.Forget, context: RequestContext) -> Reply:
    context.require_worker()
    _check_times(engine, since=request.since, before=request.before)
    handle, selector = engine.handle(request.model), Selector(request)
    if not selector.given or request.ids == []:
        raise Invalid(
            f"`forget` needs a selection: any of {', '.join(CRITERIA)}; `drop` removes a whole model"
        )
    with engine.lock_with_followers(handle) as family:
        undo = Undo(engine, family, selector, only_lessons=False, start_over=request.rebuild)
        found = undo.own.found
        if request.label is not None:
            engine.committed_model(handle).labels.check_kind([request.label], "label")
        held = {entry.id_digest for entry in undo.own.held}
        missing = [
            id
            for id in dict.fromkeys(request.ids or ())
            if (request.user, id) not in found.ids and id_digest(request.user, id) not in held
        ]
        if not request.dry_run:
            undo.carry_out(context)
        complete = undo.remains is False
        if not request.dry_run:
            log.info("samples_forgotten", model=request.model, forgotten=found.samples, complete=complete)
        reply = {"forgotten": found.samples, "held": len(held), "missing": missing, "complete": complete}
        if not complete:
            reply["remains"] = "yes" if undo.remains else "maybe"
        if request.rebuild or not complete:
            reply["rebuild_loses"] = undo.trimmed
        if undo.followers:
            reply["in_followers"] = sum(plan.found.samples + len(plan.held) for plan in undo.followers)
        return reply | _outcome(undo, context)


def rollback(engine: Engine, request: requests.Rollback, context: RequestContext) -> Reply:
    context.require_worker()
    handle = engine.handle(request.model)
    if (request.to is None) == (request.before is None):
        raise Invalid("`rollback` needs either `to`, a seq, or `before`, a Unix time")
    _check_times(engine, before=request.before)
    with engine.lock_with_followers(handle) as family:
        flush(engine, handle)
        later = requests.Selection(model=request.model, after=_point(engine, handle, request))
        undo = Undo(engine, family, Selector(later, with_fits=True), only_lessons=True)
        undone = len(undo.own.found.seqs) - undo.own.found.fits
        if not request.dry_run:
            undo.carry_out(context)
            log.info(
                "model_rolled_back", model=request.model, to=request.to, before=request.before, undone=undone
            )
        return {"undone": undone, **_outcome(undo, context)}


def finish_interrupted(
    engine: Engine, request: requests.Forget | requests.Rollback, context: RequestContext
) -> Reply:
    """For one that is sent again: it took effect, but its bytes may not have left yet."""
    context.require_worker()
    if request.model in engine.catalog.names:
        with engine.lock_with_followers(engine.handle(request.model)) as family:
            for member in family:
                if not member.problem:
                    finish_cleaning(engine, member)
    return {"duplicate": True}


def _outcome(undo: Undo, context: RequestContext) -> Reply:
    detached = (
        {"detached": [handle.name for handle in undo.detached if context.reaches(handle.name)]}
        if undo.detached
        else {}
    )
    return {"seq": undo.own.handle.record.seq, **detached}


def _check_times(engine: Engine, **times: float | None) -> None:
    for name, time in times.items():
        if time is not None and time > engine.clock.latest() + DAY:
            raise Invalid(f"`{name}` is over a day ahead; give it in seconds since 1970, not in milliseconds")


def _point(engine: Engine, handle: ModelHandle, request: requests.Rollback) -> int:
    """The seq to go back to. A time is turned into one, so that what stays is a state that the model had."""
    record, to = handle.record, request.to
    if request.before is not None:
        with engine.watching(handle):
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


def _entry(model: Model, row: Row, lessons: Lessons, index: int) -> Reply:
    x = lessons.xs[index]
    assert lessons.predicted is not None
    predicted = lessons.predicted[index].item()
    if not model.regresses:
        predicted = model.labels.name(model.labels.number_of_digest(predicted))
    entry = {
        "seq": row.after + 1 + (index if lessons.places is None else int(lessons.places[index])),
        "time": row.time,
        "id": lessons.ids[index] if lessons.ids else None,
        "user": lessons.user,
        "key": lessons.key,
        "x": x.tolist() if isinstance(x, np.ndarray | np.generic) else x,
        "y": lessons.label_at(lessons.ys[index]),
        "weight": 1.0 if lessons.weights is None else float(lessons.weights[index]),
        "predicted": predicted if predicted == predicted else None,
    }
    if lessons.old_ys is not None and not np.isnan(lessons.old_ys[index]):
        entry["corrected"] = True
    return entry
