"""The only ways to a model: `ModelHandle.read()` and `ModelHandle.write()`.

Each takes a lock, and gives an object that has what that lock allows and is dead after its `with` block. So
a function says what it needs by the type that it takes.

`ReadAccess` has the instance and the held samples to itself, and should be brief. `WriteAccess` keeps the
journal still, for as long as it likes, while predictions go on. Its `edit()` has both, and alone can teach.
The locks' order follows from that. Between models, a leader's comes before its followers'.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import structlog
from msgspec import Struct

from onlearn.engine.clock import Clock
from onlearn.engine.model.faults import OutOfMemory
from onlearn.engine.model.model import Model
from onlearn.engine.monitoring.activity import Activity
from onlearn.engine.monitoring.alarms import Alarms
from onlearn.engine.runtime.cache import ModelCache
from onlearn.engine.runtime.context import NeedsWorker, RequestContext
from onlearn.engine.runtime.held_samples import HeldSamples
from onlearn.engine.runtime.replay import rebuild
from onlearn.protocol.errors import Busy, Invalid, OnlearnError, PluginFailed, Unavailable
from onlearn.sdk.registry import Registry
from onlearn.store.committer import Change, Lineage, Write
from onlearn.store.errors import Damaged
from onlearn.store.receipts import Once
from onlearn.store.records import ModelRecord
from onlearn.store.rows import LARGE_BYTES
from onlearn.store.store import Store
from onlearn.store.transaction import Transaction

log = structlog.get_logger()

# Slow teaching that has taken longer is given up when the daemon stops.
_SECONDS_TO_FINISH = 5.0


class Work(Struct):
    """Requests of one `kind` cost about the same per byte. The serving thread gives one so many `seconds`."""

    kind: str
    size: int
    seconds: float


class Staleness(NamedTuple):
    """What decides when a model is maintained. It needs no lock, and may be a moment out of date."""

    is_loaded: bool = False
    is_converted: bool = False
    # What a replay from the last snapshot would take, and what writing that one took.
    replay_seconds: float = 0.0
    snapshot_seconds: float = 0.0
    last_large_row: float = -math.inf


class ModelHandle:
    def __init__(
        self,
        model: int,
        store: Store,
        registry: Registry,
        clock: Clock,
        alarms: Alarms,
        cache: ModelCache[ModelHandle],
    ) -> None:
        self.id = model
        self._store, self._registry, self._clock, self._alarms, self._cache = (
            store,
            registry,
            clock,
            alarms,
            cache,
        )
        self._journal_lock, self._instance_lock = threading.Lock(), threading.Lock()
        self._model: Model | None = None
        self._held: HeldSamples | None = None
        self._activity: Activity | None = None
        self._lineage = Lineage()
        self._last_commit: Future[Any] | None = None
        # Per kind of work, the largest size that would have been quick at the pace of each of the last two.
        self._quick_sizes: dict[str, tuple[float, float]] = {}
        self._replay_seconds = self._snapshot_seconds = 0.0
        self._last_large_row = -math.inf
        self._shared_bytes = 0

    def read(self, context: RequestContext | None = None, work: Work | None = None) -> ReadAccess:
        """Loads the model if need be. On the serving thread it never waits, but raises `NeedsWorker`."""
        return ReadAccess(self, context, work)

    def write(self, context: RequestContext | None = None) -> WriteAccess:
        _acquire(self._journal_lock, context)
        return WriteAccess(self)

    def write_if_free(self) -> WriteAccess | None:
        return WriteAccess(self) if self._journal_lock.acquire(False) else None

    @property
    def record(self) -> ModelRecord:
        """What is on disk. The instance may be ahead of it."""
        return self._store.catalog.records[self.id]

    @property
    def name(self) -> str | None:
        """None once it is dropped."""
        record = self._store.catalog.records.get(self.id)
        return None if record is None else record.name

    @property
    def problem(self) -> str | None:
        """Why it is out of service."""
        return self._cache.problems.get(self.id)

    @property
    def activity(self) -> Activity | None:
        return self._activity

    @property
    def is_in_use(self) -> bool:
        return self._instance_lock.locked() or self._journal_lock.locked()

    @property
    def has_observed(self) -> bool:
        """Then any lesson may bring a refit. It takes no lock, and is false while the model is not loaded."""
        model = self._model
        return model is not None and model.task.observed > 0

    def staleness(self) -> Staleness:
        model, times = self._model, (self._replay_seconds, self._snapshot_seconds, self._last_large_row)
        return Staleness(model is not None, model is not None and model.is_converted, *times)

    def figures(self) -> dict[str, Any] | None:
        """Of a model that has been used since it was loaded. It takes no lock."""
        model, held = self._model, self._held
        if model is None or held is None or self._activity is None:
            return None
        return {"model": self.name, "seq": model.seq, "held": len(held.entries), **model.task.figures()}

    def put_out_of_service(self, problem: str) -> None:
        if self.id not in self._cache.problems:
            self._cache.problems[self.id] = problem
            log.error("model_unavailable", model=self.name, cause=problem)

    def evict(self) -> None:
        if self._instance_lock.acquire(False):
            try:
                self._unload()
            finally:
                self._instance_lock.release()

    def save_held(self, seconds: float) -> None:
        """Queues the held samples' changes, unless the disk is failing or the model is busy for so long."""
        if self._held is not None and self._held.changed and self._instance_lock.acquire(timeout=seconds):
            try:
                if self.name and not (self.problem or self._store.committer.failing):
                    self._submit()
            finally:
                self._instance_lock.release()

    def untouch_if_saved(self) -> None:
        if self._instance_lock.acquire(False):
            is_saving = self._last_commit is not None and not self._last_commit.done()
            if (
                not self.name
                or self.problem
                or not (is_saving or (self._held and not self._held.forget_saved()))
            ):
                self._cache.touched.discard(self)
            self._instance_lock.release()

    def _check_service(self, error: BaseException | None = None) -> None:
        """Raises if the model is out of service, which `error` may be the cause of."""
        if isinstance(error, Damaged):
            self.put_out_of_service(f"{error}; `onlearn rescue` saves what is good")
        elif isinstance(error, Unavailable) and "model" not in error.details:
            self.put_out_of_service(error.message)
        elif error is not None:
            return
        if (problem := self.problem) is not None:
            raise Unavailable(f"the model {self.name!r} is out of service: {problem}", model=self.name)

    def _load(self) -> None:
        self._await_commits()
        if self._lineage.failed or self._held is None:
            held = HeldSamples(self._store, self.record, self._clock)
            if self._held is not None:
                held.take_unsaved(self._held)
            self._model, self._held, self._lineage = None, held, Lineage()
        started = self._clock.elapsed()
        try:
            self._model = rebuild(self._store, self._registry, self.record)
        except (PluginFailed, Invalid) as error:
            raise Unavailable(f"it cannot be loaded: {error.message}") from None
        self._replay_seconds = self._clock.elapsed() - started
        self._update_size()

    def _unload(self) -> None:
        """The journal has all that the instance knows, so it can simply go."""
        if self._held is not None and self._held.changed and self.name:
            self._submit()
        self._model = self._held = self._activity = None
        self._quick_sizes = {}
        self._cache.remove(self)

    def _update_size(self, has_learned: bool = True) -> None:
        model, size = self._model, self._held.memory if self._held else 0
        if model is not None:
            if has_learned:
                self._shared_bytes = model.shared.memory()
            size += self._shared_bytes + (model.users.memory if model.users else 0)
        self._cache.update_size(self, size)

    def _submit(self, write: Write | None = None, size: int = 0, onces: Sequence[Once] = ()) -> Future[Any]:
        change, flush = Change(None, size, (self._lineage,), owner=self), None
        if self._held is not None and self._held.changed:
            flush, held_size = self._held.flush(change.done)
            change.size += held_size
        if write or flush or onces:

            def write_all(transaction: Transaction) -> None:
                if write:
                    write(transaction)
                if flush:
                    flush(transaction)
                transaction.note(*onces)

            change.write = write_all
        self._last_commit = change.done
        return self._store.committer.submit(change)

    def _await_commits(self) -> None:
        if self._last_commit is not None:
            wait([self._last_commit])


