"""The data folder's files, its lock and its format version."""

import fcntl
import math
import os
import re
from contextlib import suppress
from pathlib import Path

from onlearn.protocol.errors import StorageFailed
from onlearn.store.checksums import add_checksum, read_checked
from onlearn.store.disk import Disk
from onlearn.store.errors import Damaged, FolderRefused
from onlearn.store.records import FORMAT

_FORMAT_LINE = re.compile(rb"onlearn data folder, format (\d{1,9})\n")


class Folder:
    def __init__(self, path: Path, disk: Disk) -> None:
        self.path = path
        self.disk = disk
        self.database = path / "journal.db"
        self.log = path / "journal.db-wal"
        self.snapshots = path / "snapshots"
        self.layers = path / "layers"
        self.reserve = path / "reserve"
        self._format = path / "format"
        self._commits = path / "commits"
        self._lock: int | None = None
        self._opened: os.stat_result | None = None

    def lock(self) -> None:
        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise FolderRefused(
                f"the data folder {self.path} is locked: it is already in use by another onlearn process; "
                "stop that one, or choose another folder with --data"
            ) from None
        self._lock = descriptor

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def is_new(self) -> bool:
        return not (self.database.exists() or self._commits.exists() or self.snapshots.exists())

    def check_vacant(self) -> None:
        if self.reserve.exists() or (
            self._format.exists() and not _FORMAT_LINE.fullmatch(self.disk.read(self._format))
        ):
            raise FolderRefused(
                f"{self.path} holds files that are not onlearn's; choose an empty folder with --data"
            )

    def write_format(self) -> None:
        draft = self.path / "onlearn-format.new"
        self.disk.write(draft, [b"onlearn data folder, format %d\n" % FORMAT])
        self.disk.sync(draft)
        self.disk.rename(draft, self._format)
        self.disk.sync(self.path)

    def check_format(self) -> int:
        found = _FORMAT_LINE.fullmatch(self.disk.read(self._format) if self._format.exists() else b"")
        if found is None or int(found[1]) == 0:
            raise Damaged("the file named format is missing or unreadable")
        if int(found[1]) > FORMAT:
            raise FolderRefused(
                f"the data folder {self.path} has format {int(found[1])}, which is newer than this "
                f"onlearn's {FORMAT}; upgrade onlearn"
            )
        return int(found[1])

    def check_database(self) -> None:
        # SQLite would take an empty file for a new database, and delete its log.
        if not self.database.exists() or self.database.stat().st_size == 0:
            raise Damaged(f"{self.database.name} is missing or empty")
        self._opened = self.database.stat()

    def check_in_place(self) -> None:
        """A database that was deleted or replaced would still take commits, which nobody could read again."""
        with suppress(FileNotFoundError):
            if self._opened is None or os.path.samestat(self._opened, self.database.stat()):
                return
        self.disk.confirm_ownership()
        raise StorageFailed(
            "the data folder was deleted, moved or replaced while in use; move it back, or restart the daemon"
        )

    def write_commit_count(self, commits: int) -> None:
        """Notes a commit outside the database.

        SQLite takes a damaged write-ahead log for a short one, and silently drops the commits after the
        damage. This count reveals that. It needs no sync: it may lag behind the truth, but never leads.
        """
        with suppress(OSError):
            self.disk.overwrite(self._commits, add_checksum(commits.to_bytes(8, "little")))

    def last_written(self) -> float:
        """The time of the last commit, by the clock of that moment."""
        return self._commits.stat().st_mtime if self._commits.exists() else math.inf

    def commit_count(self) -> int | None:
        try:
            return int.from_bytes(
                read_checked(self.disk.read(self._commits), bytes, "the commit count"), "little"
            )
        except (FileNotFoundError, Damaged):
            return None

    def reset_commit_count(self, commits: int) -> None:
        self.disk.remove(self._commits)
        self.write_commit_count(commits)
