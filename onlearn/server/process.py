"""Sets the interpreter, the allocator and the process's limits for a daemon's work."""

import ctypes
import gc
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress

from threadpoolctl import threadpool_limits

from onlearn.engine.monitoring.counters import resident_bytes

# How long the serving thread may have to wait for a worker that runs Python.
_SWITCH_SECONDS = 0.0002
# The collector stops every thread. By default it would look through each run of pipelined lessons several
# times, and through all of numba's objects again and again while a kernel compiles.
_COLLECTION_THRESHOLDS = (15_000, 0, 700)
# glibc's M_MMAP_THRESHOLD and M_TRIM_THRESHOLD. Left alone they rise to 32 and 64 MiB, and then each worker
# keeps the largest arrays that it ever freed.
_ALLOCATOR_OPTIONS = {-3: 4 << 20, -1: 16 << 20}
_GROWTH_BYTES = 16 << 20


def prepare_process() -> None:
    os.umask(0o077)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # More threads would take the cores from predictions, and their number could change a replay's last bits.
    threadpool_limits(1, "blas")
    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    with suppress(AttributeError):
        for option, value in _ALLOCATOR_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
    # Each connection is an open file, and the usual soft limit is 1,024.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def when_memory_grows(actions: list[Callable[[], None]]) -> Callable[[], None]:
    """A check to call now and then, for actions that cost too much to repeat while all is well."""
    least = 0

    def check() -> None:
        nonlocal least
        resident = resident_bytes() or 0
        grown = resident > least + _GROWTH_BYTES
        for action in actions if grown else ():
            action()
        least = resident if grown else min(least, resident)

    return check
