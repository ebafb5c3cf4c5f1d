"""A model's work that nobody asks for: saving held samples, snapshots, trimming and following."""

from collections.abc import Iterator

import structlog

from onlearn.engine.history.flush import finish_cleaning, flush
from onlearn.engine.history.follow import is_behind
from onlearn.engine.history.snapshot import is_unsaved, snapshot_due, take_snapshot
from onlearn.engine.history.trim import excess_bytes, held_overflows, is_overdue, trim_held, trim_history
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.protocol.errors import OnlearnError
from onlearn.store import cleaning
from onlearn.store.records import ModelRecord

log = structlog.get_logger()

_RETRY_SECONDS = 5.0
_POURING_SECONDS = 0.5
# Idle models are looked over at this rate, and at least once a second if they are few.
_MODELS_PER_SECOND = 2000
# Of the disk budget, trimming starts at the first share and stops at the second.
_BUDGET_HIGH, _BUDGET_LOW = 0.9, 0.8


class ModelMaintenance:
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
        for handle in list(engine.touched):
            # It waits a little, since a busy model's lock is free only between two requests.
            if (pool := handle.pool) and pool.changed and handle.lock.acquire(timeout=0.1):
                try:
                    pool = handle.pool
                    if (
                        pool
                        and pool.changed
                        and not (handle.dropped or handle.problem or engine.store.committer.failing)
                    ):
                        handle.submit()
                finally:
                    handle.lock.release()

    def due(self) -> Iterator[ModelHandle]:
        """The models that need `maintain`."""
        engine = self._engine
        engine.transfers.end_idle()
        now = engine.clock.elapsed()
        for model, until in list(self._resting.items()):
            if now >= until:
                del self._resting[model]
        models = {handle.id for handle in self._recently_used()}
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
                handle = engine.cache.handle(model)
                if not (handle.chore_queued or handle.problem) and model not in self._resting:
                    yield handle

    def is_urgent(self, handle: ModelHandle) -> bool:
        """Whether lessons come so fast that `maintain` should not wait for the next look."""
        record = self._engine.catalog.records.get(handle.id)
        if record is None or handle.chore_queued or handle.id in self._resting:
            return False
        saving = record.snapshots[-1].size if record.snapshots else 0
        return snapshot_due(handle, record) or excess_bytes(record) > max(saving, 64 << 10)

    def maintain(self, handle: ModelHandle) -> None:
        engine, ceiling = self._engine, self._ceiling
        try:
            with handle.writer:
                if handle.dropped:
                    return
                flush(engine, handle)
                if self._cleaning_due(handle, handle.record):
                    finish_cleaning(engine, handle)
                record = handle.record
                if held_overflows(record, engine.clock) or (
                    ceiling is not None and record.held.bytes > ceiling
                ):
                    trim_held(engine, handle, ceiling)
                if snapshot_due(handle, handle.record):
                    take_snapshot(engine, handle)
                if self._history_overflows(record):
                    trim_history(engine, handle, ceiling)
                    if self._cleaning_due(handle, handle.record):
                        finish_cleaning(engine, handle)
                    if handle.record.base == record.base:
                        self._resting[handle.id] = engine.clock.elapsed() + 0.5
        except Exception as error:
            self._failed(handle, error)

    def finish_erasures(self) -> None:
        """At start-up, so that no lesson is seen to be forgotten while its bytes are still there."""
        for record in list(self._engine.catalog.records.values()):
            if record.name is not None and record.erasure is not None:
                self.maintain(self._engine.cache.handle(record.id))

    def save_for_stop(self, handle: ModelHandle) -> None:
        try:
            with handle.writer:
                if not (handle.dropped or handle.problem):
                    with handle.lock:
                        handle.submit()
                    handle.await_commits()
                    if is_unsaved(handle.record):
                        take_snapshot(self._engine, handle)
        except Exception as error:
            self._failed(handle, error)

    def _failed(self, handle: ModelHandle, error: Exception) -> None:
        self._resting[handle.id] = self._engine.clock.elapsed() + _RETRY_SECONDS
        bug = None if isinstance(error, OnlearnError) else error
        log.warning(
            "chore_failed", model=handle.name, cause=type(bug).__name__ if bug else str(error), exc_info=bug
        )

    def _recently_used(self) -> list[ModelHandle]:
        """A slot stays in `touched` until its held samples are on disk."""
        slots = list(self._engine.touched)
        for handle in slots:
            if handle.lock.acquire(blocking=False):
                if (
                    handle.dropped
                    or handle.problem
                    or (not handle.is_saving and (handle.pool is None or handle.pool.forget_saved()))
                ):
                    self._engine.touched.discard(handle)
                handle.lock.release()
        return slots

    def _has_chores(self, record: ModelRecord) -> bool:
        engine = self._engine
        handle = engine.cache.known(record.id)
        return (
            self._history_overflows(record)
            or held_overflows(record, engine.clock)
            or (self._ceiling is not None and record.held.bytes > self._ceiling)
            or self._cleaning_due(handle, record)
            or is_behind(engine, record)
            or (handle is not None and snapshot_due(handle, record))
        )

    def _cleaning_due(self, handle: ModelHandle | None, record: ModelRecord) -> bool:
        """While large rows pour in, they take the place of the trimmed ones, which is cheaper."""
        pouring = (
            handle is not None and self._engine.clock.elapsed() < handle.last_large_row + _POURING_SECONDS
        )
        return record.erasure is not None or (cleaning.needs_tidying(record) and not pouring)

    def _history_overflows(self, record: ModelRecord) -> bool:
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
