"""Five ways down an error surface. Each yields the point after every step, and ends if it is stuck."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from onlearn.sdk import Floats
from onlearn_plugins.neural.surface import Point

_TRIES = 30
_INNER_STEPS = 20


def with_momentum(point: Point, rate: float, momentum: float) -> Iterator[Point]:
    step = np.zeros_like(point.weights)
    while math.isfinite(point.error):
        step = momentum * step - rate * point.gradient
        point = point.moved(step)
        yield point


def variable_rate(point: Point, rate: float, momentum: float) -> Iterator[Point]:
    """A step that gains lengthens the next. One that loses over 4% is taken back, with its momentum."""
    step = np.zeros_like(point.weights)
    while True:
        step = momentum * step - rate * point.gradient
        tried = point.moved(step)
        if tried.error > 1.04 * point.error:
            rate, step = rate * 0.7, np.zeros_like(step)
        else:
            rate, point = rate * (1.05 if tried.error < point.error else 1), tried
        yield point


def conjugate_gradient(point: Point) -> Iterator[Point]:
    """Polak and Ribière's directions, starting afresh whenever one does not lead downhill."""
    direction, length = -point.gradient, 1.0
    while found := _search_line(point, direction, length):
        last, (point, length) = point.gradient, found
        yield point
        bend = max(float(point.gradient @ (point.gradient - last) / (last @ last)), 0)
        direction = bend * direction - point.gradient
        if direction @ point.gradient >= 0:
            direction = -point.gradient


def newton(point: Point) -> Iterator[Point]:
    """Towards the bottom of the local quadratic, as far as that curves upwards and the error agrees."""
    while found := _search_line(point, _solve(point.hessian_times, 0, -point.gradient), 1.0):
        point = found[0]
        yield point


def levenberg_marquardt(point: Point) -> Iterator[Point]:
    """Solves (JᵀJ + μI)·step = -gradient. μ falls after a step that gains, and rises until one does."""
    damping = 0.1
    while damping < 1e10:
        tried = point.moved(_solve(point.gauss_newton_times, damping, -point.gradient))
        if tried.error < point.error:
            damping, point = max(damping / 3, 1e-12), tried
            yield point
        else:
            damping *= 4


def _search_line(point: Point, direction: Floats, length: float) -> tuple[Point, float] | None:
    """Tries `length`, and then the bottom of the parabola through what it found. None if nothing gains."""
    fall = float(point.gradient @ direction)
    if not fall < 0:
        return None
    tried = point.moved(length * direction)
    for _ in range(_TRIES):
        bend = tried.error - point.error - fall * length
        other_length = length * (min(max(-fall * length / (2 * bend), 0.1), 4) if bend > 0 else 4)
        other = point.moved(other_length * direction)
        if min(tried.error, other.error) < point.error:
            return (tried, length) if tried.error < other.error else (other, other_length)
        tried, length = other, other_length
    return None


def _solve(times: Callable[[Floats], Floats], damping: float, wanted: Floats) -> Floats:
    """Solves (A + damping·I)·x = wanted by conjugate gradients, which need only products with A."""
    x, rest, direction = np.zeros_like(wanted), wanted, wanted
    square = first = wanted @ wanted
    for step in range(_INNER_STEPS):
        if square <= 1e-6 * first:
            break
        image = times(direction) + damping * direction
        curvature = direction @ image
        if not curvature > 0:
            return x if step else wanted
        x, rest = x + square / curvature * direction, rest - square / curvature * image
        last, square = square, rest @ rest
        direction = rest + square / last * direction
    return x
