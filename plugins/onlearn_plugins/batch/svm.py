"""Support vector machines, one for each pair of labels."""

import math
from itertools import combinations, islice
from typing import Annotated, Any, Literal, get_args

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk import (
    BadState,
    Batch,
    BatchLearner,
    Capacity,
    Context,
    Floats,
    Integers,
    Names,
    Reasons,
    Sparse,
    read_array,
)
from onlearn_plugins.batch import smo
from onlearn_plugins.batch.planes import plane, plane_lines
from onlearn_plugins.batch.smo import Machines, Rows, Shape

Kernel = Literal["linear", "polynomial", "rbf"]

_LARGEST = 1e100
_MACHINES_SHOWN, _VECTORS_SHOWN, _VECTORS_QUOTED = 100, 100, 10


class Svm(BatchLearner):
    """A support vector machine: the boundary with the widest margin, straight or curved.

    It is trained by sequential minimal optimisation (Platt, 1998), with a machine for each pair of labels.
    A label's score comes from the machine in which it does worst. Only the support vectors take part in a
    prediction. It is accurate on up to some thousands of samples; a fit takes time that grows with about the
    square of their number. A lesson's `weight` multiplies its `c`.

    `inspect` shows each machine's margin, which is the width 2/‖w‖ in scaled units, its weights if it is
    linear, and the support vectors. `explain` gives the support vectors that weighed most against the
    strongest rival or, with the linear kernel, the features.

    For the textbook's hard margin, set `{"c": 1e6, "scale": false}`.
    """

    name = "svm"
    abilities = BatchLearner.abilities | {"explain", "inspect"}
    gives = "margins"

    class Settings(BatchLearner.Settings, frozen=True):
        capacity: Capacity = 5000
        kernel: Annotated[Kernel, Meta(description="x·y, (γ·x·y + 1)^degree, or exp(−γ·‖x − y‖²).")] = "rbf"
        c: Annotated[float, Meta(gt=0, le=1e12, description="The cost of a sample inside the margin.")] = 3.0
        gamma: Annotated[
            Annotated[float, Meta(gt=0, le=1e12)] | None,
            Meta(description="The kernel's γ. By default, 1 over the sum of the columns' variances."),
        ] = None
        degree: Annotated[int, Meta(ge=1, le=10, description="The power of the polynomial kernel.")] = 3
        scale: Annotated[
            bool, Meta(description="Standardises numbers, and gives long and short texts the same weight.")
        ] = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.scaled = settings.scale

    def _shape(self, gamma: float) -> Shape:
        return Shape(get_args(Kernel).index(self.settings.kernel), gamma, self.settings.degree)

    def train(self, batch: Batch) -> dict[str, NDArray[Any]]:
        order = batch.targets.argsort(kind="stable")
        labels, rows = batch.targets[order].astype(np.int64), _take(_rows(batch.rows), order)
        gamma = self.settings.gamma or _usual_gamma(rows)
        starts, bounds = (
            labels.searchsorted(np.arange(self.outputs + 1)),
            self.settings.c * batch.weights[order],
        )
        alphas, biases, norms = smo.train(self._shape(gamma), rows, self.layout.width, starts, bounds)
        support = np.flatnonzero(alphas.any(axis=1))
        return {
            **_take(rows, support)._asdict(),
            "labels": labels[support],
            "seqs": batch.seqs[order[support]],
            "alphas": alphas[support],
            "biases": biases,
            "norms": norms,
            "gamma": np.array([gamma]),
        }

    def load(self, model: Any) -> None:
        width, square = self.layout.width, (self.outputs, self.outputs)
        self._vector_labels = read_array(model, "labels", (None,), np.int64, low=0, high=self.outputs - 1)
        count = len(self._vector_labels)
        columns = read_array(model, "columns", (None,), np.int32, low=0, high=width - 1)
        offsets = read_array(model, "offsets", (count + 1,), np.int64, low=0, high=len(columns))
        if offsets[0] or offsets[-1] < len(columns) or (np.diff(offsets) < 0).any():
            raise BadState("offsets must rise from 0 to the last entry")
        if (np.diff(self._vector_labels) < 0).any():
            raise BadState("the support vectors must be sorted by label")
        self._seqs = read_array(model, "seqs", (count,), np.int64, low=0)
        self._norms = read_array(model, "norms", square)
        self._machines = Machines(
            self._shape(float(read_array(model, "gamma", (1,), low=0, high=_LARGEST)[0])),
            Rows(offsets, columns, read_array(model, "values", columns.shape, low=-_LARGEST, high=_LARGEST)),
            width,
            self._vector_labels.searchsorted(np.arange(self.outputs + 1)),
            read_array(model, "alphas", (count, self.outputs), low=0, high=_LARGEST),
            read_array(model, "biases", square, low=-_LARGEST, high=_LARGEST),
        )

    def model_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        return 12 * entries + 8 * (samples + 2) * (outputs + 5) + 8 * 2 * outputs**2

    def training_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        return 28 * entries + 8 * (smo.cache_size(samples) + samples * outputs + 2 * outputs**2)

    def answer(self, rows: Sparse) -> Floats:
        return self._machines.margins(_rows(rows))

    def reasons(self, row: Sparse, output: int, names: Names) -> Reasons:
        if self.outputs == 1:
            return []
        similar, decisions = self._machines.decisions(_rows(row))
        decisions[output, output] = math.inf
        rival = int(decisions[output].argmin())
        bias = "bias", float(self._machines.biases[output, rival])
        if self.settings.kernel == "linear":
            parts = (self._weights(output, rival)[row.columns] * row.values).tolist()
            return [
                bias,
                *zip((self.layout.name(at, names) for at in row.columns.tolist()), parts, strict=True),
            ]
        pulls = self._signed_alphas(output, rival) * similar
        strongest = (-np.abs(pulls)).argsort(kind="stable")[:_VECTORS_QUOTED].tolist()
        return [bias, *((self._example(at, names), float(pulls[at])) for at in strongest if pulls[at])]

    def summary(self, names: Names) -> tuple[str, dict[str, Any]]:
        alphas = self._machines.alphas.max(axis=1)
        lines, machines = [f"Support vectors: {len(alphas):,}", ""], []
        for a, b in islice(combinations(range(self.outputs), 2), _MACHINES_SHOWN):
            norm, own = self._norms[a, b], int(np.count_nonzero(self._signed_alphas(a, b)))
            pair, margin = (
                [self.output_name(a), self.output_name(b)],
                2 / math.sqrt(norm) if norm > 0 else None,
            )
            machine: dict[str, Any] = {"labels": pair, "margin": margin, "support_vectors": own}
            lines.append(
                f"{pair[0]} against {pair[1]}: margin {margin or math.inf:.4g}, {own} support vectors"
            )
            if self.settings.kernel == "linear":
                machine |= plane(self._weights(a, b), self._machines.biases[a, b], self.layout, names)
                lines += plane_lines(machine)
            machines.append(machine)
        # Quoting a sample means reading it from the history.
        vectors = [
            self._example(at, names if rank < _VECTORS_QUOTED else Names()) | {"alpha": float(alphas[at])}
            for rank, at in enumerate((-alphas).argsort(kind="stable")[:_VECTORS_SHOWN].tolist())
        ]
        lines += ["", "The heaviest support vectors:"]
        lines += [
            f"  seq {v['seq']}: {v['label']}, alpha {v['alpha']:.4g}" for v in vectors[:_VECTORS_QUOTED]
        ]
        return "\n".join(lines), {"support_vectors": len(alphas), "machines": machines, "heaviest": vectors}

    def _example(self, vector: int, names: Names) -> dict[str, Any]:
        return {
            **names.example(int(self._seqs[vector])),
            "label": self.output_name(self._vector_labels[vector]),
        }

    def _signed_alphas(self, a: int, b: int) -> Floats:
        alphas, labels = self._machines.alphas, self._vector_labels
        signed: Floats = alphas[:, b] * (labels == a) - alphas[:, a] * (labels == b)
        return signed

    def _weights(self, a: int, b: int) -> Floats:
        offsets, columns, values = self._machines.vectors
        parts = values * self._signed_alphas(a, b).repeat(np.diff(offsets))
        return np.bincount(columns, parts, self.layout.width).astype(np.float64)


def _rows(rows: Sparse) -> Rows:
    return Rows(rows.offsets, rows.columns, rows.values)


def _take(rows: Rows, samples: Integers) -> Rows:
    lengths = np.diff(rows.offsets)[samples]
    offsets = np.append(0, lengths.cumsum())
    entries = np.arange(offsets[-1]) + (rows.offsets[samples] - offsets[:-1]).repeat(lengths)
    return Rows(offsets, rows.columns[entries], rows.values[entries])


def _usual_gamma(rows: Rows) -> float:
    count = len(rows.offsets) - 1
    variance = (rows.values**2).sum() / count - ((np.bincount(rows.columns, rows.values) / count) ** 2).sum()
    return float(1 / variance) if variance > 1 / _LARGEST else 1.0
