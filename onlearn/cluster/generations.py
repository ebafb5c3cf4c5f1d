"""Hands a shard from one daemon to the next, without the old one's help.

A frozen daemon keeps its lock and its open files, and nothing can stop the write that it was about to make.
So the next daemon never uses those files. Each holder of a shard has a numbered folder, a generation:

    7/owner     while it exists, generation 7 may acknowledge changes
    7/data      an ordinary data folder; it appears only once it is whole
    7/released  its daemon has ended, and none will open `data` again

The old daemon commits and then looks for `owner`. The new holder removes `owner` and then copies. So a
change that was acknowledged is in the copy, and what the old daemon writes later, nobody reads.
"""

import errno
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from onlearn.cluster.copying import copy_data
from onlearn.cluster.errors import ClusterRefused, Superseded
from onlearn.store.disk import Disk

_DISK = Disk()


class Generation:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.number = int(path.name)
        self.data = path / "data"
        self.owner = path / "owner"
        self.released = path / "released"

    def confirm(self) -> None:
        try:
            # A network file system may answer `stat` from its cache, but asks the server at `open`.
            os.close(os.open(self.owner, os.O_RDONLY))
        except FileNotFoundError:
            raise Superseded from None

    def release(self) -> None:
        """Spares the next holder the copy. Call it only when no process has `data` open."""
        with suppress(FileNotFoundError):
            self.owner.rename(self.released)


def generations(shard: Path) -> list[Generation]:
    """Oldest first."""
    found = (Generation(path) for path in shard.iterdir() if path.name.isdecimal())
    return sorted(found, key=lambda generation: generation.number)


def claim(shard: Path) -> Generation:
    """Makes the newest generation. Once it returns, no older one can acknowledge anything."""
    draft = Path(tempfile.mkdtemp(prefix="claim-", dir=shard))
    (draft / "owner").touch()
    own = Generation(shard / str(max((each.number for each in generations(shard)), default=0) + 1))
    try:
        # This fails on a folder that is not empty, so only one claim gets the number.
        draft.rename(own.path)
    except OSError as error:
        shutil.rmtree(draft, ignore_errors=True)
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            raise Superseded from None
        raise
    _DISK.sync(shard)
    *older, newest = generations(shard)
    if newest.number != own.number:
        # Also when we slept so long that our number was used and removed meanwhile.
        shutil.rmtree(own.path, ignore_errors=True)
        raise Superseded
    for generation in older:
        with suppress(FileNotFoundError):
            generation.owner.unlink()
            _DISK.sync(generation.path)
    return own


def inherit(own: Generation) -> None:
    """Gives a claimed generation the shard's data. It may be interrupted, or overtaken, at any point."""
    shard = own.path.parent
    older = [each for each in generations(shard) if each.number < own.number]
    source = next((each for each in reversed(older) if _exists(each.data)), None)
    draft = own.path / "copy"
    try:
        if source is None:
            raise ClusterRefused(f"{shard} has no data folder; mend the storage, or restore a backup")
        with suppress(FileNotFoundError):
            shutil.rmtree(draft)
        copy_data(source.data, draft, in_use=not source.released.exists())
        draft.rename(own.data)
        _DISK.sync(own.path)
    finally:
        # If we are the owner still, every later claim will find our `data`, and needs no older one.
        own.confirm()


def remove_older(own: Generation) -> bool:
    """They hold samples, which a `forget` would not reach. False if the storage keeps some."""
    for generation in generations(own.path.parent):
        if generation.number < own.number:
            shutil.rmtree(generation.path, ignore_errors=True)
    return all(each.number >= own.number for each in generations(own.path.parent))


def _exists(path: Path) -> bool:
    """Any doubt is an error: to pass over a generation would lose all that it acknowledged."""
    try:
        path.stat()
    except FileNotFoundError:
        return False
    return True
