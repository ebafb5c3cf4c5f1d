"""What the storage benchmarks share: a daemon's memory and start time, generated lessons, and the report."""

import resource
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zmq
from numpy.typing import NDArray

from onlearn.testing import Daemon

MIB = 1 << 20


class Figure(NamedTuple):
    what: str
    value: float
    at_most: float | None = None


def report(figures: Sequence[Figure]) -> None:
    """Exits with 1 if a figure is over its bound."""
    width = max(len(figure.what) for figure in figures)
    missed = False
    for what, value, at_most in figures:
        over = at_most is not None and value > at_most
        verdict = "" if at_most is None else f"  at most {at_most:g}{'  MISSED' if over else ''}"
        print(f"{what:{width}}  {value:10.3f}{verdict}")
        missed |= over
    sys.exit(int(missed))


def memory(daemon: Daemon, field: str = "VmRSS") -> float:
    """In MiB, as Linux counts it. `VmHWM` is the peak."""
    lines = Path(f"/proc/{daemon.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def cpu_seconds(daemon: Daemon) -> float:
    """Read from the clock that Linux keeps for each process."""
    return time.clock_gettime(~daemon.process.pid << 3 | 2)


def new_socket(kind: int) -> zmq.Socket[bytes]:
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
    return socket


def cap_memory(daemon: Daemon, size: int = 2 << 30) -> None:
    """Past it, allocations fail. It counts all private writable memory, touched or not, so it is strict."""
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (size, size))


def disk_use(daemon: Daemon) -> float:
    """In MiB."""
    total = 0
    for path in daemon.folder.rglob("*"):
        try:
            total += path.stat().st_size
        except FileNotFoundError:
            continue
    return total / MIB


def timed_start(daemon: Daemon) -> float:
    started = time.perf_counter()
    daemon.start()
    return time.perf_counter() - started


def lessons(
    rng: np.random.Generator, count: int, width: int = 16, labels: int = 10
) -> tuple[NDArray[Any], NDArray[Any]]:
    ys = rng.integers(0, labels, count)
    return (rng.normal(size=(count, width)) + np.eye(labels, width)[ys] * 3).astype(np.float32), ys
