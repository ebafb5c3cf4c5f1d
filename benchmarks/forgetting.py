"""`forget` in a model with 1 GiB of history: how long it takes, and what other clients notice."""

import argparse
import mmap
import multiprocessing
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from benchmarks.measuring import MIB, Figure, disk_use, lessons, report
from onlearn import Client
from onlearn.testing import Daemon

WIDTH, BATCH = 512, 100


def bystander(endpoint: str, op: str, pipe: Connection) -> None:
    """Sends a request every 5 ms until told to stop, and answers with their round trips."""
    x = np.zeros(WIDTH, np.float32)
    with Client(endpoint) as client:
        ask = partial(client.predict, "big", x) if op == "predict" else partial(client.learn, "other", x, 0)
        ask()
        pipe.send("ready")
        times = []
        while not pipe.poll(0.005):
            started = time.perf_counter()
            ask()
            times.append(time.perf_counter() - started)
    pipe.send(times)


def watched(endpoint: str, title: str, work: Callable[[], object]) -> list[Figure]:
    context = multiprocessing.get_context("spawn")
    pipes = {op: context.Pipe() for op in ("predict", "learn")}
    processes = [
        context.Process(target=bystander, args=(endpoint, op, far)) for op, (_, far) in pipes.items()
    ]
    for process in processes:
        process.start()
    for near, _ in pipes.values():
        near.recv()
    started = time.perf_counter()
    work()
    figures = [Figure(f"{title}, s", time.perf_counter() - started)]
    for op, (near, _) in pipes.items():
        near.send("stop")
        times = np.array(near.recv()) * 1000
        who = "its own predictions" if op == "predict" else "another model's lessons"
        figures += [
            Figure(f"  {who}: median, ms", float(np.median(times))),
            Figure("    99th percentile, ms", float(np.percentile(times, 99))),
            Figure("    longest, ms", times.max(), 1000 if op == "learn" else None),
        ]
    for process in processes:
        process.join()
    return figures


def holds(folder: Path, text: str) -> bool:
    for path in folder.rglob("*"):
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if data.find(text.encode()) >= 0:
                    return True
    return False


def main(folder: Path, mebibytes: int) -> None:
    rng = np.random.default_rng(0)
    batches = mebibytes * MIB // (4 * WIDTH * BATCH) + 1
    with Daemon(folder) as daemon, Client(daemon.endpoint) as client:
        client.create("big", "vector", "widrow_hoff", history={"bytes": 2 * mebibytes * MIB})
        client.create("other", "vector", "widrow_hoff")
        for number in range(batches):
            ids = [f"sample-{number}-{index}" for index in range(BATCH)]
            client.learn_many("big", *lessons(rng, BATCH, WIDTH), ids=ids, user=f"user-{number % 100:02}")
        figures = [Figure("data folder, MiB", disk_use(daemon))]
        figures += watched(daemon.endpoint, "no forget", partial(time.sleep, 10))

        newest = {"ids": [f"sample-{batches - 1}-99"], "user": f"user-{(batches - 1) % 100:02}"}
        for title, selection, gone in (
            ("the newest sample", newest, f"sample-{batches - 1}-99"),
            ("a user, 1% of the rows", {"user": "user-00"}, "user-00"),
            ("a label, 10% of every row", {"label": 3}, None),
        ):
            if gone and not holds(folder, gone):
                raise SystemExit(f"{gone} was never in the folder")
            forget = partial(client.request, "forget", model="big", **selection)
            figures += watched(daemon.endpoint, f"forget {title}", forget)
            if gone and holds(folder, gone):
                raise SystemExit(f"{gone} is still in the folder")

    with closing(sqlite3.connect(folder / "journal.db")) as database:
        started = time.perf_counter()
        database.execute("VACUUM")
        figures.append(
            Figure("for comparison: VACUUM, which stops every writer, s", time.perf_counter() - started)
        )
    report(figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mebibytes", type=int, default=1024, help="how much history to write")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().mebibytes)
