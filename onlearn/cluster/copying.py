"""Copies a data folder whose daemon is fenced, but may wake at any moment and finish what it was doing.

That can be one commit, a checkpoint, emptying or removing the log, and deleting snapshots that its last
acknowledged commit no longer names. The copy is what a kill at some moment would have left.
"""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from onlearn.store.disk import Disk
from onlearn.store.folder import Folder

_DISK = Disk()
_LOG_HEADER_BYTES = 32
_SYNCS_AT_ONCE = 32


def copy_data(source: Path, target: Path, in_use: bool) -> None:
    """A folder that is not `in_use` shares its database with the copy, which then takes no time."""
    old, new = Folder(source, _DISK), Folder(target, _DISK)
    target.mkdir(mode=0o700)
    _copy_file(source / "format", target / "format")
    # Before the database, because this count may lag behind it but never lead.
    with suppress(FileNotFoundError):
        _copy_file(source / "commits", target / "commits")
    if in_use:
        _copy_database(old, new)
    else:
        new.database.hardlink_to(old.database)
        with suppress(FileNotFoundError):
            new.log.hardlink_to(old.log)
    # After the database, because a snapshot is written before the commit that names it.
    _link_snapshots(old.snapshots, new.snapshots)
    if old.layers.exists():
        new.layers.mkdir(mode=0o700)
        for model in old.layers.iterdir():
            with suppress(FileNotFoundError):
                _link_snapshots(model, new.layers / model.name)
        _DISK.sync(new.layers)
    _DISK.sync(target)


def _copy_database(old: Folder, new: Folder) -> None:
    """A checkpoint may tear the copy of the database, but only in pages that the log has too.

    They stay in the log until it starts afresh, and that changes its header first.
    """
    while True:
        header = _log_header(old)
        _copy_file(old.database, new.database)
        new.log.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            _copy_file(old.log, new.log)
        if _log_header(old) == header:
            return


def _log_header(folder: Folder) -> bytes | None:
    try:
        with folder.log.open("rb") as log:
            return log.read(_LOG_HEADER_BYTES)
    except FileNotFoundError:
        return None


def _link_snapshots(source: Path, target: Path) -> None:
    """Or layers. Neither ever changes, and a link of our own is out of the old daemon's reach."""
    target.mkdir(mode=0o700)
    for folder in source.iterdir():
        (target / folder.name).mkdir(mode=0o700)
        with suppress(FileNotFoundError):
            for file in folder.iterdir():
                with suppress(FileNotFoundError):
                    (target / folder.name / file.name).hardlink_to(file)
    # There are many folders, and syncs that wait together share the disk's flush.
    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:
        list(threads.map(_DISK.sync, (*target.iterdir(), target)))


def _copy_file(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    target.chmod(0o600)
    _DISK.sync(target)
