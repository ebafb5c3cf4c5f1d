import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from onlearn.sdk import BadState, Names, Records, Unsuitable
from onlearn.sdk.conformance import checks_for
from onlearn.sdk.conformance.comparing import stored
from onlearn_plugins.neighbours import Knn
from tests.sdk.teaching import Model, as_records, tokens, vectors

TEXTBOOK = {"vote": "uniform", "metric": "euclidean", "scale": False, "calibrate": False}


def clouds(count, labels=3, width=3, spread=1.0, seed=0):
    random = np.random.default_rng(seed)
    ys = np.concatenate([np.arange(labels), random.integers(labels, size=count - labels)])
    return 3 * np.eye(labels, width)[ys] + random.normal(scale=spread, size=(count, width)), ys


def accuracy(model, rows, ys):
    return np.mean(np.array(model.predict(vectors(rows))) == ys)


def kept(model):
    return [count for _, count in model.learner.inspect(Names())[1]["labels"]]


def test_the_worked_example(onlearn_client):
    onlearn_client.create("m", "vector", {"name": "knn", "k": 3, **TEXTBOOK})
    points = [[0.15, 0.35], [0.10, 0.28], [0.12, 0.20], [0.9, 0.8], [0.7, 0.1], [0.5, 0.9]]
    onlearn_client.learn_many("m", points, [1, 2, 2, 1, 1, 3], ids=list("abcdef"))
    reply = onlearn_client.predict("m", [0.10, 0.25], explain=True)
    assert reply["scores"][:2] == [[2, pytest.approx(2 / 3)], [1, pytest.approx(1 / 3)]]
    assert [(near["id"], near["label"], share > 0) for near, share in reply["why"]] == [
        ("b", 2, True),
        ("c", 2, True),
        ("a", 1, False),
    ]
    assert reply["why"][0][0]["distance"] == pytest.approx(0.03)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("vote", ["uniform", "distance"])
def test_the_textbook_rule_answers_as_scikit_learn_does(metric, vote):
    (rows, ys), (asked, _) = clouds(300), clouds(100, seed=1)
    asked[0] = rows[0]
    settings = {**TEXTBOOK, "k": 5, "metric": metric, "vote": vote, "taper": False}
    voting, averaging = Model(Knn, **settings), Model(Knn, task="regress", **settings)
    voting.learn(vectors(rows), ys)
    averaging.learn(vectors(rows), rows[:, 0] ** 2)
    peer = {"n_neighbors": 5, "metric": metric, "weights": vote}
    assert np.allclose(
        voting.score(vectors(asked)), KNeighborsClassifier(**peer).fit(rows, ys).predict_proba(asked)
    )
    expected = KNeighborsRegressor(**peer).fit(rows, rows[:, 0] ** 2).predict(asked)
    assert np.allclose(averaging.score(vectors(asked))[:, 0], expected)


@pytest.mark.parametrize(
    ("width", "settings"),
    [(2, {}), (3, TEXTBOOK), (40, {"k": 1}), (3, {"capacity": 150}), (3, {"reduce": "edit", "k": 3})],
)
def test_the_tree_and_the_scan_agree_bit_for_bit(width, settings):
    """Rounding makes many ties, and the last column appears late."""
    rows, ys = clouds(900, width=width)
    rows = rows.round()
    rows[np.random.default_rng(2).random(rows.shape) < 0.05] = np.nan
    rows[:400, -1], rows[500, 0] = np.nan, 1e20
    answers = []
    for index in ("scan", "kd_tree"):
        model = Model(Knn, Records, index=index, **settings)
        scores = model.learn(as_records(rows), ys)
        model.take_back(as_records(rows[-40:]), ys[-40:])
        answers.append(np.vstack([scores, model.score(as_records(rows))]))
    assert np.array_equal(*answers)


def test_units_a_wild_value_and_the_order_of_the_labels_hardly_matter():
    (rows, ys), (asked, truth) = clouds(400, spread=0.6), clouds(200, spread=0.6, seed=1)
    units, order = np.array([1e-4, 1, 1e6]), ys.argsort(kind="stable")
    raw = rows[order] * units + [0, 1.7e9, 0]
    raw[0, 0], raw[200, 2] = 1e20, -1e20
    model = Model(Knn)
    model.learn(vectors(raw), ys[order])
    assert accuracy(model, asked * units + [0, 1.7e9, 0], truth) > 0.97


