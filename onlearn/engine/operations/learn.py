"""`learn`, `feedback` and their batches. A single sample is a batch of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from onlearn.engine.model.dedupe import BY_ID, IdMatches
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.model import Model
from onlearn.engine.model.parse_batch import check_lengths, column, read_labels, read_values, read_weights
from onlearn.engine.model.predictions import PredictionBuilder
from onlearn.engine.operations.access import GATHERED, serving
from onlearn.engine.operations.apply import apply_lessons, check_not_paused
from onlearn.engine.runtime.context import Reply, RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.protocol import requests
from onlearn.protocol.errors import OnlearnError, UnknownId, Unsupported
from onlearn.sdk import Samples
from onlearn.store.lessons import Lessons
from onlearn.store.rows import FIT, Row
from onlearn.store.transaction import Transaction


def learn(engine: Engine, request: requests.Learn, context: RequestContext) -> Reply:
    return _one(engine, request, context, request.x)


def learn_each(engine: Engine, run: list[requests.Learn], context: RequestContext) -> list[Reply]:
    """Single lessons that differ only in `x` and `y`, as one batch: all are learned, or none."""
    first = run[0]
    with serving(engine, first, context, teaches=True, kind=GATHERED) as (handle, model, pool):
        lessons = _lessons(model, [each.x for each in run], [each.y for each in run], None, by_id=False)
        losses = handle.record.options.losses
        answers = PredictionBuilder(
            model, first, losses, batch=len(run), as_singles=True, taught=lessons.labels
        )
        lessons.user = first.user
        apply_lessons(engine, handle, model, pool, lessons, context, answers)
        replies = answers.singles()
        for seq, reply in enumerate(replies, model.seq - len(run) + 1):
            reply["seq"] = seq
        return replies


def feedback(engine: Engine, request: requests.Feedback, context: RequestContext) -> Reply:
    return _one(engine, request, context, BY_ID)


def learn_many(engine: Engine, request: requests.LearnMany, context: RequestContext) -> Reply:
    xs, ys = column(request.xs, "xs"), column(request.ys, "ys")
    weights = None if request.weights is None else column(request.weights, "weights")
    check_lengths(engine.limits, xs=xs, ys=ys, ids=request.ids, weights=weights)
    with serving(engine, request, context, teaches=True) as (handle, model, pool):
        lessons = _lessons(model, xs, ys, weights, by_id=False)
        answers = PredictionBuilder(
            model, request, handle.record.options.losses, batch=len(xs), taught=lessons.labels
        )
        lessons.user, lessons.ids = request.user, request.ids
        lessons.columns = request.columns if model.columns is None else None
        matches = apply_lessons(engine, handle, model, pool, lessons, context, answers)
        return {**answers.reply(), **_counts(matches), "seq": model.seq}


def feedback_many(engine: Engine, request: requests.FeedbackMany, context: RequestContext) -> Reply:
    context.require_worker()
    ys = column(request.ys, "ys")
    weights = None if request.weights is None else column(request.weights, "weights")
    check_lengths(engine.limits, ids=request.ids, ys=ys, weights=weights)
    with serving(engine, request, context, teaches=True) as (handle, model, pool):
        lessons = _lessons(model, [BY_ID] * len(ys), ys, weights, by_id=True)
        lessons.user, lessons.ids = request.user, list(request.ids)
        digests = (id_digest(request.user, id) for id in request.ids)
        base = handle.record.base
        known = np.array(
            [hashed in pool.entries or bool(model.ids.find(hashed, base)) for hashed in digests], bool
        )
        lessons = lessons.take(np.flatnonzero(known))
        lessons.places = None
        with _indices_from(np.flatnonzero(known).tolist()):
            matches = apply_lessons(engine, handle, model, pool, lessons, context, None)
        missing = [id for id, is_known in zip(request.ids, known, strict=True) if not is_known]
        return {"seq": model.seq, "missing": missing, **_counts(matches)}


def fit(engine: Engine, request: requests.Fit, context: RequestContext) -> Reply:
    """A change like any other, so that a replay fits at the same point and a rollback takes it back."""
    context.require_worker()
    with serving(engine, request, context, teaches=True) as (handle, model, _):
        write = None
        if "fit" in model.abilities:
            check_not_paused(handle.record)
            model.fit()
            model.seq += 1
            row = Row(model.seq - 1, model.seq, engine.clock.stamp(), body=FIT)
            write = partial(Transaction.append, model=handle.id, row=row)
        context.durable = handle.submit(write, onces=context.onces)
        return {"seq": model.seq}


def _one(
    engine: Engine, request: requests.Learn | requests.Feedback, context: RequestContext, x: object
) -> Reply:
    with serving(engine, request, context, teaches=True) as (handle, model, pool):
        record = handle.record
        answers = PredictionBuilder(model, request, record.options.losses)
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
        matches = apply_lessons(engine, handle, model, pool, lessons, context, answers)
        reply = answers.reply()
        reply["seq"] = model.seq
        if matches.duplicates:
            reply["duplicate"] = True
        if matches.corrections:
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


def _counts(matches: IdMatches) -> Reply:
    return {"duplicates": len(matches.duplicates), "corrections": len(matches.corrections)}


@contextmanager
def _indices_from(original: list[int]) -> Iterator[None]:
    """Makes an error's `index` count the ids that were left out as missing, too."""
    try:
        yield
    except OnlearnError as error:
        if "index" in error.details:
            error.details["index"] = original[error.details["index"]]
        raise
