"""Whether two samples have the same features, as they do when one is sent again in another form."""

import numpy as np

from onlearn.sdk import Features, Records, Sequences, Tokens, Vectors

_ROUNDING = 1e-6


def have_same_features(one: Features, other: Features) -> bool:
    if isinstance(one, Records) and isinstance(other, Records):
        return one.rows == other.rows
    if isinstance(one, Tokens) and isinstance(other, Tokens):
        return _counted(one) == _counted(other)
    if isinstance(one, Sequences) and isinstance(other, Sequences):
        (ours,), (theirs,) = one.steps, other.steps
        return (
            one.starters == other.starters
            and ours.shape == theirs.shape
            and np.allclose(ours, theirs, atol=1e-3)
        )
    assert isinstance(one, Vectors) and isinstance(other, Vectors)
    if one.width != other.width:
        return False
    first, second = one.values, other.values
    with np.errstate(over="ignore"):
        # Either may have travelled as float32. Large numbers, such as times, get no other allowance.
        alike = (first.astype(np.float32) == second) | (first == second.astype(np.float32))
        alike |= np.abs(first - second) <= _ROUNDING * min(np.abs(np.nan_to_num(first)).max(), 1.0)
    return bool((alike | (np.isnan(first) & np.isnan(second))).all())


def _counted(tokens: Tokens) -> dict[int, float]:
    return dict(zip(tokens.hashes.tolist(), tokens.counts.tolist(), strict=True))
