"""The threads that look for chores."""

import threading
from collections.abc import Callable

import structlog

from onlearn.engine.history.maintenance import ModelMaintenance
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.store.maintenance import StoreMaintenance

log = structlog.get_logger()

_TICK_SECONDS = 0.2
# A crash loses the samples that were held since the last saving, so no other chore may put that off.
_SAVING_SECONDS = 0.05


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
            for handle in maintenance.due():
                maintain(handle)

        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=(work, tick), name=name, daemon=True)
            for name, work, tick in (
                ("held-samples", maintenance.save_held, _SAVING_SECONDS),
                ("model-chores", tend_models, _TICK_SECONDS),
                ("folder-chores", store_maintenance.tend, _TICK_SECONDS),
                ("reports", report, _TICK_SECONDS),
                ("memory", check_memory, _TICK_SECONDS),
            )
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, work: Callable[[], None], tick: float) -> None:
        pause = tick
        while not self._stop.wait(pause):
            try:
                work()
                pause = tick
            except Exception:
                log.exception("chore_failed")
                pause = 25 * tick
