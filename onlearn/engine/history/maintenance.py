"""A model's work that nobody asks for: saving held samples, snapshots, trimming and following."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

from onlearn.engine.history.flush import finish_cleaning, flush
from onlearn.engine.history.follow import is_behind
from onlearn.engine.history.snapshot import is_unsaved, snapshot_due, take_snapshot
from onlearn.engine.history.trim import excess_bytes, held_overflows, is_overdue, trim_held, trim_history
from onlearn.engine.history.waiting import (
    defaults_due,
    has_defaults_to_teach,
    save_stopwatch,
    stopwatch_is_stale,
)
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle, Staleness, WriteAccess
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
        # While the disk budget is exceeded: the bytes that a model may keep of history, and of held samples.
        self._ceiling: int | None = None
        self._next_round = 0.0
        # Models whose chores failed or found nothing to do, and when to try them again.
        self._resting: dict[int, float] = {}
        self._over_budget = False
        # Those that have been given out to be maintained.
        self._claimed: set[int] = set()

    def save_held(self) -> None:
        """Quick. Call it several times a second."""
        for handle in list(self._engine.cache.touched):
            # It waits a little, since a busy model is free only between two requests.
            handle.save_held(0.1)

    def due(self) -> Iterator[ModelHandle]:
        """The models that need `maintain`, which must follow for each."""
        engine = self._engine
        engine.transfers.end_idle()
        now = engine.clock.elapsed()
        for model, until in list(self._resting.items()):
            if now >= until:
                del self._resting[model]
        models = set()
        for handle in list(engine.cache.touched):
            handle.untouch_if_saved()
            models |= {handle.id, *engine.catalog.followers.get(handle.id, ())}
        if self._check_budget() or now >= self._next_round:
            models.update(list(engine.catalog.records))
            self._next_round = now + max(1.0, len(models) / _MODELS_PER_SECOND)
        for record in filter(None, map(engine.catalog.records.get, models)):
            if self._is_free(record) and self._has_chores(record):
                self._claimed.add(record.id)
                yield engine.cache.handle(record.id)

    def urgent(self, model: int) -> ModelHandle | None:
        """As `due`, for a model whose lessons come so fast that it should not wait for the next look."""
        record, handle = self._engine.catalog.records.get(model), self._engine.cache.known(model)
        if record is None or handle is None or not self._is_free(record):
            return None
        saving = record.snapshots[-1].size if record.snapshots else 0
        if not (snapshot_due(handle.staleness(), record) or excess_bytes(record) > max(saving, 64 << 10)):
            return None
        self._claimed.add(model)
        return handle

    def maintain(
        self, handle: ModelHandle, teach_defaults: Callable[[Engine, WriteAccess], None] | None = None
    ) -> None:
        """Teaching is an operation, which this layer cannot import."""
        engine, ceiling = self._engine, self._ceiling
        with self._chore(handle) as writer:
            if handle.name is None:
                return
            flush(engine, writer)
            if self._cleaning_due(handle.staleness(), writer.record):
                finish_cleaning(engine, writer)
            if overflowed := self._held_overflows(writer.record):
                trim_held(engine, writer, ceiling)
            if not engine.store.committer.failing:
                pushed_out = overflowed and has_defaults_to_teach(writer.record)
                if teach_defaults and (pushed_out or defaults_due(writer.record, engine.clock)):
                    teach_defaults(engine, writer)
                if stopwatch_is_stale(writer.record, engine.clock):
                    save_stopwatch(engine, writer.record)
            record = writer.record
            if snapshot_due(handle.staleness(), writer.record):
                take_snapshot(engine, writer)
            if self._history_overflows(record):
                trim_history(engine, writer, ceiling)
                if self._cleaning_due(handle.staleness(), writer.record):
                    finish_cleaning(engine, writer)
                if writer.record.base == record.base:
                    self._resting[handle.id] = engine.clock.elapsed() + 0.5

    def finish_erasures(self) -> None:
        """At start-up, so that no lesson is seen to be forgotten while its bytes are still there."""
        for record in list(self._engine.catalog.records.values()):
            if record.name is not None and record.erasure is not None:
                self.maintain(self._engine.cache.handle(record.id))

    def save_for_stop(self, handle: ModelHandle) -> None:
        with self._chore(handle) as writer:
            if handle.name and not handle.problem:
                writer.save_held()
                writer.await_commits()
                if writer.record.held.first_wait is not None:
                    save_stopwatch(self._engine, writer.record)
                if is_unsaved(writer.record):
                    take_snapshot(self._engine, writer)

    @contextmanager
    def _chore(self, handle: ModelHandle) -> Iterator[WriteAccess]:
        try:
            with handle.write() as writer:
                yield writer
        except Exception as error:
            self._resting[handle.id] = self._engine.clock.elapsed() + _RETRY_SECONDS
            bug = None if isinstance(error, OnlearnError) else error
            log.warning(
                "chore_failed",
                model=handle.name,
                cause=type(bug).__name__ if bug else str(error),
                exc_info=bug,
            )
        finally:
            self._claimed.discard(handle.id)

    def _is_free(self, record: ModelRecord) -> bool:
        model = record.id
        return bool(record.name) and not (
            model in self._claimed or model in self._resting or model in self._engine.cache.problems
        )

    def _has_chores(self, record: ModelRecord) -> bool:
        handle = self._engine.cache.known(record.id)
        staleness = handle.staleness() if handle else Staleness()
        return (
            stopwatch_is_stale(record, self._engine.clock)
            or defaults_due(record, self._engine.clock)
            or self._history_overflows(record)
            or self._held_overflows(record)
            or self._cleaning_due(staleness, record)
            or is_behind(self._engine, record)
            or snapshot_due(staleness, record)
        )

    def _held_overflows(self, record: ModelRecord) -> bool:
        over_ceiling = self._ceiling is not None and record.held.bytes > self._ceiling
        return over_ceiling or held_overflows(record, self._engine.clock)

    def _cleaning_due(self, staleness: Staleness, record: ModelRecord) -> bool:
        """While large rows pour in, they take the place of the trimmed ones, which is cheaper."""
        pouring = self._engine.clock.elapsed() < staleness.last_large_row + _POURING_SECONDS
        return record.erasure is not None or (cleaning.needs_tidying(record) and not pouring)

    def _history_overflows(self, record: ModelRecord) -> bool:
        return (
            excess_bytes(record) > 0
            or is_overdue(record.oldest_time, record.options.history, self._engine.clock)
            or (self._ceiling is not None and record.bytes > self._ceiling)
        )

    def _check_budget(self) -> bool:
        """Sets one ceiling for all, so that the largest of them give way first."""
        budget = self._engine.budgets.disk
        if budget is None:
            return False
        records = [
            record for record in list(self._engine.catalog.records.values()) if record.name is not None
        ]
        fixed = sum(record.saved_bytes for record in records)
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
