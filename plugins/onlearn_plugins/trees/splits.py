"""How much a test on each attribute tells about the label, in bits, as C4.5 measures it."""

import math

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, Integers, kernel

# What is measured per attribute. CHOICES is the number of thresholds that there were, and 0 if the
# attribute has no test. BELOW and ABOVE are the values on either side of the best threshold.
GAIN, SPLIT_INFORMATION, CHOICES, BELOW, ABOVE = range(5)
# Gains that differ by less than this are equal but for rounding.
TIE = 1e-9


@kernel
def _x_log_x(x: float) -> float:
    return x * math.log2(x) if x > 0 else 0.0


@kernel
def _by_category(
    values: Floats,
    order: Integers,
    labels: Integers,
    weights: Floats,
    least: float,
    part: Floats,
    out: Floats,
) -> float:
    """The weight times the entropy that is left. `order` sorts the known values, and `part` is all 0."""
    left_over, start, large = 0.0, 0, 0
    for at in range(len(order)):
        part[labels[order[at]]] += weights[order[at]]
        if at + 1 == len(order) or values[order[at + 1]] != values[order[at]]:
            branch = 0.0
            for sample in order[start : at + 1]:
                branch += part[labels[sample]]
                left_over -= _x_log_x(part[labels[sample]])
                part[labels[sample]] = 0
            left_over += _x_log_x(branch)
            out[SPLIT_INFORMATION] -= _x_log_x(branch)
            large += branch >= least
            start = at + 1
    out[CHOICES] = large >= 2
    return left_over


@kernel
def _by_threshold(
    values: Floats,
    order: Integers,
    labels: Integers,
    weights: Floats,
    least: float,
    whole: Floats,
    part: Floats,
    out: Floats,
) -> float:
    """The same for the best threshold. `whole` has the weight of each label among the known values."""
    total = inside = 0.0
    for count in whole:
        total += count
        inside += _x_log_x(count)
    best, lower, start = math.inf, 0.0, 0
    # A run of equal values crosses over at once, which spares most logarithms on counts of words.
    crossing = np.zeros(len(whole))
    for at in range(len(order) - 1):
        crossing[labels[order[at]]] += weights[order[at]]
        lower += weights[order[at]]
        if values[order[at + 1]] == values[order[at]]:
            continue
        for sample in order[start : at + 1]:
            label = labels[sample]
            if crossing[label] > 0:
                inside -= _x_log_x(part[label]) + _x_log_x(whole[label] - part[label])
                part[label] += crossing[label]
                inside += _x_log_x(part[label]) + _x_log_x(whole[label] - part[label])
                crossing[label] = 0
        start = at + 1
        if lower >= least and total - lower >= least:
            out[CHOICES] += 1
            sides = _x_log_x(lower) + _x_log_x(total - lower)
            if sides - inside < best - TIE * total:
                best = sides - inside
                out[SPLIT_INFORMATION] = -sides
                out[BELOW], out[ABOVE] = values[order[at]], values[order[at + 1]]
    return best


@kernel
def _measure(
    table: Floats,
    orders: Integers,
    is_category: NDArray[np.bool_],
    labels: Integers,
    weights: Floats,
    outputs: int,
    least: float,
    measures: Floats,
) -> None:
    total = 0.0
    for weight in weights:
        total += weight
    for attribute in range(len(table)):
        values, out = table[attribute], measures[attribute]
        whole, part = np.zeros(outputs), np.zeros(outputs)
        count, known = 0, 0.0
        for sample in range(len(values)):
            if not math.isnan(values[sample]):
                whole[labels[sample]] += weights[sample]
                known += weights[sample]
                count += 1
        order = orders[attribute, :count]
        if is_category[attribute]:
            after = _by_category(values, order, labels, weights, least, part, out)
        else:
            after = _by_threshold(values, order, labels, weights, least, whole, part, out)
        if out[CHOICES] > 0:
            before = _x_log_x(known)
            for weight in whole:
                before -= _x_log_x(weight)
            # Samples with no value gain nothing, and count as one more branch.
            out[GAIN] = max(before - after, 0.0) / total
            out[SPLIT_INFORMATION] += _x_log_x(total) - _x_log_x(total - known)
            out[SPLIT_INFORMATION] = max(out[SPLIT_INFORMATION] / total, TIE)


def measure(
    table: Floats, is_category: NDArray[np.bool_], labels: Integers, weights: Floats, least: float
) -> Floats:
    """A row per attribute of `table`. A test needs two branches that each weigh at least `least`."""
    measures = np.zeros((len(table), 5))
    # Sorting puts the missing values last.
    orders = table.argsort(axis=1)
    _measure(table, orders, is_category, labels, weights, int(labels.max()) + 1, least - TIE, measures)
    return measures
