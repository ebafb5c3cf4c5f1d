"""Making, describing, configuring, saving and dropping a model."""

from contextlib import suppress

import structlog
from msgspec import UNSET
from msgspec.structs import asdict, replace

from onlearn.engine.history.flush import finish_cleaning
from onlearn.engine.history.follow import catch_up
from onlearn.engine.history.names import names_in_history
from onlearn.engine.history.snapshot import take_snapshot
from onlearn.engine.history.trim import held_overflows, trim_held, trim_history
from onlearn.engine.model.choices import filled_in
from onlearn.engine.model.description import learning_of
from onlearn.engine.model.specs import differences, new_spec, usual_task
from onlearn.engine.model.tasks import TASKS
from onlearn.engine.operations.access import flushed, reading
from onlearn.engine.operations.guards import check_serial
from onlearn.engine.operations.handlers import handles
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import WriteAccess
from onlearn.protocol.alarms import MODEL_ALARMS
from onlearn.protocol.errors import Conflict, OnlearnError, Unsupported
from onlearn.protocol.limits import Limits
from onlearn.protocol.operations.models import (
    ConfigureReply,
    ConfigureRequest,
    CreateReply,
    CreateRequest,
    DescribeReply,
    DescribeRequest,
    DropRequest,
    EmptyReply,
    InspectReply,
    InspectRequest,
    Retention,
    SeqReply,
    SnapshotRequest,
    StatusReply,
    StatusRequest,
)
from onlearn.store.records import Bounds, ModelRecord, Options, Spec
from onlearn.store.rows import Row
from onlearn.store.transaction import Transaction

log = structlog.get_logger()


@handles(CreateRequest)
def create(engine: Engine, request: CreateRequest, context: RequestContext) -> CreateReply:
    if existing := engine.catalog.named(request.model):
        with engine.handle(request.model).write() as writer, writer.in_service():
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


def plan(engine: Engine, request: CreateRequest, limits: Limits) -> tuple[Spec, Options]:
    """What a new model would be. It changes nothing."""
    task, seed = request.task or usual_task(engine.registry, request.extractor), request.seed or 0
    spec = new_spec(engine.registry, limits, request.extractor, request.learner, task, seed)
    history = Bounds(limits.history_samples, limits.history_bytes, limits.history_days)
    hold = Bounds(limits.hold_samples, limits.hold_bytes, limits.hold_days)
    usual = Options(history=history, hold=hold, false_alarms=TASKS[task].false_alarms)
    return spec, _changed(usual, request, task)


def would_change(record: ModelRecord, request: ConfigureRequest) -> bool:
    return _changed(record.options, request, record.spec.task) != record.options


@handles(ConfigureRequest)
def configure(engine: Engine, request: ConfigureRequest, context: RequestContext) -> ConfigureReply:
    with flushed(engine, request.model) as writer:
        seq, record = writer.committed_model().seq + 1, writer.record
        options = _changed(record.options, request, record.spec.task)

        def write(transaction: Transaction) -> None:
            transaction.append(record.id, Row(seq - 1, seq, engine.clock.stamp()))
            transaction.update(record.id, options=options)
            transaction.note(context.once)

        # Lower bounds are a way out of a full disk, so this may use the reserve.
        engine.store.commit(write, frees=True)
        with writer.edit() as access:
            access.model.seq = seq
        if request.watch:
            engine.alarms.clear(record.id, *MODEL_ALARMS)
        if request.history or request.hold:
            _trim_now(engine, writer)
    given = [name for name in Options.__struct_fields__ if getattr(request, name) not in (None, UNSET)]
    log.info("model_configured", model=request.model, seq=seq, options=given, paused=options.paused)
    return _options_reply(seq, options)