class ReadAccess:
    """What the model has learned stays as it is. After a bug in the instance, the next use loads it again."""

    __slots__ = ("_before", "_context", "_handle", "_started", "_work", "held", "model", "record")

    def __init__(self, handle: ModelHandle, context: RequestContext | None, work: Work | None) -> None:
        # A first request may have to compile its kernels. One slow request may only have been interrupted.
        if context and work and work.size > max(handle._quick_sizes.get(work.kind, (-1,))):
            context.require_worker()
        _acquire(handle._instance_lock, context)
        try:
            if handle.id in handle._cache.problems:
                handle._check_service()
            if handle._model is None or handle._lineage.failed:
                if context:
                    context.require_worker()
                handle._load()
            assert handle._model is not None and handle._held is not None
            self.model, self.held, self.record = handle._model, handle._held, handle.record
        except BaseException as error:
            handle._instance_lock.release()
            handle._check_service(error)
            raise
        self._handle, self._context, self._work = handle, context, work
        self._before, self._started = (self.model.seq, self.held.edits), handle._clock.elapsed()
        if context:
            context.model = handle.id
            handle._activity = handle._activity or Activity(handle.id, handle._alarms)

    @property
    def activity(self) -> Activity:
        handle = self._handle
        handle._activity = handle._activity or Activity(handle.id, handle._alarms)
        return handle._activity

    @property
    def lineage(self) -> Lineage:
        """It is replaced when the model is loaded again after a failed commit."""
        return self._handle._lineage

    def save_held(self, onces: Sequence[Once] = ()) -> Future[Any]:
        return self._handle._submit(onces=onces)

    def await_commits(self) -> None:
        """Afterwards `record` has all that was submitted, unless the `lineage` has failed."""
        self._handle._await_commits()
        self.record = self._handle.record

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        handle = self._handle
        try:
            handle._cache.touched.add(handle)
            if error is None:
                self._account(handle, handle._clock.elapsed() - self._started)
            elif isinstance(error, NeedsWorker) and self._before != (self.model.seq, self.held.edits):
                raise AssertionError("a request asked for a worker after a change, and would make it twice")
        except BaseException as later:
            error = later
            raise
        finally:
            try:
                if isinstance(error, Exception):
                    if isinstance(error, PluginFailed | OutOfMemory) or not isinstance(
                        error, OnlearnError | NeedsWorker
                    ):
                        handle._model = None
                    handle._check_service(error)
            finally:
                del self._handle, self.model, self.held
                handle._instance_lock.release()

    def _account(self, handle: ModelHandle, seconds: float) -> None:
        if (work := self._work) and self.model.task.outputs:
            quick = work.size * work.seconds / (seconds or 1e-9) if seconds <= work.seconds else -1
            handle._quick_sizes[work.kind] = quick, handle._quick_sizes.get(work.kind, (quick,))[0]
        if isinstance(self, EditAccess):
            handle._replay_seconds += seconds
            handle._update_size()
        elif self._context and self.held.changed:
            handle._update_size(has_learned=False)
        elif self._context:
            handle._cache.touch(handle)


