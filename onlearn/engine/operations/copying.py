"""`fork`, `rename` and `rescue`: the operations that give a name to another model."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress

import structlog
from msgspec.structs import replace

from onlearn.engine.call import Call, Reply
from onlearn.engine.engine import Engine
from onlearn.engine.following import adopt
from onlearn.engine.replay import rebuild
from onlearn.engine.serving import bring_to_rest, finish_cleaning
from onlearn.engine.slot import Slot
from onlearn.engine.specs import new_model
from onlearn.store.cleaning import purge
from onlearn.store.draft import Contents, Draft, contents_of
from onlearn.store.errors import Damaged, storage_failed
from onlearn.store.records import Record, Spec
from onlearn.store.rows import Row
from onlearn.store.salvage import Salvage
from onlearn.store.transaction import Transaction
from onlearn.wire import requests
from onlearn.wire.errors import Conflict, Invalid, StorageFailed, Unavailable

log = structlog.get_logger()


def fork(engine: Engine, request: requests.Fork, call: Call) -> Reply:
    call.will_take_long()
    slot = engine.slot(request.model)
    engine.check_vacant(request.to)
    with slot.writer, engine.watching(slot):
        bring_to_rest(engine, slot)
        engine.settled(slot)
        source, spec = slot.record, _forked_spec(engine, slot.record.spec, request)
        contents = contents_of(engine.store, slot.id)
        options = replace(source.options, paused=False) if request.follow else source.options
        with Draft(engine.store, replace(contents.summary, spec=spec, options=options)) as draft:
            learned, skipped = source.learned, 0
            if spec == source.spec:
                draft.fill(contents)
            else:
                learned, skipped = _train_challenger(engine, spec, contents, draft)
            leader = slot.id if request.follow else None
            draft.publish(
                request.to, call.once, learned=learned, leader=leader, cursor=source.seq if leader else 0
            )
    log.info("model_forked", model=request.model, to=request.to, follow=request.follow)
    return {"seq": source.seq, "learned": learned, "skipped": skipped}


def _forked_spec(engine: Engine, spec: Spec, request: requests.Fork) -> Spec:
    if request.extractor is not None:
        spec = replace(spec, extractor=engine.registry.extractors.choose(request.extractor))
    if request.learner is not None:
        spec = replace(spec, learner=engine.registry.learners.choose(request.learner))
    return spec


def _train_challenger(engine: Engine, spec: Spec, source: Contents, draft: Draft) -> tuple[int, int]:
    """Returns how many samples it learned, and how many lessons it could not take."""
    model = new_model(engine.registry, engine.limits, spec)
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
    draft.add_snapshot(model.seq, model.save(base))
    return model.learned, offered - taken


def rename(engine: Engine, request: requests.Rename, call: Call) -> Reply:
    call.will_take_long()
    slot = engine.slot(request.model)
    if request.to == request.model:
        raise Conflict("the model has that name already; choose another")
    if request.swap:
        _swap(engine, slot, engine.slot(request.to), call)
    elif request.to in engine.catalog.names:
        raise Conflict(f"there is a model {request.to!r} already; drop it, or exchange the two with `swap`")
    else:

        def write(transaction: Transaction) -> None:
            transaction.update(slot.id, name=request.to)
            transaction.note(call.once)

        engine.store.commit(write)
    log.info("model_renamed", model=request.model, to=request.to, swap=request.swap)
    return {}


def _swap(engine: Engine, one: Slot, other: Slot, call: Call) -> None:
    with engine.families(one, other) as family, ExitStack() as held:
        leader, follower = (other, one) if one.record.leader == other.id else (one, other)
        promotes = follower.record.leader == leader.id
        if promotes:
            _prepare_promotion(engine, family, leader, follower)
            for slot in (leader, follower):
                held.enter_context(slot.lock)
                engine.residence.unload(slot)

        def write(transaction: Transaction) -> None:
            old, new = transaction.record(leader.id), transaction.record(follower.id)
            transaction.update(old.id, name=new.name)
            transaction.update(new.id, name=old.name)
            if promotes:
                _trade_roles(engine, transaction, old, new)
            transaction.note(call.once)

        engine.store.commit(write)


def _trade_roles(engine: Engine, transaction: Transaction, old: Record, new: Record) -> None:
    """What clients know by the name stays with it: options, held samples, and a seq that only rises."""
    seq = max(old.seq, new.seq) + 1
    for sibling in engine.catalog.followers[old.id]:
        # One that is behind still needs the old leader's rows, and gets the later ones through it.
        if transaction.record(sibling).cursor == old.seq:
            transaction.update(sibling, leader=new.id, cursor=new.seq)
    transaction.update(new.id, leader=old.leader, cursor=old.cursor, held=old.held, options=old.options)
    transaction.update(old.id, leader=new.id, cursor=seq, held=new.held, options=new.options)
    for record in (old, new):
        transaction.append(record.id, Row(record.seq, seq, engine.clock.stamp()))


def _prepare_promotion(engine: Engine, family: list[Slot], leader: Slot, follower: Slot) -> None:
    leader.await_commits()
    for member in family:
        with suppress(Unavailable):
            bring_to_rest(engine, member)
    for slot in (follower, *([] if leader.problem else [leader])):
        finish_cleaning(engine, slot)
    if follower.record.cursor < leader.record.seq and not leader.problem:
        if follower.record.options.paused:
            raise Conflict("the follower is paused and behind; resume it with `configure` first")
        raise storage_failed("the follower could not catch up")


def rescue(engine: Engine, request: requests.Rescue, call: Call) -> Reply:
    """Replaces a damaged model by a copy of its good part."""
    call.will_take_long()
    slot, store = engine.slot(request.model), engine.store
    with engine.families(slot):
        with slot.lock:
            engine.residence.unload(slot)
        slot.await_commits()
        record = slot.record
        salvage = Salvage(record, store.reader, store.snapshots)
        if request.dry_run or not salvage.problems:
            if not request.dry_run:
                # What took it out of service may have passed, such as a lack of memory.
                engine.residence.put_in_service(slot)
            return {**salvage.report(), "rescued": False}
        try:
            contents = salvage.contents(engine.clock.stamp())
            with Draft(store, contents.summary) as draft:
                draft.fill(contents)
                rebuild(store, engine.registry, engine.catalog.records[draft.model])

                def replace_model(transaction: Transaction) -> None:
                    store.drafts[slot.id] = draft
                    transaction.update(slot.id, name=None, leader=None)
                    for follower in engine.catalog.followers.get(slot.id, ()):
                        transaction.update(follower, leader=draft.model)

                with slot.lock:
                    draft.publish(
                        request.model, call.once, replace_model, leader=record.leader, cursor=record.cursor
                    )
                    engine.residence.remove(slot)
        except Damaged as damage:
            raise Unavailable(f"the model {request.model!r} cannot be rescued: {damage}") from None
        else:
            # Now, and not in a chore: a `forget` that comes next must find no second copy.
            engine.transfers.end_exports_of(slot.id)
            with suppress(StorageFailed):
                purge(store, slot.id)
        finally:
            store.drafts.pop(slot.id, None)
    log.warning(
        "model_rescued", model=request.model, last_good=salvage.last_good, lost=record.seq - salvage.last_good
    )
    return {**salvage.report(), "rescued": True}
