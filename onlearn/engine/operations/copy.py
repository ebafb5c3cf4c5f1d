"""`fork`, `rename` and `rescue`: the operations that give a name to another model."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress

import structlog
from msgspec.structs import replace

from onlearn.engine.history.flush import finish_cleaning, flush
from onlearn.engine.history.follow import adopt
from onlearn.engine.model.choices import choose
from onlearn.engine.model.specs import new_model
from onlearn.engine.operations.access import flushed
from onlearn.engine.operations.guards import check_not_swapped, check_serial
from onlearn.engine.operations.handlers import handles
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle, WriteAccess
from onlearn.engine.runtime.replay import rebuild
from onlearn.engine.runtime.saving import page_from, unsaved_layers
from onlearn.protocol.errors import Conflict, Invalid, StorageFailed, Unavailable
from onlearn.protocol.operations.models import (
    EmptyReply,
    ForkReply,
    ForkRequest,
    RenameRequest,
    RescueReply,
    RescueRequest,
)
from onlearn.store.cleaning import purge
from onlearn.store.draft import Contents, Draft, contents_of
from onlearn.store.errors import Damaged, storage_failed
from onlearn.store.records import ModelRecord, Spec
from onlearn.store.rows import Row
from onlearn.store.salvage import Salvage
from onlearn.store.transaction import Transaction

log = structlog.get_logger()


@handles(ForkRequest)
def fork(engine: Engine, request: ForkRequest, context: RequestContext) -> ForkReply:
    with flushed(engine, request.model) as writer:
        engine.check_vacant(request.to)
        writer.committed_model()
        source, spec = writer.record, _forked_spec(engine, writer.record.spec, request)
        contents = contents_of(engine.store, source.id)
        options = source.options
        if request.follow:
            options = replace(options, paused=False)
            # It gets the default labels from its leader, and would otherwise learn them twice.
            contents.held = ((replace(entry, waits_from=None), body) for entry, body in contents.held)
        summary = replace(contents.summary, spec=spec, options=options, mark=0, missed=0, held_expired=0)
        with Draft(engine.store, summary) as draft:
            learned, skipped = source.learned, 0
            if spec == source.spec:
                draft.fill(contents)
            else:
                learned, skipped = _train_challenger(engine, spec, contents, draft)
            leader = source.id if request.follow else None
            draft.publish(
                request.to, context.once, learned=learned, leader=leader, cursor=source.seq if leader else 0
            )
    log.info("model_forked", model=request.model, to=request.to, follow=request.follow)
    return {"seq": source.seq, "learned": learned, "skipped": skipped}


def _forked_spec(engine: Engine, spec: Spec, request: ForkRequest) -> Spec:
    if request.extractor is not None:
        spec = replace(spec, extractor=choose(engine.registry, "extractor", request.extractor))
    if request.learner is not None:
        spec = replace(spec, learner=choose(engine.registry, "learner", request.learner))
    return spec


def _train_challenger(engine: Engine, spec: Spec, source: Contents, draft: Draft) -> tuple[int, int]:
    """Returns how many samples it learned, and how many lessons it could not take."""
    model = page_from(engine.store, draft.model, new_model(engine.registry, engine.limits, spec))
    base = model.seq = source.summary.base
    offered = taken = 0

    def rows() -> Iterator[Row]:
        nonlocal offered, taken
        for row in source.rows:
            own, _ = adopt(model, row, base, engine.limits, keep_served=False)
            offered, taken = offered + row.samples, taken + own.samples
            yield own

    draft.fill(Contents(source.summary, [(base, model.save(base))] if base else [], rows(), source.held))
    if offered and not taken:
        raise Invalid(f"{spec.extractor.name} with {spec.learner.name} can take none of this model's samples")
    draft.add_snapshot(model.seq, model.save(base), unsaved_layers(model, base))
    return model.learned, offered - taken


@handles(RenameRequest)
def rename(engine: Engine, request: RenameRequest, context: RequestContext) -> EmptyReply:
    handle = engine.handle(request.model)
    if request.to == request.model:
        raise Conflict("the model has that name already; choose another")
    if request.if_seq is not None:
        with handle.write() as writer:
            writer.await_commits()
            check_not_swapped(writer.record, request.if_seq)
    if request.if_to_serial is not None:
        check_serial(engine.handle(request.to), request.if_to_serial)
    if request.swap:
        _swap(engine, handle, engine.handle(request.to), context)
    elif request.to in engine.catalog.names:
        raise Conflict(f"there is a model {request.to!r} already; drop it, or exchange the two with `swap`")
    else:

        def write(transaction: Transaction) -> None:
            transaction.update(handle.id, name=request.to)
            transaction.note(context.once)

        engine.store.commit(write)
    log.info("model_renamed", model=request.model, to=request.to, swap=request.swap)
    return {}


def _swap(engine: Engine, one: ModelHandle, other: ModelHandle, context: RequestContext) -> None:
    with engine.lock_with_followers(one, other) as family, ExitStack() as held:
        leader, follower = (other, one) if one.record.leader == other.id else (one, other)
        promotes = follower.record.leader == leader.id
        if promotes:
            writers = {writer.handle: writer for writer in family}
            _prepare_promotion(engine, family, writers[leader], writers[follower])
            for handle in (leader, follower):
                held.enter_context(writers[handle].blocking_reads(unload=True))

        def write(transaction: Transaction) -> None:
            old, new = transaction.record(leader.id), transaction.record(follower.id)
            transaction.update(old.id, name=new.name)
            transaction.update(new.id, name=old.name)
            if old.spec.task == new.spec.task:
                # A `forget` under either name must still reach the copies that were made from the other.
                transaction.update(old.id, mark=old.mark or new.mark)
                transaction.update(new.id, mark=new.mark or old.mark)
            if promotes:
                _trade_roles(engine, transaction, old, new)
            transaction.note(context.once)

        engine.store.commit(write)


def _trade_roles(engine: Engine, transaction: Transaction, old: ModelRecord, new: ModelRecord) -> None:
    """What clients know by the name stays with it: options, held samples, and a seq that only rises."""
    seq = max(old.seq, new.seq) + 1
    for sibling in engine.catalog.followers[old.id]:
        # One that is behind still needs the old leader's rows, and gets the later ones through it.
        if transaction.record(sibling).cursor == old.seq:
            transaction.update(sibling, leader=new.id, cursor=new.seq)
    transaction.update(new.id, leader=old.leader, cursor=old.cursor, held=old.held, options=old.options)
    transaction.update(old.id, leader=new.id, cursor=seq, held=new.held, options=new.options)
    if new.seq == old.seq:
        # They are known by their seqs, which differ if the follower has had changes of its own.
        transaction.update(new.id, discarded=old.discarded)
    for record in (old, new):
        transaction.append(record.id, Row(record.seq, seq, engine.clock.stamp()))
        transaction.update(record.id, swapped_at=seq)


def _prepare_promotion(
    engine: Engine, family: list[WriteAccess], leader: WriteAccess, follower: WriteAccess
) -> None:
    leader.await_commits()
    for member in family:
        with suppress(Unavailable):
            flush(engine, member)
    for writer in (follower, *([] if leader.handle.problem else [leader])):
        finish_cleaning(engine, writer)
    if follower.record.cursor < leader.record.seq and not leader.handle.problem:
        if follower.record.options.paused:
            raise Conflict("the follower is paused and behind; resume it with `configure` first")
        raise storage_failed("the follower could not catch up")


@handles(RescueRequest)
def rescue(engine: Engine, request: RescueRequest, context: RequestContext) -> RescueReply:
    """Replaces a damaged model by a copy of its good part."""
    handle, store = engine.handle(request.model), engine.store
    with engine.lock_with_followers(handle) as (writer, *_):
        with writer.blocking_reads(unload=True):
            writer.await_commits()
        record = handle.record
        salvage = Salvage(record, store.reader, store.snapshots, store.layers)
        if request.dry_run or not salvage.problems:
            if not request.dry_run:
                # What took it out of service may have passed, such as a lack of memory.
                writer.put_in_service()
            return {**salvage.report(), "rescued": False}
        try:
            contents = salvage.contents(engine.clock.stamp())
            with Draft(store, contents.summary) as draft:
                draft.fill(contents)
                rebuild(store, engine.registry, engine.catalog.records[draft.model])

                def replace_model(transaction: Transaction) -> None:
                    store.drafts[handle.id] = draft
                    transaction.update(handle.id, name=None, leader=None)
                    for follower in engine.catalog.followers.get(handle.id, ()):
                        transaction.update(follower, leader=draft.model)

                with writer.blocking_reads():
                    draft.publish(
                        request.model, context.once, replace_model, leader=record.leader, cursor=record.cursor
                    )
        except Damaged as damage:
            raise Unavailable(f"the model {request.model!r} cannot be rescued: {damage}") from None
        else:
            # Now, and not in a chore: a `forget` that comes next must find no second copy.
            engine.transfers.end_exports_of(handle.id)
            with suppress(StorageFailed):
                purge(store, handle.id)
        finally:
            store.drafts.pop(handle.id, None)
    log.warning(
        "model_rescued", model=request.model, last_good=salvage.last_good, lost=record.seq - salvage.last_good
    )
    return {**salvage.report(), "rescued": True}
