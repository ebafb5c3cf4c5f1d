"""An open data folder."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self, TypeVar

import structlog

from onlearn.protocol.errors import StorageFailed
from onlearn.store.catalog import Catalog, read_catalog
from onlearn.store.committer import Change, Committer
from onlearn.store.database import create_database
from onlearn.store.disk import Disk
from onlearn.store.errors import Damaged, FolderRefused, disk_errors
from onlearn.store.folder import Folder
from onlearn.store.layers import Layers
from onlearn.store.reader import Reader
from onlearn.store.records import FORMAT
from onlearn.store.reserve import Reserve
from onlearn.store.snapshots import Snapshots
from onlearn.store.transaction import Transaction

log = structlog.get_logger()

T = TypeVar("T")


class Store:
    def __init__(self, path: Path, disk: Disk | None = None) -> None:
        """Locks the folder, making it if need be. A folder that is refused is left untouched."""
        self.folder = Folder(path, disk or Disk())
        self.snapshots = Snapshots(self.folder)
        self.reader = Reader(self.folder)
        self.layers = Layers(self.folder, self.reader)
        # Nameless models that are being filled, which must not be taken for dropped ones.
        self.drafts: dict[int, object] = {}
        # Whether damage has kept deleted bytes from being removed.
        self.has_residue = False
        with ExitStack() as opened:
            try:
                with disk_errors():
                    self.folder.disk.make_folder(path)
                    self.folder.lock()
                    opened.callback(self.folder.unlock)
                    opened.callback(self.reader.close)
                    reserve = Reserve(self.folder)
                    self.catalog = self._open(reserve)
                    self.committer = Committer(self.folder, self.catalog, reserve)
            except Damaged as damage:
                raise FolderRefused(
                    f"the data folder {path} is damaged: {damage}. `onlearn check` says what can be saved, "
                    "and `onlearn salvage` saves it"
                ) from None
            except StorageFailed as failure:
                raise FolderRefused(
                    f"cannot use the data folder {path}: {failure.__cause__ or failure}"
                ) from None
            opened.pop_all()

    def _open(self, reserve: Reserve) -> Catalog:
        folder = self.folder
        if folder.is_new():
            folder.check_vacant()
            folder.write_format()
            create_database(folder.database, folder.disk)
            folder.write_commit_count(0)
            with suppress(PermissionError):
                folder.disk.sync(folder.path.resolve().parent)
        stored_format = folder.check_format()
        folder.check_database()
        if folder.disk.free_bytes(folder.path) < 1 << 20:
            # Even reading needs a little room, for SQLite's index of its log.
            reserve.spend()
        if folder.log.exists():
            # A kill may have come between a commit's write and its sync, and a repeat would get `duplicate`.
            folder.disk.sync(folder.log)
        commit_count = folder.commit_count()
        with self.reader.view() as database:
            catalog, problems = read_catalog(database, commit_count)
        if problems:
            raise Damaged("; ".join(problems[:3]))
        if stored_format < FORMAT:
            # Before any row of this format, so that an older release refuses the folder and misreads none.
            reserve.spend()
            folder.write_format()
        if commit_count is None:
            log.warning("file_repaired", file="commits")
            folder.reset_commit_count(catalog.totals.commits)
        if not folder.snapshots.exists():
            folder.disk.make_folder(folder.snapshots)
            folder.disk.sync(folder.path)
        with suppress(OSError, StorageFailed):
            reserve.fill()
        return catalog

    def commit(self, write: Callable[[Transaction], T], size: int = 0, frees: bool = False) -> T:
        """Returns once the change is on disk."""
        result: T = self.committer.submit(Change(write, size, frees=frees)).result()
        return result

    def note_residue(self, damage: Damaged) -> None:
        self.has_residue = True
        log.error(
            "folder_damaged",
            cause=f"deleted data cannot be erased: {damage}; `onlearn salvage` leaves it behind",
        )

    def close(self) -> None:
        # The writer goes last, because the last connection folds the log into the database.
        self.reader.close()
        self.committer.close()
        self.folder.unlock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
