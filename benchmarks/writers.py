"""Many writers teach 20 symbols each to one model, in a daemon that may use 2 GiB."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.measuring import Figure, cap_memory, cpu_seconds, disk_use, memory, report
from onlearn import Client
from onlearn.datasets.alphabet import lessons
from onlearn.testing import Daemon

SYMBOLS, STARTER = 20, ("digits", "capitals", "small")
# One writer's lessons come one by one, among all the others', which is the most work to erase.
SLOW_WRITER = -1
_ASKED, _FORGOTTEN = 500, 9


def symbols(writer: int, attempt: int = 0) -> tuple[list[Any], list[str]]:
    """Made-up shapes, drawn a little differently at each attempt. Half stand for letters, half are new."""
    shapes = np.random.default_rng(writer + 1).uniform(0, 100, (SYMBOLS, 2, 4, 2))
    drawn = shapes + np.random.default_rng([writer + 1, attempt]).normal(0, 1.5, shapes.shape)
    return drawn.round().astype(int).tolist(), [*"abcdefghij", *(f"{writer}/{at}" for at in range(10))]


def teach(client: Client, model: str, writer: int, run: slice = slice(None)) -> None:
    xs, ys = symbols(writer)
    client.learn_many(model, xs[run], ys[run], user=f"writer {writer}")


def answers(client: Client, model: str, writer: int) -> Any:
    return client.predict_many(model, symbols(writer, 1)[0], user=f"writer {writer}", top=1000)


def newcomers_answers(client: Client) -> Any:
    xs = [sample.x for sample in lessons(STARTER)][::10] + symbols(0, 1)[0]
    return client.predict_many("many", xs, user="newcomer", top=1000), client.describe("many")["labels"]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def prediction_costs(daemon: Daemon, client: Client, writers: int) -> list[float]:
    """The daemon's CPU time in ms, in turns: with one writer, and for one of many at first and again."""
    costs: list[list[float]] = [[], [], []]
    for writer in range(1, writers // 2, max(writers // 2 // _ASKED, 1)):
        for own, (model, asker) in zip(costs, [("one", 0), ("many", writer), ("many", writer)], strict=True):
            x, before = symbols(asker, 1)[0][(writer + len(own)) % SYMBOLS], cpu_seconds(daemon)
            client.predict(model, x, user=f"writer {asker}")
            own.append(1000 * (cpu_seconds(daemon) - before))
    return list(map(median, costs))


def main(folder: Path, writers: int) -> None:
    with Daemon(folder / "data") as daemon, Client(daemon.endpoint) as client:
        cap_memory(daemon)
        for model in ("one", "many"):
            client.create(model, "ink")
            client.learn_stream(model, lessons(STARTER))
        teach(client, "one", 0)
        before, at_first, started = newcomers_answers(client), memory(daemon), cpu_seconds(daemon)
        for writer in range(writers):
            teach(client, "many", writer)
            if (turn := writer * SYMBOLS // writers) != (writer - 1) * SYMBOLS // writers:
                teach(client, "many", SLOW_WRITER, slice(turn, turn + 1))
                print(f"{writer:,} writers, {memory(daemon):.0f} MiB", flush=True)
        teaching, first = cpu_seconds(daemon) - started, answers(client, "many", 0)
        changed = newcomers_answers(client) != before
        one, cold, warm = prediction_costs(daemon, client, writers)
        chosen = np.linspace(1, writers - 1, _FORGOTTEN).astype(int).tolist()
        *forgetting, slowest = (
            seconds(partial(client.forget, "many", user=f"writer {each}")) for each in (*chosen, SLOW_WRITER)
        )
        peak, disk = memory(daemon, "VmHWM"), disk_use(daemon)
        daemon.kill()
        daemon.start()
        cap_memory(daemon)
        loading = seconds(partial(client.describe, "many"))
        changed |= newcomers_answers(client) != before
        unlike = not answers(client, "many", 0) == first == answers(client, "one", 0)
        missing = writers - _FORGOTTEN - client.describe("many")["users"]
    wrong = sum(label != y for label, y in zip(first["labels"], symbols(0)[1], strict=True))
    report(
        [
            Figure("memory before the writers, MiB", at_first),
            Figure("memory at its peak, MiB", peak, 2048),
            Figure("data folder, MiB", disk),
            Figure("CPU time per lesson, ms", 1000 * teaching / (writers * SYMBOLS)),
            Figure("a newcomer's answers have changed", changed, 0),
            Figure("the first writer's symbols that are wrong", wrong, 0),
            Figure("the first writer's answers are unlike a lone writer's", unlike, 0),
            Figure("CPU time per prediction with one writer, ms", one),
            Figure("  with all, as a ratio", warm / one, 1.5),
            Figure("  when the writer is read from disk, as a ratio", cold / one, 1.5),
            Figure("forgetting a writer, median s", median(forgetting), 1),
            Figure("  longest s", max(forgetting), 1),
            Figure("  one whose lessons are all over the history, s", slowest, 1),
            Figure("loading the model after a kill, s", loading),
            Figure("writers too few or too many after it", abs(missing), 0),
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writers", type=int, default=50_000)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().writers)
