"""`explain` and `inspect` for the learners that take numbered columns.

Row 0 of a table of weights holds the biases, and row `c + 1` the weights of column `c`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from onlearn.sdk import Floats, Integers, Learner, Names, Reasons, Sparse, Standardised

SHOWN = 20
_OMITTED = 128


def largest(values: Floats) -> Integers:
    """The places of the few values that are furthest from zero, the furthest first."""
    order = np.argsort(-np.abs(values), kind="stable")[:SHOWN]
    places: Integers = order[values[order] != 0]
    return places


def lead(rows: Floats, label: int) -> Floats:
    """How far each row favours `label` over the mean of the others."""
    others = rows.shape[1] - 1
    if not others:
        return rows[:, 0]
    ahead: Floats = rows[:, label] - (rows.sum(axis=1) - rows[:, label]) / others
    return ahead


def rows_of(x: Sparse) -> Integers:
    """The rows of the weights that one sample meets."""
    return np.concatenate([[0], x.columns[x.offsets[0] : x.offsets[1]] + 1])


def explain_weights(met: Floats, x: Sparse, label: int, names: Names) -> Reasons:
    """`met` holds the weights in `rows_of(x)`."""
    rows = rows_of(x)
    contributions = lead(met, label) * np.concatenate([[1.0], x.values[x.offsets[0] : x.offsets[1]]])
    return [
        (names.column(int(rows[at]) - 1) if at else "bias", float(contributions[at]))
        for at in largest(contributions)
    ]


def explain_by_omission(x: Standardised, measure: Callable[[Standardised], float], names: Names) -> Reasons:
    """What `measure` loses without each of one sample's largest entries."""
    entries = np.arange(x.offsets[0], x.offsets[1])
    suspects = entries[np.argsort(-np.abs(x.values[entries]), kind="stable")[:_OMITTED]]
    losses = measure(x) - np.array([measure(x.only(entries[entries != suspect])) for suspect in suspects])
    return [(names.column(int(x.columns[suspects[at]])), float(losses[at])) for at in largest(losses)]


def inspect_weights(learner: Learner, weights: Floats, names: Names) -> tuple[str, Any]:
    lines, shown = [], []
    regresses = learner.regresses
    for label in range(weights.shape[1]):
        name, bias, own = learner.label_name(label), float(weights[0, label]), weights[1:, label]
        heaviest = [[names.column(int(column)), float(own[column])] for column in largest(own)]
        shown.append({"label": None if regresses else name, "bias": bias, "weights": heaviest})
        lines += [f"{'value' if regresses else name}:", f"  {bias:+10.4g}  bias"]
        lines += [f"  {weight:+10.4g}  {column}" for column, weight in heaviest]
    if learner.scaled:
        lines.append("The weights apply to standardised numbers.")
    return "\n".join(lines), {"standardised": learner.scaled, "responses": shown}
