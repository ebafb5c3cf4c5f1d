import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from onlearn.protocol.errors import Invalid, Unsupported

T = np.arange(758)
DAYS = [{"day": str(np.datetime64("2028-01-01") + t)} for t in T]
WEEK = np.array([-24, -20, -16, -4, 20, 40, 4])[T % 7]
TRUTH = 200 + 0.3 * T + WEEK + 30 * np.sin(2 * np.pi * T / 365.25)
DEMAND = TRUTH + np.random.default_rng(0).normal(0, 8, len(T))


@pytest.fixture
def teach(rig):
    def teach(xs, ys, model="m", **choices):
        rig("create", model, **{"extractor": "record", "task": "regress", **choices})
        return rig("learn_many", model, xs=list(xs), ys=list(map(float, ys)))

    return teach


@pytest.fixture
def ask(rig):
    return lambda xs, model="m": np.array(rig("predict_many", model, xs=xs)["values"])


def test_a_trend_is_carried_forward(teach, ask):
    teach(DAYS[:365], 100 + 2 * T[:365])
    assert ask([DAYS[730]]) == pytest.approx([1560], abs=1)


@pytest.mark.parametrize("order", [T[:730], T[729::-1], np.random.default_rng(1).permutation(730)])
def test_the_week_and_the_year_are_learned_in_any_order(teach, ask, order):
    teach([DAYS[t] for t in order], DEMAND[order])
    assert np.abs(ask(DAYS[730:]) - TRUTH[730:]).mean() < 3


def test_the_day_follows_the_local_clock_and_the_order_utc(rig, teach, ask):
    hours = pd.date_range("2030-03-10", "2030-04-08", freq="h", tz="Pacific/Auckland")
    values = 100 + 30 * np.sin(np.asarray(hours.hour) / 24 * 2 * np.pi) + 20 * (hours.day_of_week == 6)
    xs = [{"at": hour.isoformat()} for hour in hours]
    # Summer time ends on the last day, which has 2:00 twice.
    teach(xs[:-30], values[:-30])
    assert np.abs(ask(xs[-30:]) - values[-30:]).max() < 1
    teach([{"at": "2030-01-01T20:00+09:00"}, {"at": "2030-01-01T09:00-05:00"}], [1, 2], "zones")
    assert rig("inspect", "zones")["data"]["series"]["latest"] == "2030-01-01T09:00"


def test_other_fields_have_their_effects(teach, ask):
    offer = np.random.default_rng(2).random(len(T)) < 0.2
    xs = [
        day | {"shop": shop, "offer": bool(on)} for day, on in zip(DAYS, offer, strict=True) for shop in "ab"
    ]
    truth = np.outer(TRUTH * (1 + 0.3 * offer), [1, 3]).ravel()
    teach(xs[:1460], truth[:1460] * np.random.default_rng(3).normal(1, 0.03, 1460))
    assert np.abs(ask(xs[1460:]) / truth[1460:] - 1).mean() < 0.025


def test_a_wild_value_and_a_mistyped_year_do_little_harm(rig, teach, ask):
    xs, ys = DAYS[:730], DEMAND[:730].copy()
    xs[500], ys[400] = {"day": "2209-05-15"}, 1e7
    teach(xs, ys)
    assert np.abs(ask(DAYS[730:]) - TRUTH[730:]).mean() < 3
    low, high = rig("predict", "m", x=DAYS[730], interval=0.9)["interval"]
    assert 20 < high - low < 40


@pytest.mark.parametrize("place", [0, 5])
def test_a_wild_value_among_the_first_does_little_harm(teach, ask, place):
    teach(DAYS[:730], np.where(place == T, 1e9, DEMAND)[:730])
    assert np.abs(ask(DAYS[730:]) - TRUTH[730:]).mean() < 3


def test_a_correction_takes_the_wrong_value_out_of_the_series(rig, teach, ask):
    teach(DAYS[:60], DEMAND[:60], "right")
    teach(DAYS[:59], DEMAND[:59])
    rig("learn", "m", x=DAYS[59], y=-2000.0, id="last")
    rig("feedback", "m", id="last", y=float(DEMAND[59]))
    assert rig("inspect", "m")["data"]["series"] == rig("inspect", "right")["data"]["series"]
    # The member cannot unlearn, and keeps a trace.
    assert ask(DAYS[60:70]) == pytest.approx(ask(DAYS[60:70], "right"), rel=0.01)


def test_only_a_target_that_has_been_negative_is_forecast_so(rig, teach, ask):
    teach(DAYS[:90], 100 - T[:90] + DEMAND[:90] % 1)
    reply = rig("predict", "m", x=DAYS[200], interval=0.9)
    assert reply["value"] == reply["interval"][0] == 0
    teach(DAYS[:90], 50 - T[:90], "balance")
    assert ask([DAYS[200]], "balance") == pytest.approx([-150], abs=1)


@pytest.mark.parametrize("x", [{}, {"n": 1}, {"n": 1, "day": None}, {"n": 1, "date": "2028-03-01"}])
def test_a_question_without_the_date_of_every_lesson_is_refused(rig, teach, ask, x):
    teach([day | {"n": 1} for day in DAYS[:50]], DEMAND[:50])
    rig("snapshot", "m")
    rig.restart()
    with pytest.raises(Invalid, match="needs the date") as refused:
        ask([DAYS[50], x])
    assert refused.value.details["index"] == 1
    assert ("'date'" in str(refused.value)) == ("date" in x)
    with pytest.raises(Invalid, match="needs the date"):
        rig("predict", "m", x=x, id="held")


