"""What the scale offers to a learner that `keeps_bits` or `sees_raw`."""

import numpy as np
import pytest

from onlearn.sdk import Sparse
from tests.sdk.teaching import vectors
from tests.sdk.test_conversion import seen


def test_a_column_of_bits_is_left_alone_despite_a_stray_value():
    random = np.random.default_rng(0)
    rows = np.column_stack([random.random(600) < 0.1, random.integers(3, size=600)]).astype(float)
    rows[300, 0] = 1e20
    bits, counts = seen(vectors(rows), Sparse, scaled=True, keeps_bits=True).values.reshape(-1, 2).T
    assert bits[300] == 6
    assert (np.delete(bits, 300) == np.delete(rows[:, 0], 300)).all()
    assert counts[100:].mean() == pytest.approx(0, abs=0.2)


def test_raw_numbers_come_with_the_rule_that_standardises_them_faded_alike():
    rows = np.random.default_rng(0).normal(50, 3, (400, 2))
    rows[:250, 1] = np.nan
    x = seen(vectors(rows), Sparse, sees_raw=True)
    x = x.only(np.arange(x.offsets[-1]))
    assert (x.raw == rows[~np.isnan(rows)]).all()
    assert ((x.raw - x.centres) * x.gains)[-200:] == pytest.approx(x.values[-200:])
