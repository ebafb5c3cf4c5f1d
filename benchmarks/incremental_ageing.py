"""What a learner costs at ten times the samples. batch.py and ensembles.py measure the other families."""

from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import drawings, messages
from benchmarks.streams_data import Verdict, load
from benchmarks.streams_onlearn import Bench

MOST_GROWTH = 1.5
# Each turn times a twentieth of the young model's lessons, so that it is still young after them all.
_TURNS, _PARTS = 7, 20

Lessons = tuple[Any, list[Any]]


def _weather(folder: Path, count: int) -> Lessons:
    """Rows of noaa, drawn at random and jittered so that none comes twice."""
    source, random = load(folder, "noaa"), np.random.default_rng(0)
    values = np.array([list(row.values()) for row in source.rows])
    drawn = random.integers(len(values), size=count)
    xs = values[drawn] + random.normal(size=(count, values.shape[1])) * values.std(axis=0) / 10
    # As 0 and 1, which `threshold_network` takes too.
    return xs, [int(source.ys[at] == source.ys[0]) for at in drawn]


def _texts(folder: Path, count: int) -> Lessons:
    """Each message has a new word and one in twenty the wrong label, so there is always more to learn."""
    random = Random(0)
    drawn = random.choices(messages(folder, "sms", "index"), k=count)
    xs = [f"{x.decode(errors='replace')} word{at}" for at, (x, _) in enumerate(drawn)]
    return xs, ["spam" if (y == "spam") != (random.random() < 0.05) else "ham" for _, y in drawn]


def _digits(folder: Path, count: int) -> Lessons:
    random, xs = Random(0), []
    drawn = random.choices(drawings(folder, "pendigits", "train"), k=count)
    for strokes, _ in drawn:
        slant = random.gauss(0, 0.1)
        xs.append([[[across + slant * down, down] for across, down in stroke] for stroke in strokes])
    return xs, [y for _, y in drawn]


class Course(NamedTuple):
    extractor: str
    lessons: Callable[[Path, int], Lessons]
    young: int
    # Capacities are small enough to be reached while the model is young.
    learners: list[dict[str, Any]]


_UNBOUNDED = (
    "logistic",
    "passive_aggressive",
    "perceptron",
    "widrow_hoff",
    "backprop",
    "naive_bayes",
    "bayes",
)
_ROW_LEARNERS: list[dict[str, Any]] = [
    *({"name": name} for name in ("auto", *_UNBOUNDED)),
    {"name": "hoeffding_tree", "max_leaves": 8},
    {"name": "threshold_network", "layers": [{"weights": [[1] * 8], "biases": [0]}]},
]
COURSES = (
    Course("vector", _weather, 20_000, _ROW_LEARNERS),
    Course("text", _texts, 4000, [{"name": "spam", "rehearsed": 100}, {"name": "graham", "table_bits": 12}]),
    Course("ink", _digits, 2000, [{"name": "nearest_hull", "capacity": 1000}]),
)


def ageing(daemon: Bench, folder: Path) -> Iterator[Verdict]:
    for extractor, lessons, young, learners in COURSES:
        ages, timed = (young, 10 * young), young // _PARTS
        xs, ys = lessons(folder, ages[1] + _TURNS * timed)
        for learner in learners:
            models = [daemon.create(extractor, learner) for _ in ages]
            for model, age in zip(models, ages, strict=True):
                daemon.teach(model, xs[:age], ys[:age])
            sizes = np.array([daemon.client.describe(model)["memory"] for model in models]) / 1000
            # In turns, so that both meet the same machine, and on samples that neither has seen.
            seconds = np.zeros((_TURNS, len(models)))
            for turn, which in np.ndindex(seconds.shape):
                run = slice(ages[1] + turn * timed, ages[1] + (turn + 1) * timed)
                started = daemon.cpu_seconds()
                daemon.teach(models[which], xs[run], ys[run])
                seconds[turn, which] = daemon.cpu_seconds() - started
            times = np.median(seconds, axis=0) / timed * 1e6
            for what, unit, (before, after) in (("memory", "kB", sizes), ("time", "µs", times)):
                figure = f"{before:,.1f} → {after:,.1f} {unit}"
                target = f"≤ {MOST_GROWTH}× at ten times the samples"
                yield Verdict(f"{learner['name']}, {what}", figure, target, after <= MOST_GROWTH * before)
