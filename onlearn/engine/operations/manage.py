"""Making, describing, configuring, saving and dropping a model."""

from contextlib import suppress
from typing import Any

import structlog
from msgspec import UNSET
from msgspec.structs import asdict, replace

from onlearn.engine.history.flush import finish_cleaning, flush
from onlearn.engine.history.follow import catch_up
from onlearn.engine.history.names import names_in_history
from onlearn.engine.history.snapshot import take_snapshot
from onlearn.engine.history.trim import held_overflows, trim_held, trim_history
from onlearn.engine.model.predictions import check_losses
from onlearn.engine.model.specs import differences, new_spec
from onlearn.engine.operations.access import serving
from onlearn.engine.runtime.context import Reply, RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.protocol import requests
from onlearn.protocol.alarms import MODEL_ALARMS
from onlearn.protocol.errors import Conflict, OnlearnError, Unsupported
from onlearn.protocol.limits import Limits
from onlearn.store.records import Bounds, ModelRecord, Options, Spec
from onlearn.store.rows import Row
from onlearn.store.transaction import Transaction

log = structlog.get_logger()


def create(engine: Engine, request: requests.Create, context: RequestContext) -> Reply:
    context.require_worker()
    if existing := engine.catalog.named(request.model):
        with engine.watching(engine.handle(request.model)):
            different = differences(engine.registry, existing.spec, request)
        if different:
            raise Conflict(
                f"the model {request.model!r} exists with {different}; drop it, or choose another name"
            )
        if context.once:
            engine.store.commit(lambda transaction: transaction.note(context.once))
        return {"created": False}
    engine.check_vacant(request.model)
    spec, options = plan(engine, request, engine.limits)

    def write(transaction: Transaction) -> None:
        transaction.add_model(request.model, spec, options)
        transaction.note(context.once)

    engine.store.commit(write)
    log.info("model_created", model=request.model, extractor=spec.extractor.name, learner=spec.learner.name)
    return {"created": True}


def plan(engine: Engine, request: requests.Create, limits: Limits) -> tuple[Spec, Options]:
    """What a new model would be. It changes nothing."""
    task, seed = request.task or "classify", request.seed or 0
    spec = new_spec(engine.registry, limits, request.extractor, request.learner, task, seed)
    history = Bounds(limits.history_samples, limits.history_bytes, limits.history_days)
    hold = Bounds(limits.hold_samples, limits.hold_bytes, limits.hold_days)
    return spec, _changed(Options(history=history, hold=hold), request, spec.task)


def would_change(record: ModelRecord, request: requests.Configure) -> bool:
    return _changed(record.options, request, record.spec.task) != record.options


def configure(engine: Engine, request: requests.Configure, context: RequestContext) -> Reply:
    context.require_worker()
    handle = engine.handle(request.model)
    with handle.writer:
        flush(engine, handle)
        seq = engine.committed_model(handle).seq + 1
        options = _changed(handle.record.options, request, handle.record.spec.task)

        def write(transaction: Transaction) -> None:
            transaction.append(handle.id, Row(seq - 1, seq, engine.clock.stamp()))
            transaction.update(handle.id, options=options)
            transaction.note(context.once)

        # Lower bounds are a way out of a full disk, so this may use the reserve.
        engine.store.commit(write, frees=True)
        with handle.lock:
            if handle.model is not None:
                handle.model.seq = seq
        if request.watch:
            engine.alarms.clear(handle.id, *MODEL_ALARMS)
        if request.history or request.hold:
            _trim_now(engine, handle)
    given = [name for name in Options.__struct_fields__ if getattr(request, name) not in (None, UNSET)]
    log.info("model_configured", model=request.model, seq=seq, options=given, paused=options.paused)
    return {"seq": seq, **_options_reply(options)}


