from datetime import datetime, timedelta

import numpy as np
import pytest

from onlearn.engine.model.without_times import texts_without_times
from onlearn.protocol.errors import Invalid, Unsupported


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def normal(rig, random):
    rig("create", "m", extractor="vector", task="anomaly")
    observe(rig, random.normal(size=(5000, 4)))
    return rig


def observe(rig, rows, **fields):
    return np.array(rig("observe_many", "m", xs=rows.tolist(), **fields)["anomalous"])


def request(random):
    path, usual = [("/search", 40), ("/cart", 12)][random.integers(2)]
    return {
        "path": path,
        "status": "ok",
        "ms": float(usual + random.normal()),
        "trace": random.bytes(6).hex(),
    }


def test_it_gives_no_value_before_it_has_seen_anything(rig):
    rig("create", "m", extractor="record", task="anomaly")
    assert rig("predict", "m", x={}, explain=True) == {"value": None, "anomalous": False, "why": []}
    assert rig("observe_many", "m", xs=[{}] * 70)["anomalous"] == [False] * 70


@pytest.mark.parametrize("rate", [0.1, 0.01, 0.002])
@pytest.mark.parametrize("shape", ["normal", "lognormal", "uniform"])
def test_false_alarms_come_at_the_rate_that_is_set(rig, random, rate, shape):
    rig("create", "m", extractor="vector", task="anomaly")
    flags = observe(rig, getattr(random, shape)(size=(16_000, 3)), false_alarms=rate)
    assert rate / 2 <= flags[1000:].mean() <= 2 * rate


def test_it_follows_slow_drift(normal, random):
    flags = observe(
        normal, random.normal(size=(30_000, 4)) + np.linspace(0, 6, 30_000)[:, None] * [1, 0, 0, 0]
    )
    assert flags.mean() < 0.02
    assert normal("predict_many", "m", xs=[[6, 0, 0, 0], [-1, 0, 0, 0]])["anomalous"] == [False, True]


def test_a_burst_does_not_become_normal_but_a_lasting_change_does(normal, random):
    assert observe(normal, random.normal(size=(1500, 4)) / 10 + 5).all()
    assert observe(normal, random.normal(size=(3000, 4))).mean() < 0.02
    flags = observe(normal, random.normal(size=(10_000, 4)) + 8)
    assert flags[:2000].all() and flags[-2000:].mean() < 0.02


def test_one_huge_value_does_not_blind_it(normal, random):
    observe(normal, np.vstack([[1e300, 0, 0, 0], random.normal(size=(2047, 4))]))
    assert normal("predict", "m", x=[9, 0, 0, 0], explain=True)["why"][0][0] == "x[0]"
    assert normal("predict", "m", x=[9, 0, 0, 0])["anomalous"]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"ms": 900}, "ms"),
        ({"status": "failed"}, "status = failed"),
        ({"status": None}, "status is missing"),
        ({"panic": "yes"}, "panic = yes"),
    ],
)
def test_explain_names_the_field_at_fault(rig, random, change, fault):
    rig("create", "m", extractor="record", task="anomaly")
    assert np.mean(rig("observe_many", "m", xs=[request(random) for _ in range(1100)])["anomalous"]) < 0.03
    reply = rig("predict", "m", x=request(random) | change, explain=True)
    assert reply["anomalous"] and reply["why"][0][0] == fault


def test_a_line_of_new_words_is_strange(rig, random):
    rig("create", "m", extractor="text", task="anomaly")
    forms = ["accepted connection from host {}", "request {} served from cache", "session {} closed"]
    rig("observe_many", "m", xs=[forms[at % 3].format(random.integers(50)) for at in range(1100)])
    assert not rig("predict", "m", x="session 7 closed")["anomalous"]
    reply = rig("predict", "m", x="kernel panic in session 7", explain=True)
    assert reply["anomalous"] and {name for name, _ in reply["why"]} == {"kernel", "panic", "in"}


