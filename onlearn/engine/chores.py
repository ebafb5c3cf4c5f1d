"""A model's work that nobody asks for: saving held samples, snapshots, trimming and following."""

from collections.abc import Iterator

import structlog

from onlearn.engine.engine import Engine
from onlearn.engine.following import is_behind
from onlearn.engine.serving import bring_to_rest, finish_cleaning
from onlearn.engine.slot import Slot
from onlearn.engine.snapshotting import is_unsaved, snapshot_due, take_snapshot
from onlearn.engine.trimming import excess_bytes, held_overflows, is_overdue, trim_held, trim_history
from onlearn.store import cleaning
from onlearn.store.records import Record
from onlearn.wire.errors import OnlearnError

log = structlog.get_logger()

_RETRY_SECONDS = 5.0
_POURING_SECONDS = 0.5
# Idle models are looked over at this rate, and at least once a second if they are few.
_MODELS_PER_SECOND = 2000
# Of the disk budget, trimming starts at the first share and stops at the second.
_BUDGET_HIGH, _BUDGET_LOW = 0.9, 0.8


class Chores:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # While the disk budget is exceeded: the bytes that each history and each pool may keep.
        self._ceiling: int | None = None
        self._next_round = 0.0
        # Models whose chores failed or found nothing to do, and when to try them again.
        self._resting: dict[int, float] = {}
        self._over_budget = False

    def save_held(self) -> None:
        """Quick. Call it several times a second."""
        engine = self._engine
        for slot in list(engine.touched):
            # It waits a little, since a busy model's lock is free only between two requests.
            if (pool := slot.pool) and pool.changed and slot.lock.acquire(timeout=0.1):
                try:
                    pool = slot.pool
                    if (
                        pool
                        and pool.changed
                        and not (slot.dropped or slot.problem or engine.store.committer.failing)
                    ):
                        slot.submit()
                finally:
                    slot.lock.release()

    def due(self) -> Iterator[Slot]:
        """The models that need `maintain`."""
        engine = self._engine
        engine.transfers.end_idle()
        now = engine.clock.elapsed()
        for model, until in list(self._resting.items()):
            if now >= until:
                del self._resting[model]
        models = {slot.id for slot in self._recently_used()}
        models.update(
            follower for model in list(models) for follower in engine.catalog.followers.get(model, ())
        )
        over_budget = self._check_budget()
        if over_budget or now >= self._next_round:
            models.update(list(engine.catalog.records))
            self._next_round = now + max(1.0, len(models) / _MODELS_PER_SECOND)
        for model in models:
            record = engine.catalog.records.get(model)
            if record is not None and record.name is not None and self._has_chores(record):
                slot = engine.residence.slot(model)
                if not (slot.chore_queued or slot.problem) and model not in self._resting:
                    yield slot

    def is_urgent(self, slot: Slot) -> bool:
        """Whether lessons come so fast that `maintain` should not wait for the next look."""
        record = self._engine.catalog.records.get(slot.id)
        if record is None or slot.chore_queued or slot.id in self._resting:
            return False
        saving = record.snapshots[-1].size if record.snapshots else 0
        return snapshot_due(slot, record) or excess_bytes(record) > max(saving, 64 << 10)

    def maintain(self, slot: Slot) -> None:
        engine, ceiling = self._engine, self._ceiling
        try:
            with slot.writer:
                if slot.dropped:
                    return
                bring_to_rest(engine, slot)
                if self._cleaning_due(slot, slot.record):
                    finish_cleaning(engine, slot)
                record = slot.record
                if held_overflows(record, engine.clock) or (
                    ceiling is not None and record.held.bytes > ceiling
                ):
                    trim_held(engine, slot, ceiling)
                if snapshot_due(slot, slot.record):
                    take_snapshot(engine, slot)
                if self._history_overflows(record):
                    trim_history(engine, slot, ceiling)
                    if self._cleaning_due(slot, slot.record):
                        finish_cleaning(engine, slot)
                    if slot.record.base == record.base:
                        self._resting[slot.id] = engine.clock.elapsed() + 0.5
        except Exception as error:
            self._failed(slot, error)

    def finish_erasures(self) -> None:
        """At start-up, so that no lesson is seen to be forgotten while its bytes are still there."""
        for record in list(self._engine.catalog.records.values()):
            if record.name is not None and record.erasure is not None:
                self.maintain(self._engine.residence.slot(record.id))

    def save_for_stop(self, slot: Slot) -> None:
        try:
            with slot.writer:
                if not (slot.dropped or slot.problem):
                    with slot.lock:
                        slot.submit()
                    slot.await_commits()
                    if is_unsaved(slot.record):
                        take_snapshot(self._engine, slot)
        except Exception as error:
            self._failed(slot, error)

    def _failed(self, slot: Slot, error: Exception) -> None:
        self._resting[slot.id] = self._engine.clock.elapsed() + _RETRY_SECONDS
        bug = None if isinstance(error, OnlearnError) else error
        log.warning(
            "chore_failed", model=slot.name, cause=type(bug).__name__ if bug else str(error), exc_info=bug
        )

    def _recently_used(self) -> list[Slot]:
        """A slot stays in `touched` until its held samples are on disk."""
        slots = list(self._engine.touched)
        for slot in slots:
            if slot.lock.acquire(blocking=False):
                if (
                    slot.dropped
                    or slot.problem
                    or (not slot.is_saving and (slot.pool is None or slot.pool.forget_saved()))
                ):
                    self._engine.touched.discard(slot)
                slot.lock.release()
        return slots

    def _has_chores(self, record: Record) -> bool:
        engine = self._engine
        slot = engine.residence.known(record.id)
        return (
            self._history_overflows(record)
            or held_overflows(record, engine.clock)
            or (self._ceiling is not None and record.held.bytes > self._ceiling)
            or self._cleaning_due(slot, record)
            or is_behind(engine, record)
            or (slot is not None and snapshot_due(slot, record))
        )

    def _cleaning_due(self, slot: Slot | None, record: Record) -> bool:
        """While large rows pour in, they take the place of the trimmed ones, which is cheaper."""
        pouring = slot is not None and self._engine.clock.elapsed() < slot.last_large_row + _POURING_SECONDS
        return record.erasure is not None or (cleaning.needs_tidying(record) and not pouring)

    def _history_overflows(self, record: Record) -> bool:
        return (
            excess_bytes(record) > 0
            or is_overdue(record.oldest_time, record.options.history, self._engine.clock)
            or (self._ceiling is not None and record.bytes > self._ceiling)
        )

    def _check_budget(self) -> bool:
        """Sets one ceiling for all, so that the largest histories and pools give way first."""
        budget = self._engine.budgets.disk
        if budget is None:
            return False
        records = [
            record for record in list(self._engine.catalog.records.values()) if record.name is not None
        ]
        fixed = sum(file.size for record in records for file in record.snapshots)
        sizes = sorted(size for record in records for size in (record.bytes, record.held.bytes))
        self._ceiling = None
        if fixed + sum(sizes) > budget * _BUDGET_HIGH:
            room = max(budget * _BUDGET_LOW - fixed, 0.0)
            for smaller, size in enumerate(sizes):
                if size * (len(sizes) - smaller) > room:
                    self._ceiling = int(room / (len(sizes) - smaller))
                    break
                room -= size
        if fixed > budget and not self._over_budget:
            log.error("disk_budget_exceeded", budget=budget, snapshot_bytes=fixed)
        self._over_budget = fixed > budget
        return self._ceiling is not None