@pytest.mark.parametrize("snapshots", [False, True])
@pytest.mark.parametrize("x", [{"n": 1}, {"new": 1}])
def test_a_lesson_without_the_date_is_learned_and_replayed(rig, teach, ask, x, snapshots):
    teach([day | {"n": 1} for day in DAYS[:50]], DEMAND[:50])
    assert "refusal" not in rig("learn", "m", x=x, y=200.0)
    before = ask([x, DAYS[50]]).tolist()
    if snapshots:
        rig("snapshot", "m")
    rig.restart()
    assert ask([x, DAYS[50]]).tolist() == before


def test_without_dates_it_is_its_member(teach):
    xs, ys = [{"p": float(t % 9), "q": "ab"[t % 2]} for t in T[:200]], 10 + T[:200] % 9
    assert teach(xs, ys)["values"] == teach(xs, ys, "auto", learner="auto")["values"]


def test_batches_single_lessons_snapshots_and_replays_agree(rig, teach, ask):
    order = [*range(40), *range(79, 39, -1)]
    xs = [{"n": 1.0}] + [DAYS[t] | {"n": t % 5, "kind": "abc"[t // 30]} for t in order] + [{"n": 2.0}]
    ys = [1.0, *DEMAND[order].tolist(), 200.0]
    whole = teach(xs, ys)["values"]
    rig("create", "singles", extractor="record", task="regress")
    for at, (x, y) in enumerate(zip(xs, ys, strict=True)):
        assert rig("predict", "singles", x=x)["value"] == pytest.approx(whole[at])
        rig("learn", "singles", x=x, y=y)
        if at == 50:
            rig("snapshot", "singles")
    before = rig("predict_many", "m", xs=DAYS[80:90], interval=0.8)
    rig.restart()
    assert rig("predict_many", "singles", xs=DAYS[80:90], interval=0.8) == before


def test_it_explains_and_shows_itself_and_does_not_classify(rig, teach):
    teach([day | {"idle": t % 2} for t, day in enumerate(DAYS[:100])], DEMAND[:100])
    assert rig("predict", "m", x=DAYS[103] | {"idle": 1}, explain=True)["why"][0][0] == "day"
    assert rig("inspect", "m")["data"]["series"]["latest"] == "2028-04-09T00:00"
    with pytest.raises(Invalid, match="task regress"):
        rig("create", "labels", extractor="record", learner="forecast")


def test_a_wandering_series_gets_wider_intervals_further_ahead(rig, teach):
    teach(DAYS[:730], 1000 + np.random.default_rng(4).normal(0, 5, 730).cumsum())
    near, far = np.diff(
        rig("predict_many", "m", xs=[DAYS[730], DAYS[757]], interval=0.9)["intervals"]
    ).ravel()
    assert 13 < near < 21 and 3 < far / near < 8


@pytest.mark.parametrize(
    ("step", "count", "ahead", "memory", "draws"), [("MS", 140, 28, 1, 60), ("h", 200, 6, 0.9, 16)]
)
def test_intervals_hold_months_and_hours_ahead(rig, step, count, ahead, memory, draws):
    xs = [{"at": each.isoformat()} for each in pd.date_range("2030-01-01", periods=count, freq=step)]
    random, held = np.random.default_rng(0), []
    for model in map(str, range(draws)):
        ys, taught = 400 + lfilter([4], [1, -memory], random.normal(size=count)), 0
        rig("create", model, extractor="record", task="regress")
        for stop in range(count // 2, count - ahead, 13):
            rig("learn_many", model, xs=xs[taught:stop], ys=ys[taught:stop].tolist())
            asked, taught = slice(stop + ahead // 2, stop + ahead), stop
            low, high = np.transpose(rig("predict_many", model, xs=xs[asked], interval=0.9)["intervals"])
            held += list((low <= ys[asked]) & (ys[asked] <= high))
        rig("drop", model)
    # The forecasts of one series miss together, so even this mean has a standard error of 0.02.
    assert np.mean(held) == pytest.approx(0.9, abs=0.06), np.mean(held)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_any_regressions_intervals_hold_while_the_noise_and_the_rule_change(rig, coverage):
    random, held = np.random.default_rng(5), []
    rig("create", "m", extractor="vector", learner="widrow_hoff", task="regress")
    assert rig("predict", "m", x=[0.0], interval=coverage) == {"value": None, "interval": None}
    for step in range(600):
        xs = random.normal(size=(5, 1))
        ys = xs[:, 0] * (3 - step / 100) + random.standard_t(4, 5) * (1, 6, 0.5)[step // 200]
        intervals = rig("predict_many", "m", xs=xs.tolist(), interval=coverage)["intervals"]
        held += [each[0] <= y <= each[1] for each, y in zip(intervals, ys, strict=True) if each]
        rig("learn_many", "m", xs=xs.tolist(), ys=ys.tolist())
    assert len(held) > 2950 and np.mean(held) == pytest.approx(coverage, abs=0.03)


def test_a_classifier_has_no_interval(rig):
    rig("create", "m", extractor="record")
    with pytest.raises(Unsupported, match="interval"):
        rig("predict", "m", x={}, interval=0.9)


@pytest.mark.parametrize("start", [[3, 3], [3] * 40, [1e12, 3], [3, 5, 2] * 10 + [1e9] * 4])
@pytest.mark.parametrize("dated", [True, False])
def test_an_odd_start_does_not_spoil_the_intervals_for_long(rig, teach, start, dated):
    random = np.random.default_rng(0)
    ys = np.append(start, random.normal(20, 4, 700 - len(start)))
    xs = DAYS[:701] if dated else [{"n": t % 7} for t in range(701)]
    teach(xs[:700], ys, **({} if dated else {"learner": "knn"}))
    low, high = rig("predict", "m", x=xs[700], interval=0.9)["interval"]
    new = random.normal(20, 4, 10_000)
    assert 0.8 < np.mean((low <= new) & (new <= high)) < 0.98
