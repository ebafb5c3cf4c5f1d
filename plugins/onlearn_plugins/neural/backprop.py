"""Back-propagation (Rumelhart, Hinton and Williams, 1986): its settings, its state and its explanations."""

from itertools import pairwise
from typing import Annotated, Any, Literal, get_args

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    BadState,
    Chunk,
    Context,
    Floats,
    Integers,
    Learner,
    Names,
    Reasons,
    Sparse,
    State,
    Table,
    Tokens,
    read_array,
)
from onlearn_plugins.neural import network
from onlearn_plugins.neural.descent import (
    LINEAR_SQUARED,
    SIGMOID_ENTROPY,
    SIGMOID_SQUARED,
    SOFTMAX,
    Network,
    Rule,
    run,
)
from onlearn_plugins.neural.network import Activation
from onlearn_plugins.neural.starting import COLUMNS, LESSONS, SIZES, YOUTH, randomise

# Squared error has no ceiling on its gradient, so it gets a shorter step.
_REGRESSION_PACE = 0.25
# Most tokens come only a few times, so their weights take longer steps.
_TOKEN_PACE = 20.0
_NO_LESSONS = np.zeros(0)


class Backprop(Learner):
    """A neural network, trained by back-propagation one sample at a time.

    It suits tables and curved boundaries (Rumelhart, Hinton and Williams, 1986). A lesson's `weight`
    lengthens its step at most eightfold. The columns that occur in the first 16 lessons get their random
    starting weights at once, scaled to suit those lessons. A column that appears later gets them gradually,
    over its first 128 lessons. A useless field that is there from the start slows a network that has few
    inputs; leave it out by making it `ignore` in the `fields` of `record`.

    `inspect` shows the layers and the strongest inputs. `explain` shares the answer out among the features by
    integrated gradients; in regression, their unit is the standard deviation of the targets.

    For the textbook rule, set `{"activation": "sigmoid", "loss": "squared", "adapt": false, "scale": false}`.
    """

    name = "backprop"
    abilities = frozenset({"regress", "explain", "inspect"})
    takes = (Sparse,)
    # Each column costs a weight per unit of the first layer.
    max_columns = 1 << 16
    gives = "margins"

    class Settings(sdk.Settings, frozen=True):
        hidden: Annotated[
            tuple[Annotated[int, Meta(ge=1, le=4096)], ...],
            Meta(
                max_length=8,
                description="The widths of the hidden layers. With none, a sigmoid unit per label.",
            ),
        ] = (64,)
        activation: Annotated[Activation, Meta(description="The hidden units' function.")] = "tanh"
        loss: Annotated[
            Literal["squared", "cross_entropy"],
            Meta(
                description="What a classifier minimises: the squared error of sigmoid outputs, or the "
                "cross-entropy. With hidden layers, that is of a softmax. Regression uses the "
                "squared error of a linear output."
            ),
        ] = "cross_entropy"
        rate: Annotated[float, Meta(gt=0, le=100, description="The length of a step.")] = 0.15
        momentum: Annotated[
            float,
            Meta(
                ge=0,
                lt=1,
                description="The share of a weight's last change that is made again. The weights of a column "
                "that a sample lacks stay put.",
            ),
        ] = 0.0
        adapt: Annotated[
            bool, Meta(description="Adapts each layer's rate to its input's size, the features and the task.")
        ] = True
        scale: Annotated[
            bool,
            Meta(
                description="Standardises numbers and regression targets, and gives long and short texts "
                "the same weight."
            ),
        ] = True
        rehearse: sdk.Rehearse = None

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.scaled = settings.scale
        self.rehearses = settings.scale if settings.rehearse is None else settings.rehearse
        self._layers = [Table(3) for _ in range(len(settings.hidden) + 1)]
        self._units = np.array([*settings.hidden, 0], np.int64)
        # How many columns have been given their random weights, by how many lessons, and their sorted sizes.
        self._started = np.zeros(SIZES + YOUTH, np.int64)
        self._uses = Table(1)
        self._seed = context.seed % (1 << 62)
        if self.regresses:
            outputs = LINEAR_SQUARED
        elif settings.loss == "squared":
            outputs = SIGMOID_SQUARED
        else:
            outputs = SOFTMAX if settings.hidden else SIGMOID_ENTROPY
        activation = get_args(Activation).index(settings.activation)
        rate = settings.rate * (_REGRESSION_PACE if settings.adapt and self.regresses else 1)
        first_pace = _TOKEN_PACE if settings.adapt and context.kind is Tokens else 1.0
        self._rule = Rule(
            activation, outputs, rate, settings.momentum, settings.adapt, self._seed, first_pace
        )

    def grow(self, labels: int) -> None:
        first = self._units[-1] == 0
        self._units[-1] = labels
        for layer, shape in zip(self._layers, self._shapes(self.width, labels), strict=True):
            layer.grow_to(*shape)
        self._uses.grow_to(self.width)
        if first:
            self._randomise()

    def _randomise(self) -> None:
        """The first layer's biases, and the other hidden layers. Output weights start at zero."""
        hidden = self.settings.hidden
        for index, units in enumerate(hidden):
            inputs = hidden[index - 1] if index else 0
            for row in range(inputs + 1):
                randomise(self._layers[index].array, row, units, max(inputs, 4) ** -0.5, self._seed + index)

    def learn(self, chunk: Chunk) -> Floats:
        planes, _, units = self._layers[0].shape
        self._layers[0].grow_to(planes, self.width + 1, units)
        self._uses.grow_to(self.width)
        return self._run(chunk.features, chunk.targets, chunk.weights)

    def score(self, features: Sparse, users: Integers) -> Floats:
        return self._run(features, _NO_LESSONS, _NO_LESSONS)

    def _run(self, x: Sparse, targets: Floats, weights: Floats) -> Floats:
        answers = np.empty((len(x), self._units[-1]))
        layers = tuple([layer.array for layer in self._layers])
        run(
            Network(layers, self._units, self._started, self._uses.array),
            x.entries,
            targets,
            weights,
            self._rule,
            answers,
        )
        return answers

    def explain(self, features: Sparse, user: int, label: int, names: Names) -> Reasons:
        return network.reasons(self._weights(), self.settings.activation, features, label, names.column)

    def inspect(self, names: Names) -> tuple[str, Any]:
        labels = [self.label_name(label) for label in range(self._units[-1])]
        shown = None if self.regresses else labels
        return network.summary(self._weights(), self.settings.activation, names.column, shown)

    def _weights(self) -> list[Floats]:
        return [layer.array[0, : layer.shape[1], : layer.shape[2]] for layer in self._layers]

    def state(self) -> State:
        layers = {f"layer_{index}": layer.state() for index, layer in enumerate(self._layers)}
        return {**layers, "start": {"started": self._started, "uses": self._uses.state()}}

    def restore(self, state: State, labels: int) -> None:
        self._units[-1] = labels
        for index, shape in enumerate(self._shapes(self.width, labels)):
            self._layers[index].restore(state, f"layer_{index}", *shape)
        start = state.get("start")
        self._uses.restore(start, "uses", self.width, low=0)
        self._started = read_array(start, "started", (SIZES + YOUTH,), np.int64, low=0, high=1 << 53)
        if self._started[COLUMNS] > self.width or self._started[LESSONS] > YOUTH:
            raise BadState("started is out of range")

    def memory(self, labels: int, features: Any = None) -> int:
        width = self.width if features is None else features.width
        return Table.memory(width) + sum([Table.memory(*shape) for shape in self._shapes(width, labels)])

    def _shapes(self, width: int, labels: int) -> list[tuple[int, int, int]]:
        if labels == 0:
            return [(0, 0, 0)] * len(self._layers)
        planes = 2 if self.settings.momentum else 1
        return [
            (planes, inputs + 1, units) for inputs, units in pairwise((width, *self.settings.hidden, labels))
        ]
