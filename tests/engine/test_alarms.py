import numpy as np
import pytest

from onlearn.engine.clock import DAY
from onlearn.engine.model.drift.detector import Detector


def named(logs, event):
    return [entry for entry in logs if entry["event"] == event]


def stream(random, count, noise=0.0, swapped=False):
    ys = random.integers(2, size=count)
    xs = random.normal(size=(count, 4)) + 4 * ys[:, None]
    return {"xs": xs, "ys": ys ^ (random.random(count) < noise) ^ swapped}


def alarms(rig):
    return [alarm["alarm"] for alarm in rig("stats")["alarms"] if alarm["model"]]


@pytest.mark.parametrize("learner", ["widrow_hoff", "naive_bayes"])
def test_swapped_labels_raise_the_alarm_with_the_seq_to_roll_back_to(rig, logs, learner):
    random = np.random.default_rng(0)
    rig("create", "m", extractor="vector", learner=learner)
    rig("learn_many", "m", **stream(random, 2000, noise=0.03))
    rig.restart()
    assert not named(logs, "drift_detected")
    rig("learn_many", "m", **stream(random, 300, noise=0.03, swapped=True))
    (event,) = named(logs, "drift_detected")
    assert event["model"] == "m" and abs(event["seq"] - 2000) < 30 and event["after"] > 5 * event["before"]
    assert [alarm["seq"] for alarm in rig("describe", "m")["alarms"]] == [event["seq"]]

    rig("rollback", "m", to=event["seq"])
    assert not alarms(rig)
    rig("learn_many", "m", **stream(random, 1000, noise=0.03))
    assert len(named(logs, "drift_detected")) == 1


def test_a_replay_raises_no_alarm_and_an_old_one_lapses(rig, logs):
    random = np.random.default_rng(0)
    for name, watch in (("watched", "errors"), ("quiet", "off")):
        rig("create", name, extractor="vector", learner="widrow_hoff", watch=watch)
        rig("learn_many", name, **stream(random, 500))
        rig("learn_many", name, **stream(random, 100, swapped=True))
    assert alarms(rig) == ["drift_detected"]
    rig.skipped += 2 * DAY
    assert not alarms(rig)
    rig.restart()
    rig("learn_many", "watched", **stream(random, 1, swapped=True))
    assert [event["model"] for event in named(logs, "drift_detected")] == ["watched"]


def test_an_error_that_rises_from_5_to_15_percent_is_noticed_within_1000_samples():
    for seed in range(100):
        random, detector = np.random.default_rng(seed), Detector()
        assert detector.watch((random.random(3000) < 0.05) * 1.0, np.arange(1, 3001)) is None
        drift = detector.watch((random.random(1000) < 0.15) * 1.0, np.arange(3001, 4001))
        assert drift is not None and abs(drift.start - 3000) < 700


@pytest.mark.parametrize("rate", [0.001, 0.05, 0.3, 0.9])
def test_a_steady_stream_gives_at_most_one_false_alarm_in_a_million(rate):
    random, detector, positions = np.random.default_rng(1), Detector(), np.arange(10_000)
    found = [detector.watch((random.random(10_000) < rate) * 1.0, positions) for _ in range(200)]
    assert sum(drift is not None for drift in found) <= 2


def test_a_regression_model_that_gets_worse_raises_the_alarm(rig, logs):
    random = np.random.default_rng(0)
    rig("create", "m", extractor="vector", learner="widrow_hoff", task="regress")
    for noise in (1, 3):
        assert not named(logs, "drift_detected")
        xs = random.normal(size=(3000, 3))
        rig("learn_many", "m", xs=xs, ys=xs @ [3, 2, 1] + random.normal(scale=noise, size=3000))
    assert abs(named(logs, "drift_detected")[0]["seq"] - 3000) < 100


def test_a_model_that_is_taught_only_its_mistakes_watches_corrections(rig, logs):
    def traffic(rounds, predictions):
        for number in range(rounds):
            rig("predict_many", "m", xs=[[1]] * predictions)
            rig("learn", "m", x=[1], y=number % 2)

    rig("create", "m", extractor="vector", learner="ledger", watch="corrections")
    traffic(60, 100)
    rig("learn_many", "m", xs=[[1]] * 200, ys=[0, 1] * 100)
    traffic(5, 100)
    assert not named(logs, "drift_detected")
    traffic(60, 10)
    (event,) = named(logs, "drift_detected")
    assert event["watch"] == "corrections" and abs(event["seq"] - 265) <= 5


def test_labels_that_stop_coming_raise_an_alarm_until_one_comes(rig, logs):
    rig("create", "m", extractor="vector", learner="ledger")
    for _ in range(12):
        rig("predict_many", "m", xs=[[1]] * 300)
        rig("learn", "m", x=[1], y="a")
    rig.skipped += 3600
    rig("predict_many", "m", xs=[[1]] * 1400)
    assert not alarms(rig)
    for _ in range(2):
        rig("predict_many", "m", xs=[[1]] * 200)
    assert alarms(rig) == ["labels_stopped"] and len(named(logs, "labels_stopped")) == 1
    rig("learn", "m", x=[1], y="a")
    assert not alarms(rig)


def test_a_shift_in_the_mix_of_predictions_raises_an_alarm(rig, logs):
    random = np.random.default_rng(0)
    rig("create", "m", extractor="vector", learner="widrow_hoff")
    rig("learn_many", "m", **stream(random, 200))
    for share in [0.2] * 10 + [0.6] * 3:
        rig("predict_many", "m", xs=np.repeat(4.0 * (random.random((1000, 1)) < share), 4, axis=1))
        assert len(named(logs, "predictions_shifted")) == (share > 0.5)
    assert named(logs, "predictions_shifted")[0]["share"] == pytest.approx(0.4, abs=0.05)


def test_a_nearly_full_disk_is_logged_once_and_again_after_it_had_room(rig, logs):
    for free in (50, 9, 8, 11, 9, 13, 9):
        rig.engine.alarms.check_disk(free << 20, 100 << 20)
    assert [entry["event"] for entry in logs] == ["disk_nearly_full", "alarm_cleared", "disk_nearly_full"]
    assert [alarm["alarm"] for alarm in rig("stats")["alarms"]] == ["disk_nearly_full"]


def test_corrections_are_watched_between_large_batches_too(rig, logs):
    rig("create", "m", extractor="vector", learner="ledger", watch="corrections")
    for corrections in [1] * 60 + [30] * 30:
        rig("predict_many", "m", xs=[[1]] * 100)
        rig("learn_many", "m", xs=[[1]] * corrections, ys=[0] * corrections)
    assert abs(named(logs, "drift_detected")[0]["seq"] - 60) <= 5
