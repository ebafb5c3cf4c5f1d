"""Back-propagation (Rumelhart, Hinton and Williams, 1986), one sample at a time.

A layer is an array `[plane, row, unit]`. Row 0 holds the biases and row `i + 1` the weights from
input `i`. Plane 0 is the weights; with momentum, plane 1 is their last change.
"""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, get_args

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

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
    kernel,
    read_array,
)
from onlearn_plugins.neural import network
from onlearn_plugins.neural.network import Activation

Columns = NDArray[np.int32]

_SIGMOID, _TANH, _RELU, _LINEAR = range(4)
# What the output units are, and their loss.
_SOFTMAX, _SIGMOID_ENTROPY, _SIGMOID_SQUARED, _LINEAR_SQUARED = range(4)
# These keep the weights finite when a fixed rate is too high for the data.
_LARGEST_SUM, _LARGEST_ERROR = 1e50, 1e6
# A lesson's weight lengthens its step by at most this much: a longer one would wreck the network.
_LONGEST_STEP = 8.0
# Squared error has no ceiling on its gradient, so it gets a shorter step.
_REGRESSION_PACE = 0.25
# Most tokens come only a few times, so their weights take longer steps.
_TOKEN_PACE = 20.0
# The size of the random weights that a network starts with.
_GAIN = 1.5
# The columns of this many first lessons get their random weights at once.
_YOUTH = 16
# A later column gets them in instalments, one after each so many of its lessons. It needs them to learn
# an XOR, but in a column that soon vanishes they are only noise.
_INSTALMENTS, _INTERVAL = 8, 16
_COLUMNS, _LESSONS, _SIZES = range(3)


@kernel
def _randomise(w: Floats, row: int, units: int, deviation: float, seed: int) -> None:
    """Adds uniform weights of _GAIN · deviation, from a hash of their place, so chunks do not matter."""
    for unit in range(units):
        bits = np.uint64(seed) + np.uint64((row << 20) + unit + 1) * np.uint64(0x9E3779B97F4A7C15)
        for _ in range(2):
            bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0xD6E8FEB86659FD93)
        w[0, row, unit] += _GAIN * (float(bits >> np.uint64(11)) / 2.0**52 - 1) * math.sqrt(3) * deviation


