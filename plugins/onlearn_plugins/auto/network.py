"""One layer of ReLU units over the window's rows. Between lessons, it rehearses the kept ones.

Each input and each unit has its own rate, by AdaGrad with sums that fade slowly. The biases are row 0 of
the first layer, and the last row of the second.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from onlearn.sdk import Floats, Integers, State, Table, kernel, read_array
from onlearn_plugins.auto.slots import MAX_SLOTS
from onlearn_plugins.auto.window import TARGET, WEIGHT, Window

_UNITS = 64
_RATE = 0.07
_KEPT, _DAMPING = 1 - 1e-4, 0.01
_START = 0.2
# Past this x·x a row is shortened, so that wide rows start and learn like narrow ones.
_WIDE = 32.0
_HEAVIEST, _FURTHEST = 8.0, 6.0


class _Layers(NamedTuple):
    first: Floats
    second: Floats
    first_sums: Floats
    second_sums: Floats


@kernel
def _run(
    layers: _Layers, rows: Floats, targets: Floats, weights: Floats, classifies: bool, answers: Floats
) -> None:
    """Answers every row, with logits or a value, and learns from as many as there are `targets`."""
    first, second, first_sums, second_sums = layers
    width, labels = rows.shape[1], answers.shape[1]
    levels, blames, errors = np.empty(_UNITS + 1), np.empty(_UNITS + 1), np.empty(labels)
    levels[_UNITS] = 1
    row, active = np.empty(width), np.empty(_UNITS + 1, np.uint32)
    for sample in range(len(rows)):
        square = 0.0
        for slot in range(width):
            row[slot] = min(max(rows[sample, slot], -_FURTHEST), _FURTHEST)
            square += row[slot] ** 2
        shrink = 1 / math.sqrt(max(square / _WIDE, 1.0))
        for unit in range(_UNITS):
            levels[unit] = first[0, unit]
        for slot in range(width):
            value = row[slot] * shrink
            if value != 0:
                for unit in range(_UNITS):
                    levels[unit] += first[slot + 1, unit] * value
        for label in range(labels):
            answers[sample, label] = 0
        count = 0
        for unit in range(_UNITS + 1):
            active[count], blames[unit] = unit, 0
            count += levels[unit] > 0
        for at in range(count):
            unit, level = active[at], levels[active[at]]
            for label in range(labels):
                answers[sample, label] += second[unit, label] * level
        if sample >= len(targets):
            continue

        if classifies:
            top, total = -math.inf, 0.0
            for label in range(labels):
                top = max(top, answers[sample, label])
            for label in range(labels):
                errors[label] = math.exp(answers[sample, label] - top)
                total += errors[label]
            for label in range(labels):
                errors[label] = (label == targets[sample]) - errors[label] / total
        else:
            errors[0] = min(max(targets[sample] - answers[sample, 0], -1.0), 1.0)
        power = 0.0
        for label in range(labels):
            errors[label] *= min(weights[sample], _HEAVIEST)
            power += errors[label] ** 2
        if power < 1e-6:
            continue
        blame_power = 0.0
        for at in range(count):
            unit, level, blame = active[at], levels[active[at]], 0.0
            second_sums[unit] = _KEPT * second_sums[unit] + power * level * level
            step = _RATE * level / math.sqrt(second_sums[unit] / labels + _DAMPING)
            for label in range(labels):
                blame += second[unit, label] * errors[label]
                second[unit, label] += step * errors[label]
            blames[unit] = blame
            blame_power += blame * blame / _UNITS
        for slot in range(width + 1):
            value = row[slot - 1] * shrink if slot else 1.0
            if value != 0:
                first_sums[slot] = _KEPT * first_sums[slot] + blame_power * value * value
                step = _RATE * value / math.sqrt(first_sums[slot] + _DAMPING)
                for unit in range(_UNITS):
                    first[slot, unit] += step * blames[unit]


class Network:
    def __init__(self, classifies: bool, seed: int) -> None:
        self._classifies, self._seed = classifies, seed
        self._first, self._second, self._first_sums = Table(), Table(), Table(1)
        self._second_sums = np.zeros(_UNITS + 1)

    def grow_to(self, width: int, labels: int) -> None:
        started = self._first.shape[0]
        self._first.grow_to(width + 1, _UNITS)
        self._first_sums.grow_to(width + 1)
        self._second.grow_to(_UNITS + 1, labels)
        if started <= width:
            self.restart(np.arange(started - 1, width))

    def restart(self, slots: Integers) -> None:
        """Gives these slots, where −1 is the bias, their first weights."""
        # A row's weights depend on its place alone, and not on how many are drawn with it.
        start = np.random.default_rng(self._seed).normal(0, _START, (slots.max() + 2, _UNITS))
        self._first.array[slots + 1], self._first_sums.array[slots + 1] = start[slots + 1], 0

    def run(self, rows: Floats, targets: Floats, weights: Floats, answers: Floats) -> None:
        layers = _Layers(self._first.array, self._second.array, self._first_sums.array, self._second_sums)
        _run(layers, rows, targets, weights, self._classifies, answers)

    def rehearse(self, window: Window, places: Integers) -> None:
        rows = window.values[: window.width, places].T.astype(np.float64, order="C")
        lessons = window.lessons[:, places].astype(np.float64, order="C")
        self.run(rows, lessons[TARGET], lessons[WEIGHT], np.empty((len(places), self._second.shape[1])))

    def state(self) -> State:
        return {
            "first": self._first.state(),
            "second": self._second.state(),
            "first_sums": self._first_sums.state(),
            "second_sums": self._second_sums,
        }

    def restore(self, state: Any, width: int, labels: int) -> None:
        self._first.restore(state, "first", width + 1, _UNITS)
        self._second.restore(state, "second", _UNITS + 1, labels)
        self._first_sums.restore(state, "first_sums", width + 1, low=0)
        self._second_sums = read_array(state, "second_sums", (_UNITS + 1,), low=0)

    @staticmethod
    def memory(columns: int, labels: int) -> int:
        rows = min(columns, MAX_SLOTS) + 1
        return Table.memory(rows, _UNITS) + Table.memory(rows) + Table.memory(_UNITS + 1, labels + 1)
