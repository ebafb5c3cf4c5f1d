"""Moves the weights: Muon (Jordan and others, 2024) for the large matrices, and Adam for the rest."""

import numpy as np

from onlearn.sdk import summing_kernel
from onlearn_plugins.lines.frames import Singles
from onlearn_plugins.lines.network import Weights

_MUON_RATE, _ADAM_RATE, _DECAY = 0.004, 0.002, 0.05
_MOMENTUM = np.float32(0.9)
_ROUNDS = 5
# Of the polynomial that pushes each singular value towards 1.
_A, _B, _C = 3.4445, -4.775, 2.0315


def descend(weights: Weights, gradient: Weights, momenta: Weights, squares: Singles, rate: float) -> None:
    """`rate` is a share of the usual rates. `squares` is Adam's second moment, for all but the matrices."""
    gradient.vector *= np.float32(1 / max(length_of(gradient.vector), 1))
    for matrix, given, momentum in zip(weights.matrices, gradient.matrices, momenta.matrices, strict=True):
        _look_ahead(given.ravel(), momentum.ravel())
        step = given @ _whitener(given, rate * _MUON_RATE * 0.2 * np.sqrt(len(matrix)))
        _move(matrix.ravel(), step.ravel(), np.float32(1 - rate * _MUON_RATE * _DECAY))
    rest = slice(weights.matrices_end, None)
    adam(weights.vector[rest], gradient.vector[rest], momenta.vector[rest], squares, rate * _ADAM_RATE)


def _whitener(matrix: Singles, scale: float) -> Singles:
    """What a tall matrix is multiplied by to get singular values near `scale`.

    Newton-Schulz rounds on its small Gram matrix, which cost half of those on the matrix itself.
    """
    gram = matrix.T @ matrix
    total = float(gram.trace()) + 1e-20
    gram *= np.float32(1 / total)
    identity = np.eye(len(gram), dtype=np.float32)
    whitener = identity * np.float32(scale / np.sqrt(total))
    for done in range(_ROUNDS):
        factor = gram @ (_C * gram + _B * identity) + _A * identity
        whitener = whitener @ factor if done else whitener[0, 0] * factor
        if done < _ROUNDS - 1:
            gram = factor @ gram @ factor
    return whitener


@summing_kernel
def length_of(vector: Singles) -> float:
    total = np.float32(0)
    for at in range(len(vector)):
        total += vector[at] * vector[at]
    return float(np.sqrt(total))


@summing_kernel
def _look_ahead(gradient: Singles, momentum: Singles) -> None:
    """Nesterov's momentum. What has faded is dropped, before it is small enough to slow the processor."""
    for at in range(len(gradient)):
        carried = _MOMENTUM * momentum[at] + gradient[at]
        momentum[at] = carried if abs(carried) > np.float32(1e-12) else np.float32(0)
        gradient[at] += _MOMENTUM * momentum[at]


@summing_kernel
def _move(weights: Singles, step: Singles, kept: np.float32) -> None:
    for at in range(len(weights)):
        weights[at] = kept * weights[at] - step[at]


@summing_kernel
def adam(weights: Singles, gradient: Singles, momentum: Singles, squares: Singles, rate: float) -> None:
    """Without the correction for its start at 0: with these two rates of decay, the first step is `rate`."""
    for at in range(len(weights)):
        given = gradient[at] + np.float32(1e-12)
        momentum[at] += np.float32(0.1) * (given - momentum[at])
        squares[at] += np.float32(0.01) * (given * given - squares[at])
        weights[at] -= np.float32(rate) * momentum[at] / (np.sqrt(squares[at]) + np.float32(1e-7))


@summing_kernel
def approach(mean: Singles, weights: Singles, share: float) -> None:
    for at in range(len(mean)):
        mean[at] += np.float32(share) * (weights[at] - mean[at])
