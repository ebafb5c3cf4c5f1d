"""How well probabilities rank a label's samples above the rest."""

from dataclasses import dataclass

import numpy as np

from onlearn.evaluate.dataset import Floats

_GRID = np.linspace(0, 1, 401)


@dataclass(frozen=True)
class Ranking:
    """How many right and wrong claims are made as the threshold falls, from none to all."""

    right: Floats
    wrong: Floats

    @property
    def roc(self) -> tuple[Floats, Floats]:
        return self.wrong / self.wrong[-1], self.right / self.right[-1]

    @property
    def recall_and_precision(self) -> tuple[Floats, Floats]:
        return self.right[1:] / self.right[-1], self.right[1:] / (self.right + self.wrong)[1:]

    @property
    def auc(self) -> float:
        false, true = self.roc
        return float(np.trapezoid(true, false))

    @property
    def average_precision(self) -> float:
        recall, precision = self.recall_and_precision
        return float(np.diff(recall, prepend=0) @ precision)


@dataclass(frozen=True)
class MeanRanking:
    """Every label counts alike. Pooled, a learner would get credit for knowing which labels are common."""

    rankings: list[Ranking]

    @property
    def roc(self) -> tuple[Floats, Floats]:
        heights = np.mean([np.interp(_GRID, *each.roc) for each in self.rankings], axis=0)
        return np.append(0, _GRID), np.append(0, heights)

    @property
    def recall_and_precision(self) -> tuple[Floats, Floats]:
        curves = (each.recall_and_precision for each in self.rankings)
        heights = [precision[recall.searchsorted(_GRID[1:])] for recall, precision in curves]
        return _GRID[1:], np.mean(heights, axis=0)

    @property
    def auc(self) -> float:
        return float(np.mean([each.auc for each in self.rankings]))

    @property
    def average_precision(self) -> float:
        return float(np.mean([each.average_precision for each in self.rankings]))
