"""The kernels of the Hoeffding tree: answering and counting in a leaf, and finding its best split.

`stats[leaf, column, label]` holds a category's weight, or a number's Gaussian and range.
"""

import math
from typing import NamedTuple

import numpy as np

from onlearn.sdk import Floats, RawEntries, kernel

STATS = 5
WEIGHT, _MEAN, _SQUARES, _LOW, _HIGH = range(STATS)
# A branch has its first child, which the second follows, and a test. A leaf has child 0, and its number.
CHILD, COLUMN, THRESHOLD, LEAF = range(4)
# Of a leaf: its lessons, those at its last try at a split, and the weight that each way of answering won.
LESSONS, TRIED, _MAJORITY_RIGHT, _BAYES_RIGHT = range(4)
UNKNOWN, NUMBER, CATEGORY = range(3)

# A number this many deviations out counts as missing.
WILD = 1000.0
_THRESHOLDS = 10
# Each side of a split must get this share of the lessons.
_LEAST_SIDE = 0.01
SMOOTHING, _VARIANCE_FLOOR, _TINY = 0.5, 0.01, 1e-100


@kernel
def child_for(nodes: Floats, counts: Floats, kinds: Floats, node: int, value: float) -> int:
    """A missing number, which is NaN, follows the greater weight. A category goes right if it is there."""
    child = int(nodes[node, CHILD])
    if kinds[int(nodes[node, COLUMN])] == CATEGORY:
        return child + (not math.isnan(value))
    if not math.isnan(value):
        return child + int(value > nodes[node, THRESHOLD])
    lead = 0.0
    for label in range(counts.shape[1]):
        lead += counts[child + 1, label] - counts[child, label]
    return child + (lead > 0)


@kernel
def _weigh(stats: Floats, seen: Floats, is_number: bool, value: float, logs: Floats) -> None:
    """Adds one column's share of naive Bayes."""
    total = centre = squares = 0.0
    for label in range(len(logs)):
        total += stats[label, WEIGHT]
        centre += stats[label, WEIGHT] * stats[label, _MEAN]
    if total > 0 and not is_number:
        share = total / max(seen.sum(), total)
        for label in range(len(logs)):
            logs[label] += math.log(
                (stats[label, WEIGHT] + SMOOTHING * share) / (seen[label] + SMOOTHING) + _TINY
            )
    elif total > 0:
        centre /= total
        for label in range(len(logs)):
            squares += stats[label, _SQUARES] + stats[label, WEIGHT] * (stats[label, _MEAN] - centre) ** 2
        overall = squares / total
        for label in range(len(logs) if overall > (1e-12 * centre) ** 2 + _TINY else 0):
            weight = stats[label, WEIGHT]
            variance = (stats[label, _SQUARES] / overall + SMOOTHING) / (weight + SMOOTHING) + _VARIANCE_FLOOR
            distance = value - (stats[label, _MEAN] if weight > 0 else centre)
            logs[label] -= (math.log(variance) + distance**2 / overall / variance) / 2


@kernel
def _count_number(stats: Floats, label: int, value: float, weight: float) -> None:
    before = stats[label, WEIGHT]
    stats[label, _LOW] = min(stats[label, _LOW], value) if before else value
    stats[label, _HIGH] = max(stats[label, _HIGH], value) if before else value
    stats[label, WEIGHT] += weight
    distance, share = value - stats[label, _MEAN], weight / stats[label, WEIGHT]
    stats[label, _MEAN] += distance * share
    stats[label, _SQUARES] += distance * distance * before * share


@kernel
def _first_best(values: Floats, count: int) -> int:
    best = 0
    for at in range(count):
        best = at if values[at] > values[best] else best
    return best


class Arrays(NamedTuple):
    nodes: Floats
    counts: Floats
    kinds: Floats
    tallies: Floats
    seen: Floats
    stats: Floats


