"""How soon `drift_detected` comes, and how often any alarm comes for nothing, through a daemon's socket.

python -m benchmarks.alarms [--trials N] [--steady N] [--learner NAME]
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import Figure, report
from onlearn import Client
from onlearn.testing import Daemon

LEARNERS = ("widrow_hoff", "naive_bayes", "auto")
BEFORE, STEP, GIVE_UP = 3000, 10, 3000
# How many lessons one model gets.
LIFE, LONG_LIFE = 50_000, 2_000_000

Lessons = Callable[[np.random.Generator], tuple[Any, Any]]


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


def steady(wrong: float) -> Lessons:
    def lessons(random: np.random.Generator) -> tuple[Any, Any]:
        groups = random.integers(2, size=LONG_LIFE)
        xs = random.normal(size=(LONG_LIFE, 4)) + 3 * groups[:, None]
        return xs, groups ^ (random.random(LONG_LIFE) < wrong)

    return lessons


def overlapping(random: np.random.Generator, ys: Any) -> tuple[Any, Any]:
    """Clouds of which some are much harder to tell apart than others."""
    return random.normal(0, 1.5, (ys.max() + 1, 6))[ys] + random.normal(size=(len(ys), 6)), ys


def grouped(shares: list[float], block: int) -> Lessons:
    def lessons(random: np.random.Generator) -> tuple[Any, Any]:
        blocks = random.choice(len(shares), (LIFE // block, block), p=shares)
        return overlapping(random, np.sort(blocks).ravel())

    return lessons


def growing(run: int) -> Lessons:
    """A label is added after each thousand lessons, and begins with a run of its own."""

    def lessons(random: np.random.Generator) -> tuple[Any, Any]:
        newest, place = np.divmod(np.arange(LIFE) + 1000, 1000)
        return overlapping(random, np.where(place < run, newest, random.integers(newest + 1)))

    return lessons


UNCHANGING = {
    "steady, 5% wrong": steady(0.05),
    "steady, 25% wrong": steady(0.25),
    "ten labels, grouped in blocks of 1,000": grouped([0.1] * 10, 1000),
    "ten labels, sorted": grouped([0.1] * 10, LIFE),
    "1% positives, last in each block": grouped([0.99, 0.01], 1000),
    "growing to 51 labels": growing(0),
    "the same, each new label in a run of 100": growing(100),
}


def false_alarms(client: Client, learner: str, samples: int, lessons: Lessons) -> float:
    """Of every kind, in a million lessons, over as many models as that takes."""
    random, count, taught = np.random.default_rng(0), 0, 0
    while taught < samples:
        client.create("m", "vector", learner)
        xs, ys = lessons(random)
        for start in range(0, len(ys), 10_000):
            client.learn_many("m", xs[start : start + 10_000], ys[start : start + 10_000])
            if alarms := client.describe("m")["alarms"]:
                count += len(alarms)
                client.configure("m", watch="errors")
        client.drop("m")
        taught += len(ys)
    return count / taught * 1e6


def main(trials: int, samples: int, learners: Sequence[str]) -> None:
    figures = []
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(Path(folder) / "data") as daemon,
        Client(daemon.endpoint) as client,
    ):
        for learner in learners:
            for change, wrong, bound in (("labels swapped", 0.95, 300), ("error 5% to 15%", 0.15, 1000)):
                delays, misses = np.array([delay(client, learner, seed, wrong) for seed in range(trials)]).T
                figures += [
                    Figure(f"{learner}, {change}: median delay", np.median(delays)),
                    Figure("  longest delay of an alarm", delays[delays < GIVE_UP].max(initial=0), bound),
                    Figure(f"  trials of {trials} with no alarm", (delays == GIVE_UP).sum(), 0),
                    Figure("  median distance of its seq from the change", np.median(misses)),
                ]
            for name, lessons in UNCHANGING.items():
                rate = false_alarms(client, learner, samples, lessons)
                figures.append(Figure(f"{learner}, {name}: false alarms in a million", rate, 0.99))
    report(figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument(
        "--steady", type=int, default=2_000_000, help="lessons of each kind that holds no change"
    )
    parser.add_argument("--learner", action="append", help="in place of the usual three")
    arguments = parser.parse_args()
    main(arguments.trials, arguments.steady, arguments.learner or LEARNERS)
