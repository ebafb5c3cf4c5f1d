import numpy as np
import pytest
from pytest import approx

from onlearn.sdk import BadState, Names
from onlearn.sdk.conformance.comparing import stored
from onlearn_plugins.batch import Svm, smo
from tests.sdk.teaching import Model, learns_gate, vectors

HARD = {"c": 1e6, "scale": False}


def fitted(x, labels, weights=1.0, **settings):
    model = Model(Svm, **settings)
    model.learn(vectors(x), labels, weights)
    model.learner.fit()
    return model


def clouds(count, labels):
    random = np.random.default_rng(0)
    ys = np.arange(count) % labels
    return 1.5 * np.eye(4)[ys] + random.normal(size=(count, 4)), ys


def margins(model, x):
    return model.learner.learner.score(vectors(x), None)


@pytest.mark.parametrize(("kernel", "learns"), [("rbf", True), ("polynomial", True), ("linear", False)])
def test_it_learns_xor_with_a_kernel_only(kernel, learns):
    assert learns_gate(Model(Svm, kernel=kernel), "xor", epochs=1) == learns


def test_it_finds_the_widest_margin_and_keeps_only_the_samples_on_it():
    x = [[1, 1], [4, 5], [0, -3], [9, 9], [-2, 0], [6, 5]]
    model = fitted(x, [0, 1] * 3, kernel="linear", **HARD)
    text, data = model.learner.inspect(Names())
    (machine,) = data["machines"]
    assert (machine["margin"], machine["support_vectors"]) == (approx(5), 2)
    assert dict(machine["weights"]) == approx({"x[0]": -6 / 25, "x[1]": -8 / 25})
    assert model.own_state["model"]["values"].tolist() == [1, 1, 4, 5]
    assert "0 against 1: margin 5, 2 support vectors" in text


@pytest.mark.parametrize("kernel", ["linear", "polynomial", "rbf"])
def test_its_machine_is_that_of_scikit_learn(kernel):
    from sklearn.svm import SVC

    (x, ys), weights = clouds(400, 2), np.tile([1.0, 1.0, 3.0], 100)
    ours = fitted(x[:300], ys[:300], weights, kernel=kernel, c=0.5, gamma=0.2, scale=False)
    peer = SVC(kernel="poly" if kernel == "polynomial" else kernel, C=0.5, gamma=0.2, coef0=1)
    peer.fit(x[:300], ys[:300], weights)
    assert margins(ours, x[300:])[:, 1] == approx(peer.decision_function(x[300:]), abs=0.02)


def test_among_several_labels_each_scores_its_worst_duel():
    from sklearn.svm import SVC

    x, ys = clouds(400, 3)
    ours = fitted(x[:300], ys[:300], c=1, gamma=0.2, scale=False)
    peer = SVC(gamma=0.2, decision_function_shape="ovo").fit(x[:300], ys[:300])
    ab, ac, bc = peer.decision_function(x[300:]).T
    assert margins(ours, x[300:]) == approx(np.minimum([ab, -ab, -ac], [ac, bc, -bc]).T, abs=0.01)


def test_a_cache_of_two_rows_gives_the_same_machine(monkeypatch):
    x, ys = clouds(100, 2)
    roomy = margins(fitted(x, ys), x)
    monkeypatch.setattr(smo, "_CACHED_NUMBERS", 0)
    assert margins(fitted(x, ys), x).tolist() == roomy.tolist()


def moved_by_last_bits(random, x, labels, weights=1.0, **settings):
    """How far the margins move if the samples are rounded as another processor might."""
    nudged = np.nextafter(x, x * random.integers(3, size=x.shape))
    here, elsewhere = (margins(fitted(each, labels, weights, **settings), x) for each in (x, nudged))
    return np.abs(here - elsewhere).max()


@pytest.mark.parametrize("kernel", ["linear", "polynomial", "rbf"])
def test_last_bits_do_not_choose_among_tied_samples(kernel):
    random, ys = np.random.default_rng(0), np.arange(30) % 3
    for _ in range(20):
        counts = np.log1p(random.poisson(0.3 + np.eye(4)[ys]))
        assert moved_by_last_bits(random, counts, ys, kernel=kernel) < 1e-9


# About one seed in 200 has a step that takes both multipliers to their bounds, and rounds them apart.
@pytest.mark.parametrize("seed", [560, 780, 821, 1314])
def test_last_bits_do_not_decide_whether_a_multiplier_is_at_its_bound(seed):
    random, ys = np.random.default_rng(seed), np.arange(6) % 3
    x, weights = 2 * np.eye(3)[ys] + random.normal(size=(6, 3)), np.resize([1, 0.5, 2, 1], 6)
    assert moved_by_last_bits(random, x, ys, weights, kernel="polynomial", c=0.3, scale=False) < 1e-9


def test_a_hard_margin_on_overlapping_labels_still_ends():
    x, ys = clouds(100, 2)
    assert np.isfinite(margins(fitted(x, ys, kernel="linear", c=1e12), x)).all()


def test_with_the_linear_kernel_the_reasons_add_up_to_the_output():
    x, ys = clouds(90, 3)
    model = fitted(x, ys, kernel="linear")
    reasons = dict(model.learner.explain(vectors(x[:1]), 0, 0, Names()))
    assert sum(reasons.values()) == approx(margins(model, x[:1])[0, 0])
    assert reasons.keys() == {"bias", "x[0]", "x[1]", "x[2]", "x[3]"}


def test_a_daemon_explains_by_quoting_support_vectors(onlearn_client):
    onlearn_client.create("line", "vector", "svm")
    onlearn_client.learn_many("line", [[0], [1], [5], [6]], ["low", "low", "high", "high"], ids=list("abcd"))
    why = onlearn_client.predict("line", [4.5], explain=True)["why"]
    assert why[0][0] == {"seq": 3, "id": "c", "x": [5], "label": "high"} and why[0][1] > 0


@pytest.mark.parametrize(("name", "value"), [("columns", 4), ("offsets", 9), ("labels", 1), ("alphas", -1)])
def test_saved_vectors_that_point_astray_are_refused(name, value):
    model = fitted(*clouds(40, 2))
    state = stored(model.learner.state())
    state["learner"]["model"][name][1] = value
    with pytest.raises(BadState):
        model.trial.build().restore(state, 2)