@kernel
def run(
    tree: Arrays,
    given: RawEntries,
    targets: Floats,
    weights: Floats,
    grace: int,
    bayes: bool,
    start: int,
    logs: Floats,
) -> tuple[int, int]:
    """Answers from sample `start` on, and learns from those that have `targets`.

    It stops once a leaf is due to try a split, and returns the next sample and that leaf's node, or −1.
    """
    nodes, counts, kinds, tallies, seen, stats = tree
    offsets, columns, fields, raw, centres, gains = given
    labels, x = logs.shape[1], np.empty(len(kinds))
    naive = np.empty(labels)
    x.fill(np.nan)
    for sample in range(start, len(logs)):
        entries, learns = range(offsets[sample], offsets[sample + 1]), sample < len(targets)
        for entry in entries:
            if columns[entry] != fields[entry] or abs(raw[entry] - centres[entry]) * gains[entry] <= WILD:
                x[columns[entry]] = raw[entry]
        node, true = 0, int(targets[sample]) if learns else 0
        while nodes[node, CHILD]:
            if learns:
                counts[node, true] += weights[sample]
            node = child_for(nodes, counts, kinds, node, x[int(nodes[node, COLUMN])])
        leaf = int(nodes[node, LEAF])
        # Smoothed, so that a label which this leaf has not met yet is unlikely rather than impossible.
        for label in range(labels):
            logs[sample, label] = math.log(counts[node, label] + SMOOTHING / labels)
            naive[label] = logs[sample, label]
        for entry in entries:
            if bayes and not math.isnan(x[columns[entry]]):
                _weigh(
                    stats[leaf, columns[entry]],
                    seen[leaf],
                    columns[entry] == fields[entry],
                    raw[entry],
                    naive,
                )
        majority = _first_best(logs[sample], labels)
        for label in range(labels if tallies[leaf, _BAYES_RIGHT] >= tallies[leaf, _MAJORITY_RIGHT] else 0):
            logs[sample, label] = naive[label]

        for entry in range(entries.start, entries.stop if learns else 0):
            column, own = columns[entry], stats[leaf, columns[entry]]
            kinds[column] = NUMBER if column == fields[entry] else CATEGORY
            if column != fields[entry]:
                own[true, WEIGHT] += weights[sample]
            elif not math.isnan(x[column]):
                # A wild number among the very first cannot be told at once. Its label starts afresh.
                for label in range(labels):
                    if abs(own[label, _MEAN] - centres[entry]) * gains[entry] > WILD:
                        own[label, WEIGHT] = own[label, _MEAN] = own[label, _SQUARES] = 0
                _count_number(own, true, raw[entry], weights[sample])
        for entry in entries:
            x[columns[entry]] = np.nan
        if learns:
            tallies[leaf, _MAJORITY_RIGHT] += weights[sample] * (majority == true)
            tallies[leaf, _BAYES_RIGHT] += weights[sample] * (_first_best(naive, labels) == true)
            tallies[leaf, LESSONS] += 1
            counts[node, true] += weights[sample]
            seen[leaf, true] += weights[sample]
            if tallies[leaf, LESSONS] - tallies[leaf, TRIED] >= grace:
                return sample + 1, node
    return len(logs), -1


@kernel
def _information(weights: Floats) -> tuple[float, float]:
    """Their sum, and that times their entropy in bits."""
    total = logs = 0.0
    for weight in weights:
        if weight > 0:
            total, logs = total + weight, logs + weight * math.log2(weight)
    return total, total * math.log2(total) - logs if total > 0 else 0.0


@kernel
def divide(stats: Floats, seen: Floats, kind: float, threshold: float, sides: Floats) -> float:
    """Fills three rows with each label's weight left, right and in all. Returns the gain in bits."""
    for label in range(len(seen)):
        weight = stats[label, WEIGHT]
        if kind == CATEGORY:
            left, weight = max(seen[label] - weight, 0.0), max(seen[label], weight)
        elif weight == 0 or threshold >= stats[label, _HIGH]:
            left = weight
        elif threshold < stats[label, _LOW]:
            left = 0.0
        else:
            spread = math.sqrt(2 * stats[label, _SQUARES] / weight) + _TINY
            left = weight * (1 + math.erf((threshold - stats[label, _MEAN]) / spread)) / 2
        sides[0, label], sides[1, label], sides[2, label] = left, max(weight - left, 0.0), weight
    (left, left_bits), (right, right_bits) = _information(sides[0]), _information(sides[1])
    if min(left, right) <= _LEAST_SIDE * (left + right):
        return 0.0
    # Over all the leaf's lessons, so that a column which few of them had gains little.
    return float((_information(sides[2])[1] - left_bits - right_bits) / seen.sum())


@kernel
def best_splits(stats: Floats, seen: Floats, kinds: Floats, gains: Floats, thresholds: Floats) -> None:
    """Each column's best gain, over evenly spaced thresholds for a number."""
    sides = np.empty((3, len(seen)))
    for column in range(len(gains)):
        low, high = math.inf, -math.inf
        for label in range(len(seen)):
            if stats[column, label, WEIGHT] > 0:
                low, high = min(low, stats[column, label, _LOW]), max(high, stats[column, label, _HIGH])
        for step in range(0 if low > high else 1 if kinds[column] == CATEGORY else _THRESHOLDS):
            threshold = low + (high - low) * (step + 1) / (_THRESHOLDS + 1)
            gain = divide(stats[column], seen, kinds[column], threshold, sides)
            if gain > gains[column]:
                gains[column], thresholds[column] = gain, threshold
