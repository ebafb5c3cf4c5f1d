"""Evaluates the tasks `anomaly` and `cluster`. The model never sees the labels, which only score it."""

import numpy as np

from onlearn._text import counted, option
from onlearn.client.session import Reply
from onlearn.evaluate.dataset import Dataset, Floats, Indices
from onlearn.evaluate.experiment import Experiment
from onlearn.evaluate.methods import Look, NewTrial, in_passes
from onlearn.evaluate.outcome import Outcome
from onlearn.protocol.errors import Invalid

_NOT_FOR_THEM = ("delay", "holdout", "folds", "test", "labels", "recall", "precision", "report")


class AnomalyOutcome(Outcome):
    def add(self, replies: list[Reply]) -> None:
        assert self.positive is not None
        values = [np.nan if each["value"] is None else each["value"] for each in replies]
        self.confidence[self._filled : self._filled + len(replies)] = values
        self.add_guesses([self.positive if each["anomalous"] else 1 - self.positive for each in replies])

    def figures(self) -> dict[str, float | None]:
        answered, is_anomaly = ~np.isnan(self.confidence), self.truth == self.positive
        normal, strange = (
            np.sort(self.confidence[answered & ~is_anomaly]),
            self.confidence[answered & is_anomaly],
        )
        ranks = (normal.searchsorted(strange) + normal.searchsorted(strange, "right")) / 2
        flagged = self.predicted[answered & ~is_anomaly] == self.positive
        auc = float(ranks.mean() / len(normal)) if len(normal) and len(strange) else None
        return {**self._finding(), "auc": auc, "false_alarms": float(flagged.mean()) if len(normal) else None}


class ClusterOutcome(Outcome):
    def add(self, replies: list[Reply]) -> None:
        self.add_guesses([-1 if each["label"] is None else each["label"] for each in replies])

    def figures(self) -> dict[str, float | None]:
        """The adjusted Rand index is that of Hubert and Arabie (1985)."""
        together, true, found = map(_pairs, (self.truth + 1j * self.predicted, self.truth, self.predicted))
        by_chance = true * found / _pairs(0 * self.truth)
        room = (true + found) / 2 - by_chance
        clusters = len(np.unique(self.predicted))
        return {"adjusted_rand": (together - by_chance) / room if room else 1.0, "clusters": clusters}


def _pairs(values: Floats) -> float:
    """How many pairs have the same value."""
    counts = np.unique(values, return_counts=True)[1].astype(float)
    return float((counts * (counts - 1)).sum() / 2)


class ObserveAll:
    def __init__(self, experiment: Experiment, dataset: Dataset) -> None:
        for name in _NOT_FOR_THEM:
            if getattr(experiment, name):
                raise Invalid(f"{option(name)} is not for the task {experiment.task}; leave it out")
        self._dataset, self._clusters = dataset, experiment.task == "cluster"
        if not self._clusters and set(dataset.labels) != {0, 1}:
            raise Invalid("the labels must be true or 1 for an anomaly, and false or 0 for the other samples")
        self._orders: list[Indices] = in_passes(experiment.passes, np.arange(len(dataset)))
        self.work = len(dataset) * (len(self._orders) + self._clusters)
        how = "all observed and then assigned" if self._clusters else "each scored and then observed"
        self.summary = f"{counted(len(dataset), 'sample')}, {how}. The labels only score the answers."

    def run(self, new_trial: NewTrial, look: Look) -> list[Outcome]:
        with new_trial() as trial:
            for order in self._orders:
                outcome = (ClusterOutcome if self._clusters else AnomalyOutcome)(self._dataset, order)
                trial.observe(order, None if self._clusters else outcome)
            if self._clusters:
                trial.fit()
                trial.predict(order, outcome, scores=False)
            look(trial)
        return [outcome]

    def baselines(self) -> tuple[list[Outcome], list[Outcome]]:
        """Chance is in the figures themselves: 0.5 for the area, and 0 for the index."""
        return [], []
