"""A cluster's published map: which shard has a model, and where that shard listens."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated
from zlib import crc32

import msgspec
from msgspec import Meta, Struct

from onlearn.client.errors import Unreachable
from onlearn.wire.errors import Invalid

MAX_SHARDS = 4096


class Run(Struct, frozen=True):
    """One `onlearn cluster up`, and what it gives every daemon."""

    token: str
    config: str | None = None
    keys: str | None = None
    insecure: bool = False
    patience: float = 10.0


class Cluster(Struct, frozen=True):
    id: str
    # It rises with each change of the number of shards.
    layout: int
    shards: Annotated[int, Meta(ge=1, le=MAX_SHARDS)]
    # None while the cluster is down.
    run: Run | None = None


class Entry(Struct, frozen=True):
    """What the keeper of a shard last said of it."""

    generation: int
    endpoint: str = ""
    # The daemon's process id, on its node.
    process: int | None = None
    problem: str | None = None


@lru_cache(maxsize=4096)
def shard_of(model: str, shards: int) -> int:
    """Part of the format: a change would send every model's requests to a shard that does not have it."""
    return crc32((_tag(model) or model).encode(errors="replace")) % shards


def tagged(model: str) -> str:
    """A name whose shard is the model's, whatever is added to its end."""
    return model if _tag(model) else "{" + model + "}"


def _tag(model: str) -> str:
    tag, closed, _ = model.partition("{")[2].partition("}")
    return tag if closed else ""


def check_together(model: str, to: str, shards: int) -> None:
    if shard_of(model, shards) != shard_of(to, shards):
        example = f"{tagged(model)}-new"
        raise Invalid(
            f"{model!r} and {to!r} belong to different shards; names that share a {{tag}} stay together, "
            f"so choose one like {example!r}, or move the model with export and import"
        )


class ShardMap:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / "map"
        self.file = self.folder / "cluster.json"

    def cluster(self) -> Cluster:
        try:
            return msgspec.json.decode(self.file.read_bytes(), type=Cluster)
        except OSError as error:
            raise Unreachable(
                f"no cluster can be read at {self.root} ({error.strerror}); mount its folder there, "
                "or make one with `onlearn cluster up`"
            ) from None
        except ValueError as error:
            raise Unreachable(f"{self.file} is not the map of a cluster: {error}") from None

    def entries(self, cluster: Cluster, shard: int) -> Path:
        return self.folder / f"{cluster.layout}-{shard}"

    def entry(self, cluster: Cluster, shard: int) -> Entry | None:
        """Each generation writes a file of its own, so a keeper that wakes late cannot mislead anyone."""
        folder = self.entries(cluster, shard)
        try:
            newest = max(int(path.name) for path in folder.iterdir() if path.name.isdecimal())
            return msgspec.json.decode((folder / str(newest)).read_bytes(), type=Entry)
        except (OSError, ValueError):
            return None
