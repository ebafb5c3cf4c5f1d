import numpy as np
import pytest

from onlearn.sdk._pipeline.calibration import Calibration
from tests.sdk.teaching import calibration_error


def noisy_margins():
    random = np.random.default_rng(0)
    labels = random.integers(4, size=6000)
    return 2 * np.eye(4)[labels] + random.normal(size=(6000, 4)), labels.astype(np.float64)


@pytest.mark.parametrize("unit", [1e-2, 1, 1e4])
def test_margins_of_any_unit_become_honest_and_keep_their_order(unit):
    margins, labels = noisy_margins()
    scores = Calibration("margins", learned=True).apply(margins * unit, labels)
    assert calibration_error(scores[1000:], labels[1000:]) < 0.03
    assert (scores.argmax(axis=1) == margins.argmax(axis=1)).all()


def test_log_probabilities_are_trusted_at_first_and_for_good_if_asked():
    margins, labels = noisy_margins()
    softmax = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
    learned = Calibration("log_probabilities", learned=True).apply(margins, labels)
    assert learned[:100] == pytest.approx(softmax[:100])
    assert np.abs(learned[-100:] - softmax[-100:]).max() > 0.1
    assert Calibration("log_probabilities", learned=False).apply(margins, labels) == pytest.approx(softmax)


def test_margins_that_are_not_finite_still_give_probabilities():
    margins = np.array([[np.nan, np.nan], [np.inf, 0], [-np.inf, 0], [-np.inf, -np.inf], [0, 0]])
    scores = Calibration("margins", learned=True).apply(margins, np.zeros(5))
    assert scores.tolist() == [[0.5, 0.5], [1, 0], [0, 1], [0.5, 0.5], [0.5, 0.5]]


def test_the_softmax_is_precise_however_far_a_label_is_behind():
    margins = -np.random.default_rng(0).uniform(0, 1, size=(3000, 7)) * np.geomspace(1e-6, 599, 3000)[:, None]
    softmax = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
    scores = Calibration("log_probabilities", learned=False).apply(margins)
    np.testing.assert_allclose(scores, softmax, rtol=1e-12)


def test_labels_that_are_too_far_behind_for_a_softmax_keep_their_order():
    margins = -np.array([[0, 599, 600, 601, 750, 1e4, 1e30]])
    (scores,) = Calibration("log_probabilities", learned=False).apply(margins)
    assert (np.diff(scores) < 0).all() and scores[-1] > 0
