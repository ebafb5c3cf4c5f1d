"""Rules on a single attribute."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk import BatchLearner, Floats, Integers, Names, kernel
from onlearn_plugins.trees.attributes import OPEN, halfway
from onlearn_plugins.trees.rules import Condition, Rule, RuleLearner


@kernel
def _fill_buckets(
    values: Floats, labels: Integers, weights: Floats, least: float, counts: Floats, buckets: Integers
) -> float:
    """Cuts sorted values into buckets, and returns the weight that their majorities get right.

    A bucket ends where the value changes, once its majority weighs `least` and the next label is another.
    With `least` at 0, every value has its own. At a bucket's last sample, `buckets` gets its majority.
    """
    right, start, majority = 0.0, 0, 0
    for at in range(len(values)):
        counts[labels[at]] += weights[at]
        if counts[labels[at]] > counts[majority]:
            majority = labels[at]
        if at + 1 < len(values):
            goes_on = least > 0 and (counts[majority] < least or labels[at + 1] == majority)
            if goes_on or values[at + 1] == values[at]:
                continue
        # As among the scores, the first of equal labels wins.
        for label in labels[start : at + 1]:
            if label < majority and counts[label] == counts[majority]:
                majority = label
        buckets[at] = majority
        right += counts[majority]
        for label in labels[start : at + 1]:
            counts[label] = 0
        start = at + 1
    return right


class OneR(RuleLearner):
    """The one attribute whose value-to-label rules make the fewest errors.

    It is the baseline that a cleverer learner has to beat (Holte, 1993). Each category gets the label that is
    commonest with it, and so does a missing value. Numbers are first cut into ranges. Of equally good
    attributes, the one that was written first wins.

    An id would make no errors and predict nothing, so a field in which most samples have a category of their
    own is passed over, unless `min_bucket` is 1.

    `inspect` shows the rules, and `explain` the one that applied, with how many more of its samples had the
    label than any other.
    """

    name = "one_r"

    class Settings(BatchLearner.Settings, frozen=True):
        min_bucket: Annotated[
            int,
            Meta(ge=1, le=1_000_000, description="A range of numbers needs this many samples of its label."),
        ] = 6

    settings: Settings

    def find_rules(
        self, table: Floats, is_category: NDArray[np.bool_], labels: Integers, weights: Floats
    ) -> list[Rule]:
        bucket, best, most_right = self.settings.min_bucket, None, 0.0
        for attribute, values in enumerate(table):
            missing = np.isnan(values)
            order = values.argsort(kind="stable")[: len(values) - missing.sum()]
            buckets, least = np.full(len(order), -1), 0.0 if is_category[attribute] else float(bucket)
            right = _fill_buckets(
                values[order], labels[order], weights[order], least, np.zeros(self.outputs), buckets
            )
            right += np.bincount(labels[missing], weights[missing], 1).max()
            is_id = bucket > 1 and (buckets >= 0).sum() > max(weights[order].sum() / 2, 2 * bucket)
            if right > most_right * (1 + 1e-9) and not is_id:
                best, most_right = (attribute, values[order], buckets), right
        if best is None:
            return []
        attribute, values, buckets = best
        ends = np.flatnonzero(buckets >= 0)
        if is_category[attribute]:
            lows, highs = values[ends] - 1, values[ends]
        else:
            # Neighbouring ranges with one label are one range.
            ends = ends[np.diff(buckets[ends], append=-1) != 0]
            cuts = halfway(values[ends[:-1]], values[ends[:-1] + 1])
            lows, highs = np.append(-OPEN, cuts), np.append(cuts, OPEN)
        return [
            Rule([Condition(attribute, low, high)], label)
            for low, high, label in zip(lows, highs, buckets[ends].tolist(), strict=True)
        ]

    def model_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        return 8 * width + 8 * (samples + 2) * (2 * outputs + 6)

    def summary(self, names: Names) -> tuple[str, dict[str, Any]]:
        text, data = super().summary(names)
        attribute = self._attributes.name(self._tested[0], names) if len(self._tested) else None
        right, samples = float(self._counts.max(axis=1).sum()), float(self._counts.sum())
        heading = f"Attribute: {attribute or 'none'}, right on {right:g} of {samples:g} samples"
        return f"{heading}\n{text}", {"attribute": attribute, "right": right, "samples": samples, **data}
