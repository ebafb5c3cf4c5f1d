"""Making, describing, configuring, saving and dropping a model."""

from contextlib import suppress
from typing import Any

import structlog
from msgspec import UNSET
from msgspec.structs import asdict, replace

from onlearn.engine.answers import check_losses
from onlearn.engine.call import Call, Reply
from onlearn.engine.engine import Engine
from onlearn.engine.explaining import names_in_history
from onlearn.engine.following import catch_up
from onlearn.engine.serving import bring_to_rest, finish_cleaning, serving
from onlearn.engine.slot import Slot
from onlearn.engine.snapshotting import take_snapshot
from onlearn.engine.specs import differences, new_spec
from onlearn.engine.trimming import held_overflows, trim_held, trim_history
from onlearn.store.records import Bounds, Options, Record, Spec
from onlearn.store.rows import Row
from onlearn.store.transaction import Transaction
from onlearn.wire import requests
from onlearn.wire.alarms import MODEL_ALARMS
from onlearn.wire.errors import Conflict, OnlearnError, Unsupported
from onlearn.wire.limits import Limits

log = structlog.get_logger()


def create(engine: Engine, request: requests.Create, call: Call) -> Reply:
    call.will_take_long()
    if existing := engine.catalog.named(request.model):
        with engine.watching(engine.slot(request.model)):
            different = differences(engine.registry, existing.spec, request)
        if different:
            raise Conflict(
                f"the model {request.model!r} exists with {different}; drop it, or choose another name"
            )
        if call.once:
            engine.store.commit(lambda transaction: transaction.note(call.once))
        return {"created": False}
    engine.check_vacant(request.model)
    spec, options = plan(engine, request, engine.limits)

    def write(transaction: Transaction) -> None:
        transaction.add_model(request.model, spec, options)
        transaction.note(call.once)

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


def would_change(record: Record, request: requests.Configure) -> bool:
    return _changed(record.options, request, record.spec.task) != record.options


def configure(engine: Engine, request: requests.Configure, call: Call) -> Reply:
    call.will_take_long()
    slot = engine.slot(request.model)
    with slot.writer:
        bring_to_rest(engine, slot)
        seq = engine.settled(slot).seq + 1
        options = _changed(slot.record.options, request, slot.record.spec.task)

        def write(transaction: Transaction) -> None:
            transaction.append(slot.id, Row(seq - 1, seq, engine.clock.stamp()))
            transaction.update(slot.id, options=options)
            transaction.note(call.once)

        # Lower bounds are a way out of a full disk, so this may use the reserve.
        engine.store.commit(write, frees=True)
        with slot.lock:
            if slot.model is not None:
                slot.model.seq = seq
        if request.watch:
            engine.alarms.clear(slot.id, *MODEL_ALARMS)
        if request.history or request.hold:
            _trim_now(engine, slot)
    given = [name for name in Options.__struct_fields__ if getattr(request, name) not in (None, UNSET)]
    log.info("model_configured", model=request.model, seq=seq, options=given, paused=options.paused)
    return {"seq": seq, **_options_reply(options)}


def describe(engine: Engine, request: requests.Describe, call: Call) -> Reply:
    with serving(engine, request, call) as (slot, model, pool):
        record = slot.record
        leader = None if record.leader is None else engine.catalog.records.get(record.leader)
        shown = model.labels.in_use()
        if not call.reads_history and (shared := model.visible(None)) is not None:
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
            "follows": leader.name if leader and call.reaches(leader.name) else None,
            "alarms": engine.alarms.raised(slot.id),
            "missed": record.missed,
            "memory": model.memory() + pool.memory,
            "metrics": {
                **model.metrics.report(model.labels.names, shown),
                **({} if model.regresses else model.watch.figures()),
            },
            "changed_fields": model.watch.changed_fields,
        }


def inspect(engine: Engine, request: requests.Inspect, call: Call) -> Reply:
    call.will_take_long()
    slot = engine.slot(request.model)
    with slot.writer, engine.watching(slot):
        bring_to_rest(engine, slot)
        model = engine.settled(slot)
        if "inspect" not in model.abilities:
            raise Unsupported(
                "this model's learner cannot show what it has learned; `describe` has its figures"
            )
        if not model.outputs:
            return {"text": "It has learned nothing yet.", "data": None}
        names = names_in_history(engine, slot.record, model)
        with engine.instance(slot) as (model, _):
            text, data = model.inspect(names)
    return {"text": text, "data": data}


def snapshot(engine: Engine, request: requests.Snapshot, call: Call) -> Reply:
    call.will_take_long()
    slot = engine.slot(request.model)
    with slot.writer:
        bring_to_rest(engine, slot)
        seq = take_snapshot(engine, slot)
        _trim_now(engine, slot)
    return {"seq": seq}


def drop(engine: Engine, request: requests.Drop, call: Call) -> Reply:
    """The model only loses its name here. A chore removes its bytes, in slices."""
    call.will_take_long()
    slot = engine.slot(request.model)
    with engine.families(slot) as family:
        slot.await_commits()
        for follower in family[1:]:
            with suppress(OnlearnError):
                catch_up(engine, follower)

        def write(transaction: Transaction) -> None:
            transaction.update(slot.id, name=None, leader=None)
            for follower in engine.catalog.followers.get(slot.id, ()):
                transaction.update(follower, leader=None)
            transaction.note(call.once)

        with slot.lock:
            engine.store.commit(write, frees=True)
            engine.residence.remove(slot)
    engine.transfers.end_exports_of(slot.id)
    log.info("model_dropped", model=request.model)
    return {}


def _trim_now(engine: Engine, slot: Slot) -> None:
    # The request itself has succeeded; if this does not, a chore tries again and reports it.
    with suppress(OnlearnError):
        if held_overflows(slot.record, engine.clock):
            trim_held(engine, slot)
        trim_history(engine, slot)
        finish_cleaning(engine, slot)


def _changed(options: Options, request: requests.Configure, task: requests.Task) -> Options:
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