@handles(DescribeRequest)
def describe(engine: Engine, request: DescribeRequest, context: RequestContext) -> DescribeReply:
    with reading(engine, request, context) as access:
        model, record = access.model, access.record
        leader = None if record.leader is None else engine.catalog.records.get(record.leader)
        return {
            "model": request.model,
            "extractor": filled_in(engine.registry, "extractor", record.spec.extractor),
            "learner": filled_in(engine.registry, "learner", record.spec.learner),
            "task": record.spec.task,
            "seed": record.spec.seed,
            **_options_reply(model.seq, record.options),
            "sample_type": model.reader.sample_type,
            "columns": model.columns,
            "abilities": sorted(model.abilities),
            "keeps_users_apart": model.keeps_users_apart,
            **learning_of(model, request.user, context.reads_history),
            "oldest": record.base,
            "held": len(access.held.entries),
            "held_expired": access.held.expired,
            "follows": leader.name if leader and context.reaches(leader.name) else None,
            "alarms": engine.alarms.raised(record.id),
            "missed": record.missed,
            "memory": model.memory() + access.held.memory,
            "changed_fields": model.task.watch.changed_fields,
        }


@handles(StatusRequest)
def status(engine: Engine, request: StatusRequest, context: RequestContext) -> StatusReply:
    """From the record alone, so it loads nothing, and answers for a damaged model too."""
    handle, catalog = engine.handle(request.model), engine.catalog
    check_serial(handle, request.if_serial)
    record = handle.record
    followers = filter(None, map(catalog.records.get, list(catalog.followers.get(record.id, ()))))
    return {
        "serial": record.id,
        "seq": record.seq,
        "last_undo": record.undone_at,
        "followers": sorted(each.name for each in followers if each.name and context.reaches(each.name)),
    }


@handles(InspectRequest)
def inspect(engine: Engine, request: InspectRequest, context: RequestContext) -> InspectReply:
    with flushed(engine, request.model) as writer:
        model = writer.committed_model()
        if "inspect" not in model.abilities:
            raise Unsupported(
                "this model's learner cannot show what it has learned; `describe` has its figures"
            )
        if not (model.task.outputs or (model.users and model.users.count)):
            return {"text": "It has learned nothing yet.", "data": None}
        names = names_in_history(engine, writer)
        with writer.handle.read() as access:
            text, data = access.model.inspect(names)
    return {"text": text, "data": data}


@handles(SnapshotRequest)
def snapshot(engine: Engine, request: SnapshotRequest, context: RequestContext) -> SeqReply:
    with flushed(engine, request.model) as writer:
        seq = take_snapshot(engine, writer)
        _trim_now(engine, writer)
    return {"seq": seq}


@handles(DropRequest)
def drop(engine: Engine, request: DropRequest, context: RequestContext) -> EmptyReply:
    """The model only loses its name here. A chore removes its bytes, in slices."""
    handle = engine.handle(request.model)
    with engine.lock_with_followers(handle) as (writer, *followers):
        writer.await_commits()
        for follower in followers:
            with suppress(OnlearnError):
                catch_up(engine, follower)

        def write(transaction: Transaction) -> None:
            transaction.update(handle.id, name=None, leader=None)
            for follower in engine.catalog.followers.get(handle.id, ()):
                transaction.update(follower, leader=None)
            transaction.note(context.once)

        with writer.blocking_reads():
            engine.store.commit(write, frees=True)
    engine.transfers.end_exports_of(handle.id)
    log.info("model_dropped", model=request.model)
    return {}


def _trim_now(engine: Engine, writer: WriteAccess) -> None:
    # The request itself has succeeded; if this does not, a chore tries again and reports it.
    with suppress(OnlearnError):
        if held_overflows(writer.record, engine.clock):
            trim_held(engine, writer)
        trim_history(engine, writer)
        finish_cleaning(engine, writer)


def _changed(options: Options, request: ConfigureRequest, task: str) -> Options:
    TASKS[task].check_question(request)
    return Options(
        options.paused if request.paused is None else request.paused,
        options.losses if request.losses is UNSET else request.losses or None,
        _changed_bounds(options.history, request.history),
        _changed_bounds(options.hold, request.hold),
        request.watch or options.watch,
        request.false_alarms or options.false_alarms,
    )


def _changed_bounds(bounds: Bounds, given: Retention | None) -> Bounds:
    fields = asdict(given) if given else {}
    return replace(bounds, **{name: value for name, value in fields.items() if value is not UNSET})


def _options_reply(seq: int, options: Options) -> ConfigureReply:
    reply = ConfigureReply(
        seq=seq,
        paused=options.paused,
        losses=options.losses,
        history=asdict(options.history),
        hold=asdict(options.hold),
        watch=options.watch,
    )
    if options.false_alarms:
        reply["false_alarms"] = options.false_alarms
    return reply
