"""Grows a decision tree from the root down, and prunes it from the leaves up."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk import BatchLearner, Floats, Integers
from onlearn_plugins.trees.attributes import OPEN, halfway
from onlearn_plugins.trees.splits import ABOVE, BELOW, CHOICES, GAIN, SPLIT_INFORMATION, TIE, measure

NODES_PER_SAMPLE = 2
# A sample with no value goes down every branch in part. Smaller parts than this are not worth their time.
_SMALLEST_PART = 0.01
_SIGNIFICANCE = 0.05
DEEPEST = 100


class TreeSettings(BatchLearner.Settings, frozen=True):
    criterion: Annotated[
        Literal["gain", "gain_ratio"],
        Meta(description="What chooses a test. The ratio holds back fields with many categories."),
    ] = "gain_ratio"
    prune: Annotated[
        Literal["none", "pre", "post"],
        Meta(
            description="`none` grows until the leaves are pure. `pre` stops at a test that is not "
            "significant at 5%. `post` cuts back the subtrees that promise no fewer errors than a leaf."
        ),
    ] = "post"
    confidence: Annotated[
        float, Meta(ge=1e-6, le=0.5, description="With `post`, a smaller one prunes harder.")
    ] = 0.25
    min_leaf: Annotated[
        int, Meta(ge=1, le=1_000_000, description="With pruning, two branches must have this many samples.")
    ] = 2
    max_depth: Annotated[int, Meta(ge=1, le=DEEPEST, description="The most tests on a path.")] = 50


@dataclass(slots=True)
class Node:
    # The weight of each label here, and the test on the parent's attribute that leads here.
    counts: Floats
    low: float = -OPEN
    high: float = OPEN
    attribute: int = -1
    gain: float = 0.0
    gain_ratio: float = 0.0
    branches: list["Node"] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Grower:
    settings: TreeSettings
    table: Floats
    is_category: NDArray[np.bool_]
    labels: Integers
    weights: Floats
    outputs: int

    def grow(self) -> Node:
        count = len(self.labels)
        root = Node(self._counts(np.arange(count), self.weights))
        waiting, room = deque([(root, 0, np.arange(count), np.ones(count))]), NODES_PER_SAMPLE * count - 1
        while waiting:
            node, depth, samples, parts = waiting.popleft()
            if depth == self.settings.max_depth or np.count_nonzero(node.counts) < 2:
                continue
            if (best := self._choose(node, samples, parts)) is None:
                continue
            attribute, measures = best
            branches = list(self._divide(attribute, measures, samples, parts))
            if len(branches) > room or not self._is_worth(node, measures, len(branches)):
                continue
            room -= len(branches)
            node.attribute, node.branches = attribute, [branch for branch, _, _ in branches]
            node.gain, node.gain_ratio = measures[GAIN], measures[GAIN] / measures[SPLIT_INFORMATION]
            waiting.extend((branch, depth + 1, chosen, own) for branch, chosen, own in branches)
        if self.settings.prune == "post":
            _prune(root, self.settings.confidence)
        return root

    def _choose(self, node: Node, samples: Integers, parts: Floats) -> tuple[int, Floats] | None:
        weights, total = self.weights[samples] * parts, node.counts.sum()
        cautious = self.settings.prune != "none"
        least = self.settings.min_leaf if cautious else self.weights[samples].min()
        if total < 2 * least - TIE:
            return None
        measures = measure(
            self.table.take(samples, axis=1), self.is_category, self.labels[samples], weights, least
        )
        usable = np.flatnonzero(measures[:, CHOICES])
        gains = measures[usable, GAIN]
        if cautious:
            # The best of many thresholds gains something by luck alone, so it pays for being chosen.
            gains = gains - np.log2(measures[usable, CHOICES]) / total
            usable, gains = usable[gains > TIE], gains[gains > TIE]
        if not len(usable):
            return None
        merits = gains
        if self.settings.criterion == "gain_ratio":
            # A test that splits off a few samples can have a high ratio and yet tell very little.
            merits = np.where(gains >= gains.mean() - TIE, gains / measures[usable, SPLIT_INFORMATION], -1)
        best = int(usable[(merits >= merits.max() - TIE).argmax()])
        return best, measures[best]

    def _is_worth(self, node: Node, measures: Floats, branches: int) -> bool:
        """Pruning in advance: a G-test of whether the labels depend on the branch at all."""
        if self.settings.prune != "pre":
            return True
        from scipy.special import chdtrc

        statistic = 2 * math.log(2) * node.counts.sum() * measures[GAIN]
        freedom = (branches - 1) * (np.count_nonzero(node.counts) - 1)
        return bool(chdtrc(freedom, statistic) * measures[CHOICES] < _SIGNIFICANCE)

    def _divide(
        self, attribute: int, measures: Floats, samples: Integers, parts: Floats
    ) -> Iterator[tuple[Node, Integers, Floats]]:
        values = self.table[attribute, samples]
        missing = np.isnan(values)
        if self.is_category[attribute]:
            tests = [(category - 1, category) for category in np.unique(values[~missing]).tolist()]
        else:
            threshold = float(halfway(measures[BELOW], measures[ABOVE]))
            tests = [(-OPEN, threshold), (threshold, OPEN)]
        weights = self.weights[samples] * parts
        known = weights[~missing].sum()
        for low, high in tests:
            passed = (low < values) & (values <= high)
            own = np.where(missing, parts * (weights[passed].sum() / known), parts)
            going = passed | (missing & (own >= _SMALLEST_PART))
            chosen, own = samples[going], own[going]
            yield Node(self._counts(chosen, self.weights[chosen] * own), low, high), chosen, own

    def _counts(self, samples: Integers, weights: Floats) -> Floats:
        return np.asarray(np.bincount(self.labels[samples], weights, self.outputs), np.float64)


def _prune(node: Node, confidence: float) -> float:
    """Makes a leaf of each subtree that promises no fewer errors. Returns the errors to be expected."""
    as_leaf = _pessimistic_errors(float(node.counts.sum()), float(node.counts.max()), confidence)
    if node.branches:
        as_tree = sum(_prune(branch, confidence) for branch in node.branches)
        if as_tree + 0.1 < as_leaf:
            return as_tree
        node.attribute, node.branches = -1, []
    return as_leaf


def _pessimistic_errors(total: float, right: float, confidence: float) -> float:
    """The upper end of a confidence interval on the errors among `total` samples."""
    wrong = total - right
    if wrong < 1:
        # The normal approximation fails here. With no errors the bound is exact.
        none_wrong: float = total * (1 - confidence ** (1 / total))
        return none_wrong + wrong * (_normal_bound(total, 1, confidence) - none_wrong)
    return _normal_bound(total, wrong, confidence)


def _normal_bound(total: float, wrong: float, confidence: float) -> float:
    if wrong + 0.5 >= total:
        return total
    z, rate = NormalDist().inv_cdf(1 - confidence), (wrong + 0.5) / total
    spread = z * math.sqrt(rate * (1 - rate) / total + (z / total) ** 2 / 4)
    return total * (rate + z * z / (2 * total) + spread) / (1 + z * z / total)
