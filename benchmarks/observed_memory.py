"""A daemon's memory after 100,000 observed samples, and after a million.

python -m benchmarks.observed_memory
"""

from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measuring import Figure, lessons, memory, report
from onlearn import Client
from onlearn.testing import Daemon

BATCH, EARLY, LATE = 5000, 100_000, 1_000_000


def main() -> None:
    figures = []
    for task in ("anomaly", "cluster", "classify"):
        random, sizes = np.random.default_rng(0), {}
        with (
            TemporaryDirectory() as folder,
            Daemon(folder) as daemon,
            Client(daemon.endpoint, timeout=300) as client,
        ):
            client.create("m", "vector", task=task)
            if task == "classify":
                client.learn_many("m", *lessons(random, 50))
            for count in range(BATCH, LATE + 1, BATCH):
                client.observe_many("m", lessons(random, BATCH)[0])
                sizes[count] = memory(daemon)
        figures.append(Figure(f"{task}: MiB after {EARLY:,}", sizes[EARLY]))
        figures.append(Figure(f"{task}: after {LATE:,}, as a ratio", sizes[LATE] / sizes[EARLY], 1.1))
    report(figures)


if __name__ == "__main__":
    main()
