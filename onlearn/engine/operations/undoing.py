"""`history`, `forget` and `rollback`."""

from functools import partial

import numpy as np
import structlog

from onlearn.engine.call import Call, Reply
from onlearn.engine.clock import DAY
from onlearn.engine.digests import id_digest
from onlearn.engine.engine import Engine
from onlearn.engine.erasing import Undo
from onlearn.engine.model import Model
from onlearn.engine.selection import CRITERIA, Selector, last_seq_before
from onlearn.engine.serving import bring_to_rest, finish_cleaning
from onlearn.engine.slot import Slot
from onlearn.store.lessons import Lessons
from onlearn.store.rows import Row
from onlearn.wire import requests
from onlearn.wire.errors import Conflict, Invalid

log = structlog.get_logger()


def history(engine: Engine, request: requests.History, call: Call) -> Reply:
    call.will_take_long()
    _check_times(engine, since=request.since, before=request.before)
    slot, selector = engine.slot(request.model), Selector(request)
    samples: list[Reply] = []
    room = engine.limits.request_bytes // 4
    with slot.writer, engine.watching(slot):
        bring_to_rest(engine, slot)
        model, record = engine.settled(slot), slot.record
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


def forget(engine: Engine, request: requests.Forget, call: Call) -> Reply:
    call.will_take_long()
    _check_times(engine, since=request.since, before=request.before)
    slot, selector = engine.slot(request.model), Selector(request)
    if not selector.given or request.ids == []:
        raise Invalid(
            f"`forget` needs a selection: any of {', '.join(CRITERIA)}; `drop` removes a whole model"
        )
    with engine.families(slot) as family:
        undo = Undo(engine, family, selector, only_lessons=False, start_over=request.rebuild)
        found = undo.own.found
        if request.label is not None:
            engine.settled(slot).labels.check_kind([request.label], "label")
        held = {entry.id_digest for entry in undo.own.held}
        missing = [
            id
            for id in dict.fromkeys(request.ids or ())
            if (request.user, id) not in found.ids and id_digest(request.user, id) not in held
        ]
        if not request.dry_run:
            undo.carry_out(call)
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
        return reply | _outcome(undo, call)


def rollback(engine: Engine, request: requests.Rollback, call: Call) -> Reply:
    call.will_take_long()
    slot = engine.slot(request.model)
    if (request.to is None) == (request.before is None):
        raise Invalid("`rollback` needs either `to`, a seq, or `before`, a Unix time")
    _check_times(engine, before=request.before)
    with engine.families(slot) as family:
        bring_to_rest(engine, slot)
        later = requests.Selection(model=request.model, after=_point(engine, slot, request))
        undo = Undo(engine, family, Selector(later, with_fits=True), only_lessons=True)
        undone = len(undo.own.found.seqs) - undo.own.found.fits
        if not request.dry_run:
            undo.carry_out(call)
            log.info(
                "model_rolled_back", model=request.model, to=request.to, before=request.before, undone=undone
            )
        return {"undone": undone, **_outcome(undo, call)}


def finish_interrupted(engine: Engine, request: requests.Forget | requests.Rollback, call: Call) -> Reply:
    """For one that is sent again: it took effect, but its bytes may not have left yet."""
    call.will_take_long()
    if request.model in engine.catalog.names:
        with engine.families(engine.slot(request.model)) as family:
            for member in family:
                if not member.problem:
                    finish_cleaning(engine, member)
    return {"duplicate": True}


def _outcome(undo: Undo, call: Call) -> Reply:
    detached = (
        {"detached": [slot.name for slot in undo.detached if call.reaches(slot.name)]}
        if undo.detached
        else {}
    )
    return {"seq": undo.own.slot.record.seq, **detached}


def _check_times(engine: Engine, **times: float | None) -> None:
    for name, time in times.items():
        if time is not None and time > engine.clock.latest() + DAY:
            raise Invalid(f"`{name}` is over a day ahead; give it in seconds since 1970, not in milliseconds")


def _point(engine: Engine, slot: Slot, request: requests.Rollback) -> int:
    """The seq to go back to. A time is turned into one, so that what stays is a state that the model had."""
    record, to = slot.record, request.to
    if request.before is not None:
        with engine.watching(slot):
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
