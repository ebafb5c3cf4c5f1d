"""Finds the nearest examples, by a scan or in a kd-tree (Friedman, Bentley and Finkel, 1977).

Both give the same answer, bit for bit: they add the same terms in the same order, and of two examples
at one distance both prefer the newer. That is why the tree is not SciPy's, which also cannot be changed.
"""

import math

import numpy as np

from onlearn.sdk import Floats, Integers, Table, kernel
from onlearn_plugins.neighbours.examples import Examples
from onlearn_plugins.neighbours.space import MISSING, Space

# Per column its centre and factor; the widest gap; whether gaps are squared.
Ruler = tuple[Floats, Floats, float, bool]

_LEAF_SIZE = 16
_MOST_AXES = 32
_SAMPLED_PER_LEAF = 4


def ruler(space: Space) -> Ruler:
    return space.centres, space.factors, space.widest_gap, space.squared


@kernel
def _term(value: float, asked: float, centre: float, factor: float, widest: float, squared: bool) -> float:
    gap = min(abs((centre if value == MISSING else value) - asked) * factor, widest)
    return gap * gap if squared else gap


@kernel
def measure(points: Floats, count: int, point: Floats, ruler: Ruler) -> Floats:
    """The distances to the first `count` points. A column that `point` lacks is left out."""
    centres, factors, widest, squared = ruler
    distances = np.zeros(count)
    for column in range(len(point)):
        asked, centre, factor = point[column], centres[column], factors[column]
        if factor > 0 and asked != MISSING:
            row = points[column]
            for slot in range(count):
                distances[slot] += _term(row[slot], asked, centre, factor, widest, squared)
    return distances


@kernel
def _offer(slot: int, distance: float, births: Floats, slots: Integers, distances: Floats) -> None:
    """Keeps the best so far in order. A place that is still free has the slot -1."""
    place = len(slots)
    while place and (
        slots[place - 1] < 0
        or distance < distances[place - 1]
        or (distance == distances[place - 1] and births[slot] > births[slots[place - 1]])
    ):
        place -= 1
        if place + 1 < len(slots):
            slots[place + 1], distances[place + 1] = slots[place], distances[place]
    if place < len(slots):
        slots[place], distances[place] = slot, distance


@kernel
def _scan(
    points: Floats, births: Floats, point: Floats, ruler: Ruler, slots: Integers, distances: Floats
) -> None:
    measured = measure(points, len(births), point, ruler)
    for slot in range(len(births)):
        if measured[slot] <= distances[-1] and births[slot] > 0:
            _offer(slot, measured[slot], births, slots, distances)


