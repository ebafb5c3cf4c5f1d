"""What learners of if-then rules share: keeping, applying and showing them."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Batch, BatchLearner, Floats, Integers, Names, Reasons, Sparse, kernel, read_array
from onlearn_plugins.trees.attributes import Attributes
from onlearn_plugins.trees.counts import rule_text, shares, tally, tally_text

_RULES_SHOWN = 2000
_HEAVIEST = 1e100


class Condition(NamedTuple):
    attribute: int
    low: float
    high: float


class Rule(NamedTuple):
    conditions: list[Condition]
    label: int


@kernel
def _holds(table: Floats, sample: int, tested: Integers, ranges: Floats, start: int, stop: int) -> bool:
    at = start
    while at < stop and ranges[at, 0] < table[tested[at], sample] <= ranges[at, 1]:
        at += 1
    return at == stop


@kernel
def _count(
    table: Floats,
    offsets: Integers,
    tested: Integers,
    ranges: Floats,
    labels: Integers,
    weights: Floats,
    counts: Floats,
) -> None:
    """The weight of each label under each rule, and in the last row under none."""
    for sample in range(len(labels)):
        covered = False
        for rule in range(len(offsets) - 1):
            if _holds(table, sample, tested, ranges, offsets[rule], offsets[rule + 1]):
                counts[rule, labels[sample]] += weights[sample]
                covered = True
        if not covered:
            counts[-1, labels[sample]] += weights[sample]


@kernel
def _vote(
    table: Floats, offsets: Integers, tested: Integers, ranges: Floats, counts: Floats, votes: Floats
) -> None:
    for sample in range(len(votes)):
        covered = False
        for rule in range(len(offsets) - 1):
            if _holds(table, sample, tested, ranges, offsets[rule], offsets[rule + 1]):
                covered = True
                for label in range(votes.shape[1]):
                    votes[sample, label] += counts[rule, label]
        if not covered:
            for label in range(votes.shape[1]):
                votes[sample, label] = counts[-1, label]


class RuleLearner(BatchLearner):
    """The rules that hold for a sample vote, each with the samples that it covers."""

    abilities = BatchLearner.abilities | {"explain", "inspect"}

    @abstractmethod
    def find_rules(
        self, table: Floats, is_category: NDArray[np.bool_], labels: Integers, weights: Floats
    ) -> list[Rule]:
        """`table` has a row per attribute. Every rule needs at least one condition."""

    def train(self, batch: Batch) -> dict[str, NDArray[Any]]:
        attributes = Attributes.commonest(self.layout, batch.rows)
        table, labels = attributes.table(batch.rows), batch.targets.astype(np.int64)
        rules = self.find_rules(table, attributes.is_category, labels, batch.weights) if len(table) else []
        conditions = [condition for rule in rules for condition in rule.conditions]
        lengths = np.array([len(rule.conditions) for rule in rules], np.int64)
        tested = np.array([condition.attribute for condition in conditions], np.int64)
        ranges = np.array([condition[1:] for condition in conditions], np.float64).reshape(-1, 2)
        counts = np.zeros((len(rules) + 1, self.outputs))
        _count(table, np.append(0, lengths.cumsum()), tested, ranges, labels, batch.weights, counts)
        overall = np.bincount(labels, batch.weights, self.outputs)
        return {
            "attributes": attributes.columns,
            "lengths": lengths,
            "tested": tested,
            "ranges": ranges,
            "conclusions": np.array([rule.label for rule in rules], np.int64),
            "counts": counts,
            "overall": overall,
        }

    def load(self, model: Any) -> None:
        self._attributes = Attributes.load(self.layout, model)
        lengths = read_array(model, "lengths", (None,), np.int64, low=1, high=1 << 31)
        self._offsets = np.append(0, lengths.cumsum())
        rules, conditions, last = len(lengths), int(self._offsets[-1]), len(self._attributes) - 1
        self._tested = read_array(model, "tested", (conditions,), np.int64, low=0, high=last)
        self._ranges = read_array(model, "ranges", (conditions, 2))
        self._attributes.check_tests(self._tested, self._ranges[:, 1])
        self._conclusions = read_array(model, "conclusions", (rules,), np.int64, low=0, high=self.outputs - 1)
        self._counts = read_array(model, "counts", (rules + 1, self.outputs), low=0, high=_HEAVIEST)
        overall = read_array(model, "overall", (self.outputs,), low=0, high=_HEAVIEST)
        # If the rules cover every sample, one that escapes them gets the commonest label.
        self._votes = self._counts if self._counts[-1].any() else np.vstack([self._counts[:-1], overall])

    def training_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        return 2 * Attributes.table_memory(samples, entries, width)

    def answer(self, rows: Sparse) -> Floats:
        votes = np.zeros((len(rows), self.outputs))
        _vote(self._attributes.table(rows), self._offsets, self._tested, self._ranges, self._votes, votes)
        return shares(votes)

    def reasons(self, row: Sparse, output: int, names: Names) -> Reasons:
        values = self._attributes.table(row)[self._tested, 0]
        passed = (self._ranges[:, 0] < values) & (values <= self._ranges[:, 1])
        reasons: Reasons = []
        for rule in range(len(self._conclusions)):
            if passed[self._offsets[rule] : self._offsets[rule + 1]].all():
                own = self._conditions(rule)
                tests = [self._test(at, names) for at in own if not self._lacks(at, values)]
                tests += ["it lacks certain words"] * (len(tests) < len(own))
                reasons.append((" and ".join(tests), self._lead(rule, output)))
        return reasons or [("no rule applies", self._lead(-1, output))]

    def _lacks(self, condition: int, values: Floats) -> bool:
        return self._attributes.lacks(self._tested[condition], values[condition])

    def _lead(self, rule: int, output: int) -> float:
        """The weight of a rule's votes for the label, less that of its votes for the strongest rival."""
        votes = self._votes[rule]
        return float(votes[output] - np.delete(votes, output).max(initial=0))

    def summary(self, names: Names) -> tuple[str, dict[str, Any]]:
        rules = [
            {
                "if": [self._test(at, names) for at in self._conditions(rule)],
                "then": self.output_name(label),
                **tally(self._counts[rule], label),
            }
            for rule, label in enumerate(self._conclusions[:_RULES_SHOWN].tolist())
        ]
        label = int(self._votes[-1].argmax())
        otherwise = {"then": self.output_name(label), **tally(self._counts[-1], label)}
        lines = [f"Rules: {len(self._conclusions):,}", "", *map(rule_text, rules)]
        lines += ["..."] * (len(rules) < len(self._conclusions))
        lines.append(f"otherwise {otherwise['then']} {tally_text(otherwise)}")
        return "\n".join(lines), {"rules": rules, "otherwise": otherwise}

    def _conditions(self, rule: int) -> range:
        return range(self._offsets[rule], self._offsets[rule + 1])

    def _test(self, condition: int, names: Names) -> str:
        low, high = self._ranges[condition]
        return self._attributes.describe(self._tested[condition], low, high, names)
