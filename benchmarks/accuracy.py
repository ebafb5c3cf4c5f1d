"""Accuracy and calibration on real data: through the socket, with default settings, in one pass.

    python benchmarks/accuracy.py DATA_FOLDER

Exits with status 1 if a target is missed.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import numpy as np
from rich.console import Console
from rich.table import Table

from onlearn import Client
from onlearn.testing import Daemon

# Run as a script, only this folder is on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks.datasets import Pairs, drawings, messages, numeric_records

DENSE_LEARNERS = ("widrow_hoff", "perceptron", "backprop")
PENDIGITS_TARGET = 0.975
SPAMASSASSIN_TARGET = 0.97
CALIBRATION_TARGET = 0.05
BINS = 10
BATCH = 500


@dataclass(frozen=True)
class Figures:
    accuracy: float
    calibration_error: float


@dataclass(frozen=True)
class Result:
    data: str
    learner: str
    figures: Figures
    target: str
    accurate_enough: bool

    @property
    def met(self) -> bool:
        return self.accurate_enough and self.figures.calibration_error < CALIBRATION_TARGET


def measure(predictions: list[dict[str, Any]], pairs: Pairs) -> Figures:
    """The calibration error is the gap between the top label's probability and how often it is right."""
    right = np.array([made["label"] == y for made, (_, y) in zip(predictions, pairs, strict=True)], float)
    confidence = np.array([made["scores"][0][1] if made["scores"] else 0.0 for made in predictions])
    bins = np.minimum(confidence * BINS, BINS - 1).astype(np.int64)
    gaps = np.bincount(bins, weights=right - confidence)
    return Figures(float(right.mean()), float(np.abs(gaps).sum() / len(right)))


def predict_then_learn(client: Client, extractor: str, learner: str, pairs: Pairs) -> Figures:
    model = f"{extractor}-{learner}"
    client.create(model, extractor, learner)
    predictions = []
    # Within a batch too, each sample is predicted just before it is learned.
    for start in range(0, len(pairs), BATCH):
        xs, ys = zip(*pairs[start : start + BATCH], strict=True)
        reply = client.learn_many(model, xs, ys, top=1)
        for label, scores in zip(reply["labels"], reply["scores"], strict=True):
            predictions.append({"label": label, "scores": scores})
    return measure(predictions, pairs)


def pendigits(client: Client, folder: Path) -> Iterator[Result]:
    train, test = drawings(folder, "pendigits", "train"), drawings(folder, "pendigits", "test")
    for learner in DENSE_LEARNERS:
        model = f"ink-{learner}"
        client.create(model, "ink", learner)
        client.learn_stream(model, train)
        figures = measure(list(client.predict_stream(model, (x for x, _ in test), top=1)), test)
        target = f"≥ {PENDIGITS_TARGET:.2%}"
        yield Result("pendigits", learner, figures, target, figures.accuracy >= PENDIGITS_TARGET)


def spamassassin(client: Client, folder: Path) -> Iterator[Result]:
    pairs = messages(folder, "spamassassin", "index-shuffled")
    figures = predict_then_learn(client, "mail", "naive_bayes", pairs)
    target = f"≥ {SPAMASSASSIN_TARGET:.2%}"
    yield Result("spamassassin", "naive_bayes", figures, target, figures.accuracy >= SPAMASSASSIN_TARGET)


def elec2(client: Client, folder: Path) -> Iterator[Result]:
    pairs = numeric_records(folder, "elec2")
    repeating = sum(last == y for (_, last), (_, y) in pairwise(pairs)) / len(pairs)
    runs = {
        name: predict_then_learn(client, "record", name, pairs) for name in (*DENSE_LEARNERS, "naive_bayes")
    }
    best = max(runs, key=lambda name: runs[name].accuracy)
    for learner, figures in runs.items():
        if learner == best:
            yield Result("elec2", learner, figures, f"> {repeating:.2%}", figures.accuracy > repeating)
        else:
            yield Result("elec2", learner, figures, "", True)


def as_table(results: list[Result]) -> Table:
    table = Table("data", "learner", "accuracy", "target", "ECE", "target", "", box=None)
    for result in results:
        table.add_row(
            result.data,
            result.learner,
            f"{result.figures.accuracy:.2%}",
            result.target,
            f"{result.figures.calibration_error:.3f}",
            f"< {CALIBRATION_TARGET}",
            "met" if result.met else "[red]MISSED",
        )
    return table


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data_folder: Path) -> None:
    results: list[Result] = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        Daemon(scratch) as daemon,
        Client(daemon.endpoint) as client,
    ):
        for benchmark in (pendigits, spamassassin, elec2):
            click.echo(f"measuring {benchmark.__name__}", err=True)
            results += benchmark(client, data_folder)
    Console().print(as_table(results))
    sys.exit(0 if all(result.met for result in results) else 1)


if __name__ == "__main__":
    main()
