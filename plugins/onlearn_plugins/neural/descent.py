"""The passes of `backprop`, one sample at a time.

A layer is an array `[plane, row, unit]`. Row 0 holds the biases and row `i + 1` the weights from
input `i`. Plane 0 is the weights; with momentum, plane 1 is their last change.
"""

import math
from typing import NamedTuple

import numpy as np

from onlearn.sdk import Entries, Floats, Integers, kernel
from onlearn_plugins.neural.starting import LESSONS, YOUTH, Columns, start_columns, start_late_columns

_SIGMOID, _TANH, _RELU, _LINEAR = range(4)
# What the output units are, and their loss.
SOFTMAX, SIGMOID_ENTROPY, SIGMOID_SQUARED, LINEAR_SQUARED = range(4)
# These keep the weights finite when a fixed rate is too high for the data.
_LARGEST_SUM, _LARGEST_ERROR = 1e50, 1e6
# A lesson's weight lengthens its step by at most this much: a longer one would wreck the network.
_LONGEST_STEP = 8.0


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
    if outputs == LINEAR_SQUARED:
        errors[0] = min(max(target - nets[0], -_LARGEST_ERROR), _LARGEST_ERROR)
    elif outputs == SOFTMAX:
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
            if outputs == SIGMOID_SQUARED:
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


class Rule(NamedTuple):
    activation: int
    outputs: int
    rate: float
    momentum: float
    adapt: bool
    seed: int
    first_pace: float


class Network(NamedTuple):
    layers: tuple[Floats, ...]
    units: Integers
    started: Integers
    uses: Floats


@kernel
def run(
    network: Network, entries: Entries, targets: Floats, weights: Floats, rule: Rule, answers: Floats
) -> None:
    """Answers every sample, and learns from as many as there are `targets`."""
    layers, units, started, uses = network
    activation, outputs, rate, momentum, adapt, seed, first_pace = rule
    offsets, columns, values = entries.offsets, entries.columns, entries.values
    last, widest = len(layers) - 1, 0
    for width in units:
        widest = max(widest, width)
    longest = (1.0 if outputs == LINEAR_SQUARED else 16.0) * (1 - momentum)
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
        if last > 0 and started[LESSONS] == YOUTH:
            start_late_columns(layers[0], units[0], started, uses, places, seed)
        elif last > 0 and len(places) > 0:
            start_columns(layers[0], units[0], started, places, seed)
