"""Which models are in memory. They load on first use, and the least recently used leave first."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar
from weakref import WeakValueDictionary

from onlearn.store.catalog import Catalog

# The Python objects of a loaded model, beside the arrays that it reports.
_MODEL_OVERHEAD = 23 << 10
# What the catalog keeps of every model, loaded or not.
_RECORD_MEMORY = 900


class _Cached(Protocol):
    @property
    def is_in_use(self) -> bool: ...

    def evict(self) -> None: ...


H = TypeVar("H", bound=_Cached)


class ModelCache(Generic[H]):
    def __init__(self, catalog: Catalog, new_handle: Callable[[int], H], budget: int) -> None:
        self._catalog, self._new_handle = catalog, new_handle
        self.budget, self.used = budget, 0
        # A handle lasts while its model is loaded, or a job or commit is using it.
        self._handles: WeakValueDictionary[int, H] = WeakValueDictionary()
        self._sizes: OrderedDict[H, int] = OrderedDict()
        self._lock = threading.Lock()
        # By id, why each is out of service.
        self.problems: dict[int, str] = {}
        # Those that were used since the maintenance last looked, or whose held samples are not all on disk.
        self.touched: set[H] = set()
        self.is_stopping = False

    def handle(self, model: int) -> H:
        if handle := self._handles.get(model):
            return handle
        with self._lock:
            return self._handles.setdefault(model, self._new_handle(model))

    def known(self, model: int) -> H | None:
        """The model's handle if it has one. Looking over idle models makes none."""
        return self._handles.get(model)

    def loaded(self) -> list[H]:
        with self._lock:
            return list(self._sizes)

    def update_size(self, handle: H, size: int) -> None:
        """Makes room for it."""
        with self._lock:
            self.used += _MODEL_OVERHEAD + size - self._sizes.pop(handle, 0)
            self._sizes[handle] = _MODEL_OVERHEAD + size
            excess = self.used + _RECORD_MEMORY * len(self._catalog.records) - self.budget
            leaving = []
            for other, other_size in self._sizes.items():
                if excess <= 0:
                    break
                if not other.is_in_use:
                    leaving.append(other)
                    excess -= other_size
        for other in leaving:
            other.evict()

    def touch(self, handle: H) -> None:
        with self._lock:
            if handle in self._sizes:
                self._sizes.move_to_end(handle)

    def remove(self, handle: H) -> None:
        with self._lock:
            self.used -= self._sizes.pop(handle, 0)
