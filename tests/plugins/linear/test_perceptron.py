import numpy as np
import pytest
from sklearn import linear_model

from onlearn_plugins.linear import Perceptron
from tests.sdk.teaching import Model, learns_gate, vectors

TEXTBOOK = {"average": False, "margin": 0, "steps": 1, "scale": False}


@pytest.mark.parametrize("settings", [{}, TEXTBOOK])
@pytest.mark.parametrize("gate", ["and", "or", "nand"])
def test_learns_the_separable_gates(gate, settings):
    assert learns_gate(Model(Perceptron, **settings), gate, epochs=30)


@pytest.mark.parametrize("settings", [{}, TEXTBOOK])
def test_never_learns_xor(settings):
    model = Model(Perceptron, **settings)
    assert not any(learns_gate(model, "xor", epochs=1) for _ in range(200))


def test_a_mistake_moves_two_labels_and_a_right_answer_none():
    model = Model(Perceptron, **TEXTBOOK)
    model.learn(vectors([[1, 2], [3, 4]]), [0, 1])
    assert model.own_state["weights"].tolist() == [[-1, 1], [-3, 3], [-4, 4]]
    model.learn(vectors([[1, 1]]), [1])
    assert model.own_state["weights"].tolist() == [[-1, 1], [-3, 3], [-4, 4]]


def test_the_average_counts_the_nth_weights_n_times():
    random = np.random.default_rng(0)
    model, history = Model(Perceptron, scale=False), []
    model.learner.grow(2)
    model.labels = 2
    for _ in range(30):
        model.learn(vectors(random.normal(size=(1, 2))), [random.integers(2)])
        history.append(model.own_state["weights"].copy())
    averaged = model.own_state["weights"] - model.own_state["lag"] / sum(range(31))
    assert averaged == pytest.approx(np.average(history, axis=0, weights=range(1, 31)))


def test_the_plain_rule_gives_scikit_learns_weights():
    random = np.random.default_rng(0)
    rows = random.normal(size=(300, 3))
    labels = [True, *(rows[1:, 0] + random.normal(size=299) > 0)]
    peer = linear_model.Perceptron(shuffle=False).partial_fit(rows, labels, classes=[False, True])
    model = Model(Perceptron, **TEXTBOOK)
    model.learn(vectors(rows), labels)
    assert model.own_state["weights"][:, 1] == pytest.approx([*peer.intercept_, *peer.coef_[0]])
