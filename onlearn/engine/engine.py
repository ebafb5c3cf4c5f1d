"""What all operations share, and the ways in which they get hold of a model."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from onlearn.engine.alarms import Alarms
from onlearn.engine.call import Call, NeedsWorker
from onlearn.engine.clock import Clock
from onlearn.engine.faults import OutOfMemory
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
        self.alarms = Alarms(store, clock)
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
        self.check_service(slot)
        try:
            yield
        except (Damaged, Unavailable) as error:
            self.check_service(slot, error)
            raise

    def check_service(self, slot: Slot, error: BaseException | None = None) -> None:
        """Raises if the model is out of service, which `error` may be the cause of."""
        if isinstance(error, Damaged):
            self.residence.put_out_of_service(slot, f"{error}; `onlearn rescue` saves what is good")
        elif isinstance(error, Unavailable) and "model" not in error.details:
            self.residence.put_out_of_service(slot, error.message)
        elif error is not None:
            return
        if slot.problem is not None:
            raise Unavailable(f"the model {slot.name!r} is out of service: {slot.problem}", model=slot.name)

    def instance(self, slot: Slot, call: Call | None = None) -> Instance:
        return Instance(self, slot, call)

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


class Instance:
    """Gives the loaded model, under `slot.lock`. After a bug in it, the next use loads it again."""

    __slots__ = ("_call", "_engine", "_slot")

    def __init__(self, engine: Engine, slot: Slot, call: Call | None) -> None:
        self._engine, self._slot, self._call = engine, slot, call

    def __enter__(self) -> tuple[Model, Pool]:
        engine, slot, call = self._engine, self._slot, self._call
        acquire(slot.lock, call)
        try:
            if slot.problem is not None:
                engine.check_service(slot)
            if call is not None and (slot.model is None or slot.lineage.failed):
                call.will_take_long()
            return engine.residence.load(slot)
        except BaseException as error:
            slot.lock.release()
            engine.check_service(slot, error)
            raise

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        engine, slot = self._engine, self._slot
        try:
            engine.touched.add(slot)
            if isinstance(error, Exception):
                if isinstance(error, PluginFailed | OutOfMemory) or not isinstance(
                    error, OnlearnError | NeedsWorker
                ):
                    slot.model = None
                engine.check_service(slot, error)
        finally:
            slot.lock.release()


def acquire(lock: threading.Lock, call: Call | None) -> None:
    """The serving thread never waits for a lock."""
    if not lock.acquire(False):
        if call is not None:
            call.will_take_long()
        lock.acquire()
