"""The threads that look for chores."""

import threading
from collections.abc import Callable

import structlog

from onlearn.engine.history.maintenance import ModelMaintenance
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.store.maintenance import StoreMaintenance

log = structlog.get_logger()

_TICK_SECONDS = 0.2


class BackgroundThreads:
    def __init__(
        self,
        maintenance: ModelMaintenance,
        store_maintenance: StoreMaintenance,
        maintain: Callable[[ModelHandle], None],
        report: Callable[[], None],
        check_memory: Callable[[], None],
    ) -> None:
        def tend_models() -> None:
            maintenance.save_held()
            for handle in maintenance.due():
                maintain(handle)

        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=(work,), name=name, daemon=True)
            for name, work in (
                ("model-chores", tend_models),
                ("folder-chores", store_maintenance.tend),
                ("reports", report),
                ("memory", check_memory),
            )
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, work: Callable[[], None]) -> None:
        pause = _TICK_SECONDS
        while not self._stop.wait(pause):
            try:
                work()
                pause = _TICK_SECONDS
            except Exception:
                log.exception("chore_failed")
                pause = 25 * _TICK_SECONDS
