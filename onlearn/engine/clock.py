"""The engine's only source of time. The wall clock may jump, and no jump may destroy anything."""

import math
import threading
from collections.abc import Callable

DAY = 86_400.0
# The wall clock has jumped if it strays this far from the time that has passed. It is believed after that.
_JUMP_SECONDS, _DOUBT_SECONDS = 60.0, DAY / 2
# A stamp counts microseconds, roughly. Its last two bits count the clock's steps back.
_TICKS, _ERAS = 2**20, 4


class Clock:
    def __init__(
        self, now: Callable[[], float], elapsed: Callable[[], float], last_known: float = math.inf
    ) -> None:
        """`last_known` is when the data was last written. The time since then is a jump like any other."""
        self.now = now
        self.elapsed = elapsed
        self._tick = self._wall_tick = self._era = 0
        self._believed_offset = self._offset = min(now(), last_known) - elapsed()
        self._jumped_at = elapsed()
        self._lock = threading.Lock()
        self._stopwatches: dict[int, float] = {}

    def stamp(self) -> float:
        """The time for a new row, which no other row has, even where the clock goes over a stretch again."""
        with self._lock:
            tick = math.ceil(self.now() * _TICKS)
            if tick < self._wall_tick:
                self._tick, self._era = 0, (self._era + 1) % _ERAS
            self._tick, self._wall_tick = max(tick, self._tick + 1), tick
            return (self._tick + self._era / _ERAS) / _TICKS

    def earliest(self) -> float:
        """What the time is at least, while a jump is in doubt. Things expire by it."""
        return min(self._readings())

    def latest(self) -> float:
        """What it is at most. Things that will expire are dated by it."""
        return max(self._readings())

    def stopwatch(self, number: int, saved: float) -> float:
        """Seconds that have really passed. It goes on from `saved` when it is first read."""
        elapsed = self.elapsed()
        return elapsed + self._stopwatches.setdefault(number, saved - elapsed)

    def _readings(self) -> tuple[float, float]:
        with self._lock:
            now, elapsed = self.now(), self.elapsed()
            offset = now - elapsed
            if abs(offset - self._offset) > _JUMP_SECONDS:
                self._jumped_at = elapsed
            self._offset = offset
            is_near = abs(offset - self._believed_offset) <= _JUMP_SECONDS
            if is_near or elapsed - self._jumped_at >= _DOUBT_SECONDS:
                self._believed_offset = offset
                return now, now
            return now, elapsed + self._believed_offset
