"""A decision tree, kept as arrays of its nodes level by level, so that a node's branches are neighbours."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import (
    BadState,
    Batch,
    BatchLearner,
    Floats,
    Integers,
    Names,
    Reasons,
    Sparse,
    kernel,
    read_array,
)
from onlearn_plugins.trees.attributes import Attributes
from onlearn_plugins.trees.counts import rule_text, shares, tally, tally_text
from onlearn_plugins.trees.growing import DEEPEST, NODES_PER_SAMPLE, Grower, TreeSettings

_NODES_SHOWN = 2000
_HEAVIEST = 1e100
# The bytes of a node while the tree grows.
_NODE_OBJECT = 600


@kernel
def _descend(
    table: Floats,
    tested: Integers,
    firsts: Integers,
    ranges: Floats,
    totals: Floats,
    probabilities: Floats,
    scores: Floats,
) -> None:
    """A missing value goes down every branch, by its share. A category with no branch stays at the node."""
    nodes, parts = np.empty(len(tested), np.int64), np.empty(len(tested))
    for sample in range(len(scores)):
        nodes[0], parts[0], waiting = 0, 1.0, 1
        while waiting:
            waiting -= 1
            node, part, before = nodes[waiting], parts[waiting], waiting
            total = 0.0
            for branch in range(firsts[node], firsts[node + 1]):
                total += totals[branch]
            for branch in range(firsts[node], firsts[node + 1]):
                value = table[tested[node], sample]
                if math.isnan(value):
                    nodes[waiting], parts[waiting] = branch, part * totals[branch] / total
                    waiting += 1
                elif ranges[branch, 0] < value <= ranges[branch, 1]:
                    nodes[waiting], parts[waiting] = branch, part
                    waiting += 1
                    break
            if waiting == before:
                for label in range(scores.shape[1]):
                    scores[sample, label] += part * probabilities[node, label]


class Tree(BatchLearner):
    """A decision tree that a person can read.

    Each node tests the attribute that tells most about the label: a branch per category, or a threshold
    halfway between two numbers. A sample with a missing value goes down every branch, in proportion to
    their sizes. Numbers need no scaling. Of text, it tests the 512 commonest words.

    `inspect` shows the tree and the same as if-then rules, with the weight of the samples in each leaf.
    `explain` gives the tests on a sample's path, and how much each one changed the probability.

    The defaults follow C4.5 (Quinlan, 1993), without its raising of subtrees. For ID3 (Quinlan, 1986), set
    `{"criterion": "gain", "prune": "none"}`; for a stump, `{"max_depth": 1, "prune": "none"}`.
    """

    name = "tree"
    abilities = BatchLearner.abilities | {"explain", "inspect"}
    Settings = TreeSettings
    settings: TreeSettings

    def train(self, batch: Batch) -> dict[str, NDArray[Any]]:
        attributes = Attributes.commonest(self.layout, batch.rows)
        table, labels = attributes.table(batch.rows), batch.targets.astype(np.int64)
        grower = Grower(self.settings, table, attributes.is_category, labels, batch.weights, self.outputs)
        nodes = [grower.grow()]
        for node in nodes:
            nodes += node.branches
        return {
            "attributes": attributes.columns,
            "tested": np.array([node.attribute for node in nodes], np.int64),
            "branches": np.array([len(node.branches) for node in nodes], np.int64),
            "ranges": np.array([(node.low, node.high) for node in nodes]),
            "gains": np.array([(node.gain, node.gain_ratio) for node in nodes]),
            "counts": np.array([node.counts for node in nodes]),
        }

    def load(self, model: Any) -> None:
        self._attributes = Attributes.load(self.layout, model)
        self._tested = read_array(model, "tested", (None,), np.int64, low=-1, high=len(self._attributes) - 1)
        nodes = len(self._tested)
        branches = read_array(model, "branches", (nodes,), np.int64, low=0, high=nodes)
        self._ranges = read_array(model, "ranges", (nodes, 2))
        self._gains = read_array(model, "gains", (nodes, 2))
        self._counts = read_array(model, "counts", (nodes, self.outputs), low=0, high=_HEAVIEST)
        self._totals, self._probabilities = self._counts.sum(axis=1), shares(self._counts)
        self._firsts = np.append(1, 1 + branches.cumsum())
        reached = 1
        for _ in range(DEEPEST):
            reached = self._firsts[min(reached, nodes)]
        sound = reached == self._firsts[-1] == nodes and ((branches > 0) == (self._tested >= 0)).all()
        if not sound or not self._totals.all():
            raise BadState("the nodes do not form a tree")
        self._attributes.check_tests(self._tested.repeat(branches), self._ranges[1:, 1])

    def model_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        return 8 * width + 8 * NODES_PER_SAMPLE * samples * (2 * outputs + 8)

    def training_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        nodes = NODES_PER_SAMPLE * samples * (_NODE_OBJECT + 8 * outputs)
        return 3 * Attributes.table_memory(samples, entries, width) + nodes

    def answer(self, rows: Sparse) -> Floats:
        scores = np.zeros((len(rows), self.outputs))
        nodes = self._tested, self._firsts, self._ranges, self._totals, self._probabilities
        _descend(self._attributes.table(rows), *nodes, scores)
        return scores

    def reasons(self, row: Sparse, output: int, names: Names) -> Reasons:
        values, chances = self._attributes.table(row)[:, 0], self._probabilities[:, output]
        reasons: Reasons = []
        node = 0
        while branches := self._branches(node):
            attribute = self._tested[node]
            passed = [at for at in branches if self._ranges[at, 0] < values[attribute] <= self._ranges[at, 1]]
            if not passed:
                break
            if not self._attributes.lacks(attribute, values[attribute]):
                reasons.append(
                    (self._test(node, passed[0], names), float(chances[passed[0]] - chances[node]))
                )
            node = passed[0]
        rest = float(self.answer(row)[0, output] - chances[0]) - sum(change for _, change in reasons)
        if abs(rest) > 1e-9:
            reasons.append(("the fields or words that it lacks", rest))
        return reasons or [("the label's share of all samples", float(chances[0]))]

    def summary(self, names: Names) -> tuple[str, dict[str, Any]]:
        root = self._shown(0, names)
        rules = [
            {"if": tests, "then": end["label"], "samples": end["samples"], "wrong": end["wrong"]}
            for tests, end in _paths(root, [])
            if "attribute" not in end
        ]
        drawing = [
            f"{'|   ' * (len(tests) - 1)}{tests[-1]}{_outcome(end)}"
            for tests, end in _paths(root, [])
            if tests
        ]
        leaves = int((self._tested < 0).sum())
        lines = [f"Leaves: {leaves:,}", "", *drawing, *[""] * bool(drawing), *map(rule_text, rules)]
        return "\n".join(lines), {"leaves": leaves, "tree": root, "rules": rules}

    def _branches(self, node: int) -> range:
        return range(self._firsts[node], self._firsts[node + 1])

    def _test(self, node: int, branch: int, names: Names) -> str:
        low, high = self._ranges[branch]
        return self._attributes.describe(self._tested[node], low, high, names)

    def _shown(self, node: int, names: Names) -> dict[str, Any]:
        """A node that has an `attribute` and no `branches` is where a very large tree is cut short."""
        counts = self._counts[node]
        shown = {"label": self.output_name(int(counts.argmax())), **tally(counts)}
        if branches := self._branches(node):
            shown["attribute"] = self._attributes.name(self._tested[node], names)
            shown["gain"], shown["gain_ratio"] = self._gains[node].tolist()
            if branches.start < _NODES_SHOWN:
                shown["branches"] = [
                    {"test": self._test(node, branch, names), **self._shown(branch, names)}
                    for branch in branches
                ]
        return shown


def _paths(node: dict[str, Any], tests: list[str]) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """Every node, after the tests that lead to it."""
    yield tests, node
    for branch in node.get("branches", ()):
        yield from _paths(branch, [*tests, branch["test"]])


def _outcome(node: dict[str, Any]) -> str:
    if "attribute" not in node:
        return f": {node['label']} {tally_text(node)}"
    return "" if "branches" in node else " ..."
