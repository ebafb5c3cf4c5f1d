"""The order of the lessons does not decide the answers, with default settings."""

import numpy as np
import pytest

DAYS, ROWS = 12, 1000


def payments(random, count, rate=0.01, sign=3.5):
    frauds = random.random(count) < rate
    amounts, noise = random.normal(size=(2, count)).round(3) + [[sign], [0]] * frauds
    return [{"amount": a, "hour": b} for a, b in zip(amounts.tolist(), noise.tolist(), strict=True)], frauds


def teach(rig, model, xs, ys, order=None):
    order = list(range(len(ys)) if order is None else order)
    for start in range(0, len(order), 4000):
        some = order[start : start + 4000]
        rig("learn_many", model, xs=[xs[at] for at in some], ys=np.asarray(ys)[some].tolist())


def assert_finds_frauds(rig, random):
    xs, frauds = payments(random, 10_000)
    flagged = np.array(rig("predict_many", "m", xs=xs)["labels"])
    assert flagged.mean() <= 2 * frauds.mean()
    assert flagged[frauds].mean() > 0.55


@pytest.mark.parametrize("learner", ["auto", "logistic", "backprop", "perceptron"])
@pytest.mark.parametrize("frauds_last", [True, False])
def test_days_that_are_sorted_by_label_flag_what_shuffled_ones_would(rig, learner, frauds_last):
    random = np.random.default_rng(0)
    rig("create", "m", extractor="record", learner=learner)
    for _ in range(DAYS):
        xs, frauds = payments(random, ROWS)
        teach(rig, "m", xs, frauds, np.argsort(frauds == frauds_last, kind="stable"))
    assert_finds_frauds(rig, random)


@pytest.mark.parametrize("learner", ["auto", "logistic", "backprop"])
def test_frauds_that_are_hard_to_tell_and_end_each_day_are_not_expected_everywhere(rig, learner):
    random = np.random.default_rng(0)
    rig("create", "m", extractor="record", learner=learner)
    for _ in range(20):
        xs, frauds = payments(random, ROWS, sign=1.5)
        teach(rig, "m", xs, frauds, frauds.argsort(kind="stable"))
    assert np.mean(rig("predict_many", "m", xs=payments(random, 10_000, sign=1.5)[0])["labels"]) <= 0.02


@pytest.mark.parametrize("days_late", [0, 2])
def test_learning_all_as_good_and_correcting_on_dispute_finds_the_frauds(rig, days_late):
    random, disputes, served = np.random.default_rng(0), [], []
    rig("create", "m", extractor="record")
    for day in range(DAYS + days_late):
        if day < DAYS:
            xs, frauds = payments(random, ROWS)
            ids = [f"{day}-{row}" for row in range(ROWS)]
            served += zip(
                rig("learn_many", "m", xs=xs, ys=[False] * ROWS, ids=ids)["labels"], frauds, strict=True
            )
            disputes.append([id for id, fraud in zip(ids, frauds, strict=True) if fraud])
        if day >= days_late:
            rig(
                "feedback_many",
                "m",
                ids=disputes[day - days_late],
                ys=[True] * len(disputes[day - days_late]),
            )
    assert_finds_frauds(rig, random)
    metrics = rig("describe", "m")["metrics"]
    assert metrics["scored"] == DAYS * ROWS
    assert metrics["accuracy"] == pytest.approx(np.mean([label == fraud for label, fraud in served]))
    assert metrics["auc"] > 0.8


@pytest.mark.parametrize(
    ("learner", "product", "rows"),
    [
        *(("auto", product, rows) for product in (str, float) for rows in (100, 1000)),
        ("widrow_hoff", str, 1000),
    ],
)
def test_demand_that_is_sorted_by_product_is_forecast_for_every_product(rig, learner, product, rows):
    random, levels = np.random.default_rng(0), [100, 60, 140, 80, 180, 120, 40, 220]
    xs = [{"product": product(at), "price": random.normal()} for at in range(8) for _ in range(rows)]
    rig("create", "m", extractor="record", learner=learner, task="regress")
    teach(rig, "m", xs, np.repeat(levels, rows) + random.normal(0, 5, len(xs)))
    asked = [{"product": product(at), "price": 0.0} for at in range(8)]
    assert rig("predict_many", "m", xs=asked)["values"] == pytest.approx(levels, abs=6)


