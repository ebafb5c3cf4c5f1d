from types import SimpleNamespace

import numpy as np
import pytest

from onlearn.evaluate.threshold import find_threshold


@pytest.mark.parametrize(("recall", "precision"), [(0.7, None), (None, 0.6)])
def test_a_thresholds_figures_hold_on_new_samples(recall, precision):
    random, gaps = np.random.default_rng(0), []

    def scored(count):
        truth = np.arange(count) % 20 == 0
        confidence = 1 / (1 + np.exp(-random.normal(2 * truth)))
        return SimpleNamespace(truth=truth, confidence=confidence, positive=1)

    new = scored(100_000)
    for _ in range(300):
        if found := find_threshold(scored(400), [0, 1], recall, precision):
            flags = new.confidence >= found.probability
            gaps.append([found.recall - flags[new.truth].mean(), found.precision - new.truth[flags].mean()])
    # With only twenty positives, cross-validation errs a little on the safe side.
    assert len(gaps) > 250 and all(-0.07 < gap < 0.02 for gap in np.mean(gaps, axis=0))
