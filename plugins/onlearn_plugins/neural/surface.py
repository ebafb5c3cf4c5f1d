"""A network's mean error on a set of samples, as a function of all its weights in one vector."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from onlearn.sdk import Floats
from onlearn_plugins.neural.network import Activation, activate, backward, forward, slope

# Linear and sigmoid outputs go with squared error, and a softmax with cross-entropy.
Outputs = Literal["linear", "sigmoid", "softmax"]


def as_layers(weights: Floats, sizes: list[int]) -> list[Floats]:
    layers, start = [], 0
    for inputs, units in pairwise(sizes):
        layers.append(weights[start : start + (inputs + 1) * units].reshape(inputs + 1, units))
        start += layers[-1].size
    return layers


@dataclass(frozen=True, slots=True)
class Surface:
    sizes: list[int]
    activation: Activation
    outputs: Outputs
    x: Any
    # A row per sample in both. The shares add up to 1.
    targets: Floats
    shares: Floats

    def at(self, weights: Floats) -> "Point":
        return Point(self, weights)


class Point:
    def __init__(self, surface: Surface, weights: Floats) -> None:
        self.surface, self.weights = surface, weights
        self._layers = as_layers(weights, surface.sizes)
        self._levels = forward(self._layers, surface.activation, surface.x)
        nets = self._levels[-1]
        if surface.outputs == "softmax":
            nets -= nets.max(axis=1, keepdims=True)
            odds = np.exp(nets)
            totals = odds.sum(axis=1, keepdims=True)
            self._answers = odds / totals
            errors = np.log(totals[:, 0]) - np.einsum("ij,ij->i", nets, surface.targets)
        else:
            self._answers = activate(surface.outputs, nets)
            errors = ((self._answers - surface.targets) ** 2).sum(axis=1) / 2
        self.error = float(np.nan_to_num(errors @ surface.shares[:, 0], nan=np.inf, posinf=np.inf))

    def moved(self, step: Floats) -> "Point":
        return Point(self.surface, self.weights + step)

    @cached_property
    def gradient(self) -> Floats:
        misses = self._answers - self.surface.targets
        return self._by_weights(
            misses * slope("sigmoid", self._answers) if self.surface.outputs == "sigmoid" else misses
        )

    def hessian_times(self, direction: Floats) -> Floats:
        """By a finite difference of gradients, so that the matrix is never built."""
        nudge = float(1e-7 * (1 + np.linalg.norm(self.weights)) / np.linalg.norm(direction))
        return (self.moved(nudge * direction).gradient - self.gradient) / nudge

    def gauss_newton_times(self, direction: Floats) -> Floats:
        """The same for JᵀJ, the part of the Hessian that is never negative."""
        change = np.zeros(0)
        for at, own in enumerate(as_layers(direction, self.surface.sizes)):
            below, change = change, self._levels[at] @ own[1:] + own[0]
            if at:
                change += (below * slope(self.surface.activation, self._levels[at])) @ self._layers[at][1:]
        if self.surface.outputs == "softmax":
            change = self._answers * (change - (self._answers * change).sum(axis=1, keepdims=True))
        elif self.surface.outputs == "sigmoid":
            change *= slope("sigmoid", self._answers) ** 2
        return self._by_weights(change)

    def _by_weights(self, by_outputs: Floats) -> Floats:
        by_nets = backward(
            self._layers, self.surface.activation, self._levels, by_outputs * self.surface.shares
        )
        parts = []
        for level, derivatives in zip(self._levels, by_nets, strict=False):
            parts += [derivatives.sum(axis=0), (level.T @ derivatives).ravel()]
        return np.concatenate(parts)
