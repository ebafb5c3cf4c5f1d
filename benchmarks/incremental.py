"""The incremental learners beside the same algorithms elsewhere, and what they cost as they age.

    python benchmarks/incremental.py DATA_FOLDER

Exits with status 1 if a target is missed.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

# Run as a script, only this folder is on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import batch_data
from benchmarks.datasets import Pairs, drawings
from benchmarks.incremental_ageing import ageing
from benchmarks.incremental_peers import classifiers
from benchmarks.streams_data import Stream, Verdict, load, report
from benchmarks.streams_onlearn import Bench, bench

MOST_BEHIND = 2.0
SETS, ROWS = ("phishing", "segments", "bananas", "noaa", "elec2", "letter"), 6000
WEKA = {"vote": 90.1, "soybean": 93.0, "iris": 96.0}
# The extractors that no other benchmark scores.
INK_EXTRACTORS: dict[str, Any] = {
    "ink_grid": "ink_grid",
    "ink_angles": "ink_angles",
    "concat of both": {"name": "concat", "parts": ["ink_grid", "ink_angles"]},
}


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


def extractors(daemon: Bench, folder: Path) -> Iterator[Verdict]:
    """With the learner that each recommends. No peer has them, so the commonest label is the one to beat."""

    def score(name: str, extractor: Any, train: Pairs, test: Pairs) -> Verdict:
        model = daemon.create(extractor, None)
        daemon.client.learn_stream(model, train)
        answers = daemon.client.predict_stream(model, (x for x, _ in test))
        ours = 100 * float(np.mean([made["label"] == y for made, (_, y) in zip(answers, test, strict=True)]))
        floor = 100 * max(Counter(y for _, y in test).values()) / len(test)
        return Verdict(name, f"{ours:.1f}%", f"> {floor:.1f}, the commonest label", ours > floor)

    train, test = (drawings(folder, "pendigits", part) for part in ("train", "test"))
    for name, extractor in INK_EXTRACTORS.items():
        yield score(f"{name}, pendigits", extractor, train, test)
    letter = load(folder, "letter")
    pairs = [(list(row.values()), y) for row, y in zip(letter.rows, letter.ys, strict=True)]
    yield score("block_counts, letter", {"name": "block_counts", "blocks": 8}, pairs[:4000], pairs[4000:ROWS])


PARTS = {part.__name__: part for part in (peers, weka, extractors, ageing)}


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
