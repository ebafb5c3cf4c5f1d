"""learn and predict: labels, scores, weights, packed arrays and regression."""

import math
import random

import pytest
from pytest import approx

from tests.protocol.raw import FORMATS, NOTES, PROBES, packed


def test_a_model_that_has_learned_nothing_has_no_answer(client):
    model = client.model()
    for reply in (model.predict(x="word"), model.append(id="one", x="word"), model.learn(x="word", y="a")):
        assert (reply["label"], reply["scores"]) == (None, [])


def test_learn_answers_with_the_prediction_from_before_and_counts_up(client):
    model = client.model()
    for seq, (x, y) in enumerate(NOTES, 1):
        before, reply = model.predict(x=x), model.learn(x=x, y=y)
        assert (reply["label"], reply["seq"]) == (before["label"], seq)
        assert dict(reply["scores"]) == approx(dict(before["scores"]))
    assert [model.predict(x=x)["label"] for x, _ in NOTES] == [y for _, y in NOTES]
    assert model.counts() == {"spam": 2, "ham": 2, "bill": 2}
    assert model.describe()["learned"] == len(NOTES)


@pytest.mark.parametrize("learner", ["widrow_hoff", "perceptron", "backprop", "naive_bayes"])
def test_scores_are_probabilities_best_first_cut_to_top(client, learner):
    model = client.model("text", learner)
    for number in list(range(8)) * 3:
        model.learn(x=f"word{number}", y=number)
    reply = model.predict(x="word3 word3 word5", top=100)
    probabilities = [probability for _, probability in reply["scores"]]
    assert sorted(label for label, _ in reply["scores"]) == list(range(8))
    assert probabilities == sorted(probabilities, reverse=True)
    assert probabilities[-1] >= 0
    assert sum(probabilities) == approx(1)
    assert reply["label"] == reply["scores"][0][0]
    assert model.predict(x="word3 word3 word5")["scores"] == reply["scores"][:5]
    assert model.predict(x="word3 word3 word5", top=2)["scores"] == reply["scores"][:2]
    bare = model.predict(x="word3 word3 word5", top=0)
    assert (bare["label"], bare["scores"]) == (reply["label"], [])


def test_predicting_changes_nothing(client):
    model, twin = client.taught(), client.taught()
    before = model.everything()
    model.predict(x="words never seen before")
    model.predict_many(xs=PROBES)
    assert model.everything() == before
    for each in (model, twin):
        each.learn(x="seen at last", y="ham")
    assert model.opinions() == twin.opinions()


@pytest.mark.parametrize("labels", [["1", "true", "日本"], [1, 0, -(2**63), 2**63 - 1], [True, False]])
def test_labels_come_back_as_given(client, labels):
    model = client.model()
    for number, label in enumerate(labels):
        model.learn(x=f"word{number}", y=label)
    xs = [f"word{number}" for number in range(len(labels))]
    for returned in (
        [model.predict(x=x)["label"] for x in xs],
        [model.predict(x=x)["scores"][0][0] for x in xs],
        model.predict_many(xs=xs)["labels"],
        [sample["y"] for sample in model.history()["samples"]],
    ):
        assert repr(returned) == repr(labels)
    assert sorted(map(repr, model.counts())) == sorted(map(repr, labels))


@pytest.mark.parametrize(("first", "other"), [("1", 1), (1, "1"), (1, True), (True, 1), (False, "no")])
def test_all_labels_have_the_type_of_the_first(client, first, other):
    model = client.model()
    assert model.refused("invalid", "learn_many", xs=["a", "b"], ys=[first, other])["index"] == 1
    model.learn(x="word", y=first, id="one")
    assert "label" in model.refused("invalid", "learn", x="word", y=other)["message"]
    model.refused("invalid", "feedback", id="one", y=other)


@pytest.mark.parametrize("y", [None, 1.5, 1.0, math.nan, b"a", ["a"], {"a": 1}])
def test_other_values_are_not_labels(client, y):
    assert "label" in client.model().refused("invalid", "learn", x="word", y=y)["message"]


