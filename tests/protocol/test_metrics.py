"""Each metric against a plain computation from the predictions that the daemon sent."""

import math
import operator
import random
from collections import Counter
from itertools import pairwise
from statistics import fmean

import pytest
from pytest import approx

RECENT = 250


def noisy_stream(labels, count=400):
    """Labels come in runs, and the last ones are rare, so that no two metrics coincide."""
    rng, number, pairs = random.Random(0), 0, []
    for _ in range(count):
        if rng.random() < 0.6:
            (number,) = rng.choices(range(len(labels)), range(2 * len(labels), 0, -2))
        pairs.append(([rng.gauss(number, 0.8), rng.random()], labels[number]))
    return pairs


def taught_on(client, labels):
    pairs = noisy_stream(labels)
    model = client.model("vector", "widrow_hoff")
    replies = [model.learn(x=x, y=y) for x, y in pairs]
    return model.describe()["metrics"], [y for _, y in pairs], replies


def test_a_model_that_has_scored_nothing_reports_nil(client):
    metrics = client.model().describe()["metrics"]
    names = ("accuracy", "recent_accuracy", "majority_accuracy", "no_change_accuracy", "log_loss")
    assert [metrics[name] for name in names] == [None] * 5


def test_accuracy_baselines_and_log_loss(client):
    metrics, ys, replies = taught_on(client, ["a", "b", "c"])
    right = [reply["label"] == y for reply, y in zip(replies, ys, strict=True)]
    assert metrics["scored"] == len(ys)
    assert metrics["accuracy"] == approx(fmean(right))
    assert metrics["recent_accuracy"] == approx(fmean(right[-RECENT:]))
    assert metrics["no_change_accuracy"] == approx(sum(a == b for a, b in pairwise(ys)) / len(ys))

    seen, commonest, hits = Counter(), None, 0
    for y in ys:
        hits += y == commonest
        seen[y] += 1
        commonest = y if seen[y] > seen[commonest] else commonest
    assert metrics["majority_accuracy"] == approx(hits / len(ys))

    given = [dict(reply["scores"]).get(y) for reply, y in zip(replies, ys, strict=True)]
    assert metrics["log_loss"] == approx(fmean(-math.log(p) for p in given if p is not None))
    assert not metrics.keys() & {"auc", "average_precision", "mae", "rmse"}


def test_precision_and_recall_of_each_label(client):
    metrics, ys, replies = taught_on(client, ["a", "b", "c"])
    outcomes = [(y, reply["label"]) for y, reply in zip(ys, replies, strict=True)]
    assert sorted(row["label"] for row in metrics["labels"]) == ["a", "b", "c"]
    for row in metrics["labels"]:
        for prefix, span in [("", outcomes), ("recent_", outcomes[-RECENT:])]:
            precision = fmean(y == guess for y, guess in span if guess == row["label"])
            recall = fmean(y == guess for y, guess in span if y == row["label"])
            assert (row[prefix + "precision"], row[prefix + "recall"]) == approx((precision, recall))


@pytest.mark.parametrize(
    ("labels", "positive"), [(["ham", "spam"], "spam"), ([True, False], True), ([0, 1], 1), ([1, -1], 1)]
)
def test_auc_and_average_precision_of_two_labels(dealer, labels, positive):
    metrics, ys, replies = taught_on(dealer, labels)
    scored = [
        (dict(reply["scores"])[positive], y == positive)
        for reply, y in zip(replies, ys, strict=True)
        if len(reply["scores"]) == 2
    ]
    positives, negatives = ([p for p, is_positive in scored if is_positive is side] for side in (True, False))
    auc = fmean((p > n) + (p == n) / 2 for p in positives for n in negatives)
    precision = fmean(fmean(hit for other, hit in scored if other >= p) for p in positives)
    assert metrics["positive"] == positive
    # The daemon ranks in a histogram, so close scores tie.
    assert (metrics["auc"], metrics["average_precision"]) == approx((auc, precision), abs=0.01)


