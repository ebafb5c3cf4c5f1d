"""bagging, adaboost and stacking."""

import math

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from onlearn.sdk import Names
from onlearn_plugins.bayes.naive_bayes import NaiveBayes
from onlearn_plugins.ensembles import AdaBoost, Bagging, Stacking
from onlearn_plugins.ensembles.bagging import bootstrap_counts
from onlearn_plugins.trees.tree import Tree
from tests.plugins.neighbours.test_knn import accuracy, clouds
from tests.sdk.teaching import Model, vectors

TREE = {"name": "tree", "criterion": "gain", "prune": "none"}
STUMP = {**TREE, "max_depth": 1}


def slanted(count, seed=0, width=2):
    rows = np.random.default_rng(seed).normal(size=(count, width))
    rows[0], rows[1] = -1, 1
    return rows, (rows.sum(axis=1) > 0).astype(int)


def fitted(plugin, rows, ys, **settings):
    model = Model(plugin, **settings)
    model.learn(vectors(rows), ys)
    model.learner.fit()
    return model


def test_each_member_gets_each_lesson_a_poisson_number_of_times():
    counts = bootstrap_counts(np.arange(1, 21, dtype=np.uint64) * np.uint64(977), 0, 20_000)
    shares = np.bincount(counts.ravel())[:4] / counts.size
    assert shares == pytest.approx([math.exp(-1) / math.factorial(times) for times in range(4)], abs=0.01)
    assert set((counts[:, 1:] == 0).sum(axis=0)) == {7, 8}
    assert abs(np.corrcoef(counts) - np.eye(20)).max() < 0.15
    assert np.count_nonzero(np.diff(counts[0] > 0)) < 500


def test_bagged_trees_beat_one_tree():
    (rows, ys), asked = slanted(200, width=5), slanted(1000, 1, width=5)
    alone = fitted(Tree, rows, ys, criterion="gain", prune="none")
    assert (
        accuracy(fitted(Bagging, rows, ys, learner={**TREE, "growth": 4}), *asked)
        > accuracy(alone, *asked) + 0.03
    )


def test_the_training_error_of_boosting_stays_under_its_bound():
    rows, ys = slanted(200)
    errors = []
    for members in (1, 5, 40):
        model = fitted(AdaBoost, rows, ys, learner=STUMP, members=members, growth=4)
        shown = model.learner.inspect(Names())[1]
        bound = math.prod(2 * math.sqrt(each["error"] * (1 - each["error"])) for each in shown["members"])
        errors.append(1 - accuracy(model, rows, ys))
        assert errors[-1] <= bound == pytest.approx(shown["bound"])
    assert errors[0] > 0.15 and bound < 0.15


@pytest.mark.parametrize("labels", [2, 3])
def test_boosted_stumps_answer_as_scikit_learns_do(labels):
    (rows, ys), (asked, _) = clouds(200, labels, spread=2), clouds(200, labels, spread=2, seed=1)
    rows = rows.astype(np.float32).astype(np.float64)
    model = fitted(AdaBoost, rows, ys, learner=STUMP, members=6, growth=4)
    peer = AdaBoostClassifier(DecisionTreeClassifier(criterion="entropy", max_depth=1), n_estimators=6).fit(
        rows, ys
    )
    members = model.learner.inspect(Names())[1]["members"]
    assert [member["say"] for member in members] == pytest.approx(peer.estimator_weights_)
    assert model.predict(vectors(asked)) == peer.predict(asked).tolist()


def test_online_boosting_learns_what_its_member_cannot():
    """Naive Bayes counts the repeated column four times."""
    rows, ys = slanted(3000)
    rows = rows[:, [0, 1, 1, 1, 1]]
    alone, boosted = (
        Model(plugin).learn(vectors(rows), ys)[-1000:].argmax(axis=1) for plugin in (NaiveBayes, AdaBoost)
    )
    assert np.mean(boosted == ys[-1000:]) > np.mean(alone == ys[-1000:]) + 0.04


def test_stacking_is_not_fooled_by_a_member_that_learns_by_heart():
    (rows, ys), asked = slanted(1000, width=8), slanted(500, 1, width=8)
    model = Model(Stacking, learners=[{"name": "knn", "k": 1}, "logistic"], combiner="logistic")
    model.learn(vectors(rows), ys)
    assert accuracy(model, *asked) > 0.95
    assert model.learner.explain(vectors([[1] * 8]), 0, 1, Names())[0][0].startswith(
        "member 2 (logistic) says"
    )


def test_stacking_regresses_as_well_as_its_best_member():
    rows = np.random.default_rng(0).uniform(-3, 3, size=(2000, 1))
    values = 100 + np.cos(2 * rows[:, 0])
    answers = Model(Stacking, task="regress", learners=["widrow_hoff", "knn"]).learn(vectors(rows), values)
    assert np.abs(answers[-500:, 0] - values[-500:]).mean() < 0.05
