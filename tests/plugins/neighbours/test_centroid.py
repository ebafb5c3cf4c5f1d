import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid

from onlearn.sdk import Names, Records
from onlearn.sdk.conformance import checks_for
from onlearn_plugins.neighbours import Centroid
from tests.plugins.neighbours.test_knn import accuracy, clouds
from tests.sdk.teaching import Model, learns_gate, vectors


def test_the_textbook_rule_answers_as_scikit_learn_does():
    (rows, ys), (asked, _) = clouds(300), clouds(300, seed=1)
    model, peer = Model(Centroid, scale=False), NearestCentroid().fit(rows, ys)
    model.learn(vectors(rows), ys)
    assert np.allclose(model.own_state["means"].T, peer.centroids_)
    assert model.predict(vectors(asked)) == peer.predict(asked).tolist()


def test_a_mean_is_weighted_skips_missing_numbers_and_counts_absent_categories():
    model = Model(Centroid, Records)
    model.learn(Records([{"a": 1.0}, {"a": 4.0, "b": 7.0}, {"c": "red"}]), [0, 0, 0], [1, 2, 1])
    assert model.own_state["means"][:, 0].tolist() == [3, 7, 0, 0.25]


def test_several_prototypes_learn_xor():
    assert not learns_gate(Model(Centroid), "xor", epochs=5)
    assert learns_gate(Model(Centroid, prototypes=2), "xor", epochs=5)


@pytest.mark.parametrize("places", [[0], [1, 2], [150, 151, 152]])
def test_absurd_values_and_raw_units_do_no_lasting_harm(places):
    (rows, ys), (asked, truth) = clouds(400, spread=0.6), clouds(200, spread=0.6, seed=1)
    units = np.array([1e-4, 1, 1e6])
    rows *= units
    rows[places, 0] = 1e20
    model = Model(Centroid)
    model.learn(vectors(rows), ys)
    assert accuracy(model, asked * units, truth) > 0.97


def test_a_label_whose_only_lesson_is_taken_back_is_ruled_out():
    model = Model(Centroid)
    model.learn(vectors([[0], [1], [5]]), [0, 1, 2])
    model.take_back(vectors([[5]]), [2])
    assert model.predict(vectors([[5]])) == [1]


def test_it_names_the_columns_that_decide_and_shows_its_means():
    model = Model(Centroid, scale=False)
    model.learn(vectors([[0, 0, 1], [4, 1, 1]]), [0, 1])
    assert model.learner.explain(vectors([[3, 0, 1]]), 0, 1, Names()) == [("x[0]", 8), ("x[1]", -1)]
    assert model.learner.inspect(Names())[0].splitlines()[1] == "1 (weight 1): x[0]: 4, x[1]: 1, x[2]: 1"


def test_it_conforms_with_several_prototypes():
    for check in checks_for(Centroid, {"prototypes": 3, "metric": "manhattan"}):
        if "records" in str(check):
            check()
