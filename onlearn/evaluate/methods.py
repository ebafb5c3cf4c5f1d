"""The ways to evaluate: which samples a learner is scored on, and what it has learned by then."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from onlearn._text import counted, option
from onlearn.evaluate.dataset import Dataset, Floats, Indices
from onlearn.evaluate.experiment import Experiment
from onlearn.evaluate.outcome import Outcome
from onlearn.evaluate.texts import new_outcome
from onlearn.evaluate.trial import Trial
from onlearn.io.spool import Passes
from onlearn.protocol.errors import Invalid

NewTrial = Callable[[], Trial]
# Is shown the last model before it is dropped.
Look = Callable[[Trial], None]


class Split(NamedTuple):
    train: Indices
    test: Indices


class Method(Protocol):
    summary: str
    # How many samples `run` sends.
    work: int

    def run(self, new_trial: NewTrial, look: Look) -> list[Outcome]:
        """The last outcome is the score. Any earlier ones are of earlier epochs."""

    def baselines(self) -> tuple[list[Outcome], list[Outcome]]:
        """Like `run`, for the commonest label or the mean, and for the latest label."""


def choose(experiment: Experiment, dataset: Dataset, training: int) -> Method:
    """The first `training` samples are for training, and any others from `test`."""
    passes, count = experiment.passes, len(dataset)
    if experiment.labels and (dataset.regresses or dataset.transcribes):
        raise Invalid(f"{option('labels')} is for a classifier; leave it out")
    if experiment.test is not None:
        split = Split(np.arange(training), np.arange(training, count))
        summary = f"Trained on {counted(training, 'sample')} and tested on {count - training:,} others"
        return SetAside(dataset, passes, [split], summary)
    if experiment.folds:
        if experiment.folds > count:
            raise Invalid(
                f"{counted(count, 'sample')} cannot make {experiment.folds} folds; lower {option('folds')}"
            )
        folds = np.empty(count, np.int64)
        folds[_by_label(dataset, passes.seed)] = np.arange(count) % experiment.folds
        splits = [_split(folds == fold) for fold in range(experiment.folds)]
        summary = f"Stratified {experiment.folds}-fold cross-validation on {counted(count, 'sample')}"
        return SetAside(dataset, passes, splits, summary)
    if experiment.holdout:
        train, test = split = hold_out(dataset, experiment.holdout, passes.seed)
        summary = (
            f"Trained on {counted(len(train), 'sample')} and tested on a stratified {len(test):,} others"
        )
        return SetAside(dataset, passes, [split], summary)
    return PredictThenLearn(dataset, passes, experiment.delay or 0)


def hold_out(dataset: Dataset, share: float, seed: int) -> Split:
    tested = np.empty(len(dataset), bool)
    tested[_by_label(dataset, seed)] = np.diff(np.floor(np.arange(len(dataset) + 1) * share + 0.5)) > 0
    return _split(tested)


def _by_label(dataset: Dataset, seed: int) -> Indices:
    """A random order, but with equal labels together, so that dealing it out is stratified."""
    return np.lexsort((np.random.default_rng(seed).random(len(dataset)), dataset.ys))


def _split(tested: Any) -> Split:
    return Split(np.flatnonzero(~tested), np.flatnonzero(tested))


def in_passes(passes: Passes, indices: Indices) -> list[Indices]:
    return [np.array(order, np.int64) for order in passes.orders(indices.tolist())]


def _passes_in_words(passes: Passes) -> str:
    return (", shuffled" if passes.shuffle else "") + (
        f", in {passes.epochs} epochs" if passes.epochs > 1 else ""
    )


class PredictThenLearn:
    def __init__(self, dataset: Dataset, passes: Passes, delay: int) -> None:
        if delay >= len(dataset) * passes.epochs:
            raise Invalid(
                f"no label would arrive among {counted(len(dataset), 'sample')}; lower {option('delay')}"
            )
        self._dataset, self._delay = dataset, delay
        self._orders = in_passes(passes, np.arange(len(dataset)))
        self.work = len(dataset) * passes.epochs
        late = f" {counted(delay, 'sample')} later" if delay else ""
        self.summary = f"{counted(len(dataset), 'sample')}, each predicted and then learned{late}"
        self.summary += f"{_passes_in_words(passes)}."
        if passes.epochs > 1:
            self.summary += (
                f" The figures are of the last, so of samples seen before; {option('folds')} tests on others."
            )

    def run(self, new_trial: NewTrial, look: Look) -> list[Outcome]:
        outcomes = [new_outcome(self._dataset, order) for order in self._orders]
        with new_trial() as trial:
            if self._delay:
                trial.learn_late(np.concatenate(self._orders), self._delay, outcomes)
            else:
                for order, outcome in zip(self._orders, outcomes, strict=True):
                    trial.learn(order, outcome)
            look(trial)
        return outcomes

    def baselines(self) -> tuple[list[Outcome], list[Outcome]]:
        ys = self._dataset.ys[np.concatenate(self._orders)]
        usual = ys.cumsum() / np.arange(1, len(ys) + 1) if self._dataset.regresses else _commonest_so_far(ys)
        return self._answering_late(usual), self._answering_late(ys)

    def _answering_late(self, known: Floats) -> list[Outcome]:
        guesses = np.append(np.full(self._delay + 1, np.nan), known)[: len(known)]
        outcomes = [new_outcome(self._dataset, order) for order in self._orders]
        for outcome, own in zip(outcomes, np.split(guesses, len(outcomes)), strict=True):
            outcome.add_guesses(own)
        return outcomes


def _commonest_so_far(ys: Floats) -> Floats:
    counts: Counter[float] = Counter()
    leaders, leader = [], ys[0]
    for y in ys.tolist():
        counts[y] += 1
        leader = y if counts[y] > counts[leader] else leader
        leaders.append(leader)
    return np.array(leaders)


class SetAside:
    """Hold-out and cross-validation. The predictions for all the splits are scored together."""

    def __init__(self, dataset: Dataset, passes: Passes, splits: list[Split], summary: str) -> None:
        if not all(len(train) and len(test) for train, test in splits):
            raise Invalid("that leaves no sample to train on or none to test on; give more, or another share")
        self._dataset, self._passes, self.splits = dataset, passes, splits
        self._tested = np.concatenate([split.test for split in splits])
        self.work = sum(len(train) * passes.epochs + len(test) for train, test in splits)
        self.summary = f"{summary}{_passes_in_words(passes)}."

    def run(self, new_trial: NewTrial, look: Look) -> list[Outcome]:
        outcome = new_outcome(self._dataset, self._tested)
        for split in self.splits:
            with new_trial() as trial:
                trial.train(np.concatenate(in_passes(self._passes, split.train)))
                trial.fit()
                trial.predict(split.test, outcome)
                if split is self.splits[-1]:
                    look(trial)
        return [outcome]

    def baselines(self) -> tuple[list[Outcome], list[Outcome]]:
        usual, latest = new_outcome(self._dataset, self._tested), new_outcome(self._dataset, self._tested)
        ys = self._dataset.ys
        for train, test in self.splits:
            guess = (
                ys[train].mean() if self._dataset.regresses else np.bincount(ys[train].astype(int)).argmax()
            )
            usual.add_guesses(np.full(len(test), guess))
            # The nearest training sample above it in the file.
            before = train.searchsorted(test) - 1
            latest.add_guesses(np.where(before < 0, np.nan, ys[train[before]]))
        return [usual], [latest]
