"""`learn`, `feedback`, their batches, and `fit`. A single sample is a batch of one."""

from contextlib import suppress
from functools import partial
from typing import Any, cast

import numpy as np

from onlearn.engine.history.epochs import has_epochs_left
from onlearn.engine.history.snapshot import take_snapshot
from onlearn.engine.model.dedupe import BY_ID, IdMatches
from onlearn.engine.model.digests import digest, id_digest
from onlearn.engine.model.model import Model
from onlearn.engine.model.parse_batch import check_lengths, column, read_weights
from onlearn.engine.model.part import ModelPart
from onlearn.engine.model.predictions import Question
from onlearn.engine.operations.access import work_of, writing
from onlearn.engine.operations.apply import apply_lessons, check_not_paused
from onlearn.engine.operations.guards import check_version
from onlearn.engine.operations.handlers import handles
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import EditAccess, Work
from onlearn.protocol.errors import OnlearnError, StorageFailed, UnknownId, Unsupported
from onlearn.protocol.operations.models import FitRequest, SeqReply
from onlearn.protocol.operations.samples import (
    FeedbackManyReply,
    FeedbackManyRequest,
    FeedbackRequest,
    LearnManyReply,
    LearnManyRequest,
    LearnReply,
    LearnRequest,
    LessonCounts,
)
from onlearn.sdk import Samples
from onlearn.store.lessons import Lessons
from onlearn.store.rows import FIT, Row
from onlearn.store.transaction import Transaction

# Coalesced lessons are mostly Python, so on a worker they would only fight the serving thread for the GIL.
_COALESCED_SECONDS = 0.005


@handles(LearnRequest)
def learn(engine: Engine, request: LearnRequest, context: RequestContext) -> LearnReply:
    return _one(engine, request, context, request.x)


@handles(FeedbackRequest)
def feedback(engine: Engine, request: FeedbackRequest, context: RequestContext) -> LearnReply:
    return _one(engine, request, context, BY_ID)


def _one(
    engine: Engine, request: LearnRequest | FeedbackRequest, context: RequestContext, x: Any
) -> LearnReply:
    with (
        writing(engine, request.model, context) as writer,
        writer.edit(context, work_of(request, context)) as access,
    ):
        model = access.model
        predictions = model.predictions(Question(request, access.record.options))
        if isinstance(request, FeedbackRequest):
            check_version(access, request.user, request.id, request.if_version)
        if x is BY_ID and not _is_known(access, request.user, request.id or ""):
            raise UnknownId(
                "no sample is held or in the history under this id and user: it may have expired, or been "
                "held just before a crash; send it with `learn` instead"
            )
        xs = [x] if x is BY_ID else model.reader.in_box([x], request.box)
        weights = None if request.weight is None else [request.weight]
        lessons = _lessons(model.of(request.user), xs, [request.y], weights, x is BY_ID)
        lessons.user, lessons.ids = request.user, None if request.id is None else [request.id]
        matches = apply_lessons(engine, access, lessons, context, predictions.add)
        reply = cast("LearnReply", predictions.singles()[0])
        reply["seq"] = model.seq
        if matches.duplicates:
            reply["duplicate"] = True
        if matches.corrections:
            reply["corrected"] = True
        return reply


def learn_each(engine: Engine, run: list[LearnRequest], context: RequestContext) -> list[LearnReply]:
    """Single lessons that differ only in `x`, `box` and `y`, as one batch: all are learned, or none."""
    first = run[0]
    work = Work("coalesced", work_of(first, context).size, _COALESCED_SECONDS)
    with writing(engine, first.model, context) as writer, writer.edit(context, work) as access:
        model, options = access.model, access.record.options
        xs = [model.reader.in_box([each.x], each.box)[0] for each in run]
        lessons = _lessons(model, xs, [each.y for each in run], None, by_id=False)
        predictions = model.predictions(Question(first, options, len(run), taught=lessons.targets.names))
        lessons.user = first.user
        apply_lessons(engine, access, lessons, context, predictions.add)
        replies = cast("list[LearnReply]", predictions.singles())
        for seq, reply in enumerate(replies, model.seq - len(run) + 1):
            reply["seq"] = seq
        return replies


