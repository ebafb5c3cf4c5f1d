"""The parts of a layer other than its matrix product, forwards and backwards."""

from typing import NamedTuple

import numpy as np

from onlearn.sdk import Integers, summing_kernel
from onlearn_plugins.lines.frames import Singles

_ZERO, _ONE, _TINY = np.float32(0), np.float32(1), np.float32(1e-5)


class Window(NamedTuple):
    """The rows that a convolution reads for one of its own."""

    taps: int
    stride: int = 1
    gap: int = 1


@summing_kernel
def activate(inputs: Singles, norm: Singles, outputs: Singles) -> None:
    """Layer normalisation, with the gains and offsets in `norm`, and ReLU."""
    gains, offsets = norm[0], norm[1]
    for row in range(len(inputs)):
        values, results = inputs[row], outputs[row]
        mean, scale = _mean_and_scale(values)
        for at in range(len(values)):
            results[at] = max((values[at] - mean) * scale * gains[at] + offsets[at], _ZERO)


@summing_kernel
def _mean_and_scale(values: Singles) -> tuple[np.float32, np.float32]:
    total = squares = _ZERO
    for at in range(len(values)):
        total += values[at]
    mean = total / np.float32(len(values))
    for at in range(len(values)):
        squares += (values[at] - mean) * (values[at] - mean)
    return mean, _ONE / np.sqrt(squares / np.float32(len(values)) + _TINY)


@summing_kernel
def activate_backwards(
    inputs: Singles, norm: Singles, given: Singles, of_norm: Singles, passed: Singles
) -> None:
    """From the gradient `given` for the outputs, adds to those of the norm and of the inputs."""
    gains, offsets, of_gains, of_offsets = norm[0], norm[1], of_norm[0], of_norm[1]
    width = inputs.shape[1]
    normed, scaled = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(len(inputs)):
        values, gradient, results = inputs[row], given[row], passed[row]
        mean, scale = _mean_and_scale(values)
        for at in range(width):
            normed[at] = (values[at] - mean) * scale
        for at in range(width):
            scaled[at] = gradient[at] * np.float32(normed[at] * gains[at] + offsets[at] > 0)
        for at in range(width):
            of_gains[at] += scaled[at] * normed[at]
            of_offsets[at] += scaled[at]
        total = along = _ZERO
        for at in range(width):
            total += scaled[at] * gains[at]
            along += scaled[at] * gains[at] * normed[at]
        total, along = total / np.float32(width), along / np.float32(width)
        for at in range(width):
            results[at] += scale * (scaled[at] * gains[at] - total - normed[at] * along)


@summing_kernel
def unfold(inputs: Singles, ends: Integers, window: Window, first: int, windows: Singles) -> None:
    """Lays out each window as a row, from row `first` on. A line ends at each of `ends`, with 0 beyond."""
    width, line = inputs.shape[1], 0
    for row in range(len(windows)):
        middle = (first + row) * window.stride
        while middle >= ends[line]:
            line += 1
        for tap in range(window.taps):
            source = middle + (tap - window.taps // 2) * window.gap + window.stride // 2
            part = windows[row, tap * width : (tap + 1) * width]
            if (ends[line - 1] if line else 0) <= source < ends[line]:
                values = inputs[source]
                for at in range(width):
                    part[at] = values[at]
            else:
                part[:] = 0


@summing_kernel
def fold(windows: Singles, ends: Integers, window: Window) -> Singles:
    """The gradient of `unfold`."""
    width, line = windows.shape[1] // window.taps, 0
    inputs = np.zeros((ends[-1], width), np.float32)
    for row in range(len(windows)):
        middle = row * window.stride
        while middle >= ends[line]:
            line += 1
        for tap in range(window.taps):
            source = middle + (tap - window.taps // 2) * window.gap + window.stride // 2
            if (ends[line - 1] if line else 0) <= source < ends[line]:
                part, values = windows[row, tap * width : (tap + 1) * width], inputs[source]
                for at in range(width):
                    values[at] += part[at]
    return inputs
