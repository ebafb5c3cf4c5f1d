"""Has the default learners compiled beside a daemon that has just started, so that no new model waits."""

import os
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
    from onlearn.protocol.prescan import load_kernel

    ended, (its_input, kept_open) = threading.Event(), os.pipe()

    def run() -> None:
        if not ended.wait(_DELAY_SECONDS):
            command = [sys.executable, "-m", "onlearn.cli.compile_defaults"]
            with subprocess.Popen(
                command, stdin=its_input, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as process:
                # It prints only if it has work. Then the first model is spared numba's import too.
                for _ in process.stdout or ():
                    if not ended.is_set():
                        load_kernel()

    thread = threading.Thread(target=run, name="compiling")
    thread.start()
    try:
        yield
    finally:
        ended.set()
        os.close(kept_open)
        thread.join()
        os.close(its_input)