@handles(LearnManyRequest)
def learn_many(engine: Engine, request: LearnManyRequest, context: RequestContext) -> LearnManyReply:
    xs, ys = column(request.xs, "xs"), column(request.ys, "ys")
    weights = None if request.weights is None else column(request.weights, "weights")
    check_lengths(engine.limits, xs=xs, ys=ys, ids=request.ids, weights=weights)
    with (
        writing(engine, request.model, context) as writer,
        writer.edit(context, work_of(request, context)) as access,
    ):
        model, options = access.model, access.record.options
        lessons = _lessons(model, model.reader.in_box(xs, request.box), ys, weights, by_id=False)
        predictions = model.predictions(
            Question(request, options, len(xs), is_batch=True, taught=lessons.targets.names)
        )
        lessons.user, lessons.ids = request.user, request.ids
        lessons.columns = request.columns if model.columns is None else None
        if request.ids is not None:
            lessons.source, lessons.epochs = digest("source", request.source) or None, request.epochs
        matches = apply_lessons(engine, access, lessons, context, predictions.add)
        return {**predictions.batch(), **_counts(model, matches)}


@handles(FeedbackManyRequest)
def feedback_many(engine: Engine, request: FeedbackManyRequest, context: RequestContext) -> FeedbackManyReply:
    ys = column(request.ys, "ys")
    weights = None if request.weights is None else column(request.weights, "weights")
    check_lengths(engine.limits, ids=request.ids, ys=ys, weights=weights)
    with writing(engine, request.model, context) as writer, writer.edit(context) as access:
        lessons = _lessons(access.model.of(request.user), [BY_ID] * len(ys), ys, weights, by_id=True)
        lessons.user, lessons.ids = request.user, list(request.ids)
        lessons.source = digest("source", request.source) or None
        known = [_is_known(access, request.user, id) for id in request.ids]
        lessons = lessons.take(kept := np.flatnonzero(known))
        lessons.places = None
        try:
            matches = apply_lessons(engine, access, lessons, context, None)
        except OnlearnError as error:
            # Its `index` must count the ids that were left out, too.
            if "index" in error.details:
                error.details["index"] = int(kept[error.details["index"]])
            raise
        missing = [id for id, is_known in zip(request.ids, known, strict=True) if not is_known]
        return {"missing": missing, **_counts(access.model, matches)}


@handles(FitRequest)
def fit(engine: Engine, request: FitRequest, context: RequestContext) -> SeqReply:
    """A change like any other, so that a replay fits at the same point and a rollback takes it back."""
    with writing(engine, request.model, context) as writer:
        with writer.edit(context) as access:
            model, write = access.model, None
            if "fit" in model.abilities:
                check_not_paused(access.record)
                try:
                    with model.read_during(access.letting_reads_in):
                        model.fit()
                except BaseException:
                    access.invalidate()
                    raise
                model.seq += 1
                row = Row(model.seq - 1, model.seq, engine.clock.stamp(), body=FIT)
                write = partial(Transaction.append, model=access.record.id, row=row)
            context.durable = access.submit(write, onces=context.onces)
        # Before the reply, or a crash just after it would cost the next start minutes.
        if model.task.is_slow:
            with suppress(StorageFailed):
                take_snapshot(engine, writer)
        return {"seq": model.seq}


def _is_known(access: EditAccess, user: str | None, id: str) -> bool:
    hashed, model, base = id_digest(user, id), access.model, access.record.base
    return (
        hashed in access.held.entries
        or bool(model.of(user).ids.find(hashed, base))
        or has_epochs_left(model, user, id, base)
    )


def _lessons(
    model: Model | ModelPart, xs: Samples, ys: Samples, weights: Samples | None, by_id: bool
) -> Lessons:
    targets = model.task.read_targets(ys, nil=by_id)
    if by_id and "take_back" not in model.abilities and not targets.present().all():
        raise Unsupported(
            "this model's learner cannot take a lesson back; use `forget`, which works for every learner",
            index=int(targets.present().argmin()),
        )
    return Lessons(xs, targets, weights=read_weights(weights))


def _counts(model: Model, matches: IdMatches) -> LessonCounts:
    counts = LessonCounts(
        seq=model.seq, duplicates=len(matches.duplicates), corrections=len(matches.corrections)
    )
    if matches.outdated:
        counts["outdated"] = len(matches.outdated)
    return counts
