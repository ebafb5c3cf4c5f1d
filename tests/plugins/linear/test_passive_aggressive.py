import numpy as np
import pytest
from river import linear_model

from onlearn_plugins.linear import PassiveAggressive
from tests.sdk.teaching import Model, learns_gate, vectors


@pytest.mark.parametrize("gate", ["and", "or", "nand"])
def test_learns_the_separable_gates(gate):
    assert learns_gate(Model(PassiveAggressive), gate, epochs=30)


def test_a_lesson_gets_a_margin_of_exactly_one_and_then_changes_nothing():
    model = Model(PassiveAggressive, c=1e9, scale=False)
    model.learn(vectors([[1, 2], [3, -4]]), [0, 1])
    weights = model.own_state["weights"].copy()
    assert [1, 3, -4] @ weights == pytest.approx([-1, 1])
    model.learn(vectors([[6, -8]]), [1])
    assert (model.own_state["weights"] == weights).all()


@pytest.mark.parametrize(("c", "weight"), [(0.05, 1), (0.025, 2)])
def test_its_weights_are_rivers(c, weight):
    random = np.random.default_rng(0)
    rows = random.normal(size=(300, 3))
    labels = [True, *(rows[1:, 0] + random.normal(size=299) > 0).tolist()]
    peer = linear_model.PAClassifier(C=0.05, mode=1, learn_intercept=False)
    for row, label in zip(rows, labels, strict=True):
        peer.learn_one(dict(enumerate([1.0, *row])), label)
    model = Model(PassiveAggressive, c=c, scale=False)
    model.learn(vectors(rows), labels, weight)
    assert model.own_state["weights"][:, 1] == pytest.approx([peer.weights[at] for at in range(4)])
