"""Predictions, and the samples that they hold for a later label."""

from contextlib import suppress
from typing import Any

from onlearn.engine.history.lookup import Lookup
from onlearn.engine.history.names import names_in_sample
from onlearn.engine.history.trim import cutoff
from onlearn.engine.model.dedupe import check_same
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.model import Model
from onlearn.engine.model.parse_batch import check_lengths, column
from onlearn.engine.model.predictions import PredictionBuilder
from onlearn.engine.operations.access import serving
from onlearn.engine.runtime.context import Reply, RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.engine.runtime.held_samples import HeldSamples
from onlearn.protocol import requests
from onlearn.protocol.errors import Forbidden, Unsupported
from onlearn.sdk import Samples
from onlearn.store.errors import Damaged
from onlearn.store.held import HeldEntry, HeldSample
from onlearn.store.lessons import encode

# While the disk fails, this much of a model's held samples waits in memory.
_UNSAVED_BYTES = 64 << 20
# A crash may lose only a second's held samples. So past what the disk surely takes in that, holding waits.
_BACKLOG_SAMPLES, _BACKLOG_BYTES = 2000, 16 << 20


def predict(engine: Engine, request: requests.Predict, context: RequestContext) -> Reply:
    with serving(engine, request, context) as (handle, model, pool):
        if request.explain:
            if "explain" not in model.abilities:
                raise Unsupported("this model's learner cannot explain its answers; leave out `explain`")
            context.require_worker()
        ids = None if request.id is None else [request.id]
        reply = _predict(engine, handle, model, pool, request, context, [request.x], ids, None)
        if request.explain:
            label = 0 if model.regresses and model.outputs else model.labels.number(reply.get("label"))
            reply["why"] = []
            if label is not None:
                names = names_in_sample(engine, handle, model, request.x, request.user, context)
                reply["why"] = model.explain(model.reader.features([request.x]), request.user, label, names)
        return reply


def predict_many(engine: Engine, request: requests.PredictMany, context: RequestContext) -> Reply:
    xs = column(request.xs, "xs")
    check_lengths(engine.limits, xs=xs, ids=request.ids)
    with serving(engine, request, context) as (handle, model, pool):
        return _predict(engine, handle, model, pool, request, context, xs, request.ids, len(xs))


def _predict(
    engine: Engine,
    handle: ModelHandle,
    model: Model,
    pool: HeldSamples,
    request: requests.Asking,
    context: RequestContext,
    xs: Samples,
    ids: list[Any] | None,
    batch: int | None,
) -> Reply:
    record = handle.record
    answers = PredictionBuilder(model, request, record.options.losses, batch, holds=ids is not None)
    model.reader.check_sizes(xs, engine.limits)
    waits, learned = False, set[int]()
    if ids is not None:
        pool.forget_saved()
        backlog = (
            pool.unsaved + len(ids) > _BACKLOG_SAMPLES or pool.unsaved_bytes + context.size > _BACKLOG_BYTES
        )
        if waits := backlog and not engine.store.committer.failing:
            context.require_worker()
        xs = model.reader.reduced(xs)
        learned = _check_ids(engine, handle, model, pool, request.user, context, xs, ids)
    if len(xs):
        model.score(model.reader.features(xs), request.user, answers)
    if ids is not None and answers.served is not None:
        now = engine.clock.latest()
        for index, (id, x, served) in enumerate(zip(ids, xs, answers.served, strict=True)):
            if id is not None and index not in learned:
                sample = HeldSample(id, request.user, [x], served)
                pool.hold(sample, encode(sample), context.key, now)
        keep_in_bounds(engine, handle, pool, len(ids))
    if waits:
        handle.submit()
        handle.await_commits()
    engine.counters.count_samples(0, len(xs))
    if handle.activity is not None:
        labels = None if model.regresses else answers.best
        handle.activity.note_predictions(
            len(xs), labels, model.seq, record.options.watch, engine.clock.elapsed()
        )
    return answers.reply()


def _check_ids(
    engine: Engine,
    handle: ModelHandle,
    model: Model,
    pool: HeldSamples,
    user: str | None,
    context: RequestContext,
    xs: Samples,
    ids: list[Any],
) -> set[int]:
    """The indices of the samples that are learned already. A label for another would land on that one."""
    seqs = {}
    for index, id in enumerate(ids):
        if id is not None:
            own_entry(pool, hashed := id_digest(user, id), context, index=index)
            if known := model.ids.find(hashed, handle.record.base):
                seqs[index] = int(known.seq)
    if seqs:
        # A trim or an undo may be removing these very rows. Real damage shows in the next replay.
        with suppress(Damaged):
            stored = Lookup(engine, handle, pool, context).learned(seqs.values())
            for index, seq in seqs.items():
                check_same(model, xs[index], stored[seq], index)
    return set(seqs)


def own_entry(pool: HeldSamples, hashed: bytes, context: RequestContext, **details: int) -> HeldEntry | None:
    entry = pool.entries.get(hashed)
    if entry is not None and entry.key != context.key and not context.reads_history:
        raise Forbidden("another key holds a sample under this id and user; choose another id", **details)
    return entry


def keep_in_bounds(engine: Engine, handle: ModelHandle, pool: HeldSamples, added: int) -> None:
    """Does work in proportion to the request. A chore does the rest."""
    bounds = handle.record.options.hold
    pool.expire(bounds.samples, bounds.bytes, cutoff(bounds, engine.clock.earliest()), added + 100)
    pool.forget_saved()
    if engine.store.committer.failing:
        pool.shed_unsaved(_UNSAVED_BYTES)
