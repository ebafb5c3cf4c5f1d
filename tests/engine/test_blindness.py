"""Alarms for a model that goes blind while its accuracy holds, and none for lessons that are only grouped."""

import numpy as np
import pytest

from onlearn.datasets.alphabet import PARTS, lessons
from tests.engine.test_orders import clouds, payments


def raised(rig):
    return {alarm["alarm"] for alarm in rig("describe", "m")["alarms"]}


def teach(rig, random, days, change=lambda x: x, rate=0.01):
    for _ in range(days):
        xs, frauds = payments(random, 1000, rate)
        rig("learn_many", "m", xs=[change({**x, "shop": "A7"}) for x in xs], ys=frauds.tolist())


@pytest.fixture
def random(rig):
    random = np.random.default_rng(0)
    rig("create", "m", extractor="record")
    teach(rig, random, 12)
    assert not raised(rig)
    assert rig("describe", "m")["metrics"]["recent_auc"] > 0.95
    return random


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"amount": None}, {"amount": "missing"}),
        ({"vip": True}, {"vip": "new"}),
        ({"shop": 7}, {"shop": "retyped"}),
    ],
    ids=str,
)
def test_a_field_that_changes_raises_an_alarm_which_survives_a_kill(rig, logs, random, change, expected):
    teach(rig, random, 1, lambda x: x | change)
    (alarm,) = [each for each in rig("describe", "m")["alarms"] if each["alarm"] == "inputs_changed"]
    assert alarm["seq"] == 12_000
    assert not [entry for entry in logs if any(name in str(entry) for name in change)]
    rig.restart()
    assert alarm in rig("stats")["alarms"]
    assert rig("describe", "m")["changed_fields"] == expected
    rig("rollback", "m", to=alarm["seq"])
    rig.restart()
    assert not raised(rig)


def test_a_number_that_loses_its_quotes_is_no_change(rig):
    random = np.random.default_rng(0)
    rig("create", "m", extractor="record")
    teach(rig, random, 3, lambda x: x | {"shop": "7"})
    teach(rig, random, 1, lambda x: x | {"shop": 7})
    assert not raised(rig)


def test_a_number_of_a_vector_that_goes_missing_raises_it_too(rig):
    xs = np.random.default_rng(0).normal(size=(2400, 3))
    ys, xs[2000:, 1] = (xs[:, 0] > 0) * 1, np.nan
    rig("create", "m", extractor="vector", learner="logistic")
    rig("learn_many", "m", xs=xs[:1950], ys=ys[:1950])
    rig("learn_many", "m", xs=xs[1950:], ys=ys[1950:])
    assert rig("describe", "m")["changed_fields"] == {"x[1]": "missing"}


def test_a_field_that_turns_to_noise_shows_in_the_ranking_of_the_rare_label(rig, random):
    teach(rig, random, 3, lambda x: x | {"amount": random.normal()})
    assert "rare_label_lost" in raised(rig)
    teach(rig, random, 6, lambda x: x | {"amount": random.normal()})
    (figures,) = rig("stats")["active"]
    assert figures["recent_auc"] < 0.75 and figures["recent_accuracy"] > 0.97
    assert figures["recent_flagged_rate"] < figures["recent_rare_rate"] == pytest.approx(0.01, abs=0.004)


def test_a_rare_label_that_stops_coming_raises_an_alarm(rig, random):
    teach(rig, random, 12)
    assert not raised(rig)
    teach(rig, random, 14, rate=0)
    assert raised(rig) == {"label_rate_changed"}


def test_the_alphabet_and_a_users_own_symbols_are_no_drift(rig):
    samples = list(lessons(PARTS))
    rig("create", "m", extractor="ink")
    for start in range(0, len(samples), 500):
        some = samples[start : start + 500]
        rig("learn_many", "m", xs=[each.x for each in some], ys=[each.y for each in some])
    scribbles = np.random.default_rng(0).uniform(0, 100, (80, 1, 6, 2)).tolist()
    rig("learn_many", "m", xs=scribbles, ys=[f"sign {at // 2}" for at in range(80)], user="ann")
    assert not raised(rig)


