"""How much of a lesson's weight counts."""

import numpy as np

from onlearn.sdk import Floats
from onlearn.store.lessons import Lessons

# A lesson weighs at most this, or so many times the heaviest before it, so that none drowns the rest.
_ALWAYS_BELIEVED, _MOST_GROWTH = 100.0, 10.0
# The first lessons may be the rows of a table of counts, with nothing before them to show the scale.
_FIRST_LESSONS, _BELIEVED_AT_FIRST = 16, 1000.0


def believed(lessons: Lessons, learned: int, heaviest: float) -> tuple[Floats, float]:
    """Their weights, after so many earlier lessons, and the `heaviest` that has then counted."""
    assert lessons.weights is not None
    weights: Floats = lessons.weights.copy()
    added = 1 * lessons.targets.present()
    heavy = np.flatnonzero(added * weights > _ALWAYS_BELIEVED / _MOST_GROWTH).tolist()
    if heavy:
        added -= lessons.corrects()
    earlier = learned + added.cumsum() - added
    for index in heavy:
        least = _BELIEVED_AT_FIRST if earlier[index] < _FIRST_LESSONS else _ALWAYS_BELIEVED
        weights[index] = min(weights[index], max(least, _MOST_GROWTH * heaviest))
        heaviest = max(heaviest, float(weights[index]))
    return weights, heaviest