@kernel
def _deviation(started: Integers) -> float:
    """Suits the median size of the lessons so far, so that one odd sample does not set it."""
    lessons = started[_LESSONS]
    return 1 / math.sqrt(started[_SIZES + (lessons - 1) // 2] + 1) if lessons else 0.0


@kernel
def _start_columns(w: Floats, units: int, started: Integers, columns: Columns, seed: int) -> None:
    """Gives new columns their random weights, and brings those of the others to the same size."""
    before = _deviation(started)
    at = _SIZES + started[_LESSONS]
    while at > _SIZES and started[at - 1] > len(columns):
        started[at] = started[at - 1]
        at -= 1
    started[at] = len(columns)
    started[_LESSONS] += 1
    deviation = _deviation(started)
    if deviation != before:
        for column in range(started[_COLUMNS]):
            _randomise(w, column + 1, units, deviation - before, seed)
    for column in columns:
        while started[_COLUMNS] <= column:
            started[_COLUMNS] += 1
            _randomise(w, started[_COLUMNS], units, deviation, seed)


@kernel
def _start_late_columns(
    w: Floats, units: int, started: Integers, uses: Floats, columns: Columns, seed: int
) -> None:
    for column in columns:
        if column >= started[_COLUMNS] and uses[column] < _INSTALMENTS * _INTERVAL:
            uses[column] += 1
            if uses[column] % _INTERVAL == 0:
                # Their sum grows with the square of their number, and ends at 1.
                share = (2 * uses[column] / _INTERVAL - 1) / _INSTALMENTS**2
                _randomise(w, column + 1, units, share * _deviation(started), seed)


@kernel
def _sum(w: Floats, columns: Columns, x: Floats, sums: Floats) -> None:
    for unit in range(len(sums)):
        sums[unit] = w[0, 0, unit]
    for entry in range(len(x)):
        row, value = columns[entry] + 1, x[entry]
        if value != 0:
            for unit in range(len(sums)):
                sums[unit] += w[0, row, unit] * value


@kernel
def _activate(activation: int, net: float) -> float:
    if activation == _SIGMOID:
        return 1 / (1 + math.exp(-net))
    if activation == _TANH:
        return math.tanh(net)
    return min(max(net, 0.0 if activation == _RELU else -_LARGEST_SUM), _LARGEST_SUM)


@kernel
def _slope(activation: int, output: float) -> float:
    if activation == _SIGMOID:
        return output * (1 - output)
    if activation == _TANH:
        return 1 - output * output
    return 0.0 if activation == _RELU and output == 0 else 1.0


@kernel
def _output_errors(outputs: int, nets: Floats, target: float, errors: Floats) -> None:
    """Minus the derivative of the loss by each output unit's net input."""
    if outputs == _LINEAR_SQUARED:
        errors[0] = min(max(target - nets[0], -_LARGEST_ERROR), _LARGEST_ERROR)
    elif outputs == _SOFTMAX:
        top, total = -math.inf, 0.0
        for label in range(len(nets)):
            top = max(top, nets[label])
        for label in range(len(nets)):
            errors[label] = math.exp(nets[label] - top)
            total += errors[label]
        for label in range(len(nets)):
            errors[label] = (label == target) - errors[label] / total
    else:
        for label in range(len(nets)):
            output = _activate(_SIGMOID, nets[label])
            errors[label] = (label == target) - output
            if outputs == _SIGMOID_SQUARED:
                errors[label] *= _slope(_SIGMOID, output)


@kernel
def _hidden_errors(w: Floats, above: Floats, activation: int, outputs: Floats, errors: Floats) -> None:
    for unit in range(len(outputs)):
        slope, error = _slope(activation, outputs[unit]), 0.0
        if slope != 0:
            for upper in range(len(above)):
                error += w[0, unit + 1, upper] * above[upper]
        errors[unit] = min(max(slope * error, -_LARGEST_ERROR), _LARGEST_ERROR)


@kernel
def _descend(
    w: Floats,
    columns: Columns,
    x: Floats,
    errors: Floats,
    rate: float,
    momentum: float,
    adapt: bool,
    longest: float,
) -> None:
    if adapt:
        square = 1.0
        for value in x:
            square += value * value
        # The second term keeps a very wide input from overshooting.
        rate = min(rate / math.sqrt(square), longest / square)
    for entry in range(-1, len(x)):
        row, step = (0, rate) if entry < 0 else (columns[entry] + 1, rate * x[entry])
        if momentum > 0:
            for unit in range(len(errors)):
                w[1, row, unit] = momentum * w[1, row, unit] + step * errors[unit]
                w[0, row, unit] += w[1, row, unit]
        elif step != 0:
            for unit in range(len(errors)):
                w[0, row, unit] += step * errors[unit]


@kernel
def _run(
    layers: tuple[Floats, ...],
    units: Integers,
    started: Integers,
    uses: Floats,
    offsets: Integers,
    columns: Columns,
    values: Floats,
    targets: Floats,
    weights: Floats,
    activation: int,
    outputs: int,
    rate: float,
    momentum: float,
    adapt: bool,
    seed: int,
    first_pace: float,
    answers: Floats,
) -> None:
    """Answers every sample, and learns from as many as there are `targets`."""
    last, widest = len(layers) - 1, 0
    for width in units:
        widest = max(widest, width)
    longest = (1.0 if outputs == _LINEAR_SQUARED else 16.0) * (1 - momentum)
    levels, errors = np.empty((last + 1, widest)), np.empty((last + 1, widest))
    every = np.empty(widest, np.int32)
    for unit in range(widest):
        every[unit] = unit

    for sample in range(len(answers)):
        places, x = (
            columns[offsets[sample] : offsets[sample + 1]],
            values[offsets[sample] : offsets[sample + 1]],
        )
        for layer in range(last + 1):
            sums = answers[sample] if layer == last else levels[layer, : units[layer]]
            if layer == 0:
                _sum(layers[0], places, x, sums)
            else:
                _sum(layers[layer], every, levels[layer - 1, : units[layer - 1]], sums)
            if layer < last:
                for unit in range(len(sums)):
                    sums[unit] = _activate(activation, sums[unit])
        if sample >= len(targets):
            continue

        step = rate * weights[sample] / (1 + (weights[sample] - 1) / _LONGEST_STEP)
        _output_errors(outputs, answers[sample], targets[sample], errors[last])
        for layer in range(last, 0, -1):
            above, below = errors[layer, : units[layer]], levels[layer - 1, : units[layer - 1]]
            # The errors go down through the weights as they were, before those move.
            _hidden_errors(layers[layer], above, activation, below, errors[layer - 1])
            _descend(layers[layer], every, below, above, step, momentum, adapt, longest)
        _descend(layers[0], places, x, errors[0, : units[0]], step * first_pace, momentum, adapt, longest)

        # A new column gets its random weights after its first lesson, so that it did not sway the answer.
        if last > 0 and started[_LESSONS] == _YOUTH:
            _start_late_columns(layers[0], units[0], started, uses, places, seed)
        elif last > 0 and len(places) > 0:
            _start_columns(layers[0], units[0], started, places, seed)


_NO_LESSONS = np.zeros(0)


class Backprop(Learner):
    """A neural network, trained by back-propagation one sample at a time.

    It suits tables and curved boundaries (Rumelhart, Hinton and Williams, 1986). A lesson's `weight`
    lengthens its step at most eightfold. The columns of the first 16 lessons get random starting weights at
    once, sized for the median sample among those. A later column gets them gradually, over its own first 128
    lessons. A useless field that is there from the start slows a network that has few inputs; leave it out
    with `ignore`.

    `inspect` shows the layers and the strongest inputs. `explain` shares the answer out among the features by
    integrated gradients; in regression, their unit is the deviation of the targets.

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
                "cross-entropy, after hidden layers that of a softmax. Regression uses the squared error of "
                "a linear output."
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
            bool,
            Meta(description="Adapts each layer's rate to its input's size, the features and the task."),
        ] = True
        scale: Annotated[
            bool,
            Meta(description="Standardises numbers and regression targets, and levels the length of texts."),
        ] = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.scaled = settings.scale
        self._layers = [Table(3) for _ in range(len(settings.hidden) + 1)]
        self._units = np.array([*settings.hidden, 0], np.int64)
        # How many columns have been given their random weights, by how many lessons, and their sorted sizes.
        self._started = np.zeros(_SIZES + _YOUTH, np.int64)
        self._uses = Table(1)
        self._seed = context.seed % (1 << 62)
        if self.regresses:
            outputs = _LINEAR_SQUARED
        elif settings.loss == "squared":
            outputs = _SIGMOID_SQUARED
        else:
            outputs = _SOFTMAX if settings.hidden else _SIGMOID_ENTROPY
        activation = get_args(Activation).index(settings.activation)
        rate = settings.rate * (_REGRESSION_PACE if settings.adapt and self.regresses else 1)
        first_pace = _TOKEN_PACE if settings.adapt and context.kind is Tokens else 1.0
        self._rule = activation, outputs, rate, settings.momentum, settings.adapt, self._seed, first_pace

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
                _randomise(self._layers[index].array, row, units, max(inputs, 4) ** -0.5, self._seed + index)

    def learn(self, chunk: Chunk) -> Floats:
        planes, _, units = self._layers[0].shape
        self._layers[0].grow_to(planes, self.width + 1, units)
        self._uses.grow_to(self.width)
        return self._run(chunk.features, chunk.targets, chunk.weights)

    def score(self, features: Sparse, users: Integers) -> Floats:
        return self._run(features, _NO_LESSONS, _NO_LESSONS)

    def _run(self, x: Sparse, targets: Floats, weights: Floats) -> Floats:
        answers = np.empty((len(x), self._units[-1]))
        arrays = tuple([layer.array for layer in self._layers]), self._units, self._started, self._uses.array
        given = (*arrays, x.offsets, x.columns, x.values, targets, weights, *self._rule)
        _run(*given, answers)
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
        self._started = read_array(start, "started", (_SIZES + _YOUTH,), np.int64, low=0, high=1 << 53)
        if self._started[_COLUMNS] > self.width or self._started[_LESSONS] > _YOUTH:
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
