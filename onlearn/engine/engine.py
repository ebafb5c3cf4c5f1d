"""What all operations share, and the ways in which they get hold of a model."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from onlearn.engine.alarms import Alarms
from onlearn.engine.call import Call, NeedsWorker
from onlearn.engine.clock import Clock
from onlearn.engine.model import Model
from onlearn.engine.pool import Pool
from onlearn.engine.registry import Registry
from onlearn.engine.residence import Residence
from onlearn.engine.slot import Slot
from onlearn.engine.traffic import Traffic
from onlearn.engine.transfers import Transfers
from onlearn.store.errors import Damaged
from onlearn.store.store import Store
from onlearn.wire.errors import Conflict, OnlearnError, PluginFailed, TooLarge, Unavailable, UnknownModel
from onlearn.wire.limits import GIB, Limits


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
        self.traffic = Traffic(clock.elapsed())
        self.alarms = Alarms(store.catalog, clock)
        self.residence = Residence(store, registry, clock, budgets.memory)
        self.transfers = Transfers(store.folder, clock)
        # The models that were used since the chores last looked.
        self.touched: set[Slot] = set()
        # Held by whoever takes several models' `writer`, so that a swap cannot reverse their order meanwhile.
        self._families = threading.Lock()

    def slot(self, name: str) -> Slot:
        model = self.catalog.names.get(name)
        if model is None:
            raise UnknownModel(
                f"there is no model {name!r}; make it with `create`, or list them with `models`"
            )
        return self.residence.slot(model)

    def check_vacant(self, name: str) -> None:
        if name in self.catalog.names:
            raise Conflict(f"there is a model {name!r} already; choose another name, or drop that one")
        if len(self.catalog.names) >= self.limits.models:
            raise TooLarge(f"the daemon has its limit of {self.limits.models} models; drop some")

    @contextmanager
    def watching(self, slot: Slot) -> Iterator[None]:
        """Takes the model out of service if the work inside meets damage."""
        if slot.problem is None:
            try:
                yield
                return
            except Damaged as damage:
                self.residence.put_out_of_service(slot, f"{damage}; `onlearn rescue` saves what is good")
            except Unavailable as error:
                if "model" in error.details:
                    raise
                self.residence.put_out_of_service(slot, error.message)
        name = slot.name
        raise Unavailable(f"the model {name!r} is out of service: {slot.problem}", model=name)

    @contextmanager
    def instance(self, slot: Slot, call: Call | None = None) -> Iterator[tuple[Model, Pool]]:
        """The loaded model, under `slot.lock`. After a bug in it, the next use loads it again."""
        with holding(slot.lock, call), self.watching(slot):
            if call is not None and (slot.model is None or slot.lineage.failed):
                call.will_take_long()
            loaded = self.residence.load(slot)
            try:
                yield loaded
            except Exception as error:
                if isinstance(error, PluginFailed) or not isinstance(error, OnlearnError | NeedsWorker):
                    slot.model = None
                raise
            finally:
                self.touched.add(slot)

    def settled(self, slot: Slot) -> Model:
        """The instance, once all that it knows is on disk. Needs `slot.writer`, which keeps it so."""
        slot.await_commits()
        with self.instance(slot) as (model, _):
            return model

    @contextmanager
    def families(self, *roots: Slot) -> Iterator[list[Slot]]:
        """Holds the `writer` of these models and of all that follow them. Leaders come first."""
        with ExitStack() as held:
            if len(roots) > 1 or roots[0].id in self.catalog.followers or roots[0].record.leader is not None:
                held.enter_context(self._families)
            members: list[Slot] = []
            waiting = sorted(roots, key=self._depth)
            while waiting:
                member = waiting.pop(0)
                if member not in members:
                    held.enter_context(member.writer)
                    if not member.dropped:
                        members.append(member)
                        waiting[:0] = map(
                            self.residence.slot, sorted(self.catalog.followers.get(member.id, ()))
                        )
            yield members

    def _depth(self, slot: Slot) -> int:
        depth, record = 0, self.catalog.records.get(slot.id)
        while record is not None and record.leader is not None:
            depth, record = depth + 1, self.catalog.records.get(record.leader)
        return depth


@contextmanager
def holding(lock: threading.Lock, call: Call | None) -> Iterator[None]:
    """The serving thread never waits for a lock."""
    if not lock.acquire(blocking=False):
        if call is not None:
            call.will_take_long()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