class Scan:
    """Measures the distance to every example."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples

    def nearest(self, point: Floats, k: int) -> tuple[Integers, Floats]:
        """Their slots and distances, nearest first."""
        k = min(k, len(self._examples))
        slots, distances = np.full(k, -1), np.full(k, math.inf)
        if k:
            self._search(point, slots, distances)
        return slots, self._examples.space.length(distances)

    def _search(self, point: Floats, slots: Integers, distances: Floats) -> None:
        examples = self._examples
        _scan(examples.points, examples.births, point, ruler(examples.space), slots, distances)

    def rebuild(self) -> None:
        """Call it after the scale has changed."""

    def add(self, slot: int) -> None:
        pass

    def remove(self, slot: int) -> None:
        pass

    def memory(self) -> int:
        return 0


# The columns that it uses; per node its axis, split and box; per node its first slot, and per slot the next.
# Node 1 is the root, and the children of node n are 2n and 2n + 1.
Tree = tuple[Integers, Integers, Floats, Floats, Floats, Integers, Integers]


@kernel
def _descend(tree: Tree, points: Floats, centres: Floats, slot: int) -> int:
    """The leaf of an example. The boxes on the way grow to hold it."""
    columns, axes, splits, lows, highs, _, _ = tree
    node = 1
    while True:
        right = False
        for axis, column in enumerate(columns):
            value = centres[column] if points[column, slot] == MISSING else points[column, slot]
            lows[node, axis], highs[node, axis] = min(lows[node, axis], value), max(highs[node, axis], value)
            right |= node < len(axes) and axis == axes[node] and value >= splits[node]
        if node >= len(axes):
            return node
        node = 2 * node + right


@kernel
def _link(tree: Tree, points: Floats, centres: Floats, slots: Integers) -> None:
    firsts, nexts = tree[5:]
    for slot in slots:
        leaf = _descend(tree, points, centres, slot)
        firsts[leaf], nexts[slot] = slot, firsts[leaf]


@kernel
def _unlink(tree: Tree, points: Floats, centres: Floats, slot: int) -> None:
    firsts, nexts = tree[5:]
    leaf = _descend(tree, points, centres, slot)
    before, at = -1, firsts[leaf]
    while at >= 0 and at != slot:
        before, at = at, nexts[at]
    if before < 0:
        firsts[leaf] = nexts[slot]
    else:
        nexts[before] = nexts[slot]


@kernel
def _walk(
    tree: Tree,
    points: Floats,
    births: Floats,
    point: Floats,
    ruler: Ruler,
    slots: Integers,
    distances: Floats,
) -> None:
    columns, axes, splits, lows, highs, firsts, nexts = tree
    centres, factors, widest, squared = ruler
    waiting, depth = np.ones(64, np.int64), 1
    while depth:
        depth -= 1
        node, least = waiting[depth], 0.0
        for axis, column in enumerate(columns):
            if point[column] != MISSING:
                edge = min(max(point[column], lows[node, axis]), highs[node, axis])
                least += _term(edge, point[column], centres[column], factors[column], widest, squared)
        if least > distances[-1]:
            continue
        if node < len(axes):
            right = point[columns[axes[node]]] >= splits[node]
            waiting[depth], waiting[depth + 1] = 2 * node + 1 - right, 2 * node + right
            depth += 2
        slot = firsts[node]
        while slot >= 0:
            total = 0.0
            for column, asked in enumerate(point):
                if factors[column] > 0 and asked != MISSING:
                    total += _term(
                        points[column, slot], asked, centres[column], factors[column], widest, squared
                    )
            if total <= distances[-1]:
                _offer(slot, total, births, slots, distances)
            slot = nexts[slot]


class KdTree(Scan):
    """Passes over the boxes that lie too far away. It is rebuilt from the examples, and never saved."""

    _tree: Tree

    def _search(self, point: Floats, slots: Integers, distances: Floats) -> None:
        examples = self._examples
        _walk(self._tree, examples.points, examples.births, point, ruler(examples.space), slots, distances)

    def rebuild(self) -> None:
        """Halves a sample of the examples, a level at a time, along each node's most varied axis."""
        examples, space = self._examples, self._examples.space
        slots, columns = examples.slots(), np.flatnonzero(space.factors)
        leaves = _leaves(len(slots)) if len(columns) else 1
        axes, splits = np.zeros(leaves, np.int64), np.zeros(leaves)
        sample = examples.slots(leaves * _SAMPLED_PER_LEAF)
        if len(columns) > _MOST_AXES and len(sample):
            variety = (
                self._values(columns, sample[:: len(sample) // 64 + 1]).std(axis=0) * space.factors[columns]
            )
            columns = np.sort(columns[np.argsort(-variety)[:_MOST_AXES]])
        columns = columns[:_MOST_AXES]
        values, nodes = self._values(columns, sample), 1
        while nodes < leaves:
            values = values.reshape(nodes, -1, len(columns))
            best = (values.std(axis=1) * space.factors[columns]).argmax(axis=1)
            each = np.arange(nodes)
            values = values[each[:, None], values[each, :, best].argsort(axis=1)]
            axes[nodes : 2 * nodes], splits[nodes : 2 * nodes] = (
                best,
                values[each, values.shape[1] // 2, best],
            )
            nodes *= 2
        lows = np.full((2 * leaves, len(columns)), -MISSING)
        self._tree = (
            columns,
            axes,
            splits,
            lows,
            2 * -lows,
            np.full(2 * leaves, -1),
            np.full(examples.capacity, -1),
        )
        _link(self._tree, examples.points, space.centres, slots)

    def _values(self, columns: Integers, slots: Integers) -> Floats:
        values = self._examples.points[np.ix_(columns, slots)].T
        return np.where(values == MISSING, self._examples.space.centres[columns], values)

    def add(self, slot: int) -> None:
        _link(self._tree, self._examples.points, self._examples.space.centres, np.array([slot]))

    def remove(self, slot: int) -> None:
        _unlink(self._tree, self._examples.points, self._examples.space.centres, slot)

    def memory(self) -> int:
        capacity = self._examples.capacity
        return 8 * capacity + Table.memory(2 * _leaves(capacity), 2 * _MOST_AXES + 2)


def _leaves(examples: int) -> int:
    return 1 << (examples // (2 * _LEAF_SIZE)).bit_length()
