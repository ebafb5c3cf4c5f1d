"""The old daemon's half of a handover: it ends the moment that it cannot prove the shard to be its own."""

import os
import threading
import time
from pathlib import Path

import structlog

from onlearn.cluster.errors import Superseded
from onlearn.cluster.generations import Generation
from onlearn.store.disk import Disk

log = structlog.get_logger()

FENCED_STATUS = 3
# How old a proof may be for a request that changes nothing.
_FRESH_SECONDS = 1.0


class FencedDisk(Disk):
    def __init__(self, generation: Generation) -> None:
        self._generation = generation
        self._confirmed = -_FRESH_SECONDS

    def confirm_ownership(self) -> None:
        asked = _clock()
        try:
            self._generation.confirm()
        except (Superseded, OSError) as error:
            try:
                log.error(
                    "shard_fenced", generation=self._generation.number, cause=str(error) or "superseded"
                )
            finally:
                # No clean stop: that would answer requests, write snapshots and checkpoint the log.
                os._exit(FENCED_STATUS)
        self._confirmed = asked

    def confirm_lately(self) -> None:
        if _clock() - self._confirmed >= _FRESH_SECONDS:
            self.confirm_ownership()

    def watch(self) -> None:
        """Ends an idle daemon too, and keeps the proof fresh so that predictions never wait for one."""

        def keep_confirming() -> None:
            while True:
                self.confirm_ownership()
                time.sleep(_FRESH_SECONDS / 4)

        threading.Thread(target=keep_confirming, name="fence", daemon=True).start()

    def make_folder(self, path: Path) -> None:
        # With its parents, a late snapshot would bring back a generation that has been removed.
        path.mkdir(mode=0o700, exist_ok=True)


def _clock() -> float:
    """Unlike `monotonic`, it goes on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
