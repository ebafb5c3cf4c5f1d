"""A cluster's folder on the shared storage: the published map, and a folder for each shard."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from onlearn.client.cluster.shard_map import Cluster, ShardEntry, ShardMap
from onlearn.cluster.errors import ClusterRefused
from onlearn.store.disk import Disk

_DISK = Disk()


class ClusterFolder(ShardMap):
    def __init__(self, root: Path) -> None:
        super().__init__(root.absolute())
        self.layouts = self.root / "layouts"

    def shard(self, cluster: Cluster, shard: int) -> Path:
        return self.layouts / str(cluster.layout) / str(shard)

    def write(self, cluster: Cluster) -> None:
        """This one file says whether the cluster runs and which layout counts, so each change is atomic."""
        _make_public(self.folder)
        for shard in range(cluster.shards):
            _make_public(self.entries(cluster, shard))
        _replace(self.file, cluster)
        _DISK.sync(self.root)

    def publish(self, cluster: Cluster, shard: int, entry: ShardEntry) -> None:
        folder = self.entries(cluster, shard)
        _replace(folder / str(entry.generation), entry)
        for path in folder.iterdir():
            if path.name.isdecimal() and int(path.name) < entry.generation:
                path.unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps the commands that change the cluster apart. No daemon depends on it."""
        self.root.mkdir(parents=True, exist_ok=True)
        lock = self.root / "cluster.lock"
        names = {path.name for path in self.root.iterdir()} - {"lost+found"}
        if names and lock.name not in names and not self.file.exists():
            raise ClusterRefused(
                f"{self.root} is neither empty nor a cluster; choose a new folder. To make a cluster "
                "from a daemon's folder, use `onlearn cluster reshard NEW --from FOLDER`"
            )
        with lock.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ClusterRefused(
                    f"another `onlearn cluster` command is at work on {self.root}; wait for it to end"
                ) from None
            yield


def _make_public(folder: Path) -> None:
    """Clients may run as any user, and the map holds no secret."""
    if not folder.exists():
        folder.mkdir()
        folder.chmod(0o755)


def _replace(path: Path, value: object) -> None:
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        _DISK.write(draft, [msgspec.json.encode(value), b"\n"])
        draft.chmod(0o644)
        _DISK.sync(draft)
        _DISK.rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    _DISK.sync(path.parent)
