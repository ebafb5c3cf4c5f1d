"""The batch learners on real data, through the socket: beside scikit-learn and Weka, and as they age.

    python benchmarks/batch.py DATA_FOLDER [--part peers|optimisers|weka|rules|ageing] [--learner NAME]

Exits with status 1 if a target is missed.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from onlearn import Client
from onlearn.testing import Daemon

# Run as a script, only this folder is on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks.batch_data import Data, load
from benchmarks.measuring import memory

LABELLED = ("vote", "soybean", "iris", "phishing", "segments", "bananas", "noaa", "letter", "adult")
VALUED = ("trump_approval", "abalone")
WEKA = {"vote": 96.3, "soybean": 91.5, "iris": 96.0}
LEARNERS = ("tree", "one_r", "prism", "gradient_descent", "svm", "mlp")
POINTS, GROWTH = 2.0, 1.5
FOLDS = 5
# The ageing run: a small capacity, and stretches of four fits that end at these numbers of lessons.
CAPACITY, STRETCH, EARLY, LATE = 1000, 2000, 3250, 32_500
# Petals of 2.5 cm or longer are not setosa, and those of 1.75 cm or wider are virginica.
IRIS_BY_HAND = [
    {"weights": [[0, 0, 1, 0], [0, 0, 0, 1]], "biases": [-2.5, -1.75]},
    {"weights": [[0, 1], [1, -1]], "biases": [-1, -1]},
]

Choice = dict[str, Any]
# Makes scikit-learn's estimator, given the training matrix and whether it regresses.
Peer = Callable[[Any, bool], Any]


class Row(NamedTuple):
    learner: str
    data: str
    ours: float
    beside: str
    other: float
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {None: "", True: "met", False: "MISSED"}[self.met]
        figures = f"{self.ours:8.2f}  {self.beside:14} {self.other:8.2f}"
        return f"{self.learner:26} {self.data:16} {figures}  {verdict}"


def svc(kernel: str, c: float) -> Peer:
    return lambda x, _: SVC(kernel=kernel, C=c, gamma=1 / x.var(axis=0).sum(), coef0=1)


def network(x: Any, regresses: bool, by_momentum: bool = False) -> Any:
    options = {"solver": "lbfgs", "max_iter": 200}
    if by_momentum:
        options = {"solver": "sgd", "batch_size": len(x), "learning_rate_init": 0.1, "max_iter": 2000}
        options |= {"nesterovs_momentum": False, "n_iter_no_change": 250}
    estimator = MLPRegressor if regresses else MLPClassifier
    return estimator(hidden_layer_sizes=(32,), activation="tanh", random_state=0, **options)


class Bench:
    def __init__(self, folder: Path, daemon: Daemon, client: Client, only: str | None) -> None:
        self.data = cache(partial(load, folder))
        self.daemon, self.client, self.only = daemon, client, only

    def wants(self, learner: str) -> bool:
        return self.only in (None, learner)

    def ours(self, choice: Choice, data: Data, folds: int = FOLDS, seed: int = 0, hot: bool = False) -> float:
        """With `hot`, it gets the peer's matrix instead of the records."""
        answers, splits = [], data.splits(folds, seed)
        for training, testing in splits:
            xs: Any = data.matrix(training) if hot else np.array(data.rows)
            task: Any = "regress" if data.regresses else "classify"
            # Only the last fit is scored, so it need not make many on the way.
            self.client.create("m", "vector" if hot else "record", {**choice, "growth": 4}, task=task, seed=0)
            self.client.learn_stream("m", zip(xs[training].tolist(), data.ys[training].tolist(), strict=True))
            self.client.fit("m")
            replies = self.client.predict_stream("m", xs[testing].tolist())
            answers += [reply["value" if data.regresses else "label"] for reply in replies]
            self.client.drop("m")
        return data.figure(answers, np.concatenate([testing for _, testing in splits]))

    def theirs(self, peer: Peer, data: Data) -> float:
        answers, splits = [], data.splits(FOLDS)
        for training, testing in splits:
            x, ys = data.matrix(training), data.ys[training]
            if data.regresses:
                estimator = peer(x[training], True).fit(x[training], (ys - ys.mean()) / ys.std())
                answers += list(estimator.predict(x[testing]) * ys.std() + ys.mean())
            else:
                answers += list(peer(x[training], False).fit(x[training], ys).predict(x[testing]))
        return data.figure(answers, np.concatenate([testing for _, testing in splits]))

    def compare(self, choice: Choice, peer: Peer, sets: tuple[str, ...], hot: bool = False) -> Iterator[Row]:
        for name in sets if self.wants(choice["name"]) else ():
            ours, theirs = self.ours(choice, self.data(name), hot=hot), self.theirs(peer, self.data(name))
            title = " ".join(map(str, choice.values()))
            yield Row(title, name, ours, "scikit-learn", theirs, ours >= theirs - POINTS)

    def peers(self) -> Iterator[Row]:
        id3 = {"name": "tree", "criterion": "gain", "prune": "none"}
        yield from self.compare(
            id3, lambda *_: DecisionTreeClassifier(criterion="entropy", random_state=0), LABELLED, hot=True
        )
        yield from self.compare(
            {"name": "gradient_descent"},
            lambda _, regresses: Ridge(3) if regresses else RidgeClassifier(3),
            LABELLED + VALUED,
        )
        yield from self.compare({"name": "svm"}, svc("rbf", 3), LABELLED)
        some = "soybean", "segments", "letter"
        yield from self.compare({"name": "svm", "kernel": "linear"}, svc("linear", 3), some)
        yield from self.compare({"name": "svm", "kernel": "polynomial"}, svc("poly", 3), some)
        yield from self.compare({"name": "mlp"}, network, LABELLED + VALUED)

    def optimisers(self) -> Iterator[Row]:
        for optimizer in ("momentum", "variable_rate", "newton", "levenberg_marquardt"):
            peer = partial(network, by_momentum=optimizer in ("momentum", "variable_rate"))
            yield from self.compare({"name": "mlp", "optimizer": optimizer}, peer, ("segments", "abalone"))

    def weka(self) -> Iterator[Row]:
        for name, published in WEKA.items() if self.wants("tree") else ():
            runs = [self.ours({"name": "tree"}, self.data(name), 10, seed) for seed in range(3)]
            yield Row(
                "tree", name, float(np.mean(runs)), "Weka", published, sum(runs) / 3 >= published - POINTS
            )

    def rules(self) -> Iterator[Row]:
        """The learners that scikit-learn lacks, with their defaults."""
        for learner in filter(self.wants, ("tree", "one_r", "prism")):
            for data in map(self.data, LABELLED):
                majority = self.theirs(lambda *_: DummyClassifier(), data)
                yield Row(learner, data.name, self.ours({"name": learner}, data), "majority", majority)
        if self.wants("threshold_network"):
            iris = self.data("iris")
            self.client.create("m", "vector", {"name": "threshold_network", "layers": IRIS_BY_HAND})
            numbers = self.client.predict_many("m", [list(row.values()) for row in iris.rows])["labels"]
            self.client.drop("m")
            figure = iris.figure(np.unique(iris.ys)[numbers].tolist(), np.arange(len(numbers)))
            yield Row("threshold_network", "iris", figure, "majority", 100 / 3)

    def ageing(self) -> Iterator[Row]:
        data = self.data("adult")
        for learner in filter(self.wants, LEARNERS):
            self.client.create("m", "record", {"name": learner, "capacity": CAPACITY}, seed=0)
            marks = {}
            for start in range(0, LATE, 250):
                batch = slice(start, start + 250)
                self.client.learn_many("m", data.rows[batch], data.ys[batch].tolist())
                marks[batch.stop] = (
                    self.cpu_seconds(),
                    self.client.describe("m")["memory"],
                    memory(self.daemon),
                )
            self.client.drop("m")
            figures = []
            for end in (EARLY, LATE):
                spent = marks[end][0] - marks[end - STRETCH][0]
                largest = max(size for at, (_, size, _) in marks.items() if end - STRETCH < at <= end)
                figures.append((spent / STRETCH * 1e6, largest / 1024, marks[end][2]))
            for what, early, late in zip(("CPU µs/sample", "model KiB", "daemon MiB"), *figures, strict=True):
                yield Row(learner, what, late, "at a tenth", early, late <= GROWTH * early)

    def cpu_seconds(self) -> float:
        # Linux's clock for the CPU time of another process, which is finer than the ticks in /proc.
        return time.clock_gettime(~self.daemon.process.pid << 3 | 2)


PARTS = {
    "peers": f"accuracy, or variance explained, in percent; at most {POINTS:g} points behind",
    "optimisers": "the same for the other optimisers",
    "weka": f"ten-fold accuracy; at most {POINTS:g} points behind",
    "rules": "accuracy; no target",
    "ageing": f"after {LATE:,} lessons; at most {GROWTH:g} times the figure after {EARLY:,}",
}


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--part", "parts", type=click.Choice(list(PARTS)), multiple=True)
@click.option("--learner", type=click.Choice([*LEARNERS, "threshold_network"]))
def main(data_folder: Path, parts: tuple[str, ...], learner: str | None) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    missed = False
    with (
        tempfile.TemporaryDirectory() as scratch,
        Daemon(scratch) as daemon,
        Client(daemon.endpoint, timeout=600) as client,
    ):
        bench = Bench(data_folder, daemon, client, learner)
        for part in parts or PARTS:
            click.echo(f"\n{part}: {PARTS[part]}")
            for row in getattr(bench, part)():
                click.echo(row)
                missed |= row.met is False
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
