"""The incremental learners beside the same algorithms elsewhere, and what they cost as they age.

    python benchmarks/incremental.py DATA_FOLDER

Exits with status 1 if a target is missed.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

# Run as a script, only this folder is on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import batch_data
from benchmarks.incremental_peers import classifiers
from benchmarks.streams_data import Stream, Verdict, load, report
from benchmarks.streams_onlearn import Bench, bench

MOST_BEHIND, MOST_GROWTH = 2.0, 1.5
SETS, ROWS = ("phishing", "segments", "bananas", "noaa", "elec2", "letter"), 6000
WEKA = {"vote": 90.1, "soybean": 93.0, "iris": 96.0}
AGEING: tuple[dict[str, Any], ...] = (
    *({"name": name} for name in ("auto", "logistic", "passive_aggressive", "perceptron", "widrow_hoff")),
    *({"name": name} for name in ("naive_bayes", "bayes")),
    # Small enough to be full while it is still young.
    {"name": "hoeffding_tree", "max_leaves": 8},
)
YOUNG, TIMED = 20_000, 4096


def held_out(daemon: Bench, learner: Any, rows: list[Any], ys: list[Any], questions: list[Any]) -> list[Any]:
    model = daemon.create("record", learner)
    daemon.teach(model, rows, ys)
    return list(daemon.client.predict_many(model, questions)["labels"])


def peers(daemon: Bench, folder: Path) -> Iterator[Verdict]:
    for name in SETS:
        whole = load(folder, name)
        stream = Stream(name, whole.rows[:ROWS], whole.ys[:ROWS])
        for learner, peer, answers, holds_out in classifiers():
            start = len(stream.ys) * 2 // 3 if holds_out else 0
            asked = Stream(name, stream.rows[start:], stream.ys[start:])
            if holds_out:
                ours = asked.figure(
                    held_out(daemon, learner, stream.rows[:start], stream.ys[:start], asked.rows)
                )
            else:
                ours = daemon.run(learner, stream).figure
            theirs = asked.figure(answers(stream, start))
            target = f"≥ {theirs:.1f} − {MOST_BEHIND:g}, {peer}"
            yield Verdict(f"{learner['name']}, {name}", f"{ours:.1f}%", target, ours >= theirs - MOST_BEHIND)


def weka(daemon: Bench, folder: Path) -> Iterator[Verdict]:
    for name, theirs in WEKA.items():
        data, right = batch_data.load(folder, name), 0
        for training, testing in data.splits(10):
            rows, questions = ([data.rows[at] for at in part] for part in (training, testing))
            answers = held_out(daemon, "naive_bayes", rows, data.ys[training].tolist(), questions)
            right += int((np.array(answers) == data.ys[testing]).sum())
        ours, target = 100 * right / len(data.ys), f"≥ {theirs} − {MOST_BEHIND:g}, Weka, ten folds"
        yield Verdict(f"naive_bayes, {name}", f"{ours:.1f}%", target, ours >= theirs - MOST_BEHIND)


def ageing(daemon: Bench, folder: Path) -> Iterator[Verdict]:
    """Rows of noaa, drawn at random and jittered so that none comes twice."""
    source, random = load(folder, "noaa"), np.random.default_rng(0)
    values, drawn = (
        np.array([list(row.values()) for row in source.rows]),
        random.integers(len(source.ys), size=10 * YOUNG),
    )
    xs = values[drawn] + random.normal(size=(len(drawn), values.shape[1])) * values.std(axis=0) / 10
    ys = [source.ys[at] for at in drawn]
    for learner in AGEING:
        young, old = daemon.create("vector", learner), daemon.create("vector", learner)
        daemon.teach(young, xs[:YOUNG], ys[:YOUNG])
        daemon.teach(old, xs, ys)
        sizes = [daemon.client.describe(model)["memory"] for model in (young, old)]
        # In turns, so that both meet the same machine.
        seconds = np.zeros((5, 2))
        for turn, age in np.ndindex(seconds.shape):
            run, started = slice(turn * TIMED, (turn + 1) * TIMED), daemon.cpu_seconds()
            daemon.teach((young, old)[age], xs[run], ys[run])
            seconds[turn, age] = (daemon.cpu_seconds() - started) / TIMED
        times = seconds.min(axis=0) * 1e6
        for what, unit, (before, after) in (("memory", "kB", np.array(sizes) / 1000), ("time", "µs", times)):
            figure = f"{before:,.1f} → {after:,.1f} {unit}"
            target = f"≤ {MOST_GROWTH}× at ten times the samples"
            yield Verdict(f"{learner['name']}, {what}", figure, target, after <= MOST_GROWTH * before)


PARTS = {part.__name__: part for part in (peers, weka, ageing)}


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--part", "parts", multiple=True, type=click.Choice(list(PARTS)), help="Runs only this.")
def main(data_folder: Path, parts: tuple[str, ...]) -> None:
    verdicts: list[Verdict] = []
    with bench() as daemon:
        for part in parts or PARTS:
            click.echo(f"measuring {part}", err=True)
            verdicts += PARTS[part](daemon, data_folder)
    report(verdicts)


if __name__ == "__main__":
    main()