def test_values_that_are_sorted_teach_what_shuffled_ones_would(rig):
    random, errors = np.random.default_rng(0), []
    xs = random.normal(size=(7000, 3))
    ys = xs @ [3, 2, 1] + random.normal(size=7000)
    for name, order in (("shuffled", None), ("sorted", ys[:6000].argsort())):
        rig("create", name, extractor="vector", task="regress")
        teach(rig, name, xs[:6000].tolist(), ys[:6000], order)
        errors.append(np.abs(rig("predict_many", name, xs=xs[6000:])["values"] - ys[6000:]).mean())
    assert errors[1] < 1.1 * errors[0]


@pytest.mark.parametrize("learner", ["auto", "widrow_hoff"])
def test_a_level_that_shifts_for_good_is_still_followed(rig, learner):
    random = np.random.default_rng(0)
    xs = random.normal(size=(3400, 2))
    ys = 100 + 5 * xs[:, 0] + random.normal(size=3400) + 15 * (np.arange(3400) >= 3000)
    rig("create", "m", extractor="vector", learner=learner, task="regress")
    assert np.abs(rig("learn_many", "m", xs=xs, ys=ys)["values"][-100:] - ys[-100:]).mean() < 2


def clouds(random, labels):
    return np.random.default_rng(1).normal(0, 3, (10, 6))[labels] + random.normal(size=(len(labels), 6))


@pytest.mark.parametrize(
    "learner",
    [
        "auto",
        "logistic",
        "passive_aggressive",
        "backprop",
        "hoeffding_tree",
        "bagging",
        {"name": "knn", "capacity": 200, "k": 30, "vote": "uniform"},
    ],
    ids=str,
)
def test_old_labels_are_still_known_after_a_long_run_of_new_ones(rig, learner):
    random = np.random.default_rng(0)
    old, new = random.integers(5, size=1500), random.integers(5, 10, size=1500)
    rig("create", "m", extractor="vector", learner=learner)
    for labels in (old, new):
        rig("learn_many", "m", xs=clouds(random, labels), ys=labels)
    for labels in (old, new):
        assert (rig("predict_many", "m", xs=clouds(random, labels))["labels"] == labels).mean() > 0.9


def test_a_batch_learner_that_is_full_keeps_each_labels_share(rig):
    labels = np.repeat([0, 1], [1500, 500])
    rig("create", "m", extractor="vector", learner={"name": "tree", "capacity": 400})
    rig("learn_many", "m", xs=np.zeros((2000, 1)), ys=labels)
    rig("fit", "m")
    assert dict(rig("predict", "m", x=[0.0])["scores"])[0] == pytest.approx(0.75, abs=0.1)


@pytest.mark.parametrize("learner", ["naive_bayes", "bayes", "centroid", "hoeffding_tree"])
@pytest.mark.parametrize("at", [0, 300, 599])
def test_one_lesson_of_the_greatest_weight_does_not_drown_the_rest(rig, learner, at):
    random = np.random.default_rng(0)
    ys = random.integers(2, size=1600)
    xs = random.normal(size=(1600, 4)) + 2 * ys[:, None]
    rig("create", "m", extractor="vector", learner=learner)
    rig("learn_many", "m", xs=xs[:600], ys=ys[:600], weights=np.where(np.arange(600) == at, 1e6, 1.0))
    assert (rig("predict_many", "m", xs=xs[600:])["labels"] == ys[600:]).mean() > 0.9


def test_a_heavy_lesson_is_taken_back_exactly_and_heavy_ones_that_recur_count_in_full(rig):
    def prior():
        return dict(rig("predict", "m", x="unheard")["scores"])["a"]

    rig("create", "m", extractor="text", learner={"name": "naive_bayes", "temper": False})
    rig("learn_many", "m", xs=["one", "two", "three"], ys=["a", "b", "b"])
    rig("learn_many", "m", xs=["one"] * 2, ys=["b", "a"], ids=["heavy"] * 2, weights=[1e6, 1])
    assert prior() == pytest.approx(0.5)
    rig("learn_many", "m", xs=["one", "two"] * 20, ys=["a", "b"] * 20, weights=[3000, 1000] * 20)
    assert prior() == pytest.approx(0.75, abs=0.02)
