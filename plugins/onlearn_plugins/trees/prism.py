"""Rules that cover one label at a time."""

from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk import BatchLearner, Floats, Integers, kernel
from onlearn_plugins.trees.attributes import OPEN, halfway
from onlearn_plugins.trees.rules import Condition, Rule, RuleLearner

_LONGEST_RULE = 32
_EQUAL, _AT_MOST, _ABOVE = range(3)


@kernel
def _best_test(
    bins: NDArray[np.int32],
    firsts: Integers,
    is_category: NDArray[np.bool_],
    covered: Integers,
    wanted: Floats,
    weights: Floats,
) -> tuple[int, int, int]:
    """The most accurate test that leaves out something unwanted: its attribute (or -1), bin and relation."""
    # The last bin takes the missing values.
    hits, totals, counts = np.zeros(firsts[-1] + 1), np.zeros(firsts[-1] + 1), np.zeros(firsts[-1] + 1)
    unwanted = 0
    for sample in covered:
        miss = wanted[sample] == 0
        unwanted += miss
        for place in bins[sample]:
            hits[place] += wanted[sample]
            totals[place] += weights[sample]
            counts[place] += miss
    best, best_accuracy, best_hits = (-1, 0, 0), 0.0, 0.0
    for attribute in range(len(is_category)):
        first, last = firsts[attribute], firsts[attribute + 1] - 1
        for relation in range(_EQUAL, _AT_MOST) if is_category[attribute] else range(_AT_MOST, _ABOVE + 1):
            hit = total = misses = 0.0
            for step in range(last - first + (relation == _EQUAL)):
                place = last - step if relation == _ABOVE else first + step
                if relation == _EQUAL:
                    hit = total = misses = 0.0
                hit, total, misses = hit + hits[place], total + totals[place], misses + counts[place]
                if hit > 0 and misses < unwanted:
                    lead = hit / total - best_accuracy
                    if lead > 1e-12 or (lead > -1e-12 and hit > best_hits):
                        best, best_accuracy, best_hits = (attribute, place, relation), hit / total, hit
    return best


class _Tests:
    """The tests that a rule may use. Each attribute's values go into bins, numbered on from `firsts`."""

    def __init__(self, table: Floats, is_category: NDArray[np.bool_], most_bins: int) -> None:
        self._is_category = is_category
        tops = [
            np.unique(values[~np.isnan(values)]) if category else _tops(values[~np.isnan(values)], most_bins)
            for values, category in zip(table, is_category, strict=True)
        ]
        self._firsts, self._tops = np.cumsum([0, *map(len, tops)]), np.concatenate(tops)
        self._bins = np.empty(table.shape[::-1], np.int32)
        for attribute, values in enumerate(table):
            places = self._firsts[attribute] + tops[attribute].searchsorted(values)
            self._bins[:, attribute] = np.where(np.isnan(values), self._firsts[-1], places)

    def best(self, covered: Integers, wanted: Floats, weights: Floats) -> Condition | None:
        attribute, place, relation = _best_test(
            self._bins, self._firsts, self._is_category, covered, wanted, weights
        )
        if attribute < 0:
            return None
        if relation == _ABOVE:
            return Condition(attribute, self._tops[place - 1], OPEN)
        return Condition(attribute, self._tops[place] - 1 if relation == _EQUAL else -OPEN, self._tops[place])


def _tops(values: Floats, most: int) -> Floats:
    """The upper ends of bins of about equal size."""
    distinct = np.unique(values)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > most:
        quantiles = np.sort(values)[np.arange(1, most) * len(values) // most]
        below = np.unique(np.minimum(distinct.searchsorted(quantiles), len(distinct) - 2))
    return np.append(halfway(distinct[below], distinct[below + 1]), OPEN)


class Prism(RuleLearner):
    """If-then rules, each of which is exact on the training set.

    For each label it grows a rule by the most accurate test, with ties going to the one that covers more,
    until no other label is left under the rule or no test helps. It removes what the rule covers, and repeats
    (Cendrowska, 1987). Numbers are tested against thresholds. It does not prune, so it suits clean tables; on
    noisy ones, prefer `tree`.

    The rules that hold for a sample vote with the samples that they cover. `inspect` shows the rules, and
    `explain` those that applied, each with how many more of its samples had the label than any other.
    """

    name = "prism"

    class Settings(BatchLearner.Settings, frozen=True):
        max_rules: Annotated[int, Meta(ge=1, le=10_000, description="The most rules per label.")] = 100
        bins: Annotated[
            int, Meta(ge=2, le=1024, description="Thresholds cut a number into at most this many ranges.")
        ] = 32

    settings: Settings

    def find_rules(
        self, table: Floats, is_category: NDArray[np.bool_], labels: Integers, weights: Floats
    ) -> list[Rule]:
        tests, rules = _Tests(table, is_category, self.settings.bins), []
        for label in range(self.outputs):
            wanted, left = np.where(labels == label, weights, 0), np.ones(len(labels), np.bool_)
            for _ in range(self.settings.max_rules):
                conditions, covered = _grow(tests, table, np.flatnonzero(left), wanted, weights)
                if not conditions:
                    break
                rules.append(Rule(conditions, label))
                left[covered] = False
        return rules

    def model_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        rules = min(samples, self.settings.max_rules * outputs) + 2
        return 8 * width + 8 * rules * (2 * outputs + 3 + 3 * min(width, _LONGEST_RULE))


def _grow(
    tests: _Tests, table: Floats, covered: Integers, wanted: Floats, weights: Floats
) -> tuple[list[Condition], Integers]:
    conditions: dict[int, Condition] = {}
    for _ in range(_LONGEST_RULE):
        if wanted[covered].all() or (test := tests.best(covered, wanted, weights)) is None:
            break
        values = table[test.attribute, covered]
        covered = covered[(test.low < values) & (values <= test.high)]
        _, low, high = conditions.get(test.attribute, test)
        conditions[test.attribute] = Condition(test.attribute, max(low, test.low), min(high, test.high))
    return list(conditions.values()), covered