def test_a_missing_number_is_left_out_of_the_question():
    model = Model(Knn, Records, k=1)
    model.learn(Records([{"a": 1000.0, "b": 0.0}, {"a": 2000.0, "b": 1.0}]), [0, 1])
    assert model.predict(Records([{"b": 0.6}, {"b": 0.4}])) == [1, 0]


def test_a_long_text_is_near_a_short_one_of_the_same_words():
    model = Model(Knn, type(tokens({1: 1})), k=1)
    model.learn(tokens({1: 40, 2: 40}, {1: 1, 3: 1}), [0, 1])
    assert model.predict(tokens({1: 1, 2: 1})) == [0]


def test_a_heavy_lesson_outvotes_two_light_ones():
    model = Model(Knn, k=3, **TEXTBOOK)
    model.learn(vectors([[0], [1], [2]]), [0, 0, 1], [1, 1, 6])
    assert model.score(vectors([[0]]))[0] == pytest.approx([0.25, 0.75])


def test_one_absurd_target_does_not_make_absurd_answers():
    rows = np.linspace(0, 1, 100)[:, None]
    model = Model(Knn, task="regress")
    model.learn(vectors(rows), np.where(np.arange(100) == 20, 1e20, rows[:, 0]))
    assert model.score(vectors(rows)).max() < 20


def test_the_oldest_examples_go_but_not_those_of_a_rare_label():
    model = Model(Knn, capacity=40, k=1)
    model.learn(vectors([[-5], [-6]]), [0, 0])
    model.learn(vectors(np.linspace(0, 1, 500)[:, None]), [1] * 500)
    assert kept(model) == [2, 38]
    assert model.predict(vectors([[-5.5]])) == [0]
    assert sorted(model.own_state["facts"][0]) == [1, 2, *range(465, 503)]


def test_more_labels_than_room():
    model = Model(Knn, capacity=3, k=1)
    model.learn(vectors(np.arange(10)[:, None]), range(10))
    assert kept(model) == [0] * 7 + [1] * 3


def test_condensing_keeps_a_few_and_answers_as_well():
    (rows, ys), (asked, truth) = clouds(1000, spread=0.6), clouds(300, spread=0.6, seed=1)
    model = Model(Knn, k=1, reduce="condense")
    model.learn(vectors(rows), ys)
    assert sum(kept(model)) < 50
    assert accuracy(model, asked, truth) > 0.97


def test_editing_drops_wrong_labels_and_spares_a_new_one():
    (rows, ys), (asked, truth) = clouds(1500, spread=0.5), clouds(500, spread=0.5, seed=1)
    noisy = np.where(np.arange(1500) % 7 == 6, (ys + 1) % 3, ys)
    plain, edited = Model(Knn, k=3), Model(Knn, k=3, reduce="edit")
    for model in (plain, edited):
        model.learn(vectors(rows[:100]), noisy[:100])
        model.learn(vectors([[9, 9, 9]]), [3])
        model.learn(vectors(rows[100:]), noisy[100:])
    assert accuracy(edited, asked, truth) > accuracy(plain, asked, truth) + 0.05
    assert edited.predict(vectors([[9, 9, 9]])) == [3]


def test_reducing_needs_labels():
    with pytest.raises(Unsuitable, match="needs labels"):
        Model(Knn, task="regress", reduce="edit")


def test_taking_back_drops_that_example_and_no_other():
    model = Model(Knn, k=1)
    model.learn(vectors([[0, 0], [5, 5], [0, 1]]), [0, 1, 1])
    model.take_back(vectors([[0, 1], [7, 7]]), [1, 1])
    assert kept(model) == [1, 1]
    assert model.predict(vectors([[0, 1], [5, 5]])) == [0, 1]
    model.take_back(vectors([[0, 0], [5, 5]]), [0, 1])
    assert model.score(vectors([[0, 0]]))[0] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("name", "place", "value"), [("facts", (1, 0), 3), ("facts", (2, 0), 0), ("clocks", 2, 10_000)]
)
def test_an_impossible_saved_example_is_refused(name, place, value):
    model = Model(Knn)
    model.learn(vectors([[0], [1], [2]]), [0, 1, 2])
    state = stored(model.learner.state())
    state["learner"][name][place] = value
    with pytest.raises(BadState):
        Model(Knn).learner.restore(state, 3)


@pytest.mark.parametrize(
    "settings",
    [{"index": "kd_tree", "capacity": 120, "reduce": "edit", "k": 3}, {"reduce": "condense", "k": 1}],
)
def test_it_conforms_with_other_settings(settings):
    for check in checks_for(Knn, settings):
        if "records" in str(check):
            check()
