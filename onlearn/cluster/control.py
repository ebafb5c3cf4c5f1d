"""Starts, watches and stops a cluster. Only starting needs Ray."""

import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from socket import create_connection
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from onlearn.client.cluster.shard_map import Cluster, Run
from onlearn.cluster.daemon import run_settings
from onlearn.cluster.errors import ClusterRefused
from onlearn.cluster.folder import ClusterFolder
from onlearn.cluster.generations import generations
from onlearn.cluster.ray_actors import connected
from onlearn.cluster.resharding import remove_other_layouts, reshard
from onlearn.server.auth.keyring import Keyring

_POLL_SECONDS = 0.1
_PROBE_SECONDS = 2.0
_PROBES_AT_ONCE = 32

State = Literal["serving", "starting", "failing", "unreachable", "stopping", "stopped"]


class ShardStatus(Struct, frozen=True):
    shard: int
    state: State
    generation: int
    endpoint: str | None
    process: int | None
    problem: str | None
    data: str


def up(
    folder: ClusterFolder, shards: int | None, wanted: Run, ray: str, cpus: float, seconds: float
) -> Cluster:
    """Returns once every shard serves. For a cluster that is up, it makes the actors that Ray has lost."""
    settings = run_settings(wanted)
    if settings.keys is not None:
        Keyring(Path(settings.keys)).server()
    elif not settings.insecure:
        raise ClusterRefused(
            "shards listen on the network, where anyone could read and teach every model; make keys with "
            "`onlearn keys make` and pass --keys, or pass --insecure if all of that network is trusted"
        )
    if shards is None and not folder.file.exists():
        raise ClusterRefused(f"there is no cluster at {folder.root} yet; to make one, give --shards")
    with folder.locked():
        known = folder.cluster() if folder.file.exists() else None
        if known is not None:
            _check_unchanged(known, shards, wanted)
        count = known.shards if known else shards or 1
        with connected(ray) as placer:
            if count * cpus > placer.cpus():
                raise ClusterRefused(
                    f"{count} shards need {count * cpus:g} CPUs, and Ray has {placer.cpus():g}; "
                    "add nodes, or lower --cpus"
                )
            cluster = known or reshard(folder, count)
            remove_other_layouts(folder, cluster)
            cluster = replace(cluster, run=cluster.run or replace(wanted, id=secrets.token_hex(8)))
            folder.write(cluster)
            before = {each.shard: each.generation for each in status(folder) if each.state == "failing"}
            placer.match(str(folder.root), cluster, cpus)
            late = _await(
                folder,
                "serving",
                seconds,
                lambda each: each.state == "failing" and before.get(each.shard) != each.generation,
            )
    if late:
        first = max(late, key=lambda each: each.problem is not None)
        raise ClusterRefused(
            f"shard {first.shard} does not serve: "
            f"{first.problem or 'see that Ray has free CPUs, and every node this folder and onlearn'}. "
            "Mend that and repeat this command, or stop the cluster with `onlearn cluster down`"
        )
    return cluster


def down(folder: ClusterFolder, ray: str | None, seconds: float) -> list[ShardStatus]:
    """Gives the shards that did not confirm their stop. They are fenced, so they acknowledge nothing more."""
    folder.cluster()
    with folder.locked():
        cluster = replace(folder.cluster(), run=None)
        folder.write(cluster)
        late = _await(folder, "stopped", seconds)
        for each in late:
            for generation in generations(folder.shard(cluster, each.shard)):
                generation.owner.unlink(missing_ok=True)
        if ray is not None:
            try:
                with connected(ray) as placer:
                    placer.match(str(folder.root), cluster, 0)
            except ClusterRefused as refusal:
                raise ClusterRefused(
                    f"the daemons have stopped, but their idle actors remain: {refusal}"
                ) from None
    return late


def status(folder: ClusterFolder) -> list[ShardStatus]:
    cluster = folder.cluster()
    # Each shard of a node that is gone costs a probe's whole time-out.
    with ThreadPoolExecutor(_PROBES_AT_ONCE) as threads:
        return list(threads.map(partial(_status, folder, cluster), range(cluster.shards)))


def _status(folder: ClusterFolder, cluster: Cluster, shard: int) -> ShardStatus:
    found = generations(folder.shard(cluster, shard))
    if not found:
        return ShardStatus(shard, "failing", 0, None, None, "its folder is empty", "")
    newest, entry = found[-1], folder.entry(cluster, shard)
    owned = newest.owner.exists()
    if entry is None or entry.generation != newest.number or not owned:
        entry = None
    state: State
    if cluster.run is None:
        state = "stopping" if owned else "stopped"
    elif entry is None or not entry.endpoint:
        state = "failing" if entry and entry.problem else "starting"
    else:
        state = "serving" if _listens(entry.endpoint) else "unreachable"
    data = next((each.data for each in reversed(found) if each.data.exists()), newest.data)
    endpoint, process, problem = (entry.endpoint, entry.process, entry.problem) if entry else ("", None, None)
    return ShardStatus(shard, state, newest.number, endpoint or None, process, problem, str(data))


def _listens(endpoint: str) -> bool:
    """ZeroMQ greets before it asks for a key. A frozen daemon's kernel accepts, but nothing greets."""
    address = urlsplit(endpoint)
    with suppress(OSError), create_connection((address.hostname, address.port or 0), _PROBE_SECONDS) as peer:
        return peer.recv(1) == b"\xff"
    return False


def _check_unchanged(cluster: Cluster, shards: int | None, wanted: Run) -> None:
    if shards not in (None, cluster.shards):
        raise ClusterRefused(
            f"the cluster has {cluster.shards} shards; leave out --shards, or use `onlearn cluster reshard`"
        )
    if cluster.run is not None and replace(cluster.run, id=wanted.id) != wanted:
        raise ClusterRefused(
            "the cluster is up with other options; stop it first with `onlearn cluster down`"
        )


def _await(
    folder: ClusterFolder,
    state: State,
    seconds: float,
    hopeless: Callable[[ShardStatus], bool] = lambda _: False,
) -> list[ShardStatus]:
    deadline = time.monotonic() + seconds
    while late := [each for each in status(folder) if each.state != state]:
        if time.monotonic() >= deadline or any(map(hopeless, late)):
            break
        time.sleep(_POLL_SECONDS)
    return late
