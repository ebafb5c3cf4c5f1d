"""Snapshot files. One counts only once a committed record names it, so a half-written one harms nothing."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from onlearn.store.disk import Bytes
from onlearn.store.errors import Damaged, disk_errors
from onlearn.store.folder import Folder
from onlearn.store.records import SnapshotFile


class Snapshots:
    def __init__(self, folder: Folder) -> None:
        self._root = folder.snapshots
        self._disk = folder.disk
        self._check_in_place = folder.check_in_place

    def write(self, model: int, seq: int, pieces: Sequence[Bytes]) -> SnapshotFile:
        checksum = 0
        for piece in pieces:
            checksum = crc32(piece, checksum)
        file = SnapshotFile(seq, f"{seq}-{secrets.token_hex(4)}.snapshot", sum(map(len, pieces)), checksum)
        folder = self._folder(model)
        with disk_errors():
            self._check_in_place()
            try:
                self._disk.make_folder(folder)
                self._disk.write(folder / file.name, pieces)
                for path in (folder / file.name, folder, self._root):
                    self._disk.sync(path)
            except OSError:
                with suppress(OSError):
                    self._disk.remove(folder / file.name)
                raise
        return file

    def read(self, model: int, file: SnapshotFile) -> bytes:
        with disk_errors():
            try:
                data = self._disk.read(self._folder(model) / file.name)
            except FileNotFoundError:
                raise Damaged(f"the snapshot at seq {file.seq} is missing") from None
        if len(data) != file.size or crc32(data) != file.checksum:
            raise Damaged(f"the snapshot at seq {file.seq} fails its checksum")
        return data

    def strays(self, model: int, kept: Sequence[SnapshotFile]) -> list[Path]:
        folder, names = self._folder(model), {file.name for file in kept}
        with disk_errors():
            return (
                [path for path in self._disk.list_folder(folder) if path.name not in names]
                if folder.exists()
                else []
            )

    def sweep(self, model: int, kept: Sequence[SnapshotFile]) -> None:
        """Removes the model's other files.

        Call it only after a commit that succeeded: a failed one may yet turn up whole after a crash, and
        then needs the files that it names.
        """
        folder = self._folder(model)
        with disk_errors():
            if not folder.exists():
                return
            unwanted = self.strays(model, kept)
            for path in unwanted:
                self._disk.remove(path)
            if not kept:
                self._disk.remove_folder(folder)
                self._disk.sync(self._root)
            elif unwanted:
                self._disk.sync(folder)

    def _folder(self, model: int) -> Path:
        return self._root / str(model)
