import numpy as np
import pytest
from sklearn.feature_selection import f_classif

from onlearn.sdk import Names, Tokens
from onlearn_plugins.ensembles import Select, relevance
from tests.sdk.teaching import Model, tokens, vectors


def chosen(model):
    return [name for name, _ in model.learner.inspect(Names())[1]["selected"]]


def graded(count):
    """Each column tells more than the one before, in units of its own."""
    random = np.random.default_rng(0)
    ys = np.arange(count) % 3
    return (random.normal(size=(count, 8)) + ys[:, None] * np.linspace(0, 2, 8)) * 10.0 ** random.integers(
        -5, 5, 8
    ), ys


@pytest.mark.parametrize("learner", ["naive_bayes", "knn"])
@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [0, 3, 1, 4, 2, 5]])
def test_the_worked_example_chooses_the_third_position(order, learner):
    bits = ["1011101000", "0010110001", "1011110100", "0001001111", "0001001111", "1000110101"]
    model = Model(Select, k=1, learner=learner)
    model.learn(vectors([list(map(int, bits[at])) for at in order]), [at // 3 for at in order])
    assert chosen(model) == ["x[2]"]
    assert model.predict(vectors([list(map(int, other)) for other in ("0011001111", "1001101000")])) == [0, 1]


def test_it_ranks_numbers_as_scikit_learns_f_test_does():
    rows, ys = graded(60)
    model = Model(Select, k=8)
    model.learn(vectors(rows), ys)
    assert chosen(model) == [f"x[{column}]" for column in np.argsort(-f_classif(rows, ys)[0])]


def test_absurd_values_do_not_cost_a_column_its_place():
    rows, ys = graded(1000)
    rows[0, 7], rows[300, 7], rows[1, 0] = 1e20, -1e20, 1e20
    model = Model(Select, k=3)
    model.learn(vectors(rows), ys)
    assert sorted(chosen(model)) == ["x[5]", "x[6]", "x[7]"]


def test_the_other_features_reach_the_learner_no_more():
    rows, ys = graded(400)
    model = Model(Select, k=1, learner="knn")
    model.learn(vectors(rows), ys)
    newest = model.own_state["members"][0]["learner"]["points"][:, -1]
    assert np.flatnonzero(newest == rows[-1]).tolist() == [7]


def test_fields_are_chosen_whole_and_an_id_or_a_passing_field_is_not(onlearn_client):
    random = np.random.default_rng(0)
    ys = random.integers(2, size=400)
    rows = [
        {
            "id": f"n{at}",
            "sky": ["sun", "rain", "snow"][y + y * (at % 2)],
            "size": y + random.normal(),
            "noise": random.normal(),
            f"once{at // 2}": at,
        }
        for at, y in enumerate(ys.tolist())
    ]
    onlearn_client.create("m", "record", {"name": "select", "k": 2})
    onlearn_client.learn_many("m", rows, ys)
    assert [name for name, _ in onlearn_client.inspect("m")["data"]["selected"]] == ["sky", "size"]
    assert onlearn_client.predict("m", {"sky": "snow", "id": "n0"})["label"] == 1


def test_a_telling_word_is_found_after_junk_has_filled_the_table(monkeypatch):
    monkeypatch.setattr(relevance, "MOST_HASHES", 64)
    junk = [{1000 + 2 * at: 1, 1001 + 2 * at: 1} for at in range(600)]
    model = Model(Select, Tokens, k=1)
    model.learn(tokens(*junk[:300]), np.arange(300) % 2)
    model.learn(
        tokens(*({7: 1, **words} if at % 2 else words for at, words in enumerate(junk[300:]))),
        np.arange(300) % 2,
    )
    assert chosen(model) == [Names().token(7)]
    assert len(model.own_state["relevance"]["keys"]) <= 64
