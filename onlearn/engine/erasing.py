"""Takes lessons out of a model and its followers: what `forget` and `rollback` share.

The order makes it safe to interrupt. First a second instance is built without the lessons, and saved.
Then one commit names the erased lessons and the new snapshot: from there on the lessons count as gone,
also after a crash. Last their bytes are removed in slices, which a restart would finish.
"""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from onlearn.engine.call import Call
from onlearn.engine.engine import Engine
from onlearn.engine.model import Model
from onlearn.engine.replay import rebuild
from onlearn.engine.selection import Found, Selector, Stamps, find_lessons
from onlearn.engine.serving import bring_to_rest, finish_cleaning
from onlearn.engine.slot import Slot
from onlearn.store.cleaning import scrub
from onlearn.store.committer import Change, Write
from onlearn.store.records import Erasure, SnapshotFile
from onlearn.store.rows import Row, pack_numbers
from onlearn.store.transaction import Transaction
from onlearn.wire.errors import Unavailable


@dataclass
class Plan:
    """What to erase from one model."""

    slot: Slot
    found: Found
    # Chooses the held samples, and says which trimmed ones were meant.
    selector: Selector | None
    complete: bool
    held: int
    # A user whose personal layer is in the base snapshot.
    layer: str | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.found.stamps or self.held or self.layer)


def plan(engine: Engine, family: list[Slot], selector: Selector) -> tuple[list[Plan], bool]:
    """A plan per member, the leader's first, and whether they reach every sample that may match."""
    plans = [_plan(engine, family[0], selector, {})]
    stamps = dict(plans[0].found.stamps)
    # A follower counts its own seqs, so it can be told only which lessons those were.
    shared = None if selector.given & {"after", "until"} else selector
    reached_all = True
    for follower in family[1:]:
        try:
            plans.append(_plan(engine, follower, shared, stamps))
        except Unavailable:
            reached_all = False
    return plans, reached_all and all(each.complete for each in plans)


def _plan(engine: Engine, slot: Slot, selector: Selector | None, stamps: Stamps) -> Plan:
    bring_to_rest(engine, slot)
    finish_cleaning(engine, slot)
    with engine.instance(slot) as (model, pool):
        held = len(selector.held(pool)) if selector else 0
    record = slot.record
    read = partial(engine.store.reader.rows, record)
    with engine.watching(slot):
        if selector is None:
            found = find_lessons(lambda: (row for row in read(record.base) if row.samples), None, stamps)
            return Plan(slot, found, None, min(stamps, default=np.inf) > record.base_time, held)
        found = find_lessons(lambda: selector.rows(read, record), selector, stamps)
        in_base = selector.may_match_trimmed(
            record, lambda: rebuild(engine.store, engine.registry, record, record.base)
        )
    has_layer = in_base and selector.given == {"user"} and "personalise" in model.abilities
    return Plan(slot, found, selector, not in_base, held, selector.selection.user if has_layer else None)


def erase(engine: Engine, plans: list[Plan], call: Call) -> None:
    """Carries out the plans, all or none. Returns once no file holds the erased bytes."""
    plans = [each for each in plans if not each.is_empty]
    rebuilt = [_rebuilt(engine, each) for each in plans]
    writes: list[Write] = [lambda transaction: transaction.note(call.once)]
    change = Change(lambda transaction: [write(transaction) for write in writes], frees=True)
    with ExitStack() as held:
        pools = [held.enter_context(engine.instance(each.slot))[1] for each in plans]
        for each, pool, (model, snapshots) in zip(plans, pools, rebuilt, strict=True):
            numbers = pool.erase(each.selector.held(pool)) if each.selector else []
            erasure = Erasure(
                pack_numbers(each.found.seqs), pack_numbers(np.array(sorted(numbers), np.int64))
            )
            marker = Row(model.seq - 1, model.seq, engine.clock.stamp())
            writes += [
                pool.flush(change.done)[0],
                partial(Transaction.append, model=each.slot.id, row=marker, learned=model.learned),
                partial(Transaction.update, model=each.slot.id, snapshots=snapshots, erasure=erasure),
            ]
            each.slot.last_commit = change.done
        change.lineages = [each.slot.lineage for each in plans]
        engine.store.committer.submit(change)
    change.done.result()

    for each, (model, _) in zip(plans, rebuilt, strict=True):
        engine.transfers.end_exports_of(each.slot.id)
        with each.slot.lock:
            each.slot.model, each.slot.unsaved_work = model, 0.0
            engine.residence.weigh(each.slot)
    for each in plans:
        finish_cleaning(engine, each.slot)
    if not plans:
        # Samples that were trimmed or discarded may have left stale copies.
        scrub(engine.store)


def _rebuilt(engine: Engine, chosen: Plan) -> tuple[Model, tuple[SnapshotFile, ...]]:
    """The model without the lessons, and the snapshots that it will have."""
    store, record, seqs = engine.store, chosen.slot.record, chosen.found.seqs
    with engine.watching(chosen.slot):
        kept = tuple(file for file in record.snapshots if not len(seqs) or file.seq < seqs[0])
        if chosen.layer is not None:
            base = rebuild(store, engine.registry, record, record.base)
            base.forget_user(chosen.layer)
            kept = (store.snapshots.write(record.id, record.base, base.save(record.base)),)
        without = replace(record, snapshots=kept, erasure=Erasure(pack_numbers(seqs), pack_numbers(seqs[:0])))
        model = rebuild(store, engine.registry, without)
        model.seq += 1
        return model, (*kept, store.snapshots.write(record.id, model.seq, model.save(record.base)))
