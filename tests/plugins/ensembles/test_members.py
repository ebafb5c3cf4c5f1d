"""What holds for every learner made of learners."""

import numpy as np
import pytest

from onlearn import errors
from onlearn.sdk import BadState, Records, Vectors
from onlearn.sdk.conformance import checks_for
from onlearn.sdk.conformance.comparing import identical, stored
from onlearn_plugins.ensembles import AdaBoost, Bagging, Ecoc, OneVsOne, OneVsRest, Select, Stacking
from tests.plugins.neighbours.test_knn import accuracy, clouds
from tests.sdk.teaching import Model, as_records, chunk, vectors

TREE = {"name": "tree", "growth": 4}
OVER_TREES = [
    (OneVsRest, {"learner": TREE}),
    (OneVsOne, {"learner": TREE}),
    (Ecoc, {"learner": TREE, "bits": 3}),
    (Bagging, {"learner": TREE, "members": 3}),
    (AdaBoost, {"learner": TREE, "members": 3, "growth": 4}),
    (Stacking, {"learners": [TREE, "knn"], "combiner": TREE}),
    (Select, {"learner": TREE, "k": 3}),
]
NAMES = [plugin.name for plugin, _ in OVER_TREES]


@pytest.mark.parametrize(("plugin", "settings"), OVER_TREES, ids=NAMES)
def test_fit_reaches_batch_members(plugin, settings):
    rows, ys = clouds(200, spread=0.3)
    order = ys.argsort(kind="stable")
    model = Model(plugin, **settings)
    model.learn(vectors(rows), ys)
    model.learn(vectors(rows[order][:40] - 9), [3] * 40)
    before = stored(model.learner.state())
    model.learner.fit()
    assert not identical(before, stored(model.learner.state()))
    assert accuracy(model, rows, ys) > 0.95
    assert model.predict(vectors([[-6, -9, -9]])) == [3]


@pytest.mark.parametrize(
    ("plugin", "settings"),
    [
        (AdaBoost, {"learner": {**TREE, "max_depth": 1}, "members": 5, "growth": 3}),
        (Stacking, {"learners": [TREE]}),
    ],
)
def test_they_conform_over_a_batch_learner(plugin, settings):
    for check in checks_for(plugin, settings):
        if "records" in str(check):
            check()


def test_nested_ensembles_depend_on_neither_chunks_nor_a_restore():
    inner = {"name": "one_vs_one", "learner": {"name": "select", "k": 2}}
    rows, ys = clouds(300, labels=4, width=4)
    whole, cut = (Model(Bagging, Records, learner=inner, members=3) for _ in range(2))
    whole.learn(as_records(rows), ys)
    for start in range(0, 300, 43):
        cut.learn(as_records(rows[start : start + 43]), ys[start : start + 43])
        state, cut.learner = stored(cut.learner.state()), cut.trial.build()
        cut.learner.restore(state, cut.labels)
    assert identical(stored(whole.learner.state()), stored(cut.learner.state()))


@pytest.mark.parametrize(("plugin", "settings"), OVER_TREES[:4], ids=NAMES[:4])
def test_a_state_with_a_member_too_few_is_refused(plugin, settings):
    model = Model(plugin, **settings)
    model.learn(vectors([[0], [1]]), [0, 1])
    state = stored(model.learner.state())
    state["learner"]["members"].pop()
    with pytest.raises(BadState, match="members"):
        model.trial.build().restore(state, 2)


def test_a_personalising_member_learns_from_all_users_alike():
    model = Model(Bagging, Vectors, learner="nearest_hull", members=1)
    model.learner.grow(2)
    lessons = chunk(vectors([[0, 1], [1, 0]] * 10), [0, 1] * 10)
    lessons.users[:] = 7
    model.learner.learn(lessons)
    assert model.predict(vectors([[0, 1], [1, 0]])) == [0, 1]


def nested(name, depth, **settings):
    return (
        {"name": name, **settings, "learner": nested(name, depth - 1, **settings)} if depth else "perceptron"
    )


@pytest.mark.parametrize(
    "learner",
    [
        nested("bagging", 2, members=1000),
        nested("adaboost", 4, members=11),
        nested("ecoc", 3, bits=64),
        nested("one_vs_rest", 9),
        {"name": "one_vs_one", "learner": {"name": "bagging", "members": 1000, "learner": nested("ecoc", 1)}},
        {"name": "bagging", "members": 1000, "learner": {"name": "backprop", "hidden": [4096, 4096]}},
    ],
    ids=range(6),
)
def test_huge_settings_are_refused(onlearn_client, learner):
    with pytest.raises(errors.TooLarge):
        onlearn_client.create("m", "vector", learner)


def test_a_label_too_many_is_refused_and_nothing_is_lost(onlearn_client):
    member = {"name": "bagging", "members": 1000, "learner": "perceptron"}
    onlearn_client.create("m", "vector", {"name": "one_vs_one", "learner": member})
    onlearn_client.create("few", "vector", {"name": "ecoc", "bits": 2})
    onlearn_client.learn_many("few", np.eye(4), list("abcd"))
    with pytest.raises(errors.Invalid, match="only 4 labels"):
        onlearn_client.learn_many("m", np.eye(5), list("abcde"))
    with pytest.raises(errors.Invalid, match="only 4 labels"):
        onlearn_client.learn("few", [1, 1, 1, 1], "e")
    assert onlearn_client.describe("few")["learned"] == 4


def test_a_member_that_cannot_do_the_task_is_named(onlearn_client):
    with pytest.raises(errors.Invalid, match="perceptron cannot regress"):
        onlearn_client.create("m", "vector", {"name": "bagging", "learner": "perceptron"}, task="regress")
    with pytest.raises(errors.Invalid, match="labels of its own"):
        onlearn_client.create(
            "m", "text", {"name": "bagging", "learner": {"name": "graham", "labels": ["ham", "spam"]}}
        )
