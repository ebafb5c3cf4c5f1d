"""Says how rare a score is, from the scores of some samples that are nearly all normal."""

import math

import numpy as np

from onlearn.sdk import Floats

# Pairs of shares of the usual scores, from the top, between which their falling off is measured.
_SLOPES = (0.5, 0.2), (0.2, 0.05)
# The usual scores have anomalies among them, so a score may be taken for up to this much rarer than it was.
# Where they have none, this is the most by which the false alarms can exceed their rate.
_MOST_DISCOUNT = 2.0
# Past the highest usual score, the share falls as this power of the distance.
_POWER = 4


def tail_values(scores: Floats, usual: Floats) -> Floats:
    """−log₁₀ of the share of normal samples that score as high. `usual` is sorted."""
    count = len(usual)
    counted = np.log((count - usual.searchsorted(scores) + 1) / (count + 1))
    # The tail should fall off at least as fast as the scores before it, which fewer anomalies reach.
    expected = np.zeros(len(scores))
    for wide, narrow in _SLOPES:
        low, high = usual[int(count * (1 - wide))], usual[int(count * (1 - narrow))]
        scale = max((high - low) / math.log(wide / narrow), 0.1)
        np.minimum(expected, math.log(narrow) - (scores - high) / scale, out=expected, where=scores > high)
    shares = expected.clip(counted - math.log(_MOST_DISCOUNT), counted)
    shares -= _POWER * np.log1p(np.maximum(scores - usual[-1], 0) / scale)
    values: Floats = np.abs(shares / math.log(10))
    return values
