"""Takes lessons out of a model and its followers: what `forget` and `rollback` share.

The order makes it safe to interrupt. First a second instance is built without the lessons, and saved.
Then one commit names the erased lessons and the new snapshot: from there on the lessons count as gone,
also after a crash. Last their bytes are removed in slices, which a restart would finish.
"""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import structlog
from msgspec.structs import replace

from onlearn.engine.call import Call
from onlearn.engine.engine import Engine
from onlearn.engine.model import Model
from onlearn.engine.replay import rebuild
from onlearn.engine.selection import Found, Selector, Stamps, find_lessons
from onlearn.engine.serving import bring_to_rest, finish_cleaning
from onlearn.engine.slot import Slot
from onlearn.store.cleaning import remove_strays, scrub
from onlearn.store.committer import Change, Write
from onlearn.store.held import HeldEntry
from onlearn.store.records import Erasure, Record, SnapshotFile
from onlearn.store.rows import Row, pack_numbers
from onlearn.store.transaction import Transaction
from onlearn.wire.errors import PluginFailed, Unavailable

log = structlog.get_logger()

Rebuilt = tuple[Model, tuple[SnapshotFile, ...]]


@dataclass(eq=False)
class Plan:
    """What to erase from one model."""

    slot: Slot
    found: Found
    # Chooses the held samples. None for an undo that is only of lessons.
    selector: Selector | None = None
    held: list[HeldEntry] = field(default_factory=list)
    # False if trimmed samples may match too.
    complete: bool = True
    # A user whose personal layer is in the base snapshot.
    layer: str | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.found.stamps or self.held or self.layer)


