"""The daemon's counters since it started."""

import mmap
import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from onlearn.protocol.operations.stats import LatencyReport, latency_report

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
    1e1,
    6e1,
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

    def report(self) -> LatencyReport:
        totals = list(accumulate(self.counts))
        return latency_report(totals[-1], self.seconds, list(zip(_BOUNDS, totals, strict=False)))


@dataclass(slots=True)
class Queued:
    """The requests that wait, and their bytes with those of the unread replies."""

    requests: int = 0
    bytes: int = 0


class Counters:
    def __init__(self, started: float) -> None:
        self.started = started
        self.requests = self.learned = self.predicted = 0
        self.latency: defaultdict[str, Latency] = defaultdict(Latency)
        self.errors: Counter[str] = Counter()
        self.queued = Queued()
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