def test_a_sample_that_is_labelled_an_anomaly_leaves_the_normal_ones(rig, random):
    rig("create", "m", extractor="vector", task="anomaly")
    rows = random.normal(size=(256, 2))
    rows[::4] += 9
    observe(rig, rows, ids=[str(at) for at in range(256)])
    assert not rig("predict", "m", x=[9, 9])["anomalous"]
    rig("feedback_many", "m", ids=[str(at) for at in range(0, 256, 2)], ys=[True, False] * 64)
    rig("feedback", "m", id="2", y=True)
    rig("feedback", "m", id="2", y=False)
    after = rig("predict", "m", x=[9, 9])["value"]
    for crash in (True, False):
        rig.restart(crash)
        assert rig("predict", "m", x=[9, 9])["value"] == after > 2
    metrics = rig("describe", "m")["metrics"]
    assert (metrics["scored"], metrics["observed"]) == (128, 256) and metrics["auc"] > 0.5


def test_the_queue_has_the_strangest_first(normal):
    normal("observe_many", "m", xs=[[0] * 4, [2] * 4, [9] * 4], ids=["usual", "odd", "wild"])
    assert [each["id"] for each in normal("held", "m")["samples"]] == ["wild", "odd", "usual"]


def test_what_does_not_suit_the_task_is_refused(normal):
    with pytest.raises(Invalid, match="true for an anomaly"):
        normal("learn", "m", x=[0] * 4, y="fraud")
    with pytest.raises(Unsupported, match="among"):
        normal("predict", "m", x=[0] * 4, among=[True])
    with pytest.raises(Invalid, match="only for the task anomaly"):
        normal("create", "other", extractor="vector", learner="outliers")
    normal("create", "other", extractor="vector")
    with pytest.raises(Unsupported, match="false_alarms"):
        normal("predict", "other", x=[0], false_alarms=0.1)


def test_the_models_rate_of_false_alarms_holds_where_a_request_names_none(normal, random):
    assert normal("describe", "m")["false_alarms"] == 0.01
    assert normal("configure", "m", false_alarms=0.3)["false_alarms"] == 0.3
    normal("configure", "m", paused=False)
    normal.restart(True)
    rows = random.normal(size=(500, 4))
    assert 0.2 < observe(normal, rows, ids=list(map(str, range(500)))).mean() < 0.4
    assert 0.2 < np.mean(normal("predict_many", "m", xs=rows.tolist())["anomalous"]) < 0.4
    assert 0.2 < np.mean([each["anomalous"] for each in normal("held", "m", limit=500)["samples"]]) < 0.4
    assert observe(normal, rows, false_alarms=0.01).mean() < 0.03
    with pytest.raises(Unsupported, match="false_alarms"):
        normal("create", "other", extractor="vector", false_alarms=0.1)


def test_a_new_code_is_strange_though_its_number_is_near(rig, random):
    rig("create", "m", extractor="record", task="anomaly")
    codes = random.choice([200, 304, 404], 2100, p=[0.85, 0.1, 0.05]).tolist()
    flags = rig("observe_many", "m", xs=[request(random) | {"status": code} for code in codes])["anomalous"]
    assert np.mean(flags) < 0.02
    reply = rig("predict", "m", x=request(random) | {"status": 401}, explain=True)
    assert reply["anomalous"] and [name for name, _ in reply["why"]] == ["status"]


def test_confirmed_anomalies_give_back_their_share_of_the_alarms(rig, random):
    rig("create", "m", extractor="vector", task="anomaly", false_alarms=0.02)
    rows, odd = random.normal(size=(2048, 4)), np.arange(0, 2048, 10)
    rows[odd] *= 4
    observe(rig, rows, ids=list(map(str, range(2048))))
    normal = random.normal(size=(4000, 4)).tolist()
    assert np.mean(rig("predict_many", "m", xs=normal)["anomalous"]) < 0.005
    rig("feedback_many", "m", ids=list(map(str, odd)), ys=[True] * len(odd))
    assert 0.01 < np.mean(rig("predict_many", "m", xs=normal)["anomalous"]) < 0.04