def describe(engine: Engine, request: requests.Describe, context: RequestContext) -> Reply:
    with serving(engine, request, context) as (handle, model, pool):
        record = handle.record
        leader = None if record.leader is None else engine.catalog.records.get(record.leader)
        shown = model.labels.in_use()
        if not context.reads_history and (shared := model.visible(None)) is not None:
            shown = shared.tolist()
        return {
            "model": request.model,
            "extractor": engine.registry.extractors.filled_in(record.spec.extractor),
            "learner": engine.registry.learners.filled_in(record.spec.learner),
            "task": record.spec.task,
            "seed": record.spec.seed,
            **_options_reply(record.options),
            "columns": model.columns,
            "abilities": sorted(model.abilities),
            "labels": [(model.labels.names[number], int(model.labels.counts[number])) for number in shown],
            "learned": model.learned,
            "seq": model.seq,
            "oldest": record.base,
            "held": len(pool.entries),
            "held_expired": pool.expired,
            "follows": leader.name if leader and context.reaches(leader.name) else None,
            "alarms": engine.alarms.raised(handle.id),
            "missed": record.missed,
            "memory": model.memory() + pool.memory,
            "metrics": {
                **model.metrics.report(model.labels.names, shown),
                **({} if model.regresses else model.watch.figures()),
            },
            "changed_fields": model.watch.changed_fields,
        }


def inspect(engine: Engine, request: requests.Inspect, context: RequestContext) -> Reply:
    context.require_worker()
    handle = engine.handle(request.model)
    with handle.writer, engine.watching(handle):
        flush(engine, handle)
        model = engine.committed_model(handle)
        if "inspect" not in model.abilities:
            raise Unsupported(
                "this model's learner cannot show what it has learned; `describe` has its figures"
            )
        if not model.outputs:
            return {"text": "It has learned nothing yet.", "data": None}
        names = names_in_history(engine, handle.record, model)
        with engine.instance(handle) as (model, _):
            text, data = model.inspect(names)
    return {"text": text, "data": data}


def snapshot(engine: Engine, request: requests.Snapshot, context: RequestContext) -> Reply:
    context.require_worker()
    handle = engine.handle(request.model)
    with handle.writer:
        flush(engine, handle)
        seq = take_snapshot(engine, handle)
        _trim_now(engine, handle)
    return {"seq": seq}


def drop(engine: Engine, request: requests.Drop, context: RequestContext) -> Reply:
    """The model only loses its name here. A chore removes its bytes, in slices."""
    context.require_worker()
    handle = engine.handle(request.model)
    with engine.lock_with_followers(handle) as family:
        handle.await_commits()
        for follower in family[1:]:
            with suppress(OnlearnError):
                catch_up(engine, follower)

        def write(transaction: Transaction) -> None:
            transaction.update(handle.id, name=None, leader=None)
            for follower in engine.catalog.followers.get(handle.id, ()):
                transaction.update(follower, leader=None)
            transaction.note(context.once)

        with handle.lock:
            engine.store.commit(write, frees=True)
            engine.cache.remove(handle)
    engine.transfers.end_exports_of(handle.id)
    log.info("model_dropped", model=request.model)
    return {}


def _trim_now(engine: Engine, handle: ModelHandle) -> None:
    # The request itself has succeeded; if this does not, a chore tries again and reports it.
    with suppress(OnlearnError):
        if held_overflows(handle.record, engine.clock):
            trim_held(engine, handle)
        trim_history(engine, handle)
        finish_cleaning(engine, handle)


def _changed(options: Options, request: requests.Configure, task: requests.TaskName) -> Options:
    losses = options.losses if request.losses is UNSET else request.losses or None
    check_losses(losses or [], task == "regress")
    return Options(
        options.paused if request.paused is None else request.paused,
        losses,
        _changed_bounds(options.history, request.history),
        _changed_bounds(options.hold, request.hold),
        request.watch or options.watch,
    )


def _changed_bounds(bounds: Bounds, given: requests.Retention | None) -> Bounds:
    fields = asdict(given) if given else {}
    return replace(bounds, **{name: value for name, value in fields.items() if value is not UNSET})


def _options_reply(options: Options) -> dict[str, Any]:
    return {**asdict(options), "history": asdict(options.history), "hold": asdict(options.hold)}
