"""Gathers one learner's predictions beside the truth, and sums them up."""

from itertools import chain
from typing import Any

import numpy as np

from onlearn.client.session import Reply
from onlearn.evaluate.dataset import Dataset, Floats, Indices
from onlearn.evaluate.ranking import MeanRanking, Ranking

# How many labels' probabilities to ask for. Any others share what is left.
TOP = 50
_SMALLEST = 1e-15


class Outcome:
    """`predicted` is NaN where there was no answer. `add` and `add_guesses` go in the order of `indices`."""

    def __init__(self, dataset: Dataset, indices: Indices) -> None:
        self.truth = dataset.ys[indices]
        self.regresses, self.positive = dataset.regresses, dataset.positive
        self._numbers = dataset.numbers
        self.predicted = np.full(len(indices), np.nan)
        self._of_truth = self.predicted.copy()
        # The probability of the positive label, or else of the predicted one.
        self.confidence = self.predicted.copy()
        self._claims: list[tuple[Any, Floats, Floats]] = []
        self._scored = np.zeros(len(indices), bool)
        self._filled = 0

    def add_guesses(self, guesses: Any) -> None:
        self.predicted[self._filled : self._filled + len(guesses)] = guesses
        self._filled += len(guesses)

    def add(self, replies: list[Reply]) -> None:
        if self.regresses:
            self.add_guesses([np.nan if each["value"] is None else each["value"] for each in replies])
        elif replies:
            if "scores" in replies[0]:
                self._add_scores([each["scores"] for each in replies])
            self.add_guesses([self._numbers.get(each["label"], np.nan) for each in replies])

    def _add_scores(self, scores: list[list[Any]]) -> None:
        count, labels = len(scores), len(self._numbers)
        run = slice(self._filled, self._filled + count)
        listed = np.array([len(row) for row in scores])
        rows = np.repeat(np.arange(count), listed)
        pairs = list(chain.from_iterable(scores))
        columns = np.array([self._numbers.get(label, -1) for label, _ in pairs], np.int64)
        shares = np.array([share for _, share in pairs], np.float64)
        true = columns == self.truth[run][rows]

        rest = (1 - np.bincount(rows, shares, count)) / max(labels - TOP, 1)
        self._of_truth[run] = np.where(listed == TOP, rest, np.nan)
        self._of_truth[run][rows[true]] = shares[true]
        if self.positive is None:
            self.confidence[run] = [row[0][1] if row else np.nan for row in scores]
            # Rounding the odds keeps the memory small, however many labels there are.
            shares = shares.clip(_SMALLEST, 1 - _SMALLEST)
            shares = 1 / (1 + np.exp(-np.log(shares / (1 - shares)).round(2)))
        else:
            own = columns == self.positive
            rows, columns, shares, true = rows[own], columns[own], shares[own], true[own]
            self.confidence[run] = np.where(listed > 0, np.bincount(rows, shares, count), np.nan)
        # As complex numbers, claims sort by their label and then by their probability.
        self._claims.append(_tallied(columns + 1j * shares, true, ~true))
        self._scored[run] = True

    @property
    def losses(self) -> Floats:
        """Per sample, 1 for a mistake, or the size of the error."""
        losses = np.abs(self.predicted - self.truth) if self.regresses else self.predicted != self.truth
        return np.asarray(losses, np.float64)

    @property
    def ranking(self) -> Ranking | MeanRanking | None:
        """For the positive label, or with more than two the mean of every label against the rest."""
        if not self._claims:
            return None
        counts = np.bincount(self.truth[self._scored].astype(np.int64), minlength=len(self._numbers))
        labels = np.flatnonzero(counts) if self.positive is None else np.array([self.positive])
        # A label that is not listed has a probability of 0.
        unlisted = labels.astype(complex), np.zeros(len(labels)), np.zeros(len(labels))
        claims, right, wrong = _tallied(*map(np.concatenate, zip(*self._claims, unlisted, strict=True)))
        rankings = []
        for label in labels.tolist():
            own = slice(*claims.searchsorted([label, label + 1]))
            right[own.start] += counts[label] - right[own].sum()
            wrong[own.start] += counts.sum() - counts[label] - wrong[own].sum()
            if right[own].any() and wrong[own].any():
                made = right[own] + wrong[own] > 0
                rankings.append(
                    Ranking(*(np.append(0, side[own][made][::-1].cumsum()) for side in (right, wrong)))
                )
        return MeanRanking(rankings) if len(rankings) > 1 else next(iter(rankings), None)

    def figures(self) -> dict[str, float | None]:
        if self.regresses:
            known = ~np.isnan(self.predicted)
            squared, spread = mean(self.losses**2), mean((self.truth[known] - self.truth.mean()) ** 2)
            return {
                "mae": mean(self.losses),
                "rmse": None if squared is None else squared**0.5,
                "r2": 1 - squared / spread if spread and squared is not None else None,
            }
        truth, ranking = self.truth.astype(np.int64), self.ranking
        counts = np.bincount(truth)
        return {
            "accuracy": mean(1 - self.losses),
            "balanced_accuracy": mean(np.bincount(truth, 1 - self.losses)[counts > 0] / counts[counts > 0]),
            # As in a model's metrics, a label that the learner has not met yet is left out.
            "log_loss": mean(-np.log(self._of_truth.clip(_SMALLEST))),
            "auc": ranking.auc if ranking else None,
            "average_precision": ranking.average_precision if ranking else None,
        } | self._finding()

    def _finding(self) -> dict[str, float | None]:
        if self.positive is None:
            return {}
        flagged, positives = self.predicted == self.positive, self.truth == self.positive
        return {"precision": mean(positives[flagged] * 1.0), "recall": mean(flagged[positives] * 1.0)}


def mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else None


def _tallied(claims: Any, right: Any, wrong: Any) -> tuple[Any, Floats, Floats]:
    distinct, places = np.unique(claims, return_inverse=True)
    return distinct, np.bincount(places, right).astype(float), np.bincount(places, wrong).astype(float)
