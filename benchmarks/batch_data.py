"""The sets of the batch benchmark: records for onlearn, and the same as a matrix for scikit-learn."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks import streams_data

TABLES = ("vote", "soybean", "iris")
# Larger sets are cut to one split, with no more training samples than the smallest default capacity.
_FOLDED, _TRAINING, _TESTING = 1500, 5000, 3000

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Data:
    name: str
    rows: list[dict[str, Any]]
    ys: NDArray[Any]

    @property
    def regresses(self) -> bool:
        return self.ys.dtype.kind == "f"

    def splits(self, folds: int, seed: int = 0) -> list[tuple[Indices, Indices]]:
        """The samples to train and to test on: stratified folds, or one split of a large set."""
        order = np.random.default_rng(seed).permutation(len(self.ys))
        if len(order) > _FOLDED:
            cut = min(len(order) * 2 // 3, _TRAINING)
            return [(order[:cut], order[cut : cut + _TESTING])]
        fold = np.empty(len(order), np.int64)
        fold[self.ys[order].argsort(kind="stable")] = np.arange(len(order)) % folds
        return [(order[fold != each], order[fold == each]) for each in range(folds)]

    def matrix(self, training: Indices) -> NDArray[np.float64]:
        """A 0/1 column per category. Numbers are standardised by the training samples."""
        x, numbers = self._columns[0].copy(), self._columns[1]
        known = x[training][:, numbers]
        x[:, numbers] = (x[:, numbers] - known.mean(axis=0)) / np.where(
            known.std(axis=0), known.std(axis=0), 1
        )
        return x

    @cached_property
    def _columns(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        rows = list(map(streams_data.one_hot, self.rows))
        names = sorted({name for row in rows for name in row})
        x = np.array([[row.get(name, 0.0) for name in names] for row in rows])
        return x, np.array(["=" not in name for name in names])

    def figure(self, answers: list[Any], asked: Indices) -> float:
        """In percent: the accuracy, or the share of the variance that is explained."""
        ys = self.ys[asked]
        if self.regresses:
            return float(100 * (1 - ((answers - ys) ** 2).mean() / ys.var()))
        return float(100 * (np.array(answers) == ys).mean())


def load(folder: Path, name: str) -> Data:
    if name not in TABLES:
        stream = streams_data.load(folder, name)
        return Data(name, stream.rows, np.array(stream.ys))
    lines = (line.strip() for line in (folder / "tables" / f"{name}.arff").read_text().splitlines())
    fields, rows = [], []
    for line in lines:
        if line.lower().startswith("@attribute"):
            fields.append((line.split()[1].strip("'"), str if "{" in line else float))
        elif line and line[0] not in "%@":
            cells = zip(fields, (cell.strip(" '") for cell in line.split(",")), strict=True)
            rows.append({field: read(cell) for (field, read), cell in cells if cell != "?"})
    return Data(name, rows, np.array([row.pop(fields[-1][0]) for row in rows]))
