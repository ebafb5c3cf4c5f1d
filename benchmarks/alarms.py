"""How soon `drift_detected` comes, and how often it comes for nothing, through a daemon's socket and log.

python -m benchmarks.alarms [--trials N] [--steady N]
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import Figure, report
from onlearn import Client
from onlearn.client.private import PrivateDaemon

LEARNERS = ("widrow_hoff", "naive_bayes", "auto")
BEFORE, STEP, GIVE_UP = 3000, 10, 3000


def teach(client: Client, random: np.random.Generator, count: int, wrong: float) -> Any:
    """Two groups that lie far apart, with a share of the labels wrong. Returns the alarm, if it is raised."""
    groups = random.integers(2, size=count)
    xs = random.normal(size=(count, 4)) + 3 * groups[:, None]
    client.learn_many("m", xs, groups ^ (random.random(count) < wrong))
    return next(iter(client.describe("m")["alarms"]), None)


def delay(client: Client, learner: str, seed: int, wrong: float) -> tuple[int, int]:
    """The samples until the alarm, and how far its `seq` is from the change."""
    random = np.random.default_rng(seed)
    client.create("m", "vector", learner)
    alarm, waited = teach(client, random, BEFORE, 0.05), 0
    while alarm is None and waited < GIVE_UP:
        alarm, waited = teach(client, random, STEP, wrong), waited + STEP
    client.drop("m")
    return (waited, abs(alarm["seq"] - BEFORE)) if alarm and waited else (GIVE_UP, GIVE_UP)


def false_alarms(client: Client, learner: str, samples: int, wrong: float) -> int:
    random, count = np.random.default_rng(0), 0
    client.create("m", "vector", learner, history={"samples": 10_000})
    for _ in range(samples // 10_000):
        if teach(client, random, 10_000, wrong):
            count += 1
            client.configure("m", watch="errors")
    client.drop("m")
    return count


def main(trials: int, steady: int) -> None:
    figures = []
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateDaemon(Path(folder) / "data") as daemon,
        Client(daemon.endpoint) as client,
    ):
        for learner in LEARNERS:
            for change, wrong, bound in (("labels swapped", 0.95, 300), ("error 5% to 15%", 0.15, 1000)):
                delays, misses = np.array([delay(client, learner, seed, wrong) for seed in range(trials)]).T
                figures += [
                    Figure(f"{learner}, {change}: median delay", np.median(delays)),
                    Figure("  longest delay of an alarm", delays[delays < GIVE_UP].max(initial=0), bound),
                    Figure(f"  trials of {trials} with no alarm", (delays == GIVE_UP).sum(), 0),
                    Figure("  median distance of its seq from the change", np.median(misses)),
                ]
            for wrong in (0.05, 0.25):
                rate = false_alarms(client, learner, steady, wrong) / steady * 1e6
                figures.append(
                    Figure(f"{learner}, steady at {wrong:.0%}: false alarms in a million", rate, 1)
                )
    report(figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--steady", type=int, default=2_000_000, help="samples at each of two noise levels")
    arguments = parser.parse_args()
    main(arguments.trials, arguments.steady)
