"""A model that has learned ten times its history limit, beside one that has learned twice the limit."""

import argparse
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import mean, median

import numpy as np

from benchmarks.measuring import Figure, disk_use, lessons, memory, report
from onlearn import Client
from onlearn.testing import Daemon

BATCH = 1000
ROUNDS = 50
KILLS = 9


class Subject:
    def __init__(self, daemon: Daemon, client: Client, limit: int) -> None:
        self.daemon, self.client = daemon, client
        self.rng = np.random.default_rng(0)
        self.measured: dict[str, list[float]] = defaultdict(list)
        self.taught = 0
        client.create("m", "vector", "widrow_hoff", history={"samples": limit})

    def teach(self, samples: int) -> None:
        """Every sample has an id, since the ids are what would grow with age."""
        for _ in range(samples // BATCH):
            ids = [f"sample-{self.taught + index}" for index in range(BATCH)]
            self.client.learn_many("m", *lessons(self.rng, BATCH), ids=ids)
            self.taught += BATCH

    def measure(self, samples: int) -> None:
        started = time.perf_counter()
        self.teach(samples)
        self.measured["learn in batches, microseconds a sample"].append(
            (time.perf_counter() - started) / samples * 1e6
        )
        xs, ys = lessons(self.rng, 100)
        times = []
        for x, y in zip(xs, ys, strict=True):
            self.taught += 1
            started = time.perf_counter()
            self.client.learn("m", x, y, id=f"sample-{self.taught - 1}")
            times.append(time.perf_counter() - started)
        self.measured["single learn, microseconds"].append(median(times) * 1e6)
        # Without the libraries' pages, which the system may take from the daemon that waits longer.
        self.measured["memory, MiB"].append(memory(self.daemon, "RssAnon"))
        self.measured["disk use, MiB"].append(disk_use(self.daemon))

    def restart(self) -> float:
        """Seconds from the start of the process to its first prediction."""
        self.teach(int(self.rng.integers(5, 40)) * BATCH)
        self.daemon.kill()
        started = time.perf_counter()
        self.daemon.start()
        with Client(self.daemon.endpoint) as fresh:
            fresh.predict("m", [0.0] * 16)
        return time.perf_counter() - started


def main(folder: Path, limit: int) -> None:
    with ExitStack() as running:
        subjects = []
        for age in (2, 10):
            daemon = running.enter_context(Daemon(folder / str(age)))
            subjects.append(Subject(daemon, running.enter_context(Client(daemon.endpoint)), limit))
            subjects[-1].teach(age * limit)
        # In turn, so that both meet the same machine, and over half a limit, so that both trim several times.
        for _ in range(ROUNDS):
            for subject in subjects:
                subject.measure(max(limit // 2 // ROUNDS, BATCH))
        restarts = [[subject.restart() for subject in subjects] for _ in range(KILLS)]
    young, old = ({what: mean(values) for what, values in subject.measured.items()} for subject in subjects)
    for figures, times in zip((young, old), zip(*restarts, strict=True), strict=True):
        figures["restart after SIGKILL, s"] = median(times)
    report(
        [
            figure
            for what in young
            for figure in (
                Figure(f"{what}, at twice the limit", young[what]),
                Figure("  at ten times", old[what]),
                Figure("  ratio", old[what] / young[what], 1.2),
            )
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=1_000_000, help="the history limit, in samples")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().limit)