def test_errors_of_a_regression_model(client):
    model, rng = client.model("vector", "widrow_hoff", task="regress"), random.Random(0)
    xs = [[rng.random()] for _ in range(400)]
    ys = [5 * x + rng.gauss(0, 1) for (x,) in xs]
    values = model.learn_many(xs=xs, ys=ys)["values"]
    errors = [abs(value - y) for value, y in zip(values[1:], ys[1:], strict=True)]
    assert model.describe()["metrics"] == approx(
        {
            "scored": 399,
            "mae": fmean(errors),
            "rmse": math.sqrt(fmean(error**2 for error in errors)),
            "recent_mae": fmean(errors[-RECENT:]),
        }
    )


def test_a_late_label_is_scored_against_the_prediction_given_at_the_time(client):
    model = client.taught()
    served = dict(model.predict(x="cheap", id="late")["scores"])
    model.learn(x="cheap", y="bill", weight=50)
    assert max(served, key=served.get) != model.predict(x="cheap")["label"] == "bill"
    before = model.describe()["metrics"]
    model.feedback(id="late", y="bill")
    after = model.describe()["metrics"]
    assert after["scored"] == before["scored"] + 1 == 8
    assert after["accuracy"] * 8 == approx(before["accuracy"] * 7)
    # The first lesson of each of the three labels has no log loss.
    assert after["log_loss"] * 5 == approx(before["log_loss"] * 4 - math.log(served["bill"]))


def test_a_late_value_is_scored_against_the_value_given_at_the_time(client):
    model = client.model("vector", "widrow_hoff", task="regress")
    model.learn(x=[1], y=10)
    served = model.predict(x=[1], id="late")["value"]
    between = model.learn_many(xs=[[1]] * 20, ys=[90] * 20)["values"]
    assert model.predict(x=[1])["value"] != approx(served)
    model.feedback(id="late", y=40)
    errors = [abs(served - 40), *(abs(value - 90) for value in between)]
    assert model.describe()["metrics"]["mae"] == approx(fmean(errors))


def test_predictions_and_repeats_are_not_scored(client):
    model = client.taught()
    before = model.describe()["metrics"]
    model.predict(x="cheap", id="waiting")
    model.learn(x="cheap pills for sale", y="spam", id="n0")
    assert model.describe()["metrics"] == before


def test_a_correction_is_scored_against_the_prediction_that_was_served(client):
    model, rng = client.model("vector", "logistic"), random.Random(0)
    truths = [0, 1, *(rng.randrange(2) for _ in range(298))]
    xs, ids = [[rng.gauss(y, 1)] for y in truths], list(map(str, range(300)))
    taught = [y if at < 2 or at % 3 else 1 - y for at, y in enumerate(truths)]
    served = model.learn_many(xs=xs, ys=taught, ids=ids, top=2)
    model.feedback_many(ids=ids[::-1], ys=truths[::-1])
    metrics = model.describe()["metrics"]
    chances = [dict(scores)[y] for scores, y in zip(served["scores"][2:], truths[2:], strict=True)]
    ones, zeros = (
        [p if y else 1 - p for p, y in zip(chances, truths[2:], strict=True) if y == side] for side in (1, 0)
    )
    assert metrics["scored"] == 300
    assert metrics["accuracy"] == approx(fmean(map(operator.eq, served["labels"], truths)))
    assert metrics["log_loss"] == approx(-fmean(map(math.log, chances)))
    assert metrics["auc"] == approx(fmean(one > zero for one in ones for zero in zeros), abs=0.01)


def test_a_corrected_value_is_scored_and_a_lesson_that_is_taken_back_is_not(client):
    model = client.model("vector", "knn", task="regress")
    values = model.learn_many(xs=[[1], [2], [3], [4]], ys=[1, 2, 1000, 4], ids=list("abcd"))["values"]
    model.feedback_many(ids=["c", "d"], ys=[3, None])
    metrics, mae = model.describe()["metrics"], fmean([abs(values[1] - 2), abs(values[2] - 3)])
    assert (metrics["scored"], metrics["mae"], metrics["recent_mae"]) == approx((2, mae, mae))
