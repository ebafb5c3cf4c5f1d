"""The engine's only source of time."""

import threading
from collections.abc import Callable

DAY = 86_400.0


class Clock:
    def __init__(self, now: Callable[[], float], elapsed: Callable[[], float]) -> None:
        self.now = now
        self.elapsed = elapsed
        self._last = 0.0
        self._lock = threading.Lock()

    def stamp(self) -> float:
        """The time for a new row, which no other row has."""
        with self._lock:
            self._last = max(self.now(), self._last + 1e-6)
            return self._last
