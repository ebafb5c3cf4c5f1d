"""Whole rows are standardised by a faster loop, which must leave no trace in a model."""

import numpy as np
import pytest

from onlearn.sdk._pipeline import scaling
from onlearn.sdk._pipeline.conversion import _VectorsAsSparse
from onlearn.sdk.features import Vectors


def table(seed):
    chance = np.random.default_rng(seed)
    rows = chance.normal(size=(600, 7))
    rows[:, 1] = 5.0
    rows[:300, 2] = 3.0
    rows[:, 3] *= 10.0 ** chance.integers(-40, 40, 600)
    rows[:, 4] = rows[:, 4].round()
    rows[:, 5] = np.where(np.arange(600) < 200 + seed, rows[:, 5] > 0, rows[:, 5])
    rows[250, 6] = np.nan
    return rows


@pytest.mark.parametrize("keep_bits", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_batches_give_the_same_bits_as_single_samples(seed, keep_bits):
    features, outcomes = _VectorsAsSparse().convert(Vectors(table(seed)), learn=True), []
    for size in (1, 100):
        scale, values = scaling.Scale(keep_bits), []
        for start in range(0, len(features), size):
            part = scale.apply(features[start : start + size], 7, learn=True)
            values.append(part.values[part.offsets[0] : part.offsets[-1]])
        outcomes.append((np.concatenate(values).tobytes(), scale.state(7).tobytes()))
    assert outcomes[0] == outcomes[1]
    assert scaling._are_whole_and_settled(scale.state(7), features[500:].entries, keep_bits)
