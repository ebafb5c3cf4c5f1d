"""The daemon's counters since it started."""

import mmap
import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

# In seconds. A last bucket takes what is slower.
_BOUNDS = (
    5e-5,
    1e-4,
    2.5e-4,
    5e-4,
    1e-3,
    2.5e-3,
    5e-3,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1.0,
    2.5,
    10.0,
    60.0,
)


class Latency:
    """From a request's arrival to its reply, the wait for the disk included."""

    __slots__ = ("counts", "seconds")

    def __init__(self) -> None:
        self.counts = [0] * (len(_BOUNDS) + 1)
        self.seconds = 0.0

    def add(self, waits: list[float]) -> None:
        counts = self.counts
        for seconds in waits:
            counts[bisect_left(_BOUNDS, seconds)] += 1
        self.seconds += sum(waits)

    def quantile(self, share: float) -> float | None:
        """The upper bound of its bucket."""
        totals = list(accumulate(self.counts))
        return _BOUNDS[min(bisect_left(totals, share * totals[-1]), len(_BOUNDS) - 1)] if totals[-1] else None

    def report(self) -> dict[str, Any]:
        totals = list(accumulate(self.counts))
        return {
            "count": totals[-1],
            "seconds": self.seconds,
            "p50": self.quantile(0.5),
            "p99": self.quantile(0.99),
            "buckets": list(zip(_BOUNDS, totals, strict=False)),
        }


class Counters:
    def __init__(self, started: float) -> None:
        self.started = started
        self.requests = self.learned = self.predicted = 0
        self.latency: defaultdict[str, Latency] = defaultdict(Latency)
        self.errors: Counter[str] = Counter()
        # The requests that wait, and their bytes with those of the unread replies.
        self.queue: Callable[[], tuple[int, int]] = lambda: (0, 0)
        self._lock = threading.Lock()

    def answered(self, op: str, waits: list[float]) -> None:
        """Only the serving thread calls it."""
        self.requests += len(waits)
        self.latency[op].add(waits)

    def count_samples(self, learned: int, predicted: int) -> None:
        with self._lock:
            self.learned += learned
            self.predicted += predicted


def resident_bytes() -> int | None:
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    return None
