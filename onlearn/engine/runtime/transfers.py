"""Exports and imports that are under way. Each is a file with no name, which goes when it is closed."""

import threading
from dataclasses import dataclass
from typing import IO

from onlearn.engine.clock import Clock
from onlearn.protocol.errors import Busy, Conflict
from onlearn.store.folder import Folder

_MAX_OPEN = 16
_IDLE_SECONDS = 300.0


@dataclass
class Transfer:
    file: IO[bytes]
    name: str
    # The model that is being exported, or None for an import.
    source: int | None
    # None while a request is at work on it.
    idle_since: float | None = None
    size: int = 0


class Transfers:
    def __init__(self, folder: Folder, clock: Clock) -> None:
        self._folder = folder
        self._clock = clock
        self._open: dict[str, Transfer] = {}
        self._lock = threading.Lock()

    def __contains__(self, token: str) -> bool:
        return token in self._open

    def start(self, token: str, name: str, source: int | None) -> Transfer:
        with self._lock:
            if len(self._open) >= _MAX_OPEN:
                raise Busy(f"{_MAX_OPEN} exports and imports are under way; try again when one has ended")
            transfer = self._open[token] = Transfer(
                self._folder.disk.scratch_file(self._folder.path), name, source
            )
        return transfer

    def resume(self, token: str, name: str, exporting: bool) -> Transfer:
        with self._lock:
            transfer = self._open.get(token)
            if transfer is None or transfer.name != name or exporting != (transfer.source is not None):
                raise Conflict(
                    "this transfer has ended, expired or been cut short by a `forget`; start it again"
                )
            transfer.idle_since = None
        return transfer

    def pause(self, transfer: Transfer) -> None:
        transfer.idle_since = self._clock.elapsed()

    def end(self, token: str) -> None:
        with self._lock:
            transfer = self._open.pop(token, None)
        # One that is in use closes when its request lets go of it.
        if transfer is not None and transfer.idle_since is not None:
            transfer.file.close()

    def end_exports_of(self, model: int) -> None:
        for token, transfer in list(self._open.items()):
            if transfer.source == model:
                self.end(token)

    def end_idle(self, seconds: float = _IDLE_SECONDS) -> None:
        for token, transfer in list(self._open.items()):
            if transfer.idle_since is not None and self._clock.elapsed() - transfer.idle_since >= seconds:
                self.end(token)
