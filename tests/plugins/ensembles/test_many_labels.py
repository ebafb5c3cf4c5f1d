"""one_vs_rest, one_vs_one and ecoc."""

import numpy as np
import pytest
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier

from onlearn.sdk import Names
from onlearn_plugins.ensembles import Ecoc, OneVsOne, OneVsRest
from onlearn_plugins.ensembles.ecoc import code_words
from tests.plugins.neighbours.test_knn import TEXTBOOK, clouds
from tests.sdk.teaching import Model, vectors

NEAREST = {"name": "knn", **TEXTBOOK, "k": 7, "vote": "distance", "taper": False}
PEER = KNeighborsClassifier(7, weights="distance")


def taught_label_by_label(plugin, **settings):
    """So each later label's members must know of the lessons from before it came."""
    rows, ys = clouds(200, labels=4, width=4, spread=1.5)
    order = ys.argsort(kind="stable")
    model = Model(plugin, **settings)
    model.learn(vectors(rows[order]), ys[order])
    return model, rows, ys, clouds(200, labels=4, width=4, spread=1.5, seed=1)[0]


def test_one_vs_rest_answers_as_scikit_learn_does():
    model, rows, ys, asked = taught_label_by_label(OneVsRest, learner=NEAREST)
    assert np.allclose(
        model.score(vectors(asked)), OneVsRestClassifier(PEER).fit(rows, ys).predict_proba(asked)
    )


def test_one_vs_one_votes_as_scikit_learn_does():
    model, rows, ys, asked = taught_label_by_label(OneVsOne, learner=NEAREST)
    votes = OneVsOneClassifier(PEER).fit(rows, ys).decision_function(asked).round()
    assert np.array_equal(votes[np.arange(len(asked)), model.predict(vectors(asked))], votes.max(axis=1))


def test_a_sample_that_none_or_several_claim_is_ambiguous(onlearn_client):
    onlearn_client.create("m", "vector", "one_vs_rest")
    rows, ys = clouds(300, spread=0.4)
    onlearn_client.learn_many("m", rows, ys)
    assert onlearn_client.predict("m", [-2, -2, -2])["ambiguous"] is True
    reply = onlearn_client.predict_many("m", [[3, 0, 0], [9, 9, 0], [0, 0, 3]])
    assert reply["remarks"]["ambiguous"] == [False, True, False]
    assert "2 against the rest" in onlearn_client.inspect("m")["text"]


@pytest.mark.parametrize(
    ("bits", "labels", "distance"),
    [(2, 4, 1), (7, 16, 3), (15, 16, 8), (15, 32, 7), (15, 2**15, 1), (64, 1024, 20)],
)
def test_code_words_lie_far_apart(bits, labels, distance):
    words = code_words(bits, (labels - 1).bit_length())
    assert len(set(words.tolist())) == labels and int(words.max()) < 2**bits
    # The code is linear, so the distances from any word are those from the first.
    assert np.bitwise_count(words[1:] ^ words[0]).min() >= distance


def test_ecoc_corrects_three_wrong_members():
    rows, ys = np.arange(20.0)[:, None], np.arange(20)
    model = Model(Ecoc, learner={**NEAREST, "k": 1})
    model.learn(vectors(rows), ys)
    state = model.learner.state()
    for member in state["learner"]["members"][:3]:
        member["learner"]["facts"][1] = 1 - member["learner"]["facts"][1]
    broken = Model(Ecoc, learner={**NEAREST, "k": 1})
    broken.learner.restore(state, 20)
    assert broken.predict(vectors(rows)) == ys.tolist()


@pytest.mark.parametrize("plugin", [OneVsRest, OneVsOne, Ecoc])
def test_a_lesson_from_before_a_label_came_is_taken_back_from_all_members(plugin):
    rows, ys = vectors([[0], [5], [9]]), [0, 1, 2]
    model, unspoilt = Model(plugin, learner=NEAREST), Model(plugin, learner=NEAREST)
    model.learn(vectors([[8]]), [0])
    model.learn(rows, ys)
    model.take_back(vectors([[8]]), [0])
    unspoilt.learn(rows, ys)
    assert np.allclose(model.score(vectors([[7.5]])), unspoilt.score(vectors([[7.5]])))


@pytest.mark.parametrize("plugin", [OneVsRest, OneVsOne, Ecoc])
def test_the_column_that_marks_a_label_speaks_for_it(plugin):
    model = Model(plugin, learner="logistic")
    rows, ys = clouds(300, spread=0.4)
    model.learn(vectors(rows), ys)
    reason, contribution = model.learner.explain(vectors([[1, 1, 4]]), 0, 2, Names())[0]
    assert reason == "x[2]" and contribution > 0
