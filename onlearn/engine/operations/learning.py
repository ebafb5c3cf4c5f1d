"""`learn`, `feedback` and their batches. A single sample is a batch of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from onlearn.engine.answers import Answers
from onlearn.engine.call import Call, Reply
from onlearn.engine.columns import check_lengths, column, read_labels, read_values, read_weights
from onlearn.engine.digests import id_digest
from onlearn.engine.engine import Engine
from onlearn.engine.model import Model
from onlearn.engine.resolving import BY_ID, Resolution
from onlearn.engine.serving import GATHERED, serving
from onlearn.engine.teaching import check_not_paused, teach
from onlearn.sdk import Samples
from onlearn.store.lessons import Lessons
from onlearn.store.rows import FIT, Row
from onlearn.store.transaction import Transaction
from onlearn.wire import requests
from onlearn.wire.errors import OnlearnError, UnknownId, Unsupported


def learn(engine: Engine, request: requests.Learn, call: Call) -> Reply:
    return _one(engine, request, call, request.x)


def learn_each(engine: Engine, run: list[requests.Learn], call: Call) -> list[Reply]:
    """Single lessons that differ only in `x` and `y`, as one batch: all are learned, or none."""
    first = run[0]
    with serving(engine, first, call, teaches=True, kind=GATHERED) as (slot, model, pool):
        lessons = _lessons(model, [each.x for each in run], [each.y for each in run], None, by_id=False)
        losses = slot.record.options.losses
        answers = Answers(model, first, losses, batch=len(run), as_singles=True, taught=lessons.labels)
        lessons.user = first.user
        teach(engine, slot, model, pool, lessons, call, answers)
        replies = answers.singles()
        for seq, reply in enumerate(replies, model.seq - len(run) + 1):
            reply["seq"] = seq
        return replies


def feedback(engine: Engine, request: requests.Feedback, call: Call) -> Reply:
    return _one(engine, request, call, BY_ID)


def learn_many(engine: Engine, request: requests.LearnMany, call: Call) -> Reply:
    xs, ys = column(request.xs, "xs"), column(request.ys, "ys")
    weights = None if request.weights is None else column(request.weights, "weights")
    check_lengths(engine.limits, xs=xs, ys=ys, ids=request.ids, weights=weights)
    with serving(engine, request, call, teaches=True) as (slot, model, pool):
        lessons = _lessons(model, xs, ys, weights, by_id=False)
        answers = Answers(model, request, slot.record.options.losses, batch=len(xs), taught=lessons.labels)
        lessons.user, lessons.ids = request.user, request.ids
        lessons.columns = request.columns if model.columns is None else None
        resolution = teach(engine, slot, model, pool, lessons, call, answers)
        return {**answers.reply(), **_counts(resolution), "seq": model.seq}


def feedback_many(engine: Engine, request: requests.FeedbackMany, call: Call) -> Reply:
    call.will_take_long()
    ys = column(request.ys, "ys")
    weights = None if request.weights is None else column(request.weights, "weights")
    check_lengths(engine.limits, ids=request.ids, ys=ys, weights=weights)
    with serving(engine, request, call, teaches=True) as (slot, model, pool):
        lessons = _lessons(model, [BY_ID] * len(ys), ys, weights, by_id=True)
        lessons.user, lessons.ids = request.user, list(request.ids)
        digests = (id_digest(request.user, id) for id in request.ids)
        base = slot.record.base
        known = np.array(
            [hashed in pool.entries or bool(model.ids.find(hashed, base)) for hashed in digests], bool
        )
        lessons = lessons.take(np.flatnonzero(known))
        lessons.places = None
        with _indices_from(np.flatnonzero(known).tolist()):
            resolution = teach(engine, slot, model, pool, lessons, call, None)
        missing = [id for id, is_known in zip(request.ids, known, strict=True) if not is_known]
        return {"seq": model.seq, "missing": missing, **_counts(resolution)}


def fit(engine: Engine, request: requests.Fit, call: Call) -> Reply:
    """A change like any other, so that a replay fits at the same point and a rollback takes it back."""
    call.will_take_long()
    with serving(engine, request, call, teaches=True) as (slot, model, _):
        write = None
        if "fit" in model.abilities:
            check_not_paused(slot.record)
            model.fit()
            model.seq += 1
            row = Row(model.seq - 1, model.seq, engine.clock.stamp(), body=FIT)
            write = partial(Transaction.append, model=slot.id, row=row)
        call.durable = slot.submit(write, onces=call.onces)
        return {"seq": model.seq}


def _one(engine: Engine, request: requests.Learn | requests.Feedback, call: Call, x: object) -> Reply:
    with serving(engine, request, call, teaches=True) as (slot, model, pool):
        record = slot.record
        answers = Answers(model, request, record.options.losses)
        if x is BY_ID:
            hashed = id_digest(request.user, request.id or "")
            if hashed not in pool.entries and not model.ids.find(hashed, record.base):
                raise UnknownId(
                    "no sample is held or in the history under this id and user; send it with `learn` instead"
                )
        lessons = _lessons(
            model, [x], [request.y], None if request.weight is None else [request.weight], x is BY_ID
        )
        lessons.user, lessons.ids = request.user, None if request.id is None else [request.id]
        resolution = teach(engine, slot, model, pool, lessons, call, answers)
        reply = answers.reply()
        reply["seq"] = model.seq
        if resolution.duplicates:
            reply["duplicate"] = True
        if resolution.corrections:
            reply["corrected"] = True
        return reply


def _lessons(model: Model, xs: Samples, ys: Samples, weights: Samples | None, by_id: bool) -> Lessons:
    labels, targets = (
        ([], read_values(ys, by_id)) if model.regresses else read_labels(ys, model.labels, by_id)
    )
    if by_id and "take_back" not in model.abilities and np.isnan(targets).any():
        raise Unsupported(
            "this model's learner cannot take a lesson back; use `forget`, which works for every learner",
            index=int(np.isnan(targets).argmax()),
        )
    return Lessons(xs, targets, labels, weights=read_weights(weights))


def _counts(resolution: Resolution) -> Reply:
    return {"duplicates": len(resolution.duplicates), "corrections": len(resolution.corrections)}


@contextmanager
def _indices_from(original: list[int]) -> Iterator[None]:
    """Makes an error's `index` count the ids that were left out as missing, too."""
    try:
        yield
    except OnlearnError as error:
        if "index" in error.details:
            error.details["index"] = original[error.details["index"]]
        raise
