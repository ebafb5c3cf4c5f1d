"""Every file operation of the store, in one object, so that a test can fail each in turn."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

Bytes = bytes | memoryview


class Disk:
    connection_class = sqlite3.Connection

    def confirm_ownership(self) -> None:
        """Never raises: ends the process if it has lost the folder. On one machine the lock prevents that."""

    def connect(self, path: Path, mode: str) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{path.absolute().as_uri()}?mode={mode}",
            uri=True,
            isolation_level=None,
            check_same_thread=False,
            # Each shelf has its own statement, which keeps a copy of the last part that it wrote.
            cached_statements=24,
            factory=self.connection_class,
        )

    def read(self, path: Path) -> bytes:
        return path.read_bytes()

    def write(self, path: Path, pieces: Iterable[Bytes]) -> None:
        """Makes a private file. It is not durable until it and its folder are synced."""
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(pieces)

    def overwrite(self, path: Path, data: bytes) -> None:
        """Replaces a file's first bytes, which needs no new space."""
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, data)
        finally:
            os.close(descriptor)

    def sync(self, path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def rename(self, source: Path, target: Path) -> None:
        source.replace(target)

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def make_folder(self, path: Path) -> None:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def remove_folder(self, path: Path) -> None:
        path.rmdir()

    def list_folder(self, path: Path) -> list[Path]:
        return list(path.iterdir())

    def free_bytes(self, path: Path) -> int:
        return shutil.disk_usage(path).free

    def total_bytes(self, path: Path) -> int:
        return shutil.disk_usage(path).total

    def scratch_file(self, folder: Path) -> IO[bytes]:
        """A file with no name, which not even a crash leaves behind."""
        return tempfile.TemporaryFile(dir=folder)
