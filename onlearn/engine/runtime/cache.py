"""Which models are in memory. They load on first use, and the least recently used leave first."""

import threading
from collections import OrderedDict
from weakref import WeakValueDictionary

import structlog

from onlearn.engine.clock import Clock
from onlearn.engine.model.model import Model
from onlearn.engine.model.registry import Registry
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.engine.runtime.held_samples import HeldSamples
from onlearn.engine.runtime.replay import rebuild
from onlearn.protocol.errors import Invalid, PluginFailed, Unavailable
from onlearn.store.committer import Lineage
from onlearn.store.store import Store

log = structlog.get_logger()

# The Python objects of a loaded model, beside the arrays that it reports.
_MODEL_OVERHEAD = 23 << 10
# What the catalog keeps of every model, loaded or not.
_RECORD_MEMORY = 900


class ModelCache:
    def __init__(self, store: Store, registry: Registry, clock: Clock, budget: int) -> None:
        self._store = store
        self._registry = registry
        self._clock = clock
        self.budget = budget
        # A slot lasts while its model is loaded or out of service, or a job or commit is using it.
        self._handles: WeakValueDictionary[int, ModelHandle] = WeakValueDictionary()
        self._out_of_service: set[ModelHandle] = set()
        self._sizes: OrderedDict[ModelHandle, int] = OrderedDict()
        self._lock = threading.Lock()
        self.used = 0

    def handle(self, model: int) -> ModelHandle:
        if handle := self._handles.get(model):
            return handle
        with self._lock:
            return self._handles.setdefault(model, ModelHandle(self._store, model))

    def known(self, model: int) -> ModelHandle | None:
        """The model's slot if it has one. Looking over idle models makes none."""
        return self._handles.get(model)

    def problem(self, model: int) -> str | None:
        handle = self._handles.get(model)
        return handle.problem if handle else None

    def loaded(self) -> list[ModelHandle]:
        with self._lock:
            return list(self._sizes)

    def load(self, handle: ModelHandle) -> tuple[Model, HeldSamples]:
        """The instance and the pool, read from disk unless in memory and sound. Needs `handle.lock`."""
        if handle.model is None or handle.pool is None or handle.lineage.failed:
            handle.await_commits()
            if handle.lineage.failed or handle.pool is None:
                pool = HeldSamples(self._store, handle.record)
                if handle.pool is not None:
                    pool.take_unsaved(handle.pool)
                handle.model, handle.pool, handle.lineage = None, pool, Lineage()
            record, started = handle.record, self._clock.elapsed()
            try:
                handle.model = rebuild(self._store, self._registry, record)
            except (PluginFailed, Invalid) as error:
                raise Unavailable(f"it cannot be loaded: {error.message}") from None
            handle.unsaved_work = self._clock.elapsed() - started
            self.update_size(handle)
        assert handle.pool is not None
        return handle.model, handle.pool

    def update_size(self, handle: ModelHandle) -> None:
        """Notes the model's size, and makes room for it. Needs `handle.lock`."""
        size = (
            _MODEL_OVERHEAD
            + (handle.model.memory() if handle.model else 0)
            + (handle.pool.memory if handle.pool else 0)
        )
        with self._lock:
            self.used += size - self._sizes.pop(handle, 0)
            self._sizes[handle] = size
            excess = self.used + _RECORD_MEMORY * len(self._store.catalog.records) - self.budget
            leaving = []
            for other, other_size in self._sizes.items():
                if excess <= 0:
                    break
                if not (other.lock.locked() or other.writer.locked()):
                    leaving.append(other)
                    excess -= other_size
        for other in leaving:
            if other.lock.acquire(blocking=False):
                try:
                    self.unload(other)
                finally:
                    other.lock.release()

    def touch(self, handle: ModelHandle) -> None:
        with self._lock:
            if handle in self._sizes:
                self._sizes.move_to_end(handle)

    def unload(self, handle: ModelHandle) -> None:
        """The journal has all that the instance knows, so it can simply go. Needs `handle.lock`."""
        if handle.pool is not None and handle.pool.changed and not handle.dropped:
            handle.submit()
        handle.model = handle.pool = handle.activity = None
        handle.costs = {}
        with self._lock:
            self.used -= self._sizes.pop(handle, 0)

    def put_out_of_service(self, handle: ModelHandle, problem: str) -> None:
        if handle.problem is None:
            handle.problem = problem
            self._out_of_service.add(handle)
            log.error("model_unavailable", model=handle.name, cause=problem)

    def put_in_service(self, handle: ModelHandle) -> None:
        handle.problem = None
        self._out_of_service.discard(handle)

    def remove(self, handle: ModelHandle) -> None:
        """For a dropped model. Needs `handle.lock`."""
        self.unload(handle)
        self._out_of_service.discard(handle)
