"""among, losses and top, on every request for predictions."""

import math

import pytest
from pytest import approx

LOSSES = [
    *(["bin", label, 9] for label in ("ham", "bill")),
    ["keep", "spam", 1],
    *(["ask", label, 0.3] for label in ("ham", "bill", "spam")),
]
RANGE = ["cheap pills cheap sale watches", "lunch at noon", "for", "unknown", "invoice", "you for"]


def cheapest(losses, scores):
    costs = dict.fromkeys((action for action, _, _ in losses), 0)
    for action, label, cost in losses:
        costs[action] += cost * dict(scores).get(label, 0)
    return min(costs, key=costs.get)


def test_among_shares_the_probability_out_between_the_labels_it_names(client):
    model = client.taught()
    whole = dict(model.predict(x="cheap pills at noon for sale")["scores"])
    reply = model.predict(x="cheap pills at noon for sale", among=["bill", "ham", "ham", "never taught"])
    total = whole["ham"] + whole["bill"]
    assert max(whole, key=whole.get) == "spam"
    assert reply["label"] == "ham"
    assert reply["scores"] == [[label, approx(whole[label] / total)] for label in ("ham", "bill")]


def test_among_with_no_known_label_leaves_no_answer(client):
    reply = client.taught().predict(x="cheap", among=["never taught"])
    assert (reply["label"], reply["scores"]) == (None, [])


def test_the_action_has_the_least_expected_cost_over_all_labels(client):
    model = client.taught()
    expected = [cheapest(LOSSES, model.predict(x=x)["scores"]) for x in RANGE]
    assert set(expected) == {"bin", "keep", "ask"}
    assert [model.predict(x=x, losses=LOSSES, top=1)["action"] for x in RANGE] == expected
    assert model.predict_many(xs=RANGE, losses=LOSSES)["actions"] == expected
    assert "action" not in model.predict(x="cheap")
    assert "actions" not in model.predict_many(xs=RANGE)


def test_the_action_flips_where_the_costs_balance(client):
    model = client.taught()
    spam = dict(model.predict(x="for", among=["spam", "ham"])["scores"])["spam"]
    for factor, action in [(0.999, "bin"), (1.001, "keep")]:
        losses = [["bin", "ham", factor * spam / (1 - spam)], ["keep", "spam", 1]]
        assert model.predict(x="for", among=["spam", "ham"], losses=losses)["action"] == action


def test_a_models_own_losses_apply_until_a_request_brings_others(client):
    model = client.taught(losses=LOSSES)
    assert model.predict(x=RANGE[0])["action"] == "bin"
    assert model.predict_many(xs=RANGE[:2])["actions"] == ["bin", "keep"]
    assert model.predict(x=RANGE[0], losses=[[1, "spam", 5], [2, "ham", 5]])["action"] == 2
    model.configure(losses=None)
    assert "action" not in model.predict(x=RANGE[0])


@pytest.mark.parametrize(
    ("op", "fields"),
    [
        ("learn", {"x": RANGE[0], "y": "spam"}),
        ("append", {"id": "new", "x": RANGE[0]}),
        ("feedback", {"id": "held", "y": "spam"}),
    ],
)
def test_every_request_for_a_prediction_takes_top_among_and_losses(client, op, fields):
    model = client.taught()
    options = {"top": 1, "among": ["ham", "bill"], "losses": LOSSES}
    expected = model.predict(x=RANGE[0], id="held", **options)
    reply = getattr(model, op)(**fields, **options)
    assert (reply["label"], reply["action"]) == (expected["label"], "keep")
    assert reply["scores"] == [[expected["label"], approx(expected["scores"][0][1])]]


def test_batches_take_top_among_and_losses_too(client):
    model, twin = client.taught(), client.taught()
    options = {"top": 1, "among": ["ham", "bill"], "losses": LOSSES}
    predicted = model.predict_many(xs=RANGE, **options), [twin.predict(x=x, **options) for x in RANGE]
    learned = (
        model.learn_many(xs=RANGE, ys=["spam"] * len(RANGE), **options),
        [twin.learn(x=x, y="spam", **options) for x in RANGE],
    )
    for batch, singles in (predicted, learned):
        assert batch["labels"] == [single["label"] for single in singles]
        assert batch["actions"] == [single["action"] for single in singles]
        assert list(map(dict, batch["scores"])) == [approx(dict(single["scores"])) for single in singles]


@pytest.mark.parametrize(
    "fields",
    [
        {"losses": [["bin", "ham", math.inf]]},
        {"losses": [["bin", "ham", math.nan]]},
        {"losses": [["bin", "ham"]]},
        {"losses": {"bin": 1}},
        {"among": "ham"},
        {"among": [["ham"]]},
    ],
)
def test_a_bad_option_refuses_the_lesson_that_it_came_with(client, fields):
    error = client.taught().refused("invalid", "learn", x="word", y="ham", **fields)
    assert next(iter(fields)) in error["message"]


def test_among_still_ranks_the_rest_when_a_label_that_it_leaves_out_is_certain(client):
    model = client.taught()
    for word, label in [("invoice", "bill"), ("lunch", "ham")]:
        x = "pills " * 5_000 + f"{word} " * 500
        assert model.predict(x=x)["label"] == "spam"
        assert model.predict(x=x, among=["ham", "bill"])["label"] == label


def test_among_may_name_a_label_that_the_same_request_teaches_first(client):
    single, batched = client.model(), client.model()
    ys = ["a", "b", "c", "c"]
    expected = [single.learn(x=y, y=y, among=["a", "c"])["label"] for y in ys]
    assert batched.learn_many(xs=ys, ys=ys, among=["a", "c"])["labels"] == expected == [None, "a", "a", "c"]


def test_without_a_prediction_there_is_no_action(client):
    assert client.model().predict(x="word", losses=LOSSES)["action"] is None


@pytest.mark.parametrize("fields", [{"among": [1]}, {"losses": [["sell", 1, 1]]}])
def test_a_regression_model_has_no_labels_to_choose_between(client, fields):
    model = client.model("vector", "widrow_hoff", task="regress")
    assert next(iter(fields)) in model.refused("unsupported", "predict", x=[1], **fields)["message"]
