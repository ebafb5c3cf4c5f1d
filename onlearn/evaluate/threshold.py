"""Finds the probability from which to flag a sample, for a wanted recall or precision."""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.evaluate.dataset import Floats
from onlearn.evaluate.outcome import Outcome

_FOLDS = 10


class Threshold(NamedTuple):
    """It flags from this `probability` of the positive label on. The other figures are cross-validated."""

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
    """The best precision with that `recall`, or the other way round. None if it is out of reach.

    The best of many thresholds is partly a lucky one, so each sample is scored by one chosen without it.
    """
    assert outcome.positive is not None
    is_positive, confidence = outcome.truth == outcome.positive, outcome.confidence
    if (cut := _best_cut(confidence, is_positive, recall, precision)) is None:
        return None
    # In runs, since neighbours in a stream are alike, and by label, so that each has its share of positives.
    folds, flags = np.zeros(len(is_positive), int), np.zeros(len(is_positive), bool)
    for places in np.flatnonzero(is_positive), np.flatnonzero(~is_positive):
        folds[places] = np.arange(len(places)) * _FOLDS // max(len(places), 1)
    for own in (folds == fold for fold in range(_FOLDS)):
        if (others := _best_cut(confidence[~own], is_positive[~own], recall, precision)) is not None:
            flags[own] = confidence[own] >= others
    if not (found := int(np.count_nonzero(flags & is_positive))):
        return None
    positive, negative = labels[outcome.positive], labels[1 - outcome.positive]
    # Flagging then costs less than passing exactly from the threshold on.
    losses = [[positive, negative, cut], [negative, positive, float(1 - Decimal(repr(cut)))]]
    return Threshold(
        cut, found / int(flags.sum()), found / int(is_positive.sum()), float(flags.mean()), losses
    )


def _best_cut(
    confidence: Floats, is_positive: NDArray[np.bool_], recall: float | None, precision: float | None
) -> float | None:
    # A sample that got no answer, or no probability for the label, is never flagged.
    answered = np.flatnonzero(confidence > 0)
    levels, places = np.unique(-confidence[answered], return_inverse=True)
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
    return _round_between(-levels[best + 1] if best + 1 < len(levels) else 0.0, -levels[best])


def _round_between(low: float, high: float) -> float:
    """With as few digits as will do."""
    middle = float(low + high) / 2
    return next(
        (cut for digits in range(2, 17) if low < (cut := float(f"{middle:.{digits}g}")) < high), middle
    )
