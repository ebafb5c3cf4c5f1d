"""What a shard of 10,000 small models costs to keep, to move and to deal out. It needs no Ray."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measuring import MIB, Figure, lessons, memory, report, timed_start
from onlearn import Client
from onlearn.cluster.folder import ClusterFolder
from onlearn.cluster.generations import claim, inherit, remove_older
from onlearn.cluster.resharding import reshard
from onlearn.testing import Daemon

MODELS, LESSONS, TIMED = 10_000, 100, 2000


def _processor_seconds(daemon: Daemon) -> float:
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _fill(client: Client, numbers: range) -> None:
    rng = np.random.default_rng(0)
    for number in numbers:
        client.create(f"customer-{number}", "vector", "widrow_hoff")
        client.learn_many(f"customer-{number}", *lessons(rng, LESSONS, labels=3))


def _restarted(daemon: Daemon, client: Client) -> tuple[float, float]:
    """Its time to start, and its memory once it has served."""
    daemon.stop(600)
    seconds = timed_start(daemon)
    client.learn("customer-0", [0.5] * 16, 1)
    client.predict("customer-0", [0.5] * 16)
    return seconds, memory(daemon)


def _serving(daemon: Daemon, client: Client) -> Iterator[Figure]:
    _fill(client, range(1))
    _, empty = _restarted(daemon, client)
    yield Figure("memory with one model, MiB", empty)
    _fill(client, range(1, MODELS))
    seconds, listed = _restarted(daemon, client)
    yield Figure("start, s", seconds)
    yield Figure("memory for a model that is not loaded, KiB", (listed - empty) * 1024 / MODELS)
    for what, op, fields in (
        ("first prediction, which loads it", "predict", {}),
        ("prediction", "predict", {}),
        ("lesson", "learn", {"y": 1}),
    ):
        times, used = [], _processor_seconds(daemon)
        for number in range(1, TIMED + 1):
            began = time.perf_counter()
            client.request(op, model=f"customer-{number}", x=[0.5] * 16, **fields)
            times.append(time.perf_counter() - began)
        yield Figure(f"{what}, ms", 1000 * median(times))
        yield Figure("  the daemon's processor time, ms", 1000 * (_processor_seconds(daemon) - used) / TIMED)
    yield Figure("more memory for a loaded model, KiB", (memory(daemon) - listed) * 1024 / TIMED)
    daemon.stop(600)


def _moving(data: Path, folder: ClusterFolder) -> Iterator[Figure]:
    began = time.perf_counter()
    with folder.locked():
        shard = folder.shard(reshard(folder, 1, data), 0)
    yield Figure("resharding, s", time.perf_counter() - began)
    for what in ("takeover after a clean stop, s", "takeover after a death, s"):
        began = time.perf_counter()
        own = claim(shard)
        inherit(own)
        remove_older(own)
        yield Figure(what, time.perf_counter() - began)
    files = list(own.data.rglob("*"))
    yield Figure("disk for a model, KiB", sum(file.stat().st_blocks for file in files) / 2 / MODELS)
    yield Figure("files and folders for a model", len(files) / MODELS)
    yield Figure("database, MiB", (own.data / "journal.db").stat().st_size / MIB)


def main(scratch: Path) -> None:
    with Daemon(scratch / "data") as daemon, Client(daemon.endpoint, wait=60) as client:
        figures = list(_serving(daemon, client))
    report([*figures, *_moving(daemon.folder, ClusterFolder(scratch / "cluster"))])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
