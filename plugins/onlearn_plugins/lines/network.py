"""A residual convolutional network from frames to the characters' log-probabilities, and its gradient.

All its weights are one vector, which ends with a row for each character and so can grow.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from onlearn.sdk import Integers
from onlearn_plugins.lines.chance import Seed, seeded, uniform, uniforms
from onlearn_plugins.lines.frames import WIDTH, Singles
from onlearn_plugins.lines.layers import Window, activate, activate_backwards, fold, unfold

CHANNELS = 160
# Frames for each row of the output.
STRIDE = 4
# No weight comes near it. Those of a stranger that do might overflow.
LARGEST = 1000.0
DROPOUT = 0.1
_MASK_ROWS = 4096


class Layer(NamedTuple):
    inputs: int
    outputs: int
    window: Window

    @property
    def is_residual(self) -> bool:
        return self.inputs == self.outputs


LAYERS = (
    Layer(WIDTH, 96, Window(6, stride=2)),
    Layer(96, CHANNELS, Window(4, stride=2)),
    *(Layer(CHANNELS, CHANNELS, Window(3, gap=gap)) for gap in (1, 2, 4, 1, 2, 4, 1, 2)),
)


class Weights:
    """Views of a vector of weights, or of anything else that has a number for each."""

    def __init__(self, vector: Singles) -> None:
        self.vector = vector
        self._taken = 0
        self.matrices = [self._take(layer.window.taps * layer.inputs, layer.outputs) for layer in LAYERS]
        self.matrices_end = self._taken
        # After each layer: its outputs' biases, and the gains and offsets of their normalisation.
        self.biases = [self._take(1, layer.outputs)[0] for layer in LAYERS]
        self.norms = [self._take(2, layer.outputs) for layer in LAYERS]
        self.characters_start = self._taken
        # The blank comes first. A row ends with its bias.
        self.characters = vector[self._taken :].reshape(-1, CHANNELS + 1)

    def _take(self, rows: int, columns: int) -> Singles:
        self._taken += rows * columns
        return self.vector[self._taken - rows * columns : self._taken].reshape(rows, columns)


def size_of(characters: int) -> int:
    layers = sum((layer.window.taps * layer.inputs + 3) * layer.outputs for layer in LAYERS)
    return layers + (characters + 1) * (CHANNELS + 1)


def random_weights(seed: Seed) -> Weights:
    weights = Weights(np.zeros(size_of(0), np.float32))
    for layer, matrix, norm in zip(LAYERS, weights.matrices, weights.norms, strict=True):
        reach = (0.5 if layer.is_residual else 1) * np.sqrt(6 / len(matrix))
        matrix[:] = (2 * uniforms(seed, matrix.size).reshape(matrix.shape) - 1) * reach
        norm[0] = 1
    return weights


def padded(frames: Singles) -> Singles:
    """To whole rows of the output."""
    return np.concatenate([frames, np.zeros((-len(frames) % STRIDE, WIDTH), np.float32)])


class _Passed(NamedTuple):
    """What the way back needs of a layer."""

    inputs: Singles
    mask: Singles | None
    sums: Singles


class Pass:
    """Some lines through the network together. With a seed, parts of each layer drop out."""

    def __init__(
        self, weights: Weights, lines: list[Singles], seed: Seed | None = None, dropout: float = DROPOUT
    ) -> None:
        self._weights, self._layers = weights, list[_Passed]()
        values, ends = np.concatenate(lines), np.cumsum([len(line) for line in lines])
        sums = values
        for layer, matrix, bias, norm in _each_layer(weights):
            inputs, products, mask = values, windows_of(values, ends, layer) @ matrix, None
            ends = ends // layer.window.stride
            products += bias
            if layer.is_residual:
                if seed is not None:
                    products *= (mask := _dropout_mask(seed, dropout, *products.shape))
                products += sums
            sums, values = products, np.empty_like(products)
            activate(sums, norm, values)
            self._layers.append(_Passed(inputs, mask, sums))
        self._top, self.ends = values, ends
        self.log_probabilities = log_probabilities(weights, values)

    @property
    def inputs(self) -> list[Singles]:
        return [layer.inputs for layer in self._layers]

    def gradient(self, of_logits: Singles) -> Weights:
        weights, ends = self._weights, self.ends
        gradient = Weights(np.zeros_like(weights.vector))
        gradient.characters[:, :-1] = of_logits.T @ self._top
        gradient.characters[:, -1] = of_logits.sum(axis=0)
        of_values = of_logits @ weights.characters[:, :-1]
        of_sums = np.zeros_like(of_values)
        for at, layer in reversed(list(enumerate(LAYERS))):
            (inputs, mask, sums), ends = self._layers[at], ends * layer.window.stride
            windows = windows_of(inputs, ends, layer)
            activate_backwards(sums, weights.norms[at], of_values, gradient.norms[at], of_sums)
            of_products = of_sums if mask is None else of_sums * mask
            of_products.sum(axis=0, out=gradient.biases[at])
            np.matmul(windows.T, of_products, out=gradient.matrices[at])
            if at:
                np.matmul(of_products, weights.matrices[at].T, out=windows)
                of_values = fold(windows, ends, layer.window)
                of_sums = of_sums if layer.is_residual else np.zeros_like(of_values)
        return gradient


def windows_of(inputs: Singles, ends: Integers, layer: Layer, first: int = 0) -> Singles:
    windows = np.empty(
        (len(inputs) // layer.window.stride - first, layer.window.taps * layer.inputs), np.float32
    )
    unfold(inputs, ends, layer.window, first, windows)
    return windows


def log_probabilities(weights: Weights, top: Singles) -> Singles:
    logits: Singles = top @ weights.characters[:, :-1].T + weights.characters[:, -1]
    logits -= logits.max(axis=1, keepdims=True)
    # The floor keeps numbers out of the range in which a processor slows down.
    np.maximum(logits, -40, out=logits)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logits


def _each_layer(weights: Weights) -> Iterator[tuple[Layer, Singles, Singles, Singles]]:
    return zip(LAYERS, weights.matrices, weights.biases, weights.norms, strict=True)


def _dropout_mask(seed: Seed, dropout: float, rows: int, width: int) -> Singles:
    """A random stretch of one long mask: drawing each number would cost as much as the layer."""
    size, mask = rows * width, _long_mask(dropout)
    if size > len(mask) // 2:
        mask = np.resize(mask, 2 * size)
    start = int(uniform(seed) * (len(mask) - size))
    return mask[start : start + size].reshape(rows, width)


@cache
def _long_mask(dropout: float) -> Singles:
    return ((uniforms(seeded(0), _MASK_ROWS * CHANNELS) >= dropout) / (1 - dropout)).astype(np.float32)
