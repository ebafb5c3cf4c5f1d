"""Has the default learners compiled beside a daemon that has just started, so that no new model waits."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# The daemon's own start comes first, and one that is refused needs nothing.
_DELAY_SECONDS = 1.0
_PAUSE_SECONDS = 0.1
# On a busy machine the helper's priority can keep it from ending for a minute. It needs nobody to end.
_PARTING_SECONDS = 2.0


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """In a process of its own, since compiling holds the GIL. That ends when its input does."""
    from onlearn.protocol.prescan import load_kernel

    ended, (its_input, kept_open) = threading.Event(), os.pipe()

    def run() -> None:
        if ended.wait(_DELAY_SECONDS):
            return
        command = [sys.executable, "-m", "onlearn.cli.compile_defaults"]
        process = subprocess.Popen(
            command, bufsize=0, stdin=its_input, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        assert process.stdout is not None
        with process.stdout as output:
            os.set_blocking(output.fileno(), False)
            while not ended.wait(_PAUSE_SECONDS) and process.poll() is None:
                # It prints only if it has work. Then the first model is spared numba's import too.
                if output.read():
                    load_kernel()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_PARTING_SECONDS)

    thread = threading.Thread(target=run, name="compiling")
    thread.start()
    try:
        yield
    finally:
        ended.set()
        os.close(kept_open)
        thread.join()
        os.close(its_input)
