"""Disk space that is set aside, because deleting from a database needs room too."""

import os
from contextlib import suppress

from onlearn.store.errors import storage_failed
from onlearn.store.folder import Folder

_LOG_BYTES = 2 << 20
_RESERVE_BYTES = 2 * _LOG_BYTES
_SMALL_CHANGE = 128 << 10


class Reserve:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._disk = folder.disk
        self._spent = False
        share = self._disk.total_bytes(folder.path) // 4
        self._size = min(_RESERVE_BYTES, share)
        # How long SQLite's log may grow. On a full disk, the reserve must let the database take it in.
        self.log_bytes = min(_LOG_BYTES, share // 2)

    def fill(self) -> None:
        path = self._folder.reserve
        if path.exists() and path.stat().st_size == self._size and any(self._disk.read(path)[:64]):
            return
        self._disk.remove(path)
        if self._disk.free_bytes(self._folder.path) < self._size:
            raise storage_failed("no space left on the device")
        # A file system that compresses would set nothing aside for zeros.
        self._disk.write(path, [os.urandom(self._size)])

    def spend(self) -> None:
        self._spent = True
        with suppress(OSError):
            self._disk.remove(self._folder.reserve)

    def admit(self, size: int) -> None:
        """Refuses new data that would use up the reserve, or fit in the log but not in the database too."""
        if self._spent:
            self.fill()
            self._spent = False
        if size > _SMALL_CHANGE and self._disk.free_bytes(self._folder.path) < 2.2 * size:
            raise storage_failed("no space left on the device")
