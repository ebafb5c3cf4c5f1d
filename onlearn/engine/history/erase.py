"""Takes lessons out of a model and its followers: what `forget` and `rollback` share.

The order makes it safe to interrupt. First a second instance is built without the lessons, and saved.
Then one commit names the erased lessons and the new snapshot: from there on the lessons count as gone,
also after a crash. Last their bytes are removed in slices, which a restart would finish.

A user with a private part needs no second instance: that commit also deletes the part's saved layers.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np
import structlog

from onlearn.engine.history.copies import find_copies
from onlearn.engine.history.flush import finish_cleaning, flush
from onlearn.engine.history.hold_again import held_before
from onlearn.engine.history.select import Found, Selector, Stamps, find_lessons, find_samples
from onlearn.engine.history.without import ErasurePlan, Rebuilt, put_in_place, without
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.model import Model
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import EditAccess, WriteAccess
from onlearn.engine.runtime.replay import rebuild
from onlearn.protocol.alarms import LESSON_ALARMS
from onlearn.protocol.errors import PluginFailed, Unavailable
from onlearn.protocol.operations.history import Selection
from onlearn.store.cleaning import scrub
from onlearn.store.committer import Change, Write
from onlearn.store.held import HeldSample
from onlearn.store.lessons import encode
from onlearn.store.records import Erasure, ModelRecord
from onlearn.store.rows import Row, pack_numbers
from onlearn.store.transaction import Transaction

log = structlog.get_logger()

# Per model that loses something, its new instance, or None if it only drops a user's private part.
Replacements = dict[WriteAccess, Rebuilt | None]


class Undo:
    """Of a model and its followers: the `family`, whose leader is first. The `others` may have copies."""

    def __init__(
        self,
        engine: Engine,
        family: list[WriteAccess],
        selector: Selector,
        only_lessons: bool,
        start_over: bool = False,
        others: Sequence[WriteAccess] = (),
    ) -> None:
        """With `start_over`, a model that may keep trimmed samples is retrained from its history alone."""
        self._engine, self._only_lessons = engine, only_lessons
        self.own = self._plan(family[0], selector, {}, only_lessons)
        self.followers: list[ErasurePlan] = []
        # Followers that must keep some of the lessons. They stop following, so that none is taken for a twin.
        self.detached: list[WriteAccess] = []
        # A follower counts its own seqs, so it can be told only which lessons those were.
        shared = None if only_lessons or selector.given & {"after", "until"} else selector
        for writer in family[1:]:
            try:
                self.followers.append(self._plan(writer, shared, self.own.found.stamps, only_lessons))
                plan = self.followers[-1]
                reached = plan.is_private or not _has_trimmed(
                    writer.record, self.own.found.stamps, plan.found.stamps
                )
                # Lessons that are chosen by their seq cannot be told apart in its base.
                unsure = not only_lessons and shared is None and self.own.remains is not False
                if not only_lessons and (unsure or not reached) and (base := self._base(writer)).is_taught:
                    plan.remains, plan.trimmed = True if not reached else None, base.learned
                    reached |= start_over
            except Unavailable:
                reached = False
            if not reached:
                self.detached.append(writer)
        self.copies = [self._plan_copies(writer, selector) for writer in others]
        # Another model's trimmed lessons are not this request's to give up.
        for plan in (self.own, *self.followers) if start_over else ():
            if plan.remains is not False:
                plan.starts_over, plan.remains, plan.layer = True, False, None

    @property
    def remains(self) -> bool | None:
        """Whether anything of the selected samples will be left. None if something may."""
        verdicts = [plan.remains for plan in (self.own, *self.followers, *self.copies)]
        if True in verdicts:
            return True
        return None if None in verdicts or self.detached or self._engine.store.has_residue else False

    @property
    def trimmed(self) -> int:
        """What starting over gives up, in the model that loses most."""
        return max(plan.trimmed for plan in (self.own, *self.followers))

    def carry_out(self, context: RequestContext, spare_later_held: bool = False) -> None:
        """All or nothing. Returns once no file holds the erased bytes. Samples may be held meanwhile."""
        engine = self._engine
        rebuilt = self._rebuild_all()
        self._commit(rebuilt, context, spare_later_held)
        for writer in self.detached:
            log.warning("follower_detached", model=writer.record.name, leader=self.own.writer.record.name)
        for writer, new in rebuilt.items():
            engine.transfers.end_exports_of(writer.record.id)
            if new:
                engine.alarms.clear(writer.record.id, *LESSON_ALARMS)
                if new.model.users:
                    new.model.users.note_saved(new.model.seq)
                writer.replace(new.model)
        for writer in rebuilt:
            finish_cleaning(engine, writer)
        if not rebuilt:
            # Samples that were trimmed or discarded may have left stale copies.
            scrub(engine.store, self.own.private_user)

    def _plan(
        self, writer: WriteAccess, selector: Selector | None, stamps: Stamps, only_lessons: bool
    ) -> ErasurePlan:
        engine = self._engine
        flush(engine, writer)
        finish_cleaning(engine, writer)
        record = writer.record
        read = partial(engine.store.reader.rows, record)
        with writer.in_service():
            if selector is None:
                return ErasurePlan(
                    writer, find_lessons(lambda: (row for row in read(record.base) if row.body), None, stamps)
                )
            user = selector.selection.user
            own = None if user is None else writer.committed_model().private_seqs(user, record.base)
            rows = partial(selector.rows, engine.store.reader, record, own)
            plan = ErasurePlan(writer, find_lessons(rows, selector, stamps))
            if only_lessons:
                return plan
        plan.is_private = own is not None and selector.given == {"user"}
        if selector.may_reach_trimmed(record) and not plan.is_private:
            base = self._base(writer)
            plan.remains = selector.matches_trimmed(record, base)
            plan.trimmed = 0 if plan.remains is False else base.learned
        with writer.handle.read() as access:
            model, plan.selector, plan.held = access.model, selector, selector.held(access.held)
            if plan.is_private and model.of(user).is_taught:
                plan.layer = user
        if plan.remains is not False and selector.given == {"user"} and "personalise" in model.abilities:
            plan.layer = selector.selection.user
            if model.keeps_users_apart:
                plan.remains, plan.trimmed = False, 0
        return plan

    def _plan_copies(self, writer: WriteAccess, selector: Selector) -> ErasurePlan:
        engine, own, chosen = self._engine, self.own, selector.selection
        plan, mark = ErasurePlan(writer, Found()), own.writer.record.mark
        try:
            flush(engine, writer)
            finish_cleaning(engine, writer)
            if (first := (record := writer.record).copies_after.get(mark)) is None:
                return plan
            read = partial(engine.store.reader.rows, record)
            with writer.in_service():
                ids = find_copies(
                    read(min(max(first, record.base), record.seq)), mark, selector, own.found.ids
                )
                plan.found = find_samples((row for row in read(record.base) if row.samples), ids)
            if record.base > first and (
                chosen.ids or chosen.user or own.found.samples or own.remains is not False
            ):
                # Of a trimmed copy, only the id and the user are known.
                names = Selector(Selection(model=chosen.model, ids=chosen.ids, user=chosen.user))
                plan.remains = False if names.matches_trimmed(record, self._base(writer)) is False else None
        except Unavailable:
            plan.found, plan.remains = Found(), None
        return plan

    def _base(self, writer: WriteAccess) -> Model:
        with writer.in_service():
            return rebuild(self._engine.store, self._engine.registry, writer.record, writer.record.base)

    def _to_hold_again(self, rebuilt: Replacements) -> list[tuple[HeldSample, str | None]]:
        writer, seqs = self.own.writer, self.own.found.seqs
        if not self._only_lessons or not (new := rebuilt.get(writer)):
            return []
        with writer.in_service():
            rows = self._engine.store.reader.rows(writer.record, int(seqs[0]) - 1)
            return list(held_before(rows, seqs, new.model))

    def _rebuild_all(self) -> Replacements:
        rebuilt = {} if self.own.is_empty else {self.own.writer: without(self._engine, self.own)}
        for plan in list(self.followers):
            try:
                if not plan.is_empty:
                    rebuilt[plan.writer] = without(self._engine, plan)
                plan.writer.committed_model()
            except (Unavailable, PluginFailed):
                rebuilt.pop(plan.writer, None)
                self.followers.remove(plan)
                self.detached += [] if plan.writer in self.detached else [plan.writer]
        for plan in self.copies:
            try:
                if not plan.is_empty:
                    rebuilt[plan.writer] = without(self._engine, plan)
            except (Unavailable, PluginFailed):
                plan.found, plan.remains = Found(), None
        return rebuilt

    def _commit(self, rebuilt: Replacements, context: RequestContext, spare_later_held: bool) -> None:
        engine, plans = self._engine, [self.own, *self.followers]
        plans += [plan for plan in self.copies if plan.writer in rebuilt]
        writes: list[Write] = [lambda transaction: transaction.note(context.once)]
        writes += [
            partial(Transaction.update, model=writer.record.id, leader=None) for writer in self.detached
        ]
        again = self._to_hold_again(rebuilt)
        change = Change(lambda transaction: [write(transaction) for write in writes], frees=True)
        with ExitStack() as held:
            edits = [held.enter_context(plan.writer.edit()) for plan in plans]
            for sample, key in again:
                if id_digest(sample.user, sample.id) not in edits[0].held.entries:
                    edits[0].held.hold(sample, encode(sample), key, engine.clock.latest())
            for plan, edit in zip(plans, edits, strict=True):
                writer = plan.writer
                if writer in rebuilt:
                    model = _take_effect(edit, plan, new := rebuilt[writer])
                    matching = plan.selector.held(edit.held) if plan.selector else []
                    if spare_later_held:
                        matching = list(filter(edit.held.has, plan.held))
                    numbers = sorted(edit.held.erase(matching))
                    erasure = Erasure(
                        pack_numbers(plan.seqs), pack_numbers(np.array(numbers, np.int64)), plan.private_user
                    )
                    marker = Row(model.seq - 1, model.seq, engine.clock.stamp())
                    writes += [
                        partial(
                            Transaction.append, model=writer.record.id, row=marker, learned=model.learned
                        ),
                        partial(put_in_place, id=writer.record.id, plan=plan, rebuilt=new),
                        partial(
                            Transaction.update, model=writer.record.id, erasure=erasure, undone_at=model.seq
                        ),
                    ]
                # Even with nothing to erase: a sample that is no longer held may still be on disk.
                writes.append(edit.join(change))
            engine.store.committer.submit(change)
        with self.own.writer.in_service():
            change.done.result()


def _take_effect(edit: EditAccess, plan: ErasurePlan, new: Rebuilt | None) -> Model:
    """Just before the commit. Returns the instance that will be in place after it."""
    if new is None:
        if plan.layer is not None:
            edit.model.forget_user(plan.layer)
        edit.model.seq += 1
        return edit.model
    if (users := edit.model.users) and (edit.record.layers or users.has_scratch):
        # The layers that it would page in are about to go.
        users.close()
        edit.invalidate()
    return new.model


def _has_trimmed(follower: ModelRecord, wanted: Stamps, found: Stamps) -> bool:
    return any(
        time <= follower.base_time and not np.isin(places, found.get(time, ())).all()
        for time, places in wanted.items()
    )
