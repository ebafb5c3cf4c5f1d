"""Which models are in memory. They load on first use, and the least recently used leave first."""

import threading
from collections import OrderedDict
from weakref import WeakValueDictionary

import structlog

from onlearn.engine.clock import Clock
from onlearn.engine.model import Model
from onlearn.engine.pool import Pool
from onlearn.engine.registry import Registry
from onlearn.engine.replay import rebuild
from onlearn.engine.slot import Slot
from onlearn.store.committer import Lineage
from onlearn.store.store import Store
from onlearn.wire.errors import Invalid, PluginFailed, Unavailable

log = structlog.get_logger()

# The Python objects of a loaded model, beside the arrays that it reports.
_MODEL_OVERHEAD = 23 << 10
# What the catalog keeps of every model, loaded or not.
_RECORD_MEMORY = 900


class Residence:
    def __init__(self, store: Store, registry: Registry, clock: Clock, budget: int) -> None:
        self._store = store
        self._registry = registry
        self._clock = clock
        self.budget = budget
        # A slot lasts while its model is loaded or out of service, or a job or commit is using it.
        self._slots: WeakValueDictionary[int, Slot] = WeakValueDictionary()
        self._out_of_service: set[Slot] = set()
        self._sizes: OrderedDict[Slot, int] = OrderedDict()
        self._lock = threading.Lock()
        self.used = 0

    def slot(self, model: int) -> Slot:
        if slot := self._slots.get(model):
            return slot
        with self._lock:
            return self._slots.setdefault(model, Slot(self._store, model))

    def known(self, model: int) -> Slot | None:
        """The model's slot if it has one. Looking over idle models makes none."""
        return self._slots.get(model)

    def problem(self, model: int) -> str | None:
        slot = self._slots.get(model)
        return slot.problem if slot else None

    def loaded(self) -> list[Slot]:
        with self._lock:
            return list(self._sizes)

    def load(self, slot: Slot) -> tuple[Model, Pool]:
        """The instance and the pool, read from disk unless in memory and sound. Needs `slot.lock`."""
        if slot.model is None or slot.pool is None or slot.lineage.failed:
            slot.await_commits()
            if slot.lineage.failed or slot.pool is None:
                pool = Pool(self._store, slot.record)
                if slot.pool is not None:
                    pool.take_unsaved(slot.pool)
                slot.model, slot.pool, slot.lineage = None, pool, Lineage()
            record, started = slot.record, self._clock.elapsed()
            try:
                slot.model = rebuild(self._store, self._registry, record)
            except (PluginFailed, Invalid) as error:
                raise Unavailable(f"it cannot be loaded: {error.message}") from None
            slot.unsaved_work = self._clock.elapsed() - started
            self.weigh(slot)
        assert slot.pool is not None
        return slot.model, slot.pool

    def weigh(self, slot: Slot) -> None:
        """Notes the model's size, and makes room for it. Needs `slot.lock`."""
        size = (
            _MODEL_OVERHEAD
            + (slot.model.memory() if slot.model else 0)
            + (slot.pool.memory if slot.pool else 0)
        )
        with self._lock:
            self.used += size - self._sizes.pop(slot, 0)
            self._sizes[slot] = size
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

    def touch(self, slot: Slot) -> None:
        with self._lock:
            if slot in self._sizes:
                self._sizes.move_to_end(slot)

    def unload(self, slot: Slot) -> None:
        """The journal has all that the instance knows, so it can simply go. Needs `slot.lock`."""
        if slot.pool is not None and slot.pool.changed and not slot.dropped:
            slot.submit()
        slot.model = slot.pool = slot.activity = None
        slot.costs = {}
        with self._lock:
            self.used -= self._sizes.pop(slot, 0)

    def put_out_of_service(self, slot: Slot, problem: str) -> None:
        if slot.problem is None:
            slot.problem = problem
            self._out_of_service.add(slot)
            log.error("model_unavailable", model=slot.name, cause=problem)

    def put_in_service(self, slot: Slot) -> None:
        slot.problem = None
        self._out_of_service.discard(slot)

    def remove(self, slot: Slot) -> None:
        """For a dropped model. Needs `slot.lock`."""
        self.unload(slot)
        self._out_of_service.discard(slot)
