from copy import deepcopy
from itertools import pairwise

import numpy as np
import pytest
from river import linear_model, optim

from onlearn.sdk import Context, Records, Sparse, Vectors
from onlearn_plugins.linear import WidrowHoff
from tests.sdk.teaching import Model, chunk, learns_gate, vectors

TEXTBOOK = {"adapt": False, "scale": False, "rate": 0.1}


@pytest.mark.parametrize("settings", [{}, TEXTBOOK])
@pytest.mark.parametrize("gate", ["and", "or", "nand"])
def test_learns_the_separable_gates(gate, settings):
    assert learns_gate(Model(WidrowHoff, **settings), gate, epochs=30)


def test_the_plain_rule_is_the_delta_rule_with_targets_of_plus_and_minus_one():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(50, 2)), [2, *random.integers(3, size=49)]
    expected = np.zeros((3, 3))
    for x, label in zip(np.column_stack([np.ones(50), rows]), labels, strict=True):
        expected += 0.1 * np.outer(x, 2 * np.eye(3)[label] - 1 - x @ expected)
    model = Model(WidrowHoff, **TEXTBOOK)
    model.learn(vectors(rows), labels)
    assert model.own_state["weights"] == pytest.approx(expected)


def test_the_normalised_step_does_not_diverge_on_large_inputs():
    rows = np.random.default_rng(0).normal(scale=1e6, size=(2000, 2))
    model = Model(WidrowHoff, task="regress", scale=False, rate=1)
    model.learn(vectors(rows), rows @ [2, -3], weights=1e6)
    assert model.own_state["weights"][1:, 0] == pytest.approx([2, -3])


def test_regresses_in_the_targets_own_unit():
    rows = np.random.default_rng(0).uniform(0, 100, size=(3000, 2))
    model = Model(WidrowHoff, task="regress")
    model.learn(vectors(rows), rows @ [200, -30] + 1e6)
    assert model.score(vectors([[10, 50]]))[0, 0] == pytest.approx(1e6 + 500, abs=100)


def test_catches_up_when_the_labels_swap_after_a_long_calm():
    rows = np.random.default_rng(0).normal(size=(5300, 3))
    labels = (rows[:, 0] > 0) ^ (np.arange(5300) >= 5000)
    scores = Model(WidrowHoff).learn(vectors(rows), labels)
    assert (scores.argmax(axis=1) == labels)[-100:].mean() > 0.85


def test_the_plain_rule_gives_rivers_values():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    values, expected = rows @ [2, -3] + 1, []
    # River's squared error has no half in front.
    peer = linear_model.LinearRegression(optim.SGD(0.05), intercept_lr=0.05)
    for row, value in zip(rows, values, strict=True):
        expected.append(peer.predict_one(dict(enumerate(row))))
        peer.learn_one(dict(enumerate(row)), value)
    assert Model(WidrowHoff, task="regress", **TEXTBOOK).learn(vectors(rows), values)[:, 0] == pytest.approx(
        expected
    )


def rows_with_gaps(width):
    random = np.random.default_rng(width)
    rows, labels = random.normal(size=(600, width)), random.integers(5, size=600)
    rows[np.arange(600), labels % width] += 2
    rows[(random.random(rows.shape) < 0.3) & (np.arange(600) % 97 > 90)[:, None]] = np.nan
    return rows, labels


@pytest.mark.parametrize("width", [1, 3, 16, 37])
def test_vectors_are_learned_as_the_same_sparse_samples_are(width):
    rows, labels = rows_with_gaps(width)
    known = ~np.isnan(rows)
    columns = known.nonzero()[1].astype(np.int32)
    x, answers = Sparse(np.append(0, known.sum(axis=1).cumsum()), columns, rows[known], columns), []
    for kind in (Vectors, Records):
        learner = WidrowHoff(WidrowHoff.Settings(), Context(kind))
        learner.width = width
        learner.grow(5)
        answers.append(learner.learn(chunk(x, labels)))
    np.testing.assert_allclose(*answers, atol=1e-12)


@pytest.mark.parametrize("width", [3, 16, 37])
def test_no_bit_depends_on_the_batches_or_on_a_restart(width):
    rows, labels = rows_with_gaps(width)
    whole, cut = Model(WidrowHoff), Model(WidrowHoff)
    expected = whole.learn(vectors(rows), labels)
    for start, stop in pairwise([0, 100, 101, 102, 190, 400, 600]):
        scores = cut.learn(vectors(rows[start:stop]), labels[start:stop])
        assert (scores == expected[start:stop]).all()
        state, cut = deepcopy(cut.learner.state()), Model(WidrowHoff)
        cut.labels = 5
        cut.learner.restore(state, 5)
    assert (cut.own_state["weights"] == whole.own_state["weights"]).all()
