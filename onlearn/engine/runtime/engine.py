"""What all operations share, and the ways in which they get hold of a model."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from onlearn.engine.clock import Clock
from onlearn.engine.model.faults import OutOfMemory
from onlearn.engine.model.model import Model
from onlearn.engine.model.registry import Registry
from onlearn.engine.monitoring.alarms import Alarms
from onlearn.engine.monitoring.counters import Counters
from onlearn.engine.runtime.cache import ModelCache
from onlearn.engine.runtime.context import NeedsWorker, RequestContext
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.engine.runtime.held_samples import HeldSamples
from onlearn.engine.runtime.transfers import Transfers
from onlearn.protocol.errors import Conflict, OnlearnError, PluginFailed, TooLarge, Unavailable, UnknownModel
from onlearn.protocol.limits import GIB, Limits
from onlearn.store.errors import Damaged
from onlearn.store.store import Store


@dataclass(frozen=True)
class Budgets:
    """Bytes for all models together."""

    memory: int = 2 * GIB
    disk: int | None = None


class Engine:
    def __init__(
        self, store: Store, registry: Registry, clock: Clock, limits: Limits, budgets: Budgets
    ) -> None:
        self.store = store
        self.catalog = store.catalog
        self.registry = registry
        self.clock = clock
        self.limits = limits
        self.budgets = budgets
        self.counters = Counters(clock.elapsed())
        self.alarms = Alarms(store, clock)
        self.cache = ModelCache(store, registry, clock, budgets.memory)
        self.transfers = Transfers(store.folder, clock)
        # The models that were used since the chores last looked.
        self.touched: set[ModelHandle] = set()
        # Held by whoever takes several models' `writer`, so that a swap cannot reverse their order meanwhile.
        self._families = threading.Lock()

    def handle(self, name: str) -> ModelHandle:
        model = self.catalog.names.get(name)
        if model is None:
            raise UnknownModel(
                f"there is no model {name!r}; make it with `create`, or list them with `models`"
            )
        return self.cache.handle(model)

    def check_vacant(self, name: str) -> None:
        if name in self.catalog.names:
            raise Conflict(f"there is a model {name!r} already; choose another name, or drop that one")
        if len(self.catalog.names) >= self.limits.models:
            raise TooLarge(f"the daemon has its limit of {self.limits.models} models; drop some")

    @contextmanager
    def watching(self, handle: ModelHandle) -> Iterator[None]:
        """Takes the model out of service if the work inside meets damage."""
        self.check_service(handle)
        try:
            yield
        except (Damaged, Unavailable) as error:
            self.check_service(handle, error)
            raise

    def check_service(self, handle: ModelHandle, error: BaseException | None = None) -> None:
        """Raises if the model is out of service, which `error` may be the cause of."""
        if isinstance(error, Damaged):
            self.cache.put_out_of_service(handle, f"{error}; `onlearn rescue` saves what is good")
        elif isinstance(error, Unavailable) and "model" not in error.details:
            self.cache.put_out_of_service(handle, error.message)
        elif error is not None:
            return
        if handle.problem is not None:
            raise Unavailable(
                f"the model {handle.name!r} is out of service: {handle.problem}", model=handle.name
            )

    def instance(self, handle: ModelHandle, context: RequestContext | None = None) -> Instance:
        return Instance(self, handle, context)

    def committed_model(self, handle: ModelHandle) -> Model:
        """The instance, once all that it knows is on disk. Needs `handle.writer`, which keeps it so."""
        handle.await_commits()
        with self.instance(handle) as (model, _):
            return model

    @contextmanager
    def lock_with_followers(self, *roots: ModelHandle) -> Iterator[list[ModelHandle]]:
        """Holds the `writer` of these models and of all that follow them. Leaders come first."""
        with ExitStack() as held:
            if len(roots) > 1 or roots[0].id in self.catalog.followers or roots[0].record.leader is not None:
                held.enter_context(self._families)
            members: list[ModelHandle] = []
            waiting = sorted(roots, key=self._depth)
            while waiting:
                member = waiting.pop(0)
                if member not in members:
                    held.enter_context(member.writer)
                    if not member.dropped:
                        members.append(member)
                        waiting[:0] = map(
                            self.cache.handle, sorted(self.catalog.followers.get(member.id, ()))
                        )
            yield members

    def _depth(self, handle: ModelHandle) -> int:
        depth, record = 0, self.catalog.records.get(handle.id)
        while record is not None and record.leader is not None:
            depth, record = depth + 1, self.catalog.records.get(record.leader)
        return depth


class Instance:
    """Gives the loaded model, under `handle.lock`. After a bug in it, the next use loads it again."""

    __slots__ = ("_context", "_engine", "_handle")

    def __init__(self, engine: Engine, handle: ModelHandle, context: RequestContext | None) -> None:
        self._engine, self._handle, self._context = engine, handle, context

    def __enter__(self) -> tuple[Model, HeldSamples]:
        engine, handle, context = self._engine, self._handle, self._context
        acquire(handle.lock, context)
        try:
            if handle.problem is not None:
                engine.check_service(handle)
            if context is not None and (handle.model is None or handle.lineage.failed):
                context.require_worker()
            return engine.cache.load(handle)
        except BaseException as error:
            handle.lock.release()
            engine.check_service(handle, error)
            raise

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        engine, handle = self._engine, self._handle
        try:
            engine.touched.add(handle)
            if isinstance(error, Exception):
                if isinstance(error, PluginFailed | OutOfMemory) or not isinstance(
                    error, OnlearnError | NeedsWorker
                ):
                    handle.model = None
                engine.check_service(handle, error)
        finally:
            handle.lock.release()


def acquire(lock: threading.Lock, context: RequestContext | None) -> None:
    """The serving thread never waits for a lock."""
    if not lock.acquire(False):
        if context is not None:
            context.require_worker()
        lock.acquire()
