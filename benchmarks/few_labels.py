"""What the default classifiers make of few labels: with observed samples, from the queue, and how honestly.

python -m benchmarks.few_labels DATA [--parts spreading queue honesty sentence] [--meanings FILE]
"""

import argparse
import csv
import gzip
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks.datasets import Pairs, numeric_records
from benchmarks.streams_data import Verdict, report
from onlearn import Client, Sample
from onlearn.testing import Daemon
from onlearn_plugins.sentence.extractor import Sentence

TABLES = ("segments", "letter", "outdoor", "bananas")
PARTS = ("spreading", "queue", "honesty", "sentence")
PER_CLASS, BUDGET, ROUND, EARLY, OBSERVED, MOST_ROWS = 5, 200, 20, 40, 2000, 8000


class Problem(NamedTuple):
    extractor: str
    pool: Pairs
    test: Pairs


@cache
def problem(data: Path, name: str) -> Problem:
    if name == "banking77":
        parts = []
        for part in ("train", "test"):
            with gzip.open(data / "tickets" / f"{name}.{part}.csv.gz", "rt", newline="") as file:
                parts.append([(row["text"], row["label"]) for row in csv.DictReader(file)])
        return Problem("text", *parts)
    pairs = shuffled([(list(x.values()), y) for x, y in numeric_records(data, name)], 0)[:MOST_ROWS]
    return Problem("vector", pairs[len(pairs) // 4 :], pairs[: len(pairs) // 4])


def with_meanings(texts: Problem, saved: Path | None) -> Problem:
    """The texts as `sentence` stores them, so that the network runs once for all the models."""
    if saved and saved.exists():
        return Problem("sentence", *json.loads(saved.read_text()))
    extractor = Sentence(Sentence.Settings(**Sentence.pin(msgspec.to_builtins(Sentence.Settings()))))
    parts = [[(extractor.reduce(x), y) for x, y in part] for part in (texts.pool, texts.test)]
    if saved:
        saved.write_text(json.dumps(parts))
    return Problem("sentence", *parts)


def shuffled(pairs: Pairs, seed: int) -> Pairs:
    return [pairs[at] for at in np.random.default_rng(seed).permutation(len(pairs))]


def taught(client: Client, extractor: str, lessons: Pairs) -> None:
    if client.models()["models"]:
        client.drop("m")
    client.create("m", extractor)
    client.learn_stream("m", lessons)


def tested(client: Client, test: Pairs) -> tuple[float, float]:
    """In percent: how often the best label is right, and its mean probability."""
    answers = client.predict_stream("m", [x for x, _ in test], top=1)
    facts = [(each["label"] == y, each["scores"][0][1]) for each, (_, y) in zip(answers, test, strict=True)]
    right, sure = 100 * np.mean(facts, axis=0)
    return right, sure


def few_labels(client: Client, name: str, given: Problem, seeds: int) -> tuple[float, float]:
    """The accuracy with five labels a class, and after observing the rest too."""
    runs = []
    for seed in range(seeds):
        lessons, rest, counts = Pairs(), [], dict[str, int]()
        for x, y in shuffled(given.pool, seed):
            counts[y] = counts.get(y, 0) + 1
            lessons.append((x, y)) if counts[y] <= PER_CLASS else rest.append(x)
        taught(client, given.extractor, shuffled(lessons, seed))
        before, _ = tested(client, given.test)
        client.observe_stream("m", rest)
        runs.append([before, *tested(client, given.test)])
    before, after, sure = np.mean(runs, axis=0).tolist()
    error = np.std(runs, axis=0, ddof=1)[1] / seeds**0.5
    observing = f"{after:.1f} ± {error:.1f} after observing, at {sure:.1f} sure"
    print(f"{name}: {before:.1f} from labels alone, {observing}", flush=True)
    return before, after


def spreading(client: Client, data: Path) -> Iterator[Verdict]:
    gains = [
        after - before
        for name in TABLES
        for before, after in [few_labels(client, name, problem(data, name), 10)]
    ]
    yield Verdict("mean gain", f"{np.mean(gains):.2f}", "3", float(np.mean(gains)) >= 3)
    yield Verdict("least gain", f"{min(gains):.1f}", "-1.5", min(gains) >= -1.5)
    _, accuracy = few_labels(client, "banking77, text", problem(data, "banking77"), 2)
    yield Verdict("banking77, text", f"{accuracy:.1f}", "65", accuracy >= 65)


def sentence(client: Client, given: Problem) -> Iterator[Verdict]:
    _, accuracy = few_labels(client, "banking77, sentence", given, 10)
    yield Verdict("banking77, sentence", f"{accuracy:.2f}", "83", accuracy >= 83)
    taught(client, given.extractor, given.pool)
    accuracy, _ = tested(client, given.test)
    yield Verdict("banking77, sentence, all labels", f"{accuracy:.1f}", "91", accuracy >= 91)
    yield from honest(client, "banking77, sentence", given)


def queue(client: Client, data: Path) -> Iterator[Verdict]:
    """The pool is held, and labelled twenty at a time from the head of the queue."""
    for name in ("banking77", "letter", "segments"):
        given, runs = problem(data, name), []
        for seed in range(3):
            pool = shuffled(given.pool, seed)
            taught(client, given.extractor, pool[:BUDGET])
            by_chance, _ = tested(client, given.test)
            taught(client, given.extractor, [])
            list(client.predict_stream("m", (Sample(x, id=str(at)) for at, (x, _) in enumerate(pool))))
            for _ in range(BUDGET // ROUND):
                ids = [each["id"] for each in client.held("m", limit=ROUND)["samples"]]
                client.feedback_many("m", ids, [pool[int(id)][1] for id in ids])
            runs.append([tested(client, given.test)[0], by_chance])
        chosen, by_chance = np.mean(runs, axis=0).tolist()
        yield Verdict(f"{name}, by the queue", f"{chosen:.1f}", f"over {by_chance:.1f}", chosen > by_chance)


def honest(client: Client, name: str, given: Problem) -> Iterator[Verdict]:
    runs = []
    for seed in range(5):
        pool = shuffled(given.pool, seed)
        taught(client, given.extractor, pool[:EARLY])
        before = tested(client, given.test[:1000])
        client.observe_stream("m", [x for x, _ in pool[EARLY:][:OBSERVED]])
        runs.append([before, tested(client, given.test[:1000])])
    for stage, (right, sure) in zip(("", ", observed"), np.mean(runs, axis=0).tolist(), strict=True):
        figures = f"{right:.1f} right, {sure:.1f} sure"
        yield Verdict(f"{name}, {EARLY} labels{stage}", figures, "within 10", abs(sure - right) <= 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--meanings", type=Path, help="Keeps the network's output here, for the next run.")
    arguments = parser.parse_args()
    data, verdicts = arguments.data, list[Verdict]()
    with (
        TemporaryDirectory() as folder,
        Daemon(folder) as daemon,
        Client(daemon.endpoint, timeout=300) as client,
    ):
        if "spreading" in arguments.parts:
            verdicts += spreading(client, data)
        if "queue" in arguments.parts:
            verdicts += queue(client, data)
        if "honesty" in arguments.parts:
            for name in (*TABLES, "banking77"):
                verdicts += honest(client, name, problem(data, name))
        if "sentence" in arguments.parts:
            verdicts += sentence(client, with_meanings(problem(data, "banking77"), arguments.meanings))
    report(verdicts)


if __name__ == "__main__":
    main()