class EditAccess(ReadAccess):
    """The instance may learn, as long as the journal is told."""

    __slots__ = ()

    def submit(self, write: Write | None, size: int = 0, onces: Sequence[Once] = ()) -> Future[Any]:
        """Queues a change that the instance has already, together with the held samples' changes."""
        if size >= LARGE_BYTES:
            self._handle._last_large_row = self._handle._clock.elapsed()
        return self._handle._submit(write, size, onces)

    def join(self, change: Change) -> Write:
        """For a change to several models. Gives the write that it must make for the held samples."""
        change.lineages, self._handle._last_commit = [*change.lineages, self.lineage], change.done
        return self.held.flush(change.done)[0]

    @contextmanager
    def letting_reads_in(self) -> Iterator[None]:
        """For slow work that changes nothing that they use. They see the lessons that are done so far."""
        handle = self._handle
        if handle._cache.is_stopping and handle._clock.elapsed() - self._started > _SECONDS_TO_FINISH:
            raise Busy("the daemon is stopping; send the request again when it is back")
        handle._instance_lock.release()
        try:
            yield
        finally:
            handle._instance_lock.acquire()
        if handle._model is not self.model:
            raise Busy("the model was loaded again while it learned; send the request again")

    def invalidate(self) -> None:
        """For an instance that is ahead of the journal, when no row will catch up with it."""
        self._handle._model = None


class WriteAccess:
    """It is given also for a model that is out of service, so that it can be rescued or dropped."""

    __slots__ = ("handle",)

    def __init__(self, handle: ModelHandle) -> None:
        self.handle = handle

    @property
    def record(self) -> ModelRecord:
        return self.handle.record

    def edit(self, context: RequestContext | None = None, work: Work | None = None) -> EditAccess:
        return EditAccess(self.handle, context, work)

    def await_commits(self) -> None:
        self.handle._await_commits()

    def save_held(self) -> None:
        with self.blocking_reads():
            if self.handle._held is not None and self.handle._held.changed:
                self.handle._submit()

    def committed_model(self) -> Model:
        """The instance, once all that it knows is on disk. Predictions may use it meanwhile."""
        self.await_commits()
        with self.handle.read() as access:
            return access.model

    def replace(self, model: Model) -> None:
        """With one that has just been saved."""
        handle = self.handle
        with self.blocking_reads():
            # The activity goes too, since its mix of predictions may name an erased label.
            handle._model, handle._activity, handle._replay_seconds = model, None, 0.0
            handle._update_size()

    def note_snapshot(self, seconds: float | None) -> None:
        """`seconds` are None if the last one was still up to date."""
        self.handle._replay_seconds = 0.0
        self.handle._snapshot_seconds = seconds or self.handle._snapshot_seconds

    def put_in_service(self) -> None:
        self.handle._cache.problems.pop(self.handle.id, None)

    @contextmanager
    def blocking_reads(self, unload: bool = False) -> Iterator[None]:
        """A model that loses its name inside leaves the memory."""
        with self.handle._instance_lock:
            if unload:
                self.handle._unload()
            yield
            if self.handle.name is None:
                self.handle._unload()
                self.put_in_service()

    @contextmanager
    def in_service(self) -> Iterator[None]:
        """Refuses a model that is out of service, and takes it out if the work inside meets damage."""
        self.handle._check_service()
        try:
            yield
        except (Damaged, Unavailable) as error:
            self.handle._check_service(error)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.handle._journal_lock.release()
        del self.handle


def _acquire(lock: threading.Lock, context: RequestContext | None) -> None:
    if not lock.acquire(False):
        if context is not None:
            context.require_worker()
        lock.acquire()
