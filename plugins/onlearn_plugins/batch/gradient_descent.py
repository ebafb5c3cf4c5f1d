"""Least squares by gradient steps. The error is quadratic, so the line search has a closed form."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk import Batch, BatchLearner, Context, Floats, Names, Reasons, Sparse, read_array
from onlearn_plugins.batch.planes import plane, plane_lines
from onlearn_plugins.batch.products import as_matrix, matrix_memory, weighted_sums

# It stops once the squared gradient has shrunk to this share of the first one.
_FLAT = 1e-16
_LARGEST_WEIGHT = 1e150


class GradientDescent(BatchLearner):
    """The linear model of least squared error, found by full gradient steps with a line search.

    It fits one linear response per label, to targets of ±1, or one to the values of a regression. It is
    quick, and cannot bend its boundary. A missing number counts as its column's mean.

    `inspect` shows the weights in the units of the samples. `explain` gives each feature's part in the
    response, measured from the column's mean.

    For plain steepest descent, set `{"conjugate": false, "penalty": 0, "scale": false}`.
    """

    name = "gradient_descent"
    abilities = BatchLearner.abilities | {"regress", "explain", "inspect"}
    gives = "margins"
    max_columns = 1 << 14

    class Settings(BatchLearner.Settings, frozen=True):
        steps: Annotated[int, Meta(ge=1, le=100_000, description="The most steps in a fit.")] = 100
        conjugate: Annotated[
            bool, Meta(description="Uses conjugate gradients, so that a step does not undo the earlier ones.")
        ] = True
        penalty: Annotated[
            float,
            Meta(
                ge=0,
                le=1e9,
                description="The strength of the L2 penalty on the weights of categories and words.",
            ),
        ] = 3.0
        scale: Annotated[
            bool,
            Meta(
                description="Standardises numbers and targets, and gives long and short texts the same "
                "weight."
            ),
        ] = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.scaled = settings.scale

    def train(self, batch: Batch) -> dict[str, NDArray[Any]]:
        x, importance = as_matrix(batch.rows, self.layout.width), batch.weights[:, None]
        targets = batch.targets[:, None]
        errors = targets if self.regresses else np.where(targets == np.arange(self.outputs), 1.0, -1.0)
        # A rare category would otherwise get whatever weight fits its few samples.
        penalty = np.append(0, self.settings.penalty * ~self.layout.is_number)[:, None]
        weights = np.zeros((self.layout.width + 1, self.outputs))
        direction, last, first = np.zeros_like(weights), np.zeros(self.outputs), None
        with np.errstate(all="ignore"):
            for _ in range(self.settings.steps):
                pull = importance * errors
                downhill = np.vstack([pull.sum(axis=0), x.T @ pull]) - penalty * weights
                steepness = (downhill**2).sum(axis=0)
                first = steepness if first is None else first
                if not (moving := steepness > _FLAT * first).any():
                    break
                direction = downhill + self.settings.conjugate * _ratio(steepness, last) * direction
                change = direction[0] + x @ direction[1:]
                curvature = (importance * change**2).sum(axis=0) + (penalty * direction**2).sum(axis=0)
                step = moving * _ratio((downhill * direction).sum(axis=0), curvature)
                weights += step * direction
                errors, last = errors - step * change, steepness
        return {"weights": np.nan_to_num(weights).clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)}

    def load(self, model: Any) -> None:
        shape = self.layout.width + 1, self.outputs
        self._weights = read_array(model, "weights", shape, low=-_LARGEST_WEIGHT, high=_LARGEST_WEIGHT)

    def model_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        return 8 * (width + 1) * outputs

    def training_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        return matrix_memory(samples, entries, width) + 8 * 5 * (width + samples) * outputs

    def answer(self, rows: Sparse) -> Floats:
        return weighted_sums(rows, self._weights)

    def reasons(self, row: Sparse, output: int, names: Names) -> Reasons:
        weights = self._weights[:, output] * self.unit
        parts = zip(row.columns.tolist(), (weights[row.columns + 1] * row.values).tolist(), strict=True)
        bias = float(weights[0] + self.centre)
        return [("bias", bias), *((self.layout.name(column, names), part) for column, part in parts)]

    def summary(self, names: Names) -> tuple[str, dict[str, Any]]:
        responses, lines = [], []
        for output, weights in enumerate(self._weights.T * self.unit):
            shown = plane(weights[1:], weights[0] + self.centre, self.layout, names)
            responses.append(shown if self.regresses else {"label": self.output_name(output), **shown})
            lines += ["Value:" if self.regresses else f"{self.output_name(output)}:", *plane_lines(shown)]
        return "\n".join(lines), {"responses": responses}


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.where(below > 0, above / below, 0)
