"""Predictions, and the samples that they hold for a later label."""

from contextlib import suppress
from typing import Any

from onlearn.engine.history.lookup import Lookup
from onlearn.engine.history.names import names_in_sample
from onlearn.engine.history.trim import cutoff
from onlearn.engine.model.dedupe import check_same
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.parse_batch import check_lengths, column
from onlearn.engine.model.predictions import PredictionBuilder, Question
from onlearn.engine.operations.access import reading
from onlearn.engine.operations.defaults import checked_default, make_room
from onlearn.engine.operations.handlers import handles
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ReadAccess
from onlearn.protocol.errors import Forbidden, Unsupported
from onlearn.protocol.operations.samples import Prediction, Predictions, PredictManyRequest, PredictRequest
from onlearn.sdk import Samples
from onlearn.store.errors import Damaged
from onlearn.store.held import HeldEntry, HeldSample
from onlearn.store.lessons import encode

# While the disk fails, this much of a model's held samples waits in memory.
_UNSAVED_BYTES = 64 << 20
# A crash may lose only the newest held samples. So when the disk falls this far behind, holding waits.
_BACKLOG_SAMPLES, _BACKLOG_BYTES = 2000, 16 << 20


@handles(PredictRequest)
def predict(engine: Engine, request: PredictRequest, context: RequestContext) -> Prediction:
    make_room(engine, request, context, 1)
    with reading(engine, request, context) as access:
        model = access.model
        if request.explain:
            if "explain" not in model.abilities:
                raise Unsupported("this model's learner cannot explain its answers; leave out `explain`")
            context.require_worker()
        question = Question(request, access.record.options, holds=request.id is not None)
        xs = model.reader.in_box([request.x], request.box)
        predictions = _predict(
            engine, access, question, context, xs, None if request.id is None else [request.id]
        )
        (reply,) = predictions.singles()
        if request.explain:
            reply["why"] = []
            if (output := model.of(request.user).task.number_of(predictions.best[0])) is not None:
                names = names_in_sample(engine, access, xs[0], request.user, context)
                reply["why"] = model.explain(model.reader.features(xs), request.user, output, names)
        return reply


@handles(PredictManyRequest)
def predict_many(engine: Engine, request: PredictManyRequest, context: RequestContext) -> Predictions:
    xs = column(request.xs, "xs")
    check_lengths(engine.limits, xs=xs, ids=request.ids)
    make_room(engine, request, context, len(xs))
    with reading(engine, request, context) as access:
        question = Question(
            request, access.record.options, len(xs), is_batch=True, holds=request.ids is not None
        )
        xs = access.model.reader.in_box(xs, request.box)
        return _predict(engine, access, question, context, xs, request.ids).batch()


def _predict(
    engine: Engine,
    access: ReadAccess,
    question: Question,
    context: RequestContext,
    xs: Samples,
    ids: list[Any] | None,
) -> PredictionBuilder:
    model, held, user = access.model, access.held, question.request.user
    predictions = model.predictions(question)
    model.reader.check_sizes(xs, engine.limits)
    default = checked_default(engine, access, question.request, xs)
    waits, learned = False, set[int]()
    if ids is not None:
        held.forget_saved()
        backlog = (
            held.unsaved + len(ids) > _BACKLOG_SAMPLES or held.unsaved_bytes + context.size > _BACKLOG_BYTES
        )
        if waits := backlog and not engine.store.committer.failing:
            context.require_worker()
        xs = model.reader.reduced(xs)
        learned = _check_ids(engine, access, user, context, xs, ids)
    if len(xs):
        model.score(model.reader.features(xs), user, predictions.add_unless_refused)
    if ids is not None:
        now = engine.clock.latest()
        for index, (id, x, served) in enumerate(zip(ids, xs, predictions.served, strict=True)):
            if id is not None and index not in learned:
                sample = HeldSample(id, user, [x], served, default)
                held.hold(sample, encode(sample), context.key, now)
        keep_in_bounds(engine, access, len(ids))
    if waits:
        access.save_held()
        access.await_commits()
    engine.counters.count_samples(0, len(xs))
    watch, now = access.record.options.watch, engine.clock.elapsed()
    # An alarm would name the labels, and a user's own answers are nobody else's business.
    is_private = (part := model.of(user)) is not model.shared and part.is_taught
    access.activity.note_predictions(
        len(xs), None if is_private else predictions.labels, model.seq, watch, now
    )
    engine.alarms.undertrained(access.record, model.seq, model.lacks())
    return predictions


def _check_ids(
    engine: Engine, access: ReadAccess, user: str | None, context: RequestContext, xs: Samples, ids: list[Any]
) -> set[int]:
    """The indices of the samples that are learned already. A label for another would land on that one."""
    seqs = {}
    for index, id in enumerate(ids):
        if id is not None:
            own_entry(access, hashed := id_digest(user, id), context, index=index)
            if known := access.model.of(user).ids.find(hashed, access.record.base):
                seqs[index] = int(known.seq)
    # A slow lesson that lets predictions in has no row yet.
    if journalled := {index: seq for index, seq in seqs.items() if seq <= access.model.seq}:
        # A trim or an undo may be removing these very rows. Real damage shows in the next replay.
        with suppress(Damaged):
            stored = Lookup(engine, access, context).learned(journalled.values())
            for index, seq in journalled.items():
                check_same(access.model, xs[index], stored[seq], index)
    return set(seqs)


def own_entry(access: ReadAccess, hashed: bytes, context: RequestContext, **details: int) -> HeldEntry | None:
    entry = access.held.entries.get(hashed)
    if entry is not None and entry.key != context.key and not context.reads_history:
        raise Forbidden("another key holds a sample under this id and user; choose another id", **details)
    return entry


def keep_in_bounds(engine: Engine, access: ReadAccess, added: int) -> None:
    """Does work in proportion to the request. A chore does the rest."""
    held, bounds = access.held, access.record.options.hold
    before = cutoff(bounds, engine.clock.earliest())
    held.expire(bounds.samples, bounds.bytes, before, added + 100, access.record.options.paused)
    held.forget_saved()
    if engine.store.committer.failing:
        held.shed_unsaved(_UNSAVED_BYTES)
