"""Whole lines of handwriting, through a real daemon. All parts take about half an hour.

python -m benchmarks.lines DATA_FOLDER [scratch] [starter] [costs] [--worst PICTURE.png]
"""

import argparse
import cmath
import gzip
import json
import lzma
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.lines_costs import costs
from benchmarks.measuring import Figure, report
from onlearn import Client
from onlearn.datasets.alphabet import starter
from onlearn.protocol.texts import TextErrors
from onlearn.testing import Daemon

Strokes = list[list[list[float]]]
_POSTCODES, _PER_REQUEST = 1000, 40


class Written(NamedTuple):
    strokes: Strokes
    label: str
    writer: str


def load(path: Path) -> list[Written]:
    with lzma.open(path) if path.suffix == ".xz" else gzip.open(path) as lines:
        return [Written(row["strokes"], row["label"], row["writer"]) for row in map(json.loads, lines)]


def read(client: Client, model: str, lines: list[Written], **asking: Any) -> list[TextErrors]:
    labels = []
    for start in range(0, len(lines), _PER_REQUEST):
        xs = [line.strokes for line in lines[start : start + _PER_REQUEST]]
        labels += client.predict_many(model, xs, **asking)["labels"]
    return [TextErrors.of(label, line.label) for label, line in zip(labels, lines, strict=True)]


def rates(what: str, errors: list[TextErrors], at_most: float | None = None) -> Iterator[Figure]:
    total = TextErrors(*map(sum, zip(*errors, strict=True)))
    yield Figure(f"{what}: character errors, %", 100 * total.wrong_characters / total.characters, at_most)
    yield Figure(f"{what}: word errors, %", 100 * total.wrong_words / total.words)


def teach(client: Client, model: str, lines: list[Written]) -> None:
    client.learn_stream(model, (line[:2] for line in lines))


def own_hand(client: Client, model: str, test: list[Written]) -> Figure:
    """Each page's first three lines are taught as its user, and its other lines read."""
    before = after = 0
    for writer, group in groupby(test, key=lambda line: line.writer):
        if len(page := list(group)) > 3:
            client.learn_many(
                model, [line.strokes for line in page[:3]], [line.label for line in page[:3]], user=writer
            )
            before += sum(each.wrong_characters for each in read(client, model, page[3:]))
            after += sum(each.wrong_characters for each in read(client, model, page[3:], user=writer))
    return Figure(f"{model}: errors after three lines of one's own, as a share", after / before, 0.9)


def transformed(lines: list[Written], change: Callable[[list[complex]], list[complex]]) -> list[Written]:
    def changed(stroke: list[list[float]]) -> list[list[float]]:
        return [[point.real, point.imag] for point in change([complex(*point) for point in stroke])]

    return [line._replace(strokes=list(map(changed, line.strokes))) for line in lines]


def postcodes(digits: list[Written]) -> list[Written]:
    """Five digits of one writer at their own sizes, with their middles level and uneven gaps."""
    random, writers, codes = Random(0), sorted({digit.writer for digit in digits}), []
    for _ in range(_POSTCODES):
        writer, left, strokes = random.choice(writers), 0.0, []
        chosen = random.sample([digit for digit in digits if digit.writer == writer], 5)
        for digit in chosen:
            points = np.concatenate(digit.strokes)
            low, high = points.min(axis=0), points.max(axis=0)
            strokes += [
                (stroke - np.array([low[0] - left, (low[1] + high[1]) / 2])).tolist()
                for stroke in digit.strokes
            ]
            left += high[0] - low[0] + (high[1] - low[1]) * random.uniform(0.15, 0.45)
        codes.append(Written(strokes, "".join(digit.label for digit in chosen), writer))
    return codes


def scribbles() -> list[Strokes]:
    """Tangles, random walks, zigzags and random straight lines."""
    random, drawings = np.random.default_rng(1), []
    for _ in range(50):
        steps = np.arange(random.integers(20, 150))
        tangle = np.cumsum(np.exp(1j * np.cumsum(random.normal(0, 0.7, 3 * len(steps)))) + 0.15)
        walk = np.cumsum(random.normal(0.3, 1, len(steps)) + 1j * random.normal(0, 1, len(steps)))
        zigzag = random.uniform(0.02, 0.2) * steps + 1j * (steps % 2) * random.uniform(0.7, 1.3, len(steps))
        sticks = [
            2 * at + 3 * random.random(5) + 1j * random.random(5) for at in range(random.integers(2, 7))
        ]
        for strokes in ([tangle], [walk], [zigzag], sticks):
            drawings.append([np.column_stack([each.real, each.imag]).tolist() for each in strokes])
    return drawings


