"""Bayes' rule with no independence assumed: `P(label | x) ∝ P(label | categories) · N(numbers | label)`.

The first factor is a row of the joint count table. Most rows of such a table are nearly empty, so each starts
with `smoothing` lessons that are shared out as naive Bayes would. Given priors replace the counted ones.
"""

import json
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    Chunk,
    Context,
    Floats,
    Integers,
    Label,
    Learner,
    Names,
    Reasons,
    Sparse,
    Standardised,
    State,
    Table,
    Tokens,
    Unsuitable,
    Vectors,
)
from onlearn_plugins.bayes.gaussians import Gaussians
from onlearn_plugins.bayes.joint import JointTable
from onlearn_plugins.bayes.naive_bayes import NaiveBayes
from onlearn_plugins.linear.showing import SHOWN, explain_by_omission, lead

Probability = Annotated[float, Meta(ge=0, le=1)]

_TINY, _IMPOSSIBLE = 1e-300, -1e300
_NO_LESSONS, _NO_USERS = np.zeros(0), np.zeros(0, np.int64)


class Bayes(Learner):
    """Bayes' rule with no independence assumed: a joint table of categories, and a Gaussian per label.

    It is optimal where each label's samples really are normally distributed, and sees how categories act
    together, as in XOR. A combination of categories with few lessons leans on naive Bayes. Numbers are taken
    to be independent of categories, and so are numbers that lie in different blocks of 64 columns. A number
    over 1,000 standard deviations from its column's mean counts as missing. For 0/1 columns, choose the
    `shared` covariance.

    `priors` moves the boundaries without new lessons: `{"priors": {"fraud": 0.01}}` says how common a label
    is in use, however common it was in the lessons. Pairs do too, as in `[[1, 0.01]]`.

    The textbook rule is `{"smoothing": 0, "variance_floor": 1e-9}`.
    """

    name = "bayes"
    abilities = frozenset({"explain", "inspect"})
    takes = (Sparse,)
    max_columns = 4096
    gives = "log_probabilities"
    calibrated = False
    sees_raw = True

    class Settings(sdk.Settings, frozen=True):
        covariance: Annotated[
            Literal["shared", "separate"],
            Meta(
                description="`shared` has one covariance for all labels, which gives straight boundaries. "
                "`separate` has one per label, which gives curved ones."
            ),
        ] = "separate"
        priors: Annotated[
            dict[str, Probability] | list[tuple[Label, Probability]],
            Meta(
                description="A probability per label, as a map or as pairs. Other labels share the rest.",
            ),
        ] = msgspec.field(default_factory=dict)
        smoothing: Annotated[
            float,
            Meta(
                ge=0,
                le=1e6,
                description="Counted in lessons: how strongly each combination of categories is drawn "
                "towards naive Bayes, and a label's own covariance towards the shared one.",
            ),
        ] = 2.0
        variance_floor: Annotated[
            float,
            Meta(ge=1e-12, le=1e6, description="The share of a column's variance added to each label's."),
        ] = 0.001
        max_cells: Annotated[
            int,
            Meta(
                ge=16,
                le=1 << 22,
                description="The most combinations of categories to keep. Beyond it, rare ones are dropped.",
            ),
        ] = 2048

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        pairs = settings.priors.items() if isinstance(settings.priors, dict) else settings.priors
        self._given = {_text(label): prior for label, prior in pairs}
        if sum(self._given.values()) > 1.001:
            raise Unsuitable("`priors` add up to more than 1; give each label its probability")
        shared = settings.covariance == "shared"
        self._gaussians = Gaussians(shared, settings.smoothing, settings.variance_floor)
        self._table = JointTable(1 if context.kind is Vectors else settings.max_cells)
        self._naive = NaiveBayes(NaiveBayes.Settings(), context)
        self._counts = Table(1)
        self.grow(0)

    def grow(self, labels: int) -> None:
        self._labels, self._naive.width = labels, self._category_width(self.width)
        self._gaussians.grow_to(self._number_width(self.width), labels)
        self._table.grow_to(self._naive.width, labels)
        self._naive.grow(labels)
        self._counts.grow_to(labels)

    def _category_width(self, width: int) -> int:
        return 0 if self.context.kind is Vectors else width

    def _number_width(self, width: int) -> int:
        return 0 if self.context.kind is Tokens else width

    def learn(self, chunk: Chunk) -> Floats:
        self.grow(self._labels)
        counts = np.zeros((len(chunk) + 1, self._labels))
        counts[0] = self._counts.state()
        counts[np.arange(1, len(counts)), chunk.targets.astype(np.int64)] = chunk.weights
        counts = counts.cumsum(axis=0)
        self._counts.array[: self._labels] = counts[-1]
        categories = _categories(chunk.features)
        naive = self._naive.learn(Chunk(categories, chunk.targets, chunk.weights, chunk.users))
        return self._run(chunk.features, categories, naive, counts[:-1], chunk.targets, chunk.weights)

    def score(self, features: Standardised, users: Integers) -> Floats:
        categories = _categories(features)
        naive = self._naive.score(categories, users)
        return self._run(features, categories, naive, self._counts.state()[None], _NO_LESSONS, _NO_LESSONS)

    def _run(
        self,
        x: Standardised,
        categories: Sparse,
        naive: Floats,
        counts: Floats,
        targets: Floats,
        weights: Floats,
    ) -> Floats:
        leaning = _shares(np.exp(naive - naive.max(axis=1, keepdims=True)))
        # With no smoothing, naive Bayes still answers for a row that is empty.
        rows = self._table.run(categories, targets, weights) + max(self.settings.smoothing, 1e-100) * leaning
        priors, counted = self._priors(counts), _shares(counts)
        logs: Floats = _log(_shares(rows)) + _log(priors) - _log(counted)
        logs[np.broadcast_to((priors == 0) | (counts == 0), logs.shape)] = _IMPOSSIBLE
        self._gaussians.run(x, targets, weights, logs)
        return logs

    def _priors(self, counts: Floats) -> Floats:
        """A row for each row of `counts`."""
        priors = self._given
        if not priors:
            return _shares(counts)
        given = np.array([priors.get(_text(self.label_name(at)), np.nan) for at in range(self._labels)])
        rest = max(1 - sum(priors.values()), 0.0)
        return np.where(np.isnan(given), rest * _shares(counts * np.isnan(given)), given)

    def explain(self, features: Standardised, user: int, label: int, names: Names) -> Reasons:
        def measure(x: Standardised) -> float:
            logs = self.score(x, _NO_USERS)
            return float(lead(np.maximum(logs - logs.max(), -50.0), label)[0])

        prior = measure(features.only(np.zeros(0, np.int64)))
        reasons = [*explain_by_omission(features, measure, names), ("prior", prior)]
        return sorted(reasons, key=lambda reason: -abs(reason[1]))

    def inspect(self, names: Names) -> tuple[str, Any]:
        columns = self._gaussians.columns()[:SHOWN]
        shown, priors = (
            [names.column(int(column)) for column in columns],
            self._priors(self._counts.state()[None]),
        )
        labels, lines = [], [f"Covariance: {self.settings.covariance}."]
        for label, prior in enumerate(priors[0].tolist()):
            means, covariance = self._gaussians.moments(label, columns)
            name = self.label_name(label)
            labels.append(
                {"label": name, "prior": prior, "means": means.tolist(), "covariance": covariance.tolist()}
            )
            lines.append(f"{name}: prior {prior:.3g}")
            for column, mean, deviation in zip(
                shown, means, np.sqrt(np.abs(covariance.diagonal())), strict=True
            ):
                lines.append(f"  {column}: {mean:.4g} ± {deviation:.4g}")
        if combinations := self._table.combinations():
            lines.append(f"The table holds {combinations:,} combinations of categories.")
        if unused := sorted(self._given.keys() - {_text(entry["label"]) for entry in labels}):
            lines.append(f"These priors match no label yet: {', '.join(unused)}")
        return "\n".join(lines), {"columns": shown, "labels": labels, "combinations": combinations}

    def state(self) -> State:
        return {
            "counts": self._counts.state(),
            "gaussians": self._gaussians.state(),
            "table": self._table.state(),
            "naive": self._naive.state(),
        }

    def restore(self, state: State, labels: int) -> None:
        self._labels, self._naive.width = labels, self._category_width(self.width)
        self._counts.restore(state, "counts", labels, low=0)
        self._gaussians.restore(state.get("gaussians"), self._number_width(self.width), labels)
        self._table.restore(state.get("table"), self._naive.width, labels)
        self._naive.restore(state.get("naive", {}), labels)

    def memory(self, labels: int, features: Any = None) -> int:
        width = self.width if features is None else features.width
        categories = self._category_width(width)
        return (
            self._gaussians.memory(self._number_width(width), labels)
            + self._table.memory(categories, labels)
            + self._naive.memory(labels, features if categories else None)
            + Table.memory(labels)
        )


def _categories(x: Sparse) -> Sparse:
    entries = slice(x.offsets[0], x.offsets[-1])
    columns, fields = x.columns[entries], x.fields[entries]
    kept = columns != fields
    offsets = np.concatenate([[0], kept.cumsum()])[x.offsets - x.offsets[0]]
    return Sparse(offsets, columns[kept], np.ones(offsets[-1]), fields[kept])


def _shares(counts: Floats) -> Floats:
    shares: Floats = counts / np.maximum(counts.sum(axis=1, keepdims=True), _TINY)
    return shares


def _log(shares: Floats) -> Floats:
    return np.log(np.maximum(shares, _TINY))


def _text(label: Label) -> str:
    return label if isinstance(label, str) else json.dumps(label)
