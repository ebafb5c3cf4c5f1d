"""Naive Bayes: `P(label | x) ∝ P(label) · Π P(xᵢ | label)`.

A token or category has `P = (count + smoothing) / (its field's count + smoothing · the field's
distinct values)`, and a number has a Gaussian per label. All of it is sums, so a lesson is taken
back by adding it again with its weight negated.

One absurd number would ruin a Gaussian, and clipping it could not be undone. So each column's few
largest numbers wait beside the sums, and join them for an answer only if they are plausible.

A few values differ between labels by chance alone, so a field with far fewer lessons than the rest
of its sample counts for less. So does a rare category in a field whose categories have told little.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Entries, Floats, kernel

Columns = NDArray[np.int32]
# A Gaussian's sums: weight, mean, and squared distances from the mean.
Sums = tuple[float, float, float]

# A token's total is its count, and a field's the weight of its lessons. Only fields have the other two.
_TOTAL, DISTINCT, _PURITY = range(3)
# A field of categories starts as if this many repeats of a category had all kept their label.
_GOODWILL = 4.0
# A field whose categories agree on their label this often is trusted from a category's first lesson.
_CONVINCING = 0.5
_VALUE, LABEL, _WEIGHT = range(3)
WAITING = 4
# In deviations: how far out a waiting number may lie, and how far a sample's number is believed to.
_PLAUSIBLE, _FARTHEST = 30.0, 30.0
# Less weight than this in a column's sums is too little to call a number implausible.
_SETTLED = 8.0
# Stands in for no smoothing, and for the logarithm of zero.
TINY, _IMPOSSIBLE = 1e-100, -1e300


@kernel
def _plus(count: float, change: float) -> float:
    """What rounding leaves of a count that was taken back must not pass for a lesson."""
    return count + change if count + change > -change * 1e-9 else 0.0


@kernel
def _merge(a: Sums, b: Sums) -> Sums:
    weight = _plus(a[0], b[0])
    if weight <= 0:
        return 0.0, 0.0, 0.0
    distance, share = b[1] - a[1], b[0] / weight
    return weight, a[1] + distance * share, max(a[2] + b[2] + distance * distance * a[0] * share, 0.0)


@kernel
def _get(sums: Floats, label: int) -> Sums:
    return sums[label, 0], sums[label, 1], sums[label, 2]


@kernel
def _put(sums: Floats, label: int, value: Sums) -> None:
    sums[label, 0], sums[label, 1], sums[label, 2] = value


@kernel
def weigh_number(
    sums: Floats,
    waiting: Floats,
    value: float,
    smoothing: float,
    floor: float,
    trust: float,
    full: Floats,
    logs: Floats,
) -> None:
    pooled = (0.0, 0.0, 0.0)
    for label in range(len(logs)):
        _put(full, label, _get(sums, label))
        pooled = _merge(pooled, _get(sums, label))
    weight, centre, squares = pooled
    spread = math.sqrt(squares / weight) if squares > 0 else max(abs(centre), 1.0)
    for slot in range(WAITING):
        lesson = (waiting[slot, _WEIGHT], waiting[slot, _VALUE], 0.0)
        if lesson[0] > 0 and (weight < _SETTLED or abs(lesson[1] - centre) <= _PLAUSIBLE * spread):
            label = int(waiting[slot, LABEL])
            _put(full, label, _merge(_get(full, label), lesson))
            pooled = _merge(pooled, lesson)

    weight, centre, squares = pooled
    if not squares > weight * (1e-12 * centre) ** 2 + TINY:
        return
    overall = squares / weight
    reach = _FARTHEST * math.sqrt(overall)
    value = min(max(value, centre - reach), centre + reach)
    for label in range(len(logs)):
        count, mean, squares = _get(full, label) if full[label, 0] > 0 else pooled
        variance = (squares + smoothing * overall) / (count + smoothing) + floor * overall
        logs[label] -= trust * (math.log(variance / overall) + (value - mean) ** 2 / variance) / 2


@kernel
def _count_number(sums: Floats, waiting: Floats, value: float, label: int, weight: float) -> None:
    smallest, size = 0, math.inf
    for slot in range(WAITING):
        held, held_label, held_weight = _get(waiting, slot)
        if weight < 0 and held == value and held_label == label and held_weight == -weight:
            _put(waiting, slot, (0.0, 0.0, 0.0))
            return
        if (abs(held) if held_weight > 0 else -1.0) < size:
            smallest, size = slot, abs(held) if held_weight > 0 else -1.0
    if weight > 0 and abs(value) > size:
        held, held_label, held_weight = _get(waiting, smallest)
        _put(waiting, smallest, (value, float(label), weight))
        value, label, weight = held, int(held_label), held_weight
    if weight != 0:
        _put(sums, label, _merge(_get(sums, label), (weight, value, 0.0)))


@kernel
def _count_token(counts: Floats, totals: Floats, column: int, field: int, label: int, amount: float) -> None:
    known = totals[column, _TOTAL] > 0
    counts[column, label] = _plus(counts[column, label], amount)
    counts[field, label] = _plus(counts[field, label], amount)
    totals[column, _TOTAL] = _plus(totals[column, _TOTAL], amount)
    totals[field, DISTINCT] = max(totals[field, DISTINCT] + int(totals[column, _TOTAL] > 0) - int(known), 0.0)


@kernel
def _purity(counts: Floats, column: int, labels: int) -> float:
    """A count, times the chance that two draws from it have the same label."""
    total = squares = 0.0
    for label in range(labels):
        total += counts[column, label]
        squares += counts[column, label] ** 2
    return squares / total if total > 0 else 0.0


@kernel
def _experience(totals: Floats, sums: Floats, waiting: Floats, column: int, field: int, labels: int) -> float:
    """The weight of the lessons that had this field, or 0 if the entry says nothing."""
    if column != field:
        return float(totals[field, _TOTAL]) if totals[column, _TOTAL] > 0 else 0.0
    weight = 0.0
    for label in range(labels):
        weight += sums[column, label, 0]
    for slot in range(WAITING):
        weight += waiting[column, slot, _WEIGHT]
    return weight


@kernel
def _telling(counts: Floats, totals: Floats, field: int, labels: int) -> float:
    """How far the lessons of one category agree on their label: 0 is chance, and 1 is always."""
    total = 0.0
    for label in range(labels):
        total += counts[field, label]
    # Words, which come several to a lesson, would be judged by the commonest and emptiest of them.
    if not 0 < total <= totals[field, _TOTAL] * (1 + 1e-6):
        return 1.0
    chance, distinct = _purity(counts, field, labels) / total, min(totals[field, DISTINCT], total)
    excess = totals[field, _PURITY] - total * chance - distinct * (1 - chance)
    return float((max(excess, 0.0) + _GOODWILL) / ((total - distinct) * (1 - chance) + _GOODWILL))


class Counts(NamedTuple):
    priors: Floats
    counts: Floats
    totals: Floats
    sums: Floats
    waiting: Floats


class Rule(NamedTuple):
    smoothing: float
    floor: float
    probation: float


@kernel
def run(
    learned: Counts,
    entries: Entries,
    targets: Floats,
    weights: Floats,
    rule: Rule,
    answers: Floats,
    trace: Floats,
) -> None:
    """Answers every sample, and learns from as many as there are `targets`.

    As far as `trace` has rows, they get the first sample's answer as it stood before each entry.
    """
    smoothing, floor, probation = rule
    priors, counts, totals, sums, waiting = learned
    offsets, columns, values, fields = entries
    labels = answers.shape[1]
    full, log_sizes = np.empty((labels, 3)), np.empty(labels)
    for sample in range(len(answers)):
        logs, field = answers[sample], -1
        for label in range(labels):
            logs[label] = math.log(priors[label]) if priors[label] > 0 else _IMPOSSIBLE
        enough, telling = 0.0, 1.0
        for entry in range(offsets[sample], offsets[sample + 1]):
            if enough >= probation:
                break
            lessons = _experience(totals, sums, waiting, columns[entry], fields[entry], labels)
            enough = min(max(enough, lessons), probation)
        for entry in range(offsets[sample], offsets[sample + 1]):
            column, trust = columns[entry], 1.0
            for label in range(labels if entry - offsets[0] < len(trace) else 0):
                trace[entry - offsets[0], label] = logs[label]
            if enough > 0:
                trust = (
                    min(_experience(totals, sums, waiting, column, fields[entry], labels) / enough, 1.0) ** 2
                )
            if column == fields[entry]:
                weigh_number(
                    sums[column], waiting[column], values[entry], smoothing, floor, trust, full, logs
                )
            elif totals[column, _TOTAL] > 0:
                if field != fields[entry]:
                    field = fields[entry]
                    telling = _telling(counts, totals, field, labels) if probation > 0 else 1.0
                    for label in range(labels):
                        log_sizes[label] = math.log(
                            counts[field, label] + smoothing * max(totals[field, DISTINCT], 1.0)
                        )
                if telling < _CONVINCING:
                    trust *= min(totals[column, _TOTAL] * max(telling / _CONVINCING, 1 / probation), 1.0)
                for label in range(labels):
                    logs[label] += (
                        trust
                        * values[entry]
                        * (math.log(counts[column, label] + smoothing) - log_sizes[label])
                    )
        if sample >= len(targets):
            continue

        label, weight = int(targets[sample]), weights[sample]
        priors[label] = _plus(priors[label], weight)
        for entry in range(offsets[sample], offsets[sample + 1]):
            column = columns[entry]
            if column == fields[entry]:
                _count_number(sums[column], waiting[column], values[entry], label, weight)
                continue
            field = fields[entry]
            before = _purity(counts, column, labels) if probation > 0 else 0.0
            _count_token(counts, totals, column, field, label, weight * values[entry])
            if probation > 0:
                totals[field, _PURITY] = _plus(
                    totals[field, _PURITY], _purity(counts, column, labels) - before
                )
                if entry == offsets[sample] or fields[entry - 1] != field:
                    totals[field, _TOTAL] = _plus(totals[field, _TOTAL], weight)
