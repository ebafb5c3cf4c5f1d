"""What all operations share."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from onlearn.engine.clock import Clock
from onlearn.engine.monitoring.alarms import Alarms
from onlearn.engine.monitoring.counters import Counters
from onlearn.engine.runtime.cache import ModelCache
from onlearn.engine.runtime.handle import ModelHandle, WriteAccess
from onlearn.engine.runtime.transfers import Transfers
from onlearn.protocol.errors import Conflict, TooLarge, UnknownModel
from onlearn.protocol.limits import GIB, Limits
from onlearn.sdk.registry import Registry
from onlearn.store.records import Spec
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
        self.store, self.catalog, self.registry, self.clock = store, store.catalog, registry, clock
        self.limits, self.budgets = limits, budgets
        self.counters = Counters(clock.elapsed())
        self.alarms = Alarms(store, registry, clock)
        self.cache: ModelCache[ModelHandle] = ModelCache(store.catalog, self._new_handle, budgets.memory)
        self.transfers = Transfers(store.folder, clock)
        # Held by whoever writes to several models, so that a swap cannot reverse their order meanwhile.
        self._several = threading.Lock()
        # By model, the spellings of mailboxes under which nothing is stored any longer.
        self.joined_spellings: set[tuple[int, str]] = set()
        store.reader.has_mailboxes = self.has_mailboxes

    def has_mailboxes(self, spec: Spec) -> bool:
        """As a model's reader says, without loading the model."""
        extractor = self.registry.extractors.get(spec.extractor.name)
        return extractor is not None and extractor.sample_type == "message"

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
    def lock_with_followers(self, *roots: ModelHandle) -> Iterator[list[WriteAccess]]:
        """Writes to these models and to all that follow them. Leaders come first."""
        with ExitStack() as held:
            if len(roots) > 1 or roots[0].id in self.catalog.followers or roots[0].record.leader is not None:
                held.enter_context(self._several)
            writers: dict[ModelHandle, WriteAccess] = {}
            waiting = sorted(roots, key=self._depth)
            while waiting:
                if (member := waiting.pop(0)) not in writers:
                    writers[member] = held.enter_context(member.write())
                    waiting[:0] = map(self.cache.handle, sorted(self.catalog.followers.get(member.id, ())))
            yield [writer for member, writer in writers.items() if member.name]

    def _new_handle(self, model: int) -> ModelHandle:
        return ModelHandle(model, self.store, self.registry, self.clock, self.alarms, self.cache)

    def _depth(self, handle: ModelHandle) -> int:
        depth, record = 0, self.catalog.records.get(handle.id)
        while record is not None and record.leader is not None:
            depth, record = depth + 1, self.catalog.records.get(record.leader)
        return depth
