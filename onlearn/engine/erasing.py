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
from onlearn.engine.digests import id_digest
from onlearn.engine.engine import Engine
from onlearn.engine.model import Model
from onlearn.engine.reholding import held_before
from onlearn.engine.replay import rebuild
from onlearn.engine.selection import Found, Selector, Stamps, find_lessons, find_orphans
from onlearn.engine.serving import bring_to_rest, finish_cleaning
from onlearn.engine.slot import Slot
from onlearn.store.cleaning import remove_strays, scrub
from onlearn.store.committer import Change, Write
from onlearn.store.held import HeldEntry, HeldSample
from onlearn.store.lessons import Array, encode
from onlearn.store.records import Erasure, Record, SnapshotFile
from onlearn.store.rows import Row, pack_numbers
from onlearn.store.transaction import Transaction
from onlearn.wire.alarms import LESSON_ALARMS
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
    # Whether trimmed samples match too. None if they may.
    remains: bool | None = False
    # The trimmed samples that it would lose by starting over from its history, if that would help.
    trimmed: int = 0
    starts_over: bool = False
    # A user whose personal layer is in the base snapshot.
    layer: str | None = None
    # Corrections to trimmed samples, which go with those.
    orphans: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def seqs(self) -> Array:
        return np.union1d(self.found.seqs, self.orphans)

    @property
    def is_empty(self) -> bool:
        return not (self.found.stamps or self.held or self.layer or self.starts_over)


class Undo:
    """Needs the `writer` of the whole family, whose leader is first."""

    def __init__(
        self,
        engine: Engine,
        family: list[Slot],
        selector: Selector,
        only_lessons: bool,
        start_over: bool = False,
    ) -> None:
        """With `start_over`, a model that may keep trimmed samples is retrained from its history alone."""
        self._engine, self._only_lessons = engine, only_lessons
        self.own = self._plan(family[0], selector, {}, only_lessons)
        self.followers: list[Plan] = []
        # Followers that must keep some of the lessons. They stop following, so that none is taken for a twin.
        self.detached: list[Slot] = []
        # A follower counts its own seqs, so it can be told only which lessons those were.
        shared = None if only_lessons or selector.given & {"after", "until"} else selector
        for slot in family[1:]:
            try:
                self.followers.append(self._plan(slot, shared, self.own.found.stamps, only_lessons))
                plan = self.followers[-1]
                reached = not _has_trimmed(slot.record, self.own.found.stamps, plan.found.stamps)
                # Lessons that are chosen by their seq cannot be told apart in its base.
                unsure = not only_lessons and shared is None and self.own.remains is not False
                if not only_lessons and (unsure or not reached) and (base := self._base(slot)).is_taught:
                    plan.remains, plan.trimmed = True if not reached else None, base.learned
                    reached |= start_over
            except Unavailable:
                reached = False
            if not reached:
                self.detached.append(slot)
        for plan in (self.own, *self.followers) if start_over else ():
            if plan.remains is not False:
                plan.starts_over, plan.remains, plan.layer = True, False, None

    @property
    def remains(self) -> bool | None:
        """Whether anything of the selected samples will be left. None if something may."""
        verdicts = [plan.remains for plan in (self.own, *self.followers)]
        if True in verdicts:
            return True
        return None if None in verdicts or self.detached or self._engine.store.has_residue else False

    @property
    def trimmed(self) -> int:
        """What starting over gives up, in the model that loses most."""
        return max(plan.trimmed for plan in (self.own, *self.followers))

    def carry_out(self, call: Call) -> None:
        """All or nothing. Returns once no file holds the erased bytes."""
        engine = self._engine
        rebuilt = self._rebuild_all()
        self._commit(rebuilt, call)
        for slot in self.detached:
            log.warning("follower_detached", model=slot.name, leader=self.own.slot.name)
        for slot, (model, _) in rebuilt.items():
            engine.transfers.end_exports_of(slot.id)
            engine.alarms.clear(slot.id, *LESSON_ALARMS)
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
        if selector.may_reach_trimmed(record):
            base = self._base(slot)
            plan.remains = selector.matches_trimmed(record, base)
            plan.trimmed = 0 if plan.remains is False else base.learned
        with engine.instance(slot) as (model, pool):
            plan.selector, plan.held = selector, selector.held(pool)
        if plan.remains is not False and selector.given == {"user"} and "personalise" in model.abilities:
            plan.layer = selector.selection.user
            if model.keeps_users_apart:
                plan.remains, plan.trimmed = False, 0
        return plan

    def _base(self, slot: Slot) -> Model:
        with self._engine.watching(slot):
            return rebuild(self._engine.store, self._engine.registry, slot.record, slot.record.base)

    def _to_hold_again(self, rebuilt: dict[Slot, Rebuilt]) -> list[tuple[HeldSample, str | None]]:
        slot, seqs = self.own.slot, self.own.found.seqs
        if not self._only_lessons or slot not in rebuilt:
            return []
        with self._engine.watching(slot):
            rows = self._engine.store.reader.rows(slot.record, int(seqs[0]) - 1)
            return list(held_before(rows, seqs, rebuilt[slot][0].outputs))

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
        again = self._to_hold_again(rebuilt)
        change = Change(lambda transaction: [write(transaction) for write in writes], frees=True)
        with ExitStack() as held:
            pools = [held.enter_context(engine.instance(plan.slot))[1] for plan in plans]
            for sample, key in again:
                if id_digest(sample.user, sample.id) not in pools[0].entries:
                    pools[0].hold(sample, encode(sample), key, engine.clock.latest())
            for plan, pool in zip(plans, pools, strict=True):
                slot = plan.slot
                if slot in rebuilt:
                    model, snapshots = rebuilt[slot]
                    numbers = sorted(pool.erase(plan.selector.held(pool))) if plan.selector else []
                    erasure = Erasure(pack_numbers(plan.seqs), pack_numbers(np.array(numbers, np.int64)))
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
    store, record = engine.store, chosen.slot.record
    with engine.watching(chosen.slot):
        remove_strays(store, record)
        if chosen.starts_over:
            chosen.orphans = find_orphans(store.reader.rows(record, record.base))
        seqs = chosen.seqs
        kept = tuple(file for file in record.snapshots if not len(seqs) or file.seq < seqs[0])
        if chosen.layer is not None or chosen.starts_over:
            base = rebuild(store, engine.registry, record, record.base)
            if chosen.layer is not None:
                base.forget_user(chosen.layer)
            else:
                columns, base = base.columns, Model(record.spec, engine.registry)
                base.seq, base.columns = record.base, columns
            kept = (store.snapshots.write(record.id, record.base, base.save(record.base)),)
        without = replace(record, snapshots=kept, erasure=Erasure(pack_numbers(seqs), pack_numbers(seqs[:0])))
        model = rebuild(store, engine.registry, without)
        model.seq += 1
        return model, (*kept, store.snapshots.write(record.id, model.seq, model.save(record.base)))
