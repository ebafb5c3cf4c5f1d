"""Says how rare a score is, from the scores of some samples that are nearly all normal."""

import math

from onlearn.sdk import Floats, kernel

# Pairs of shares of the usual scores, from the top, between which their falling off is measured.
_SLOPES = (0.5, 0.2), (0.2, 0.05)
# The usual scores have anomalies among them, so a score may be taken for up to this much rarer than it was.
# Where they have none, this is the most by which the false alarms can exceed their rate.
_MOST_DISCOUNT = 2.0
# Past the highest usual score, the share falls as this power of the distance.
_POWER = 4


@kernel
def tail_values(scores: Floats, usual: Floats, values: Floats) -> None:
    """−log₁₀ of the share of normal samples that score as high. `usual` is sorted."""
    count, scale = len(usual), 1.0
    for at, score in enumerate(scores):
        counted = math.log((count - _count_below(usual, score) + 1) / (count + 1))
        # The tail should fall off at least as fast as the scores before it, which fewer anomalies reach.
        share = counted
        for wide, narrow in _SLOPES:
            low, high = usual[int(count * (1 - wide))], usual[int(count * (1 - narrow))]
            if score > high:
                scale = max((high - low) / math.log(wide / narrow), 0.1)
                share = min(share, math.log(narrow) - (score - high) / scale)
        share = max(share, counted - math.log(_MOST_DISCOUNT))
        if score > usual[-1]:
            share -= _POWER * math.log1p((score - usual[-1]) / scale)
        values[at] = abs(share) / math.log(10)


@kernel
def _count_below(ordered: Floats, value: float) -> int:
    """A binary search with no branch to mispredict."""
    below, size = 0, len(ordered)
    while size > 1:
        half = size // 2
        below += half * int(ordered[below + half - 1] < value)
        size -= half
    return below + int(ordered[below] < value)