def test_a_counter_raises_no_alarm_and_gets_no_blame(rig, random):
    rig("create", "m", extractor="record", task="anomaly")
    lines = [request(random) | ({"served": 3 * at} if at % 4 else {}) for at in range(4000)]
    flags = rig("observe_many", "m", xs=lines)["anomalous"]
    rig("create", "stuck", extractor="record", task="anomaly")
    stuck = [line | {"served": 1} if "served" in line else line for line in lines]
    assert sum(flags) <= 1.2 * sum(rig("observe_many", "stuck", xs=stuck)["anomalous"])
    reply = rig("predict", "m", x=lines[-1] | {"ms": 90}, explain=True)
    assert reply["anomalous"] and [name for name, _ in reply["why"]] == ["ms"]


@pytest.mark.parametrize("seed", range(4))
def test_a_usual_minority_of_lines_raises_no_alarms_after_any_refit(rig, seed):
    random = np.random.default_rng(seed)
    rig("create", "m", extractor="record", task="anomaly", seed=seed)
    lines = [
        request(random) | {"method": "POST" if post else "GET", "cache": "hit" if hit else "miss"}
        for post, hit in random.random((6144, 2)) < [0.07, 0.08]
    ]
    flags = np.reshape(rig("observe_many", "m", xs=lines)["anomalous"], (6, -1))
    assert flags.mean(axis=1).max() < 0.035


@pytest.mark.parametrize("extractor", ["record", "text"])
@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S", "%a, %d %b %Y %H:%M:%S +0000"]
)
def test_the_time_of_a_line_is_never_at_fault(rig, random, extractor, form):
    rig("create", "m", extractor=extractor, task="anomaly")
    times = [(datetime(2030, 1, 31, 22) + timedelta(seconds=at)).strftime(form) for at in range(0, 3000, 10)]
    lines = [request(random) for _ in times]

    def timed(time, line):
        return line | {"at": time} if extractor == "record" else f"{time} GET {line['path']} {line['ms']:.0f}"

    rig("observe_many", "m", xs=list(map(timed, times, lines)))
    later = datetime(2030, 2, 1, 9, 30).strftime(form)
    first, second = rig("predict_many", "m", xs=[timed(time, lines[0]) for time in (times[0], later)])[
        "values"
    ]
    assert first == second


@pytest.mark.parametrize(
    "line",
    ["Mar  1 09:30:00 up", "I0301 09:30:00.123456 up", "[01/Mar/2030:09:30:00 +0100] up", "9:30:00,5 up"],
)
def test_a_logs_usual_forms_of_time_are_taken_out_of_text(line):
    (text,) = texts_without_times([f"{line} 503 10.0.0.1:8080"])
    assert text.lstrip("I[] ") == "up 503 10.0.0.1:8080"


def test_a_change_that_comes_and_goes_becomes_normal_too(normal, random):
    rows = random.normal(size=(9000, 4))
    rows[np.arange(9000) % 300 < 60] += 8
    flags = observe(normal, rows)
    assert flags[1800:1860].all() and flags[3000:].mean() < 0.03


def test_quick_drift_raises_few_alarms(normal, random):
    rows = random.normal(size=(12_000, 4))
    rows[:, 0] += 4 * np.sin(np.arange(12_000) / 900)
    assert observe(normal, rows).mean() < 0.04


def test_anomalies_among_normal_samples_are_no_drift(normal, random):
    rows, is_odd = random.normal(size=(1500, 4)), random.random(1500) < 0.2
    rows[is_odd] += 2.5
    assert observe(normal, rows)[is_odd].mean() > 0.85


def test_a_fit_that_is_brought_forward_does_not_depend_on_the_batches(rig, random):
    rows = random.normal(size=(2500, 2)) + np.linspace(0, 2, 2500)[:, None] ** 4
    values = []
    for size in (2500, 97):
        rig("create", name := f"m{size}", extractor="vector", task="anomaly", seed=1)
        batches = (rows[at : at + size].tolist() for at in range(0, 2500, size))
        values.append([value for xs in batches for value in rig("observe_many", name, xs=xs)["values"]])
    assert values[0] == values[1]
