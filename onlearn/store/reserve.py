"""Disk space that is set aside, because deleting from a database needs room too."""

from contextlib import suppress

from onlearn.store.database import LOG_BYTES
from onlearn.store.errors import storage_failed
from onlearn.store.folder import Folder

RESERVE_BYTES = 2 * LOG_BYTES
_SMALL_CHANGE = 128 << 10


class Reserve:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._disk = folder.disk
        self._spent = False

    def fill(self) -> None:
        path = self._folder.reserve
        if path.exists() and path.stat().st_size == RESERVE_BYTES:
            return
        if self._disk.free_bytes(self._folder.path) < RESERVE_BYTES:
            raise storage_failed("no space left on the device")
        self._disk.write(path, [bytes(RESERVE_BYTES)])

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