def draw_worst(client: Client, model: str, test: list[Written], path: Path) -> None:
    worst = sorted(zip(read(client, model, test), test, strict=True), key=lambda pair: pair[0], reverse=True)[
        :20
    ]
    canvas = ImageDraw.Draw(picture := Image.new("RGB", (1000, 100 * len(worst)), "white"))
    for row, (_, line) in enumerate(worst):
        scale = min([980, 75] / np.concatenate(line.strokes).max(axis=0))
        canvas.text(
            (5, 100 * row), f"{line.label}   read as   {client.predict(model, line.strokes)['label']}", "red"
        )
        for stroke in line.strokes:
            canvas.line(
                [(5 + scale * x, 100 * row + 15 + scale * y) for x, y in (stroke[0], *stroke)], "black"
            )
    picture.save(path)


def from_nothing(
    client: Client, train: list[Written], test: list[Written], worst: Path | None
) -> Iterator[Figure]:
    client.create("trained", "ink_line")
    started = time.perf_counter()
    teach(client, "trained", train)
    yield Figure("one pass: seconds", time.perf_counter() - started)
    yield from rates("one pass", read(client, "trained", test), 6.5)
    yield own_hand(client, "trained", test)
    started = time.perf_counter()
    client.fit("trained")
    yield Figure("fit: seconds", time.perf_counter() - started)
    yield from rates("then fit", read(client, "trained", test), 5.5)
    if worst:
        draw_worst(client, "trained", test, worst)


def from_starter(
    client: Client, train: list[Written], test: list[Written], digits: list[Written]
) -> Iterator[Figure]:
    client.create("starter", "ink_line")
    client.learn("starter", *starter()[:2])
    yield from rates("the starter", read(client, "starter", test), 22)
    changes: dict[str, Callable[[list[complex]], list[complex]]] = {
        "rising by 10 degrees": lambda stroke: [point * cmath.exp(-0.1745j) for point in stroke],
        "falling by 10 degrees": lambda stroke: [point * cmath.exp(0.1745j) for point in stroke],
        "every second point": lambda stroke: stroke[:-1:2] + stroke[-1:],
    }
    for what, change in changes.items():
        yield next(rates(f"the starter, {what}", read(client, "starter", transformed(test, change))))
    wrong = [
        each.wrong_characters > 0 for each in read(client, "starter", postcodes(digits), pattern=r"\d{5}")
    ]
    yield Figure("the starter: postcodes read wrongly, %", 100 * sum(wrong) / len(wrong), 12)
    for what, drawings in (("lines", [line.strokes for line in test[::8]]), ("scribbles", scribbles())):
        flags = [client.predict("starter", drawing)["unfamiliar"] for drawing in drawings]
        yield Figure(f"the starter: {what} that are unfamiliar, %", 100 * sum(flags) / len(flags))
    yield own_hand(client, "starter", test)
    for start, stop, at_most in ((0, 10, None), (10, 300, 14)):
        teach(client, "starter", train[start:stop])
        yield from rates(f"the starter and {stop} lines", read(client, "starter", test), at_most)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["starter", "costs", "scratch"])
    parser.add_argument("--worst", type=Path, help="where to draw the lines that it reads worst after fit")
    arguments = parser.parse_args()
    train, test = (load(arguments.data / "ink" / f"lines.{part}.jsonl.xz") for part in ("train", "test"))
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(folder) as daemon,
        Client(daemon.endpoint, timeout=3600) as client,
    ):
        parts: dict[str, Callable[[], Iterator[Figure]]] = {
            "scratch": lambda: from_nothing(client, train, test, arguments.worst),
            "starter": lambda: from_starter(
                client, train, test, load(arguments.data / "ink/pendigits.test.jsonl.gz")
            ),
            "costs": lambda: costs(client, [line[:2] for line in test]),
        }
        figures = []
        for figure in (figure for part in arguments.parts for figure in parts[part]()):
            print(f"... {figure.what} {figure.value:.3f}", flush=True)
            figures.append(figure)
    report(figures)


if __name__ == "__main__":
    main()
