"""Sequential minimal optimisation (Platt, 1998), choosing its pairs as Fan, Chen and Lin (2005) do.

There is a machine per pair of labels. `alphas[sample, rival]` is the sample's multiplier in the machine of
its own label against `rival`. Samples are sorted by label, and label `k` has those from `starts[k]` on.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Integers, kernel

LINEAR, POLYNOMIAL, RBF = range(3)
_LARGEST = 1e100
_TOLERANCE = 1e-3
# Most steps leave their two errors tied. If last bits broke ties, each processor would take its own path,
# and stop up to the tolerance away from the others. So the earlier of two samples this close is taken.
_TIE = 1e-9
# A bad choice of `c` can make convergence take for ever, so it stops after this many steps per sample.
_PATIENCE, _LEAST_STEPS = 40, 10_000
_CACHED_NUMBERS = 1 << 23


class Rows(NamedTuple):
    offsets: Integers
    columns: NDArray[np.int32]
    values: Floats


class Shape(NamedTuple):
    form: int
    gamma: float
    degree: int


@kernel
def _squares(rows: Rows) -> Floats:
    squares = np.zeros(len(rows.offsets) - 1)
    for sample in range(len(squares)):
        for entry in range(rows.offsets[sample], rows.offsets[sample + 1]):
            squares[sample] += rows.values[entry] ** 2
    return squares


@kernel
def _similarity(shape: Shape, product: float, squares: float) -> float:
    if shape.form == RBF:
        return math.exp(-shape.gamma * max(squares - 2 * product, 0.0))
    if shape.form == POLYNOMIAL:
        product = (shape.gamma * product + 1) ** shape.degree
    return min(max(product, -_LARGEST), _LARGEST)


@kernel
def _compare(
    shape: Shape, asked: Rows, one: int, rows: Rows, squares: Floats, among: Integers, x: Floats, out: Floats
) -> None:
    """The kernel between one sample of `asked` and some of `rows`. `x` is all 0, before and after."""
    square, (offsets, columns, values) = 0.0, rows
    for entry in range(asked.offsets[one], asked.offsets[one + 1]):
        x[asked.columns[entry]] = asked.values[entry]
        square += asked.values[entry] ** 2
    for place in range(len(among)):
        product, other = 0.0, among[place]
        for entry in range(offsets[other], offsets[other + 1]):
            product += values[entry] * x[columns[entry]]
        out[place] = _similarity(shape, product, square + squares[other])
    for entry in range(asked.offsets[one], asked.offsets[one + 1]):
        x[asked.columns[entry]] = 0


class _Pair(NamedTuple):
    """The samples of two labels."""

    among: Integers
    signs: Floats
    bounds: Floats


@kernel
def _solve(
    shape: Shape, rows: Rows, squares: Floats, pair: _Pair, x: Floats, cache: Floats, betas: Floats
) -> tuple[float, float]:
    """Finds one machine's multipliers times their signs, and returns its bias and w·w."""
    among, signs, bounds = pair
    count = len(among)
    slots = min(count, len(cache) // count)
    slot_of, owner, next_slot = np.empty(count, np.int64), np.empty(count, np.int64), 0
    # An error is a sample's sign less the machine's output without its bias.
    errors, lows, highs, selves = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    for k in range(count):
        slot_of[k] = owner[k] = -1
        errors[k], selves[k] = signs[k], _similarity(shape, squares[among[k]], 2 * squares[among[k]])
        lows[k], highs[k] = min(signs[k] * bounds[k], 0.0), max(signs[k] * bounds[k], 0.0)

    up, down, top, bottom = 0, 0, 1.0, -1.0
    for turn in range(2 * max(_PATIENCE * count, _LEAST_STEPS)):
        # Each step takes two turns, one for the row of the kernel of each of its samples.
        k = down if turn % 2 else up
        if slot_of[k] < 0:
            next_slot = (next_slot + (next_slot == slot_of[up])) % slots
            if owner[next_slot] >= 0:
                slot_of[owner[next_slot]] = -1
            slot_of[k], owner[next_slot] = next_slot, k
            _compare(shape, rows, among[k], rows, squares, among, x, cache[next_slot * count :])
            next_slot = (next_slot + 1) % slots
        of_up = cache[slot_of[up] * count :]
        if turn % 2 == 0:
            down, bottom = _partner(up, errors, betas, lows, selves, of_up)
            if down < 0 or top - bottom < _TOLERANCE:
                break
            continue
        of_down = cache[slot_of[down] * count :]
        curvature = max(selves[up] + selves[down] - 2 * of_up[down], 1e-12)
        rise, fall = highs[up] - betas[up], betas[down] - lows[down]
        step = min((errors[up] - errors[down]) / curvature, rise, fall)
        # A multiplier that rounding left short of its bound would count as free, and set the bias.
        betas[up] = highs[up] if step >= rise * (1 - _TIE) else betas[up] + step
        betas[down] = lows[down] if step >= fall * (1 - _TIE) else betas[down] - step
        top = -math.inf
        for k in range(count):
            errors[k] -= step * (of_up[k] - of_down[k])
            if errors[k] > top + _TIE and betas[k] < highs[k]:
                up, top = k, errors[k]

    square = 0.0
    for k in range(count):
        square += betas[k] * (signs[k] - errors[k])
    return (top + bottom) / 2, square


@kernel
def _partner(
    up: int, errors: Floats, betas: Floats, lows: Floats, selves: Floats, of_up: Floats
) -> tuple[int, float]:
    """The sample whose fall gains most as `up` rises, and the lowest error among all that may fall."""
    down, bottom, best = -1, math.inf, 0.0
    for k in range(len(errors)):
        if betas[k] > lows[k]:
            bottom = min(bottom, errors[k])
            gap, curvature = errors[up] - errors[k], max(selves[up] + selves[k] - 2 * of_up[k], 1e-12)
            if gap > 0 and gap * gap > best * curvature * (1 + _TIE):
                down, best = k, gap * gap / curvature
    return down, bottom


def cache_size(samples: int) -> int:
    """Room for all the kernel's values if that is not too much, and always for two rows of them."""
    return min(samples**2, max(_CACHED_NUMBERS, 2 * samples))


def train(
    shape: Shape, rows: Rows, width: int, starts: Integers, bounds: Floats
) -> tuple[Floats, Floats, Floats]:
    """The alphas, and for each label against each other the bias and w·w."""
    labels, count = len(starts) - 1, len(bounds)
    alphas, biases, norms = np.zeros((count, labels)), np.zeros((labels, labels)), np.zeros((labels, labels))
    squares, x = _squares(rows), np.zeros(width)
    cache = np.empty(cache_size(count))
    members = [np.arange(starts[label], starts[label + 1]) for label in range(labels)]
    for a in range(labels):
        for b in range(a):
            among, split = np.concatenate([members[a], members[b]]), len(members[a])
            signs, betas = np.where(np.arange(len(among)) < split, 1.0, -1.0), np.zeros(len(among))
            bias, norm = _solve(shape, rows, squares, _Pair(among, signs, bounds[among]), x, cache, betas)
            alphas[members[a], b], alphas[members[b], a] = np.abs(betas[:split]), np.abs(betas[split:])
            biases[a, b], biases[b, a], norms[a, b], norms[b, a] = bias, -bias, norm, norm
    biases, norms = (np.nan_to_num(each).clip(-_LARGEST, _LARGEST) for each in (biases, norms))
    return alphas, biases, norms


@kernel
def _decide(similar: Floats, starts: Integers, alphas: Floats, biases: Floats, decisions: Floats) -> None:
    for a in range(len(biases)):
        for b in range(len(biases)):
            decisions[a, b] = 0
        for vector in range(starts[a], starts[a + 1]):
            for b in range(len(biases)):
                decisions[a, b] += alphas[vector, b] * similar[vector]
        for b in range(a):
            decision = decisions[a, b] - decisions[b, a] + biases[a, b]
            decisions[a, b], decisions[b, a] = decision, -decision


class _Fitted(NamedTuple):
    starts: Integers
    alphas: Floats
    biases: Floats


@kernel
def _worst_decisions(
    shape: Shape,
    asked: Rows,
    vectors: Rows,
    squares: Floats,
    every: Integers,
    fitted: _Fitted,
    x: Floats,
    margins: Floats,
) -> None:
    starts, alphas, biases = fitted
    similar, decisions = np.empty(len(every)), np.empty(biases.shape)
    for sample in range(len(margins)):
        _compare(shape, asked, sample, vectors, squares, every, x, similar)
        _decide(similar, starts, alphas, biases, decisions)
        for a in range(len(biases)):
            margins[sample, a] = _LARGEST
            for b in range(len(biases)):
                if b != a:
                    margins[sample, a] = min(margins[sample, a], decisions[a, b])


class Machines:
    """The trained machines. They share their support vectors."""

    def __init__(
        self, shape: Shape, vectors: Rows, width: int, starts: Integers, alphas: Floats, biases: Floats
    ) -> None:
        self.shape, self.vectors, self.starts, self.alphas, self.biases = (
            shape,
            vectors,
            starts,
            alphas,
            biases,
        )
        self._width = width
        self._known = vectors, _squares(vectors), np.arange(len(alphas))

    def margins(self, asked: Rows) -> Floats:
        """Each label's output against its strongest rival."""
        margins = np.empty((len(asked.offsets) - 1, len(self.biases)))
        fitted = _Fitted(self.starts, self.alphas, self.biases)
        _worst_decisions(self.shape, asked, *self._known, fitted, np.zeros(self._width), margins)
        return margins

    def decisions(self, asked: Rows) -> tuple[Floats, Floats]:
        """One sample's kernel with each support vector, and the output of each label against each other."""
        similar, decisions = np.empty(len(self.alphas)), np.empty(self.biases.shape)
        _compare(self.shape, asked, 0, *self._known, np.zeros(self._width), similar)
        _decide(similar, self.starts, self.alphas, self.biases, decisions)
        return similar, decisions
