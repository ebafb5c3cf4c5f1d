"""10,000 small models under a memory budget that fits a tenth of them, beside a daemon with 10."""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measuring import MIB, Figure, lessons, memory, report, timed_start
from onlearn import Client
from onlearn.testing import Daemon

MANY, FEW = 10_000, 10


def use_all(daemon: Daemon, count: int, create: bool = False) -> None:
    """Teaches every model and asks it, in a random order, and checks that it has kept its lessons."""
    rng = np.random.default_rng(count)
    with Client(daemon.endpoint) as client:
        seqs = {entry["model"]: entry["seq"] for entry in client.models(limit=MANY)["models"]}
        for number in rng.permutation(count):
            name = f"customer-{number}"
            if create:
                client.create(name, "vector", "widrow_hoff")
            xs, ys = lessons(rng, 20, labels=3)
            if client.learn_many(name, xs, ys)["seq"] != seqs.get(name, 0) + 20:
                raise SystemExit(f"{name} has lost lessons")
            client.predict(name, xs[0])


def main(folder: Path) -> None:
    with Daemon(folder / "few") as few, Daemon(folder / "many") as many:
        use_all(few, FEW, create=True)
        # Again after a restart, so that compiling is not in the baseline.
        few.stop()
        few.start()
        use_all(few, FEW)
        baseline = memory(few)
        use_all(many, MANY, create=True)
        many.kill()
        many.start()
        use_all(many, MANY)
        unbounded = memory(many) - baseline

        budget = unbounded / 10
        many.args = ["--memory-budget", str(int(budget * MIB))]
        starts: dict[Daemon, list[float]] = {few: [], many: []}
        for _ in range(7):
            for daemon, times in starts.items():
                daemon.kill()
                times.append(timed_start(daemon))
        for _ in range(2):
            use_all(many, MANY)
        peak = memory(many, "VmHWM") - baseline
    report(
        [
            Figure("memory with 10 models, MiB", baseline),
            Figure("more with all 10,000 loaded, MiB", unbounded),
            Figure("budget, MiB", budget),
            Figure("more at the peak under that budget, MiB", peak),
            Figure("  as a share of the budget", peak / budget, 1),
            Figure("start with 10 models, s", median(starts[few])),
            Figure("start with 10,000 models, s", median(starts[many])),
            Figure("  ratio", median(starts[many]) / median(starts[few]), 2),
        ]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
