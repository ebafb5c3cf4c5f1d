"""A cluster's published map: which shard has a model, and where that shard listens."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Annotated, Literal
from zlib import crc32

import msgspec
from msgspec import Meta, Struct

from onlearn.client.settings import CLUSTER
from onlearn.protocol.errors import Invalid, Unreachable

MAX_SHARDS = 4096
# So much of a model's name leaves room for a suffix within the 256 characters of a name.
_STEM = 232


class Run(Struct, frozen=True):
    """One `onlearn cluster up`, and what it gives every daemon."""

    id: str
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
    # Of the whole folder.
    format: Literal[1] = 1


class ShardEntry(Struct, frozen=True):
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


def names_beside(model: str, purpose: str, shards: int | None) -> Iterator[str]:
    """Names for a model's copies: on its shard, and beginning like its own, as a key's prefix demands.

    `shards` is None for a lone daemon. With a tag they stay together through any resharding. A name that
    cannot be a tag gets those numbers that happen to fall on its shard.
    """
    can_be_tag = 2 * len(model) < _STEM and not {"{", "}"} & set(model)
    tag = "{" + model + "}" if shards and can_be_tag else ""
    names = (f"{model[:_STEM]}-{purpose}-{number}{tag}" for number in count(1))
    return (name for name in names if not shards or shard_of(name, shards) == shard_of(model, shards))


def _tag(model: str) -> str:
    tag, closed, _ = model.partition("{")[2].partition("}")
    return tag if closed else ""


def check_together(model: str, to: str, shards: int) -> None:
    if shard_of(model, shards) != shard_of(to, shards):
        example = next(names_beside(model, "copy", shards))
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
            raise Unreachable(f"{self.file} is no cluster's map that this onlearn reads: {error}") from None

    def entries(self, cluster: Cluster, shard: int) -> Path:
        return self.folder / f"{cluster.layout}-{shard}"

    def entry(self, cluster: Cluster, shard: int) -> ShardEntry | None:
        """Each generation writes a file of its own, so a keeper that wakes late cannot mislead anyone."""
        folder = self.entries(cluster, shard)
        try:
            newest = max(int(path.name) for path in folder.iterdir() if path.name.isdecimal())
            return msgspec.json.decode((folder / str(newest)).read_bytes(), type=ShardEntry)
        except (OSError, ValueError):
            return None


def map_at(endpoint: str) -> ShardMap:
    return ShardMap(Path(endpoint.removeprefix(CLUSTER)).absolute())


def shards_at(endpoint: str) -> int | None:
    """None for a lone daemon."""
    return map_at(endpoint).cluster().shards if endpoint.startswith(CLUSTER) else None