def test_a_refused_first_lesson_fixes_neither_the_label_type_nor_the_width(client):
    model = client.model("vector", "widrow_hoff")
    model.refused("invalid", "learn", x=[1, math.inf], y="text")
    model.refused("invalid", "learn", x=[1, 2], y=0.5)
    model.predict(x=[1])
    assert model.learn(x=[1, 2, 3], y=7)["seq"] == 1


def test_a_heavier_lesson_teaches_more_but_is_still_one_sample(client):
    heavy, light, plain = client.taught(), client.taught(), client.taught()
    assert heavy.learn(x="cheap lunch", y="ham", weight=3)["seq"] == len(NOTES) + 1
    light.learn(x="cheap lunch", y="ham", weight=0.1)
    plain.learn(x="cheap lunch", y="ham")
    ham = [model.opinions(["cheap lunch"])[0, "ham"] for model in (light, plain, heavy)]
    assert ham[0] < ham[1] < ham[2]
    assert heavy.counts()["ham"] == 3


@pytest.mark.parametrize("weight", [0, -1, 1_000_001, math.inf, math.nan, "2", True])
def test_a_weight_is_a_positive_number_up_to_a_million(client, weight):
    model = client.model()
    model.learn(x="word", y="a", weight=1_000_000)
    assert "weight" in model.refused("invalid", "learn", x="word", y="a", weight=weight)["message"]
    assert (
        model.refused("invalid", "learn_many", xs=["a", "b"], ys=["a", "b"], weights=[1, weight])["index"]
        == 1
    )


@pytest.mark.parametrize(
    ("extractor", "good", "bad", "cause"),
    [
        ("vector", [1, 2], [1, math.inf], "infinity"),
        ("vector", [1, 2], [1, 2, 3], "2"),
        ("vector", [1, 2], [1, "secret"], "numbers"),
        ("vector", [1, 2], None, "numbers"),
        ("vector", [1, 2], {"dtype": "float16", "shape": [2], "data": bytes(4)}, "float32"),
        ("vector", [1, 2], {"dtype": "float32", "shape": [2], "data": bytes(7)}, "8 bytes"),
        ("vector", [1, 2], {"dtype": "uint8", "shape": [-2], "data": b""}, "shape"),
        ("record", {"a": 1}, ["secret"], "map"),
        ("record", {"a": 1}, {"a": -math.inf}, "infinit"),
        ("record", {"a": 1}, {"a": ["secret"]}, "number"),
        ("text", "a", b"secret", "text"),
        ("mail", b"a", ["secret"], "bytes or text"),
        ("ink", [[[0, 0]]], [], "empty"),
        ("ink", [[[0, 0]]], [[[0, math.nan]]], "NaN"),
    ],
)
def test_a_bad_sample_is_invalid_with_its_cause_wherever_it_comes(client, extractor, good, bad, cause):
    model = client.model(extractor, "widrow_hoff")
    model.learn(x=good, y="a")
    errors = [
        model.refused("invalid", "learn", x=bad, y="new", id="one"),
        model.refused("invalid", "predict", x=bad, id="one"),
        model.refused("invalid", "learn_many", xs=[good, good, bad], ys=["new"] * 3, ids=["1", "2", "3"]),
        model.refused("invalid", "predict_many", xs=[good, bad, good], ids=["1", "2", "3"]),
    ]
    assert [error["index"] for error in errors[2:]] == [2, 1]
    for error in errors:
        assert cause in error["message"]
        assert "secret" not in error["message"]


@pytest.mark.parametrize(
    ("op", "fields", "named"),
    [
        ("learn", {"y": "a"}, "`x`"),
        ("learn", {"x": "word"}, "`y`"),
        ("predict", {}, "`x`"),
        ("predict", {"x": "word", "top": -1}, "top"),
        ("predict", {"x": "word", "top": "3"}, "top"),
        ("predict", {"x": "word", "y": "a"}, "'y'"),
        ("feedback", {"id": "one"}, "`y`"),
        ("append", {"x": "word"}, "`id`"),
        ("held", {"limit": 0}, "limit"),
    ],
)
def test_a_missing_or_ill_typed_field_is_named(client, op, fields, named):
    assert named in client.model().refused("invalid", op, **fields)["message"]