@pytest.mark.parametrize("learner", ["auto", "logistic", "naive_bayes", "widrow_hoff"])
@pytest.mark.parametrize("block", [1000, 6000])
def test_labels_that_come_in_groups_are_no_drift(rig, learner, block):
    random = np.random.default_rng(0)
    labels = np.sort(random.integers(10, size=6000).reshape(-1, block)).ravel()
    rig("create", "m", extractor="vector", learner=learner)
    rig("learn_many", "m", xs=clouds(random, labels) + random.normal(0, 1.5, (6000, 6)), ys=labels)
    assert not raised(rig)


def test_an_alarm_does_not_overstate_the_rise(rig, logs):
    for seed in range(12):
        random, name = np.random.default_rng(seed), f"m{seed}"
        ys = random.integers(2, size=4400)
        wrong = random.random(4400) < np.where(np.arange(4400) < 4000, 0.001, 0.35)
        rig("create", name, extractor="vector", learner="naive_bayes")
        rig("learn_many", name, xs=random.normal(size=(4400, 2)) + 8 * ys[:, None], ys=ys ^ wrong)
    rises = [entry["after"] for entry in logs if entry["event"] == "drift_detected"]
    assert len(rises) == 12 and max(rises) < 0.45


@pytest.mark.parametrize("digits", [0, 3])
def test_values_that_come_sorted_are_no_drift_but_ones_that_stick_are(rig, digits):
    random = np.random.default_rng(0)
    xs = random.normal(size=(6000, 2))
    ys = (np.exp(xs[:, 0] / 2) * 10 + random.normal(size=6000)).round(digits)
    order = np.lexsort([ys[:4000], np.arange(4000) // 1000])
    rig("create", "m", extractor="vector", task="regress")
    rig("learn_many", "m", xs=xs[order], ys=ys[order])
    rig("learn_many", "m", xs=xs[4000:], ys=ys[4000:])
    assert not raised(rig)
    rig("learn_many", "m", xs=xs[:100], ys=np.zeros(100))
    assert raised(rig) == {"drift_detected"}


@pytest.mark.parametrize("product", [str, float])
def test_demand_that_is_sorted_by_product_is_no_drift(rig, product):
    random = np.random.default_rng(0)
    levels, offers = np.repeat(random.lognormal(3, 1, 25), 160), random.random(4000) < 0.2
    xs = [{"product": product(at // 160), "offer": offer} for at, offer in enumerate(offers.tolist())]
    ys = levels * (1 + offers / 2) * random.normal(1, 0.1, 4000)
    rig("create", "m", extractor="record", task="regress")
    for start in range(0, 4000, 250):
        rig("learn_many", "m", xs=xs[start : start + 250], ys=ys[start : start + 250])
        rig.restart(crash=False)
    assert not raised(rig)


def test_a_unit_that_changes_between_two_days_is_drift(rig):
    random = np.random.default_rng(0)
    sizes = random.normal(size=2200)
    xs = [{"day": at // 200, "size": size} for at, size in enumerate(sizes.tolist())]
    ys = 50 + 5 * sizes + random.normal(size=2200)
    rig("create", "m", extractor="record", task="regress")
    rig("learn_many", "m", xs=xs[:2000], ys=ys[:2000])
    assert not raised(rig)
    rig("learn_many", "m", xs=xs[2000:], ys=ys[2000:] * 100)
    assert raised(rig) == {"drift_detected"}


@pytest.mark.parametrize("learner", ["logistic", "widrow_hoff"])
def test_new_labels_that_each_begin_with_a_run_are_no_drift(rig, learner):
    random = np.random.default_rng(0)
    newest, place = np.divmod(np.arange(1000, 10_000), 1000)
    labels = np.where(place < 100, newest, random.integers(newest + 1))
    rig("create", "m", extractor="vector", learner=learner)
    rig("learn_many", "m", xs=clouds(random, labels) + random.normal(0, 1.7, (9000, 6)), ys=labels)
    assert not raised(rig)


def test_positives_that_all_came_last_have_no_ranking_to_show(rig):
    xs, frauds = payments(np.random.default_rng(0), 2000)
    rig("create", "m", extractor="record")
    rig("learn_many", "m", xs=[xs[at] for at in frauds.argsort()], ys=np.sort(frauds).tolist())
    metrics = rig("describe", "m")["metrics"]
    assert (metrics["auc"], metrics["average_precision"]) == (None, None)
