"""A network as numpy arrays: its passes over a whole set, and how it is explained and shown.

A layer has the biases in row 0, and the weights from input `i` in row `i + 1`.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from onlearn.sdk import Floats, Label, Reasons, Sparse

Activation = Literal["sigmoid", "tanh", "relu", "linear"]

_LARGEST_SUM = 1e50
_PATH_POINTS = 32
_REASONS, _INPUTS_SHOWN, _WEIGHTS_SHOWN = 20, 20, 20_000


def activate(activation: Activation, nets: Floats) -> Floats:
    if activation == "sigmoid":
        outputs: Floats = (1 + np.tanh(nets / 2)) / 2
        return outputs
    if activation == "tanh":
        return np.tanh(nets)
    return nets.clip(0 if activation == "relu" else -_LARGEST_SUM, _LARGEST_SUM)


def slope(activation: Activation, outputs: Floats) -> Floats:
    if activation == "sigmoid":
        return outputs * (1 - outputs)
    if activation == "tanh":
        return 1 - outputs * outputs
    return (outputs > 0).astype(np.float64) if activation == "relu" else np.ones_like(outputs)


def forward(layers: Sequence[Floats], activation: Activation, x: Any) -> list[Any]:
    """What goes into each layer, and last the net inputs of the output units."""
    levels = [x]
    for layer in layers:
        nets = levels[-1] @ layer[1:]
        nets += layer[0]
        levels.append(nets if len(levels) == len(layers) else activate(activation, nets))
    return levels


def backward(
    layers: Sequence[Floats], activation: Activation, levels: list[Any], by_outputs: Floats
) -> list[Floats]:
    """Turns derivatives by the last layer's net inputs into those by each layer's."""
    derivatives = [by_outputs]
    for at in range(len(layers) - 1, 0, -1):
        derivatives.insert(0, (derivatives[0] @ layers[at][1:].T) * slope(activation, levels[at]))
    return derivatives


def reasons(
    layers: Sequence[Floats], activation: Activation, row: Sparse, output: int, name: Callable[[int], str]
) -> Reasons:
    """Integrated gradients (Sundararajan, Taly and Yan, 2017), along the line from all zeros to the sample.

    They share out the change in one output's lead over the mean of the others.
    """
    own = slice(row.offsets[0], row.offsets[1])
    columns, values, outputs = row.columns[own], row.values[own], layers[-1].shape[1]
    layers = [layers[0][np.append(0, columns + 1)], *layers[1:]]
    path = (np.arange(_PATH_POINTS)[:, None] + 0.5) / _PATH_POINTS * values
    lead = np.where(np.arange(outputs) == output, 1, -1 / max(outputs - 1, 1))
    with np.errstate(all="ignore"):
        levels = forward(layers, activation, path)
        by_first = backward(layers, activation, levels, np.tile(lead, (_PATH_POINTS, 1)))[0]
        parts = np.nan_to_num(layers[0][1:] @ by_first.mean(axis=0) * values)
    strongest = (-np.abs(parts)).argsort(kind="stable")[:_REASONS].tolist()
    return [(name(int(columns[at])), float(parts[at])) for at in strongest]


def _strengths(layers: Sequence[Floats]) -> Floats:
    """The products of the weights along every path, in which the random starting weights mostly cancel."""
    paths = layers[-1][1:]
    if paths.shape[1] > 1:
        paths = paths - paths.mean(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        for layer in reversed(layers[:-1]):
            paths = layer[1:] @ paths
    strengths: Floats = np.nan_to_num(np.abs(paths).max(axis=1))
    return strengths


def summary(
    layers: Sequence[Floats], activation: Activation, name: Callable[[int], str], labels: list[Label] | None
) -> tuple[str, dict[str, Any]]:
    """`labels` is None in regression. A small network also gives all its weights, a row per unit."""
    sizes = [len(layers[0]) - 1, *(layer.shape[1] for layer in layers)]
    strengths = _strengths(layers)
    strongest = (-strengths).argsort(kind="stable")[:_INPUTS_SHOWN].tolist()
    inputs = [(name(column), float(strengths[column])) for column in strongest if strengths[column]]
    data: dict[str, Any] = {"sizes": sizes, "activation": activation, "labels": labels, "strongest": inputs}
    if sum(layer.size for layer in layers) <= _WEIGHTS_SHOWN:
        data["inputs"] = [name(column) for column in range(sizes[0])]
        data["layers"] = [{"weights": layer[1:].T.tolist(), "biases": layer[0].tolist()} for layer in layers]
    hidden = f", {activation} in between" if len(layers) > 1 else ""
    lines = [
        f"Layers: {' → '.join(map(str, sizes))}{hidden}",
        "",
        "The inputs with the strongest paths to the outputs:",
        *(f"  {strength:10.4g}  {input_name}" for input_name, strength in inputs),
    ]
    return "\n".join(lines), data
