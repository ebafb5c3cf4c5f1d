"""Counts repeated warnings and errors, so that one fault cannot flood the log."""

import threading
import time
from collections import Counter
from typing import Any

import structlog
from structlog.typing import EventDict

from onlearn.protocol.alarms import MODEL_ALARMS

log = structlog.get_logger()

# Past this many different lines of one event in a period, the rest are counted together.
_VARIANTS = 100
# Alarms set their own pace, and each names a model that somebody must look at.
_NEVER_COUNTED = ("repeated", *MODEL_ALARMS)
# In a program that never asks for a report, the next warning brings one after this long.
_LONGEST_SECONDS = 3600.0

_Line = tuple[tuple[str, str | int | float | None], ...]


class LogRateLimiter:
    """A structlog processor. The first of a period's equal lines is logged, and the others counted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: dict[_Line, int] = {}
        self._variants: Counter[str] = Counter()
        self._since = time.monotonic()

    def __call__(self, _: Any, method: str, event: EventDict) -> EventDict:
        name = event["event"]
        if method == "info" or name in _NEVER_COUNTED:
            return event
        if time.monotonic() - self._since > _LONGEST_SECONDS:
            self.report()
        line = tuple(item for item in event.items() if isinstance(item[1], str | int | float | None))
        with self._lock:
            if line not in self._counts and self._variants[name] < _VARIANTS:
                self._counts[line] = 0
                self._variants[name] += 1
                return event
            line = line if line in self._counts else (("event", name),)
            self._counts[line] = self._counts.get(line, 0) + 1
        raise structlog.DropEvent

    def report(self) -> None:
        """Ends the period."""
        with self._lock:
            counts, self._counts, self._since = self._counts, {}, time.monotonic()
            self._variants.clear()
        for line, count in counts.items():
            if count:
                fields = {name: value for name, value in line if name not in ("event", "exception")}
                log.warning("repeated", **fields | {"of": dict(line)["event"], "times": count})
