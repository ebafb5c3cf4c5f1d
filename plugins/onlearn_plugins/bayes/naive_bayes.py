"""Naive Bayes as a learner. The rule itself is in `naive_counts`."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    Chunk,
    Context,
    Floats,
    Integers,
    Learner,
    Names,
    Reasons,
    Shapes,
    Sparse,
    State,
    Tables,
    Tokens,
    Vectors,
)
from onlearn_plugins.bayes.naive_counts import DISTINCT, LABEL, TINY, WAITING, Counts, Rule, run, weigh_number
from onlearn_plugins.linear.showing import SHOWN, largest, lead

_NO_LESSONS, _NO_TRACE = np.zeros(0), np.zeros((0, 0))


class NaiveBayes(Learner):
    """Counts of tokens and categories, and a Gaussian per number, taken to be independent.

    It suits text, and learns from very few lessons. A lesson that is taken back is removed exactly from the
    counts and Gaussians. A trace stays in `calibrate` and `temper`, which change only how sure an answer is.
    Up to four extreme outliers per column are left out of its Gaussians.

    A field that appears late counts for less until it has had `probation` lessons. Its weight is (n / m)²,
    where n is its own number of lessons and m that of the sample's most taught field, both capped at
    `probation`. So the fields of a young model count in full. A new category also counts for less, if its
    field has so far told the labels apart no better than chance.

    It also gains from [observed samples](../unlabelled.md#few-labels).

    The textbook rule is `{"smoothing": 1, "variance_floor": 1e-9, "probation": 0, "calibrate": false}`.
    """

    name = "naive_bayes"
    version = 2
    abilities = frozenset({"take_back", "explain", "inspect"})
    takes = (Sparse,)
    gives = "log_probabilities"
    spreads = True

    class Settings(sdk.Settings, frozen=True):
        smoothing: Annotated[
            float,
            Meta(
                ge=0,
                le=1e6,
                description="Added to every count. Also draws a label's variance towards its column's.",
            ),
        ] = 0.1
        variance_floor: Annotated[
            float,
            Meta(
                ge=1e-12,
                le=1e6,
                description="The share of a column's variance that is added to each label's.",
            ),
        ] = 0.02
        probation: Annotated[
            float,
            Meta(
                ge=0,
                le=1e6,
                description="The lessons after which a new field or category counts in full. 0 trusts all at "
                "once. Not used for text and mail.",
            ),
        ] = 200.0
        calibrate: Annotated[
            bool, Meta(description="After the first 100 lessons, corrects the rule's overconfidence.")
        ] = True
        temper: Annotated[
            bool,
            Meta(
                description="With `calibrate`, also flattens its probabilities during the first 500 lessons."
            ),
        ] = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self.calibrated = settings.calibrate
        self.tempers = settings.calibrate and settings.temper
        self._tables = Tables(self._shapes(0, 0))
        self.grow(0)

    def grow(self, labels: int) -> None:
        self._labels, self._fitted_width = labels, self.width
        self._tables.grow_to(self._shapes(self.width, labels))

    def learn(self, chunk: Chunk) -> Floats:
        if self._fitted_width != self.width:
            self.grow(self._labels)
        return self._run(chunk.features, chunk.targets, chunk.weights)

    def take_back(self, chunk: Chunk) -> None:
        self._run(chunk.features, chunk.targets, -chunk.weights)

    def score(self, features: Sparse, users: Integers) -> Floats:
        return self._run(features, _NO_LESSONS, _NO_LESSONS)

    def _run(self, x: Sparse, targets: Floats, weights: Floats, trace: Floats = _NO_TRACE) -> Floats:
        answers = np.empty((len(x), self._labels))
        counts = Counts(*self._tables.arrays())
        probation = 0.0 if self.context.kind is Tokens else self.settings.probation
        rule = Rule(max(self.settings.smoothing, TINY), self.settings.variance_floor, probation)
        run(counts, x.entries, targets, weights, rule, answers, trace)
        return answers

    def explain(self, features: Sparse, user: int, label: int, names: Names) -> Reasons:
        """Each part of the log odds of `label` against the mean of the other labels."""
        columns = features.columns[features.offsets[0] : features.offsets[1]]
        trace = np.empty((len(columns), self._labels))
        answer = self._run(features, _NO_LESSONS, _NO_LESSONS, trace)
        sums = np.vstack([np.zeros(self._labels), trace, answer])
        # A label whose lessons were all taken back is no rival.
        rivals = (self._tables["priors"].state() > 0) | (np.arange(self._labels) == label)
        parts = lead(np.diff(sums, axis=0)[:, rivals], int(rivals[:label].sum()))
        return [
            (names.column(int(columns[at - 1])) if at else "prior", float(parts[at])) for at in largest(parts)
        ]

    def inspect(self, names: Names) -> tuple[str, Any]:
        priors, counts, totals, sums, waiting = self._tables.state().values()
        counts = counts * (totals[:, [DISTINCT]] == 0)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / max(counts.sum(), TINY))
        surplus = np.maximum(counts * np.log((counts + 0.5) / (expected + 0.5)), 0)
        numbers = np.flatnonzero(sums.any(axis=(1, 2)) | waiting.any(axis=(1, 2)))[:SHOWN].tolist()
        full = np.zeros((len(numbers), self._labels, 3))
        for column, own in zip(numbers, full, strict=True):
            weigh_number(sums[column], waiting[column], 0.0, 1.0, 1.0, 1.0, own, np.zeros(self._labels))
        lines, labels = [], []
        for label, prior in enumerate((priors / max(priors.sum(), TINY)).tolist()):
            telling = [[names.column(int(at)), float(counts[at, label])] for at in largest(surplus[:, label])]
            gaussians = [
                [names.column(column), mean, (squares / weight) ** 0.5]
                for column, (weight, mean, squares) in zip(numbers, full[:, label].tolist(), strict=True)
                if weight > 0
            ]
            labels.append(
                {"label": self.label_name(label), "prior": prior, "counts": telling, "gaussians": gaussians}
            )
            lines.append(f"{self.label_name(label)}: prior {prior:.3g}")
            lines += [f"  {name}: {count:g} times" for name, count in telling]
            lines += [f"  {name}: {mean:.4g} ± {deviation:.4g}" for name, mean, deviation in gaussians]
        return "\n".join(lines), {"labels": labels}

    def state(self) -> State:
        return self._tables.state()

    def restore(self, state: State, labels: int) -> None:
        self._labels, self._fitted_width = labels, self.width
        self._tables.restore(state, self._shapes(self.width, labels), ("priors", "counts", "totals"))
        waiting = {"a waiting label": state["waiting"][:, :, LABEL]}
        sdk.read_array(waiting, "a waiting label", (None, None), low=0, high=labels - 1)

    @classmethod
    def upgrade_settings(cls, version: int, settings: dict[str, Any]) -> dict[str, Any]:
        """Earlier versions did not temper, and their models keep their answers."""
        return {**settings, "temper": False}

    def memory(self, labels: int, features: Any = None) -> int:
        return Tables.memory(self._shapes(self.width if features is None else features.width, labels))

    def _shapes(self, width: int, labels: int) -> Shapes:
        tokens = 0 if self.context.kind is Vectors else width
        numbers = 0 if self.context.kind is Tokens else width
        counted: Shapes = {"priors": (labels,), "counts": (tokens, labels), "totals": (tokens, 3)}
        return counted | {"gaussians": (numbers, labels, 3), "waiting": (numbers, WAITING, 3)}
