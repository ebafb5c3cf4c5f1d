"""What only the report shows. Each trains models of its own, so that asking for it changes no score."""

from typing import Any, NamedTuple

import numpy as np

from onlearn.evaluate.dataset import Dataset, Floats, Indices
from onlearn.evaluate.methods import NewTrial, Split, in_passes
from onlearn.evaluate.outcome import Outcome, mean
from onlearn.evaluate.trial import MODEL, Trial
from onlearn.io.spool import Passes

ROUNDS = 10
_MOST_TESTED, _MOST_TRAINED = 1000, 2000
_CHECKPOINTS, _POINTS = 10, 120
GRID = 96


class Curve(NamedTuple):
    """The mean loss against the number of samples."""

    samples: Floats
    losses: Floats


class ErrorParts(NamedTuple):
    # With the noise, which cannot be told from it.
    bias: float
    variance: float


class Plane(NamedTuple):
    """The part of the plane that is drawn."""

    low: Floats
    high: Floats


def running_curve(outcomes: list[Outcome]) -> Curve:
    """A moving average over a twentieth of the stream."""
    losses = np.concatenate([outcome.losses for outcome in outcomes])
    window = min(max(len(losses) // 20, 20), len(losses))
    ends = np.unique(np.linspace(max(window // 4, 1), len(losses), _POINTS).astype(np.int64))
    means = [mean(losses[max(end - window, 0) : end]) for end in ends]
    return Curve(ends.astype(np.float64), np.array(means, np.float64))


def tested_curve(new_trial: NewTrial, dataset: Dataset, split: Split, passes: Passes) -> Curve:
    """Tests on the same samples as the training goes on."""
    test = _some(split.test, _MOST_TESTED, np.random.default_rng(passes.seed))
    order = np.concatenate(in_passes(passes, split.train))
    ends = np.unique(np.ceil(np.linspace(0, 1, _CHECKPOINTS + 1)[1:] ** 2 * len(order)).astype(np.int64))
    losses = []
    with new_trial() as trial:
        for lessons in np.split(order, ends[:-1]):
            trial.learn(lessons)
            trial.fit()
            losses.append(mean(trial.predict(test, Outcome(dataset, test), scores=False).losses))
    return Curve(ends.astype(np.float64), np.array(losses, np.float64))


def trained_per_round(split: Split) -> int:
    return min(max(len(split.train) // 2, 1), _MOST_TRAINED)


def bias_and_variance(new_trial: NewTrial, dataset: Dataset, split: Split, passes: Passes) -> ErrorParts:
    """Trains on random halves, and splits the error by how far those models disagree with each other."""
    random = np.random.default_rng(passes.seed)
    test = _some(split.test, _MOST_TESTED, random)
    answers = []
    for _ in range(ROUNDS):
        train = _some(split.train, trained_per_round(split), random)
        with new_trial() as trial:
            trial.learn(np.concatenate(in_passes(passes, train)))
            trial.fit()
            answers.append(trial.predict(test, Outcome(dataset, test), scores=False).predicted)
    return split_error(np.array(answers), dataset.ys[test], dataset.regresses)


def split_error(answers: Floats, truth: Floats, regresses: bool) -> ErrorParts:
    """The parts add up to the mean squared error, or to the error rate (Kohavi and Wolpert, 1996)."""
    if regresses:
        error, variance = ((answers - truth) ** 2).mean(), answers.var(axis=0, ddof=1).mean()
    else:
        disagreements = (answers[:, None] != answers[None]).sum(axis=(0, 1)).mean()
        error, variance = (answers != truth).mean(), disagreements / (len(answers) * (len(answers) - 1)) / 2
    variance = min(variance, error)
    return ErrorParts(float(error - variance), float(variance))


def plane_of(dataset: Dataset) -> Plane | None:
    """None unless the samples are points. A few far ones may lie outside."""
    points = dataset.points
    if points is None or not len(points := points[(np.abs(points) < 1e150).all(axis=1)]):
        return None
    low, high = (
        np.quantile(points, 0.002, axis=0, method="lower"),
        np.quantile(points, 0.998, axis=0, method="higher"),
    )
    margin = np.where(high > low, (high - low) * 0.06, np.abs(high) * 0.1 + 1)
    return Plane(low - margin, high + margin)


def regions(trial: Trial, dataset: Dataset, plane: Plane) -> Floats:
    """The answer in the middle of each cell of a grid, whose first row is the top one."""
    steps = (np.arange(GRID) + 0.5) / GRID
    across, up = (low + steps * (high - low) for low, high in zip(*plane, strict=True))
    xs: list[Any] = [[x, y] for y in up[::-1].tolist() for x in across.tolist()]
    if dataset.axes:
        xs = [dict(zip(dataset.axes, point, strict=True)) for point in xs]
    reply = trial.client.predict_many(MODEL, xs)
    answers = (
        reply["values"] if dataset.regresses else [dataset.numbers.get(label) for label in reply["labels"]]
    )
    return np.array(answers, np.float64).reshape(GRID, GRID)


def _some(indices: Indices, most: int, random: np.random.Generator) -> Indices:
    return np.sort(random.permutation(indices)[:most])