class Undo:
    """Needs the `writer` of the whole family, whose leader is first."""

    def __init__(self, engine: Engine, family: list[Slot], selector: Selector, only_lessons: bool) -> None:
        self._engine = engine
        self.own = self._plan(family[0], selector, {}, only_lessons)
        self.followers: list[Plan] = []
        # Followers that must keep some of the lessons. They stop following, so that none is taken for a twin.
        self.detached: list[Slot] = []
        # A follower counts its own seqs, so it can be told only which lessons those were.
        shared = None if only_lessons or selector.given & {"after", "until"} else selector
        for slot in family[1:]:
            try:
                self.followers.append(self._plan(slot, shared, self.own.found.stamps, only_lessons))
                reached = not _has_trimmed(
                    slot.record, self.own.found.stamps, self.followers[-1].found.stamps
                )
            except Unavailable:
                reached = False
            if not reached:
                self.detached.append(slot)

    @property
    def complete(self) -> bool:
        plans = [self.own, *self.followers]
        return (
            all(plan.complete for plan in plans) and not self.detached and not self._engine.store.has_residue
        )

    def carry_out(self, call: Call) -> None:
        """All or nothing. Returns once no file holds the erased bytes."""
        engine = self._engine
        rebuilt = self._rebuild_all()
        self._commit(rebuilt, call)
        for slot in self.detached:
            log.warning("follower_detached", model=slot.name, leader=self.own.slot.name)
        for slot, (model, _) in rebuilt.items():
            engine.transfers.end_exports_of(slot.id)
            engine.alarms.clear(slot.id, "drift_detected", "predictions_shifted")
            with slot.lock:
                # The activity goes too, since its mix of predictions may name an erased label.
                slot.model, slot.activity, slot.unsaved_work = model, None, 0.0
                engine.residence.weigh(slot)
        for slot in rebuilt:
            finish_cleaning(engine, slot)
        if not rebuilt:
            # Samples that were trimmed or discarded may have left stale copies.
            scrub(engine.store)

    def _plan(self, slot: Slot, selector: Selector | None, stamps: Stamps, only_lessons: bool) -> Plan:
        engine = self._engine
        bring_to_rest(engine, slot)
        finish_cleaning(engine, slot)
        record = slot.record
        read = partial(engine.store.reader.rows, record)
        with engine.watching(slot):
            if selector is None:
                return Plan(
                    slot,
                    find_lessons(lambda: (row for row in read(record.base) if row.body), None, stamps),
                )
            plan = Plan(slot, find_lessons(lambda: selector.rows(read, record), selector, stamps))
            if only_lessons:
                return plan
            base = partial(rebuild, engine.store, engine.registry, record, record.base)
            plan.complete = not selector.may_match_trimmed(record, base)
        with engine.instance(slot) as (model, pool):
            plan.selector, plan.held = selector, selector.held(pool)
        if not plan.complete and selector.given == {"user"} and "personalise" in model.abilities:
            plan.layer = selector.selection.user
        return plan

    def _rebuild_all(self) -> dict[Slot, Rebuilt]:
        rebuilt = {} if self.own.is_empty else {self.own.slot: _rebuilt(self._engine, self.own)}
        for plan in list(self.followers):
            try:
                if not plan.is_empty:
                    rebuilt[plan.slot] = _rebuilt(self._engine, plan)
                self._engine.settled(plan.slot)
            except (Unavailable, PluginFailed):
                rebuilt.pop(plan.slot, None)
                self.followers.remove(plan)
                self.detached += [] if plan.slot in self.detached else [plan.slot]
        return rebuilt

    def _commit(self, rebuilt: dict[Slot, Rebuilt], call: Call) -> None:
        engine, plans = self._engine, [self.own, *self.followers]
        writes: list[Write] = [lambda transaction: transaction.note(call.once)]
        writes += [partial(Transaction.update, model=slot.id, leader=None) for slot in self.detached]
        change = Change(lambda transaction: [write(transaction) for write in writes], frees=True)
        with ExitStack() as held:
            pools = [held.enter_context(engine.instance(plan.slot))[1] for plan in plans]
            for plan, pool in zip(plans, pools, strict=True):
                slot = plan.slot
                if slot in rebuilt:
                    model, snapshots = rebuilt[slot]
                    numbers = sorted(pool.erase(plan.selector.held(pool))) if plan.selector else []
                    erasure = Erasure(
                        pack_numbers(plan.found.seqs), pack_numbers(np.array(numbers, np.int64))
                    )
                    marker = Row(model.seq - 1, model.seq, engine.clock.stamp())
                    writes += [
                        partial(Transaction.append, model=slot.id, row=marker, learned=model.learned),
                        partial(Transaction.update, model=slot.id, snapshots=snapshots, erasure=erasure),
                    ]
                # Even with nothing to erase: a sample that has left the pool may still be on disk.
                writes.append(pool.flush(change.done)[0])
                slot.last_commit = change.done
            change.lineages = [plan.slot.lineage for plan in plans]
            engine.store.committer.submit(change)
        change.done.result()


def _has_trimmed(follower: Record, wanted: Stamps, found: Stamps) -> bool:
    return any(
        time <= follower.base_time and not np.isin(places, found.get(time, ())).all()
        for time, places in wanted.items()
    )


def _rebuilt(engine: Engine, chosen: Plan) -> Rebuilt:
    """The model without the lessons, and the snapshots that it will have."""
    store, record, seqs = engine.store, chosen.slot.record, chosen.found.seqs
    with engine.watching(chosen.slot):
        remove_strays(store, record)
        kept = tuple(file for file in record.snapshots if not len(seqs) or file.seq < seqs[0])
        if chosen.layer is not None:
            base = rebuild(store, engine.registry, record, record.base)
            base.forget_user(chosen.layer)
            kept = (store.snapshots.write(record.id, record.base, base.save(record.base)),)
        without = replace(record, snapshots=kept, erasure=Erasure(pack_numbers(seqs), pack_numbers(seqs[:0])))
        model = rebuild(store, engine.registry, without)
        model.seq += 1
        return model, (*kept, store.snapshots.write(record.id, model.seq, model.save(record.base)))
