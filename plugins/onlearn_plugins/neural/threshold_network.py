"""Layers of McCulloch-Pitts units with given weights."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Context, FixedLearner, Floats, Integers, Names, Reasons, Unsuitable, Vectors
from onlearn_plugins.batch.products import weighted_sums

_MOST_BITS = 12
_LARGEST = 1e50

Number = Annotated[float, Meta(ge=-_LARGEST, le=_LARGEST)]
Numbers = Annotated[tuple[Number, ...], Meta(min_length=1, max_length=4096)]


class Layer(sdk.Settings, frozen=True):
    weights: Annotated[tuple[Numbers, ...], Meta(min_length=1, max_length=4096)]
    biases: Numbers


_XOR = Layer(((1, 1), (1, 1)), (-1, -2)), Layer(((1, -1),), (-1,))


class ThresholdNetwork(FixedLearner):
    """A network of threshold units with the weights that you give; it learns nothing.

    A unit puts out 1 if its weights times its inputs, plus its bias, come to 0 or more, and otherwise 0
    (McCulloch and Pitts, 1943). The label is the last layer's bits as a whole number, with the first unit as
    the highest bit. It answers from the start, and lessons only measure its accuracy. It takes vectors with
    as many numbers as a row of the first layer has weights; a missing one counts as 0.

    `inspect` shows each unit's rule. `explain` gives each unit's net input, and whether it fired.
    """

    name = "threshold_network"
    abilities = frozenset({"explain", "inspect"})

    class Settings(sdk.Settings, frozen=True):
        layers: Annotated[
            tuple[Layer, ...],
            Meta(
                min_length=1,
                max_length=64,
                description="Each has `weights`, a row per unit, and `biases`, one per unit. The last has at "
                "most 12 units. The default computes XOR.",
            ),
        ] = _XOR

    def __init__(self, settings: Settings, context: Context) -> None:
        inputs = below = len(settings.layers[0].weights[0])
        for number, layer in enumerate(settings.layers, 1):
            if any(len(row) != below for row in layer.weights):
                raise Unsuitable(f"layer {number} has {below} inputs, so each row needs {below} weights")
            below = len(layer.weights)
            if len(layer.biases) != below:
                raise Unsuitable(f"layer {number} has {below} rows of weights, so it needs {below} biases")
        if below > _MOST_BITS:
            raise Unsuitable(
                f"the last layer has {below} units, too many for a label; use at most {_MOST_BITS}"
            )
        super().__init__(settings, context, inputs, list(range(1 << below)))
        self._layers = [
            np.array([layer.biases, *zip(*layer.weights, strict=True)], np.float64)
            for layer in settings.layers
        ]

    def _nets(self, features: Vectors) -> list[Floats]:
        x, nets = np.nan_to_num(features.values).clip(-_LARGEST, _LARGEST), []
        for layer in self._layers:
            nets.append(weighted_sums(x, layer))
            x = (nets[-1] >= 0).astype(np.float64)
        return nets

    def score(self, features: Vectors, users: Integers) -> Floats:
        bits = self._nets(features)[-1] >= 0
        numbers = bits @ (1 << np.arange(bits.shape[1])[::-1])
        return np.where(numbers[:, None] == np.arange(len(self.given_labels)), 1.0, 0.0)

    def memory(self, labels: int, features: Any = None) -> int:
        return sum(layer.nbytes for layer in self._layers)

    def explain(self, features: Vectors, user: int, label: int, names: Names) -> Reasons:
        units = [
            (f"layer {layer} unit {unit} {'fires' if net >= 0 else 'rests'}", net)
            for layer, nets in enumerate(self._nets(features), 1)
            for unit, net in enumerate(nets[0].tolist(), 1)
        ]
        return [*sorted(units, key=lambda unit: -abs(unit[1]))]

    def inspect(self, names: Names) -> tuple[str, Any]:
        lines, inputs = [], [names.column(column) for column in range(self.inputs)]
        for number, layer in enumerate(self._layers, 1):
            units = [f"u{number}.{unit + 1}" for unit in range(layer.shape[1])]
            for unit, (bias, *weights) in zip(units, layer.T.tolist(), strict=True):
                terms = [
                    f"{weight:+g}·{name}" for weight, name in zip(weights, inputs, strict=True) if weight
                ]
                lines.append(f"{unit} fires if {' '.join([*terms, f'{bias:+g}'])} >= 0")
            inputs = units
        layers = [{"weights": layer[1:].T.tolist(), "biases": layer[0].tolist()} for layer in self._layers]
        return "\n".join(lines), {"layers": layers}
