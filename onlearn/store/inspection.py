"""Reads a data folder without changing it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from onlearn.store.catalog import Catalog, read_catalog
from onlearn.store.disk import Disk
from onlearn.store.errors import Damaged, FolderRefused
from onlearn.store.folder import Folder
from onlearn.store.layers import Layers
from onlearn.store.reader import Reader
from onlearn.store.salvage import Salvage
from onlearn.store.snapshots import Snapshots


class Inspection:
    """Holds the folder's lock, since a daemon's changes would look like damage."""

    def __init__(self, path: Path) -> None:
        self._folder = Folder(path, Disk())
        self._reader = Reader(self._folder, lenient=True)
        self._opened = ExitStack()
        self.catalog = Catalog()
        # What is wrong with the folder as a whole.
        self.problems: list[str] = []

    def __enter__(self) -> Self:
        folder = self._folder
        if folder.is_new():
            raise FolderRefused(f"{folder.path} is not an onlearn data folder; name one with --data")
        folder.lock()
        with ExitStack() as opened:
            opened.callback(folder.unlock)
            opened.callback(self._reader.close)
            for check in (folder.check_format, self._read_catalog, self._check_structure):
                try:
                    check()
                except Damaged as damage:
                    if str(damage) not in self.problems:
                        self.problems.append(str(damage))
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def models(self) -> Iterator[Salvage]:
        snapshots, layers = Snapshots(self._folder), Layers(self._folder, self._reader)
        for _, model in sorted(self.catalog.names.items()):
            yield Salvage(self.catalog.records[model], self._reader, snapshots, layers)

    def _read_catalog(self) -> None:
        self._folder.check_database()
        with self._reader.view() as database:
            self.catalog, problems = read_catalog(database, self._folder.commit_count())
            self.problems += problems

    def _check_structure(self) -> None:
        """As strictly as a daemon reads it."""
        self._folder.check_database()
        with closing(Reader(self._folder)) as reader, reader.view() as database:
            (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise Damaged(f"the database's structure is faulty: {' '.join(verdict.split())}")
