"""Ray's handle on a shard. No sample passes through it: it starts a keeper, and dies when that fails."""

import os
import select
import subprocess
import sys
import threading
import time
from contextlib import suppress

import ray

from onlearn.cluster.keeper import DONE

# Before it has imported its modules, a keeper cannot show that it lives.
_STARTING_SECONDS = 120.0


class Shard:
    def __init__(self, root: str, run: str, shard: int, patience: float) -> None:
        keeper = [sys.executable, "-m", "onlearn.cluster.keeper", root, run, str(shard)]
        readable, writable = os.pipe()
        # Ray never restarts an actor whose constructor raised. A failure ends the pipe instead, and so us.
        with suppress(OSError):
            # Neither our child nor in our session, since Ray kills those when the actor ends.
            subprocess.run(
                ["sh", "-c", '"$@" &', "sh", *keeper, ray.util.get_node_ip_address()],
                stdin=subprocess.DEVNULL,
                stdout=writable,
                start_new_session=True,
            )
        os.close(writable)
        threading.Thread(target=_watch, args=(readable, patience), name="keeper", daemon=True).start()


def _watch(keeper: int, patience: float) -> None:
    seconds = _STARTING_SECONDS
    while select.select([keeper], [], [], seconds)[0] and (signs := os.read(keeper, 1 << 16)):
        if DONE in signs:
            return
        seconds = patience
    # So that a node on which no keeper can run does not spin.
    time.sleep(1)
    # We never claim again ourselves. Ray restarts only the actor that it counts as current, so one that
    # it has given up cannot take the shard back.
    os._exit(1)