def test_nil_and_nan_are_the_same_missing_value(client):
    models = []
    for missing in (None, math.nan):
        models.append(client.model("vector", "widrow_hoff"))
        models[-1].learn_many(xs=[[0, missing], [5, 1], [missing, 2], [4, 0]] * 5, ys=["a", "b"] * 10)
    assert models[0].opinions([[4, None]]) == approx(models[1].opinions([[4, math.nan]]))
    assert models[0].predict(x=[5, None])["label"] == "b"


@pytest.mark.parametrize("dtype", FORMATS)
def test_a_packed_array_stands_for_any_list_of_numbers(client, dtype):
    xs, weights = [[0, 9, 1], [8, 1, 0], [1, 7, 2], [9, 0, 200]], [1, 2, 1, 3]
    ys = [0, 1, 2, 1]
    listed, dense = client.model("vector", "widrow_hoff"), client.model("vector", "widrow_hoff")
    expected = listed.learn_many(xs=xs, ys=ys, weights=weights)
    assert (
        dense.learn_many(xs=packed(dtype, xs), ys=packed("int32", ys), weights=packed(dtype, weights))
        == expected
    )
    assert dense.learn(x=packed(dtype, xs[0]), y=0) == listed.learn(x=xs[0], y=0)
    assert dense.opinions(packed(dtype, xs)) == listed.opinions(xs)
    assert dense.opinions([packed(dtype, x) for x in xs]) == listed.opinions(xs)
    assert dense.predict(x=xs[0], among=packed("int64", [1, 2])) == listed.predict(x=xs[0], among=[1, 2])


def test_a_stroke_a_drawing_or_a_batch_of_drawings_may_be_packed(client):
    drawings = [[[[0, 0], [0, 9]]], [[[0, 0], [9, 0]]]]
    model = client.model("ink", "widrow_hoff")
    model.learn_many(xs=packed("uint8", drawings * 5), ys=["|", "-"] * 5)
    expected = model.opinions(drawings)
    assert model.opinions([packed("int32", drawing) for drawing in drawings]) == expected
    assert model.opinions([[packed("float32", drawing[0])] for drawing in drawings]) == expected
    assert model.predict_many(xs=drawings)["labels"] == ["|", "-"]


def test_a_regression_model_answers_values(client):
    model = client.model("vector", "widrow_hoff", task="regress")
    assert model.predict(x=[1, 2])["value"] is None
    assert model.learn(x=[1, 2], y=99)["value"] is None
    rng = random.Random(0)
    xs = [[rng.random(), rng.random()] for _ in range(500)]
    reply = model.learn_many(xs=xs, ys=packed("float64", [100 + 3 * a - 2 * b for a, b in xs]))
    assert (len(reply["values"]), reply["seq"]) == (500, 501)
    assert model.predict_many(xs=[[0, 1], [1, 0]])["values"] == approx([98, 103], abs=0.3)
    held = model.predict(x=[0.5, 0.5], id="late")
    assert "label" not in held
    assert model.feedback(id="late", y=100.5)["value"] == held["value"] == approx(100.5, abs=0.3)
    assert model.feedback(id="late", y=100.5)["duplicate"] is True
    assert model.feedback(id="late", y=100)["corrected"] is True
    described = model.describe()
    assert (described["task"], described["labels"], described["learned"]) == ("regress", [], 502)


@pytest.mark.parametrize("y", ["1", True, None, math.nan, math.inf, [1]])
def test_a_regression_target_is_a_finite_number(client, y):
    model = client.model("vector", "widrow_hoff", task="regress")
    assert "number" in model.refused("invalid", "learn", x=[1], y=y)["message"]
    assert model.refused("invalid", "learn_many", xs=[[1], [2]], ys=[1, y])["index"] == 1
