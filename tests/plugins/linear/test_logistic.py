import numpy as np
import pytest
from river import linear_model, optim

from onlearn.sdk.conformance import checks_for
from onlearn_plugins.linear import Logistic
from tests.sdk.teaching import Model, learns_gate, vectors

TEXTBOOK = {"adapt": False, "scale": False, "calibrate": False, "rate": 0.1}


def test_conforms_as_the_textbook_rule():
    for check in checks_for(Logistic, TEXTBOOK):
        check()


@pytest.mark.parametrize("gate", ["and", "or", "nand"])
def test_learns_the_separable_gates(gate):
    assert learns_gate(Model(Logistic), gate, epochs=50)


def test_the_plain_rule_gives_rivers_probabilities():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(200, 3)), [2, *random.integers(3, size=199)]
    peer, expected = linear_model.SoftmaxRegression(optim.SGD(0.1)), []
    for label in range(3):
        peer.weights[label]["bias"] = 0.0
    for row, label in zip(rows, labels, strict=True):
        x = {"bias": 1.0, **dict(enumerate(row))}
        expected.append([peer.predict_proba_one(x)[each] for each in range(3)])
        peer.learn_one(x, label)
    assert Model(Logistic, **TEXTBOOK).learn(vectors(rows), labels) == pytest.approx(np.array(expected))


def test_a_rare_column_takes_longer_steps_than_a_common_one():
    model = Model(Logistic)
    model.learn(vectors([[1, 0]] * 400), [0, 1] * 200)
    before = model.own_state["weights"].copy()
    model.learn(vectors([[1, 1]]), [1])
    _, common, rare = (model.own_state["weights"] - before)[:, 1]
    assert rare > 5 * common > 0


def test_heavier_lessons_pull_the_probability_their_way():
    model = Model(Logistic, calibrate=False)
    model.learn(vectors([[1]] * 2000), [0, 1] * 1000, [1, 3] * 1000)
    assert model.score(vectors([[1]]))[0, 1] == pytest.approx(0.75, abs=0.02)
