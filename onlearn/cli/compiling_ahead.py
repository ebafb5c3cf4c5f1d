"""Has the default learners compiled beside a daemon that has just started, so that no new model waits."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# The daemon's own start comes first, and one that is refused needs nothing.
_DELAY_SECONDS = 1.0


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """In a process of its own, since compiling holds the GIL. That ends when its input does."""
    processes: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        command, quiet = [sys.executable, "-m", "onlearn.cli.compile_defaults"], subprocess.DEVNULL
        processes.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet))
        threading.Thread(target=processes[0].wait, name="compiling", daemon=True).start()

    timer = threading.Timer(_DELAY_SECONDS, start)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        for process in processes:
            process.communicate()
