"""A multilayer perceptron, trained on a whole set."""

import math
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk import Batch, BatchLearner, Capacity, Context, Floats, Names, Reasons, Sparse, read_array
from onlearn_plugins.batch.products import as_matrix, matrix_memory, weighted_sums
from onlearn_plugins.neural import network, optimisers
from onlearn_plugins.neural.network import Activation
from onlearn_plugins.neural.surface import Outputs, Point, Surface, as_layers

Optimizer = Literal["momentum", "variable_rate", "conjugate_gradient", "newton", "levenberg_marquardt"]

# The dearer a step, the fewer are needed.
_USUAL_STEPS: dict[Optimizer, int] = {
    "momentum": 2000,
    "variable_rate": 1000,
    "conjugate_gradient": 200,
    "newton": 40,
    "levenberg_marquardt": 40,
}
# It stops once this share of its steps has gone by with no gain on the validation samples.
_PATIENCE = 0.125
_FEWEST_HELD_OUT = 10
_LARGEST_WEIGHT = 1e50


class Mlp(BatchLearner):
    """A neural network, trained on all its samples at once by one of five optimisers.

    It has the layers of `backprop`, and starts from new random weights at every fit. `conjugate_gradient`
    suits most data. `levenberg_marquardt` and `newton` take few but costly steps, and fit small smooth
    problems very closely; they solve for a step iteratively, so no matrix of weights by weights is built.
    `momentum` and `variable_rate` are the classic gradient steps.

    `inspect` shows the layers, the strongest inputs, and the steps and error of the last fit. `explain`
    shares the answer out among the features by integrated gradients, measured from the columns' means.
    """

    name = "mlp"
    abilities = BatchLearner.abilities | {"regress", "explain", "inspect"}
    gives = "margins"
    max_columns = 1 << 12

    class Settings(BatchLearner.Settings, frozen=True):
        capacity: Capacity = 5000
        hidden: Annotated[
            tuple[Annotated[int, Meta(ge=1, le=4096)], ...],
            Meta(max_length=8, description="The widths of the hidden layers."),
        ] = (32,)
        activation: Annotated[Activation, Meta(description="The hidden units' function.")] = "tanh"
        loss: Annotated[
            Literal["squared", "cross_entropy"],
            Meta(
                description="What a classifier minimises: the squared error of sigmoid outputs, or the "
                "cross-entropy of a softmax. Regression uses the squared error of a linear output."
            ),
        ] = "cross_entropy"
        optimizer: Annotated[Optimizer, Meta(description="How it goes downhill.")] = "conjugate_gradient"
        steps: Annotated[
            Annotated[int, Meta(ge=1, le=100_000)] | None,
            Meta(
                description="The most steps from one start. By default 2,000 for `momentum`, 1,000 for "
                "`variable_rate`, 200 for `conjugate_gradient` and 40 for the others."
            ),
        ] = None
        goal: Annotated[float, Meta(ge=0, le=1e9, description="It stops at this mean error.")] = 1e-4
        rate: Annotated[
            float,
            Meta(
                gt=0, le=100, description="The length of a step of `momentum`; the first of `variable_rate`."
            ),
        ] = 0.1
        momentum: Annotated[
            float,
            Meta(
                ge=0,
                lt=1,
                description="For the optimisers `momentum` and `variable_rate`: the share of the last step "
                "that is added to the next.",
            ),
        ] = 0.9
        restarts: Annotated[
            int, Meta(ge=0, le=100, description="Further runs from other weights. The best one is kept.")
        ] = 0
        validation: Annotated[
            float,
            Meta(
                ge=0,
                le=0.5,
                description="The share of each label's samples that is held out, to stop when their error "
                "no longer falls. None are held out if that would be fewer than ten.",
            ),
        ] = 0.1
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

    def _sizes(self, width: int, outputs: int) -> list[int]:
        return [width, *self.settings.hidden, outputs]

    def train(self, batch: Batch) -> dict[str, NDArray[Any]]:
        random = np.random.default_rng(self.context.seed % (1 << 64))
        x, held = as_matrix(batch.rows, self.layout.width), self._held_out(batch.targets, random)
        training = self._surface(batch, x, ~held)
        validation = self._surface(batch, x, held) if held.any() else None
        with np.errstate(all="ignore"):
            starts = (self._start(batch.rows, random) for _ in range(self.settings.restarts + 1))
            runs = (self._run(training.at(start), validation) for start in starts)
            _, steps, best = min(runs, key=lambda run: run[0])
        return {
            "weights": np.nan_to_num(best.weights).clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT),
            "run": np.nan_to_num([float(steps), best.error]),
        }

    def _held_out(self, targets: Floats, random: np.random.Generator) -> NDArray[np.bool_]:
        held = np.zeros(len(targets), np.bool_)
        for output in range(self.outputs):
            own = np.flatnonzero(self.regresses | (targets == output))
            held[random.permutation(own)[: int(len(own) * self.settings.validation)]] = True
        return held if held.sum() >= _FEWEST_HELD_OUT else np.zeros_like(held)

    def _surface(self, batch: Batch, x: Any, chosen: NDArray[np.bool_]) -> Surface:
        targets, weights = batch.targets[chosen, None], batch.weights[chosen, None]
        outputs: Outputs = "linear"
        if not self.regresses:
            targets = (targets == np.arange(self.outputs)).astype(np.float64)
            outputs = "sigmoid" if self.settings.loss == "squared" else "softmax"
        sizes = self._sizes(self.layout.width, self.outputs)
        return Surface(sizes, self.settings.activation, outputs, x[chosen], targets, weights / weights.sum())

    def _start(self, rows: Sparse, random: np.random.Generator) -> Floats:
        """Weights that give each unit a net input of about 1, and the outputs much less."""
        sizes = self._sizes(self.layout.width, self.outputs)
        weights = random.normal(size=_count(sizes))
        first, *others = layers = as_layers(weights, sizes)
        # A rare word or category has too few samples to train its random weights away.
        shares = np.bincount(rows.columns, minlength=self.layout.width) / len(rows)
        first[1:] *= np.sqrt(shares)[:, None]
        first /= math.sqrt(shares[rows.columns] @ rows.values**2 / len(rows) + 1)
        for layer in others:
            layer /= math.sqrt(len(layer))
        layers[-1] *= 0.1
        return weights

    def _run(self, start: Point, validation: Surface | None) -> tuple[float, int, Point]:
        """The best point on the way, after its error and the number of steps that led to it."""
        settings = self.settings
        steps = settings.steps or _USUAL_STEPS[settings.optimizer]
        best = math.inf, 0, start
        for step, point in enumerate(chain([start], islice(self._descend(start), steps))):
            error = validation.at(point.weights).error if validation else point.error
            if error < best[0]:
                best = error, step, point
            if point.error <= settings.goal or (validation and step - best[1] > _PATIENCE * steps):
                break
        return best

    def _descend(self, start: Point) -> Iterator[Point]:
        match self.settings.optimizer:
            case "momentum":
                return optimisers.with_momentum(start, self.settings.rate, self.settings.momentum)
            case "variable_rate":
                return optimisers.variable_rate(start, self.settings.rate, self.settings.momentum)
            case "conjugate_gradient":
                return optimisers.conjugate_gradient(start)
            case "newton":
                return optimisers.newton(start)
            case "levenberg_marquardt":
                return optimisers.levenberg_marquardt(start)

    def load(self, model: Any) -> None:
        sizes = self._sizes(self.layout.width, self.outputs)
        weights = read_array(model, "weights", (_count(sizes),), low=-_LARGEST_WEIGHT, high=_LARGEST_WEIGHT)
        self._layers = as_layers(weights, sizes)
        self._steps, self._error = read_array(model, "run", (2,)).tolist()

    def model_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        return 8 * (_count(self._sizes(width, outputs)) + 2)

    def training_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        # An optimiser holds several points at once, each with its weights, gradient and outputs.
        sizes = self._sizes(width, outputs)
        return 2 * matrix_memory(samples, entries, width) + 8 * 12 * (
            _count(sizes) + samples * sum(sizes[1:])
        )

    def answer(self, rows: Sparse) -> Floats:
        nets = weighted_sums(rows, self._layers[0])
        for layer in self._layers[1:]:
            nets = weighted_sums(network.activate(self.settings.activation, nets), layer)
        return nets

    def reasons(self, row: Sparse, output: int, names: Names) -> Reasons:
        found = network.reasons(
            self._layers, self.settings.activation, row, output, lambda at: self.layout.name(at, names)
        )
        return [(name, part * self.unit) for name, part in found]

    def summary(self, names: Names) -> tuple[str, dict[str, Any]]:
        labels = None if self.regresses else [self.output_name(output) for output in range(self.outputs)]
        text, data = network.summary(
            self._layers, self.settings.activation, lambda at: self.layout.name(at, names), labels
        )
        run = (
            f"{self._steps:,.0f} steps of {self.settings.optimizer} led to a mean error of {self._error:.4g}."
        )
        return f"{text}\n\n{run}", {**data, "steps": int(self._steps), "error": self._error}


def _count(sizes: list[int]) -> int:
    return sum((inputs + 1) * units for inputs, units in pairwise(sizes))
