import numpy as np
import pytest
from pytest import approx

from onlearn.sdk import Names, Records
from onlearn_plugins.batch import GradientDescent
from tests.sdk.teaching import Model, vectors

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3)) + RANDOM.normal(size=(200, 1))
VALUES = X @ [3, -1, 0.5] + 7 + RANDOM.normal(size=200)
WEIGHTS = RANDOM.uniform(1, 3, 200)


def fitted(features, targets, weights=1.0, task="regress", **settings):
    model = Model(GradientDescent, type(features), task, **settings)
    model.learn(features, targets, weights)
    model.learner.fit()
    return model


@pytest.mark.parametrize(
    ("units", "settings"), [([1e-2, 1, 1e2], {}), (1, {"conjugate": False, "scale": False, "steps": 1000})]
)
def test_it_finds_the_least_squares_of_scikit_learn_and_shows_them_in_the_samples_units(units, settings):
    from sklearn.linear_model import LinearRegression

    x = X * units
    model, peer = fitted(vectors(x), VALUES, WEIGHTS, **settings), LinearRegression().fit(x, VALUES, WEIGHTS)
    assert model.score(vectors(x * 100))[:, 0] == approx(peer.predict(x * 100), rel=1e-4)
    (response,) = model.learner.inspect(Names())[1]["responses"]
    assert [weight for _, weight in sorted(response["weights"])] == approx(peer.coef_, rel=1e-5)
    assert response["bias"] == approx(peer.intercept_)


def test_it_classifies_as_scikit_learn_does():
    from sklearn.linear_model import RidgeClassifier

    labels = X.argmax(axis=1)
    model = fitted(vectors(X[:100]), labels[:100], task="classify")
    assert model.predict(vectors(X)) == RidgeClassifier(1e-9).fit(X[:100], labels[:100]).predict(X).tolist()


def test_a_step_goes_to_the_lowest_error_along_the_gradient():
    weights = fitted(vectors(X), VALUES, steps=1, scale=False).own_state["model"]["weights"][:, 0]
    x = np.column_stack([np.ones(200), X])
    downhill = x.T @ VALUES
    assert weights / np.linalg.norm(weights) == approx(downhill / np.linalg.norm(downhill))
    assert (x @ weights) @ (VALUES - x @ weights) == approx(0, abs=1e-6)


def test_the_penalty_holds_back_a_rare_category():
    rows, values = Records([{"shop": "common"}] * 50 + [{"shop": "rare"}]), [0.0] * 50 + [10.0]
    assert fitted(rows, values, penalty=0).score(rows[50:])[0, 0] == approx(10)
    assert 1 < fitted(rows, values).score(rows[50:])[0, 0] < 5


def test_the_reasons_add_up_to_the_value():
    model = fitted(vectors(X), VALUES)
    reasons = model.learner.explain(vectors(X[:1]), 0, 0, Names())
    assert sum(part for _, part in reasons) == approx(model.score(vectors(X[:1]))[0, 0])
