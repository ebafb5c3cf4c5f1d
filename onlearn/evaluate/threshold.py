"""Finds the probability from which to flag a sample, for a wanted recall or precision."""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from onlearn.evaluate.outcome import Outcome


class Threshold(NamedTuple):
    """Flagging all with at least this `probability` of the positive label gives the other figures."""

    probability: float
    precision: float
    recall: float
    # The share of the samples that it flags.
    flagged: float
    # For `predict` or `configure`, whose action is then the label to act on.
    losses: list[list[Any]]


def find_threshold(
    outcome: Outcome, labels: list[Any], recall: float | None, precision: float | None
) -> Threshold | None:
    """The best precision with that `recall`, or the other way round. None if it is out of reach."""
    assert outcome.positive is not None
    is_positive = outcome.truth == outcome.positive
    # A sample that got no answer, or no probability for the label, is never flagged.
    answered = np.flatnonzero(outcome.confidence > 0)
    levels, places = np.unique(-outcome.confidence[answered], return_inverse=True)
    flagged, found = np.bincount(places).cumsum(), np.bincount(places, is_positive[answered]).cumsum()
    recalls, precisions = found / max(is_positive.sum(), 1), found / flagged
    merit = (
        np.where(recalls >= recall, precisions, 0)
        if recall
        else np.where(precisions >= (precision or 0), recalls, 0)
    )
    if not merit.any():
        return None
    best = int(merit.argmax())
    cut = _round_between(-levels[best + 1] if best + 1 < len(levels) else 0.0, -levels[best])
    positive, negative = labels[outcome.positive], labels[1 - outcome.positive]
    # Flagging then costs less than passing exactly from the threshold on.
    losses = [[positive, negative, cut], [negative, positive, float(1 - Decimal(repr(cut)))]]
    return Threshold(
        cut, float(precisions[best]), float(recalls[best]), float(flagged[best] / len(is_positive)), losses
    )


def _round_between(low: float, high: float) -> float:
    """With as few digits as will do."""
    middle = float(low + high) / 2
    return next(
        (cut for digits in range(2, 17) if low < (cut := float(f"{middle:.{digits}g}")) < high), middle
    )
