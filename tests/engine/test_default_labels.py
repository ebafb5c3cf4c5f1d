"""A held sample's default label is taught when its days are over, and at no other time."""

import pytest
from structlog.testing import capture_logs

from onlearn.engine.clock import DAY
from onlearn.protocol.errors import Forbidden, Invalid
from onlearn.server.auth.keyring import Key
from tests.support.daemons import eventually
from tests.support.rig import export, import_


@pytest.fixture(autouse=True)
def error(rig):
    """Of the wall clock, in its one item."""
    error, true = [0.0], rig.now
    rig.now = lambda: true() + error[0]
    rig.restart()
    rig("create", "m", extractor="vector", learner="ledger")
    return error


def hold(rig, id, **fields):
    rig("predict", "m", x=[1], id=id, **{"default": "good", **fields})


def lessons(rig, model="m"):
    return [(sample["id"], sample["y"]) for sample in rig("history", model)["samples"]]


def held(rig, model="m"):
    return sorted(sample["id"] for sample in rig("held", model)["samples"])


def test_what_is_not_disputed_in_its_days_is_taught_the_default(rig):
    rig("predict_many", "m", xs=[[1]] * 4, ids=["a", "disputed", "discarded", None], default="good")
    hold(rig, "b", user="ann")
    hold(rig, "plain", default=None)
    defaults = {each["id"]: each["default"] for each in rig("held", "m")["samples"]}
    assert defaults == dict.fromkeys(["a", "disputed", "discarded", "b"], "good") | {"plain": None}
    rig("feedback", "m", id="disputed", y="fraud")
    rig("discard", "m", id="discarded")
    rig.chores(29.9 * DAY)
    hold(rig, "young")
    assert lessons(rig) == [("disputed", "fraud")]
    rig.chores(DAY)
    rig.restart()
    assert lessons(rig) == [("disputed", "fraud"), ("a", "good"), ("b", "good")]
    assert rig("history", "m")["samples"][-1]["user"] == "ann"
    assert (held(rig), rig("describe", "m")["held_expired"]) == (["young"], 1)
    assert rig("feedback", "m", id="a", y="fraud")["corrected"]


@pytest.mark.parametrize("crash", [False, True])
def test_the_wait_goes_on_after_a_restart(rig, crash):
    hold(rig, "a")
    for days in (10, 10, 9.9):
        rig.chores(days * DAY)
        rig.restart(crash)
        rig.chores(0)
    assert lessons(rig) == []
    rig.chores(0.2 * DAY)
    assert lessons(rig) == [("a", "good")]


@pytest.mark.parametrize("restart", [False, True])
def test_a_step_of_the_clock_teaches_nothing_even_once_it_is_believed(rig, error, restart):
    hold(rig, "a")
    hold(rig, "plain", default=None)
    rig.chores()
    error[0] = 365 * DAY
    if restart:
        rig.restart()
    for _ in range(3):
        rig.chores(DAY)
    assert (lessons(rig), held(rig)) == ([], ["a"])
    rig.chores(28 * DAY)
    assert lessons(rig) == [("a", "good")]


@pytest.mark.parametrize("restart", [False, True])
def test_what_the_bound_on_count_pushes_out_is_taught_early(rig, restart):
    rig("configure", "m", hold={"samples": 2})
    hold(rig, "a"), hold(rig, "plain", default=None), hold(rig, "disputed"), hold(rig, "b"), hold(rig, "c")
    rig("feedback", "m", id="disputed", y="fraud")
    if restart:
        rig.restart()
    rig.chores()
    assert (lessons(rig), held(rig)) == ([("disputed", "fraud"), ("a", "good")], ["b", "c"])
    assert rig("describe", "m")["held_expired"] == 1
    assert rig("feedback", "m", id="a", y="fraud")["corrected"]
    rig("configure", "m", hold={"samples": 1})
    rig.chores()
    assert (lessons(rig)[3:], held(rig)) == ([("b", "good")], ["c"])


def test_what_the_bound_on_size_pushes_out_is_taught_early(rig):
    rig("configure", "m", hold={"bytes": 2000})
    ids = [str(n) for n in range(100)]
    rig("predict_many", "m", xs=[[1]] * 100, ids=ids, default="good")
    rig.chores()
    taught = [id for id, _ in lessons(rig)]
    assert 0 < len(taught) < 100
    assert (taught, held(rig)) == (ids[: len(taught)], sorted(ids[len(taught) :]))


def test_predictions_that_outrun_the_chore_lose_none_and_do_not_swell_the_hold(rig):
    rig("configure", "m", hold={"samples": 1000})
    for batch in range(5):
        ids = [f"{batch}-{n}" for n in range(2001)]
        rig("predict_many", "m", xs=[[1]] * len(ids), ids=ids, default="good")
    about = rig("describe", "m")
    assert about["learned"] + about["held"] == 5 * 2001
    assert about["held"] <= 2 * 1000 + 2001


def test_a_paused_model_keeps_to_its_bounds(rig):
    rig("configure", "m", hold={"samples": 2})
    for id in "abc":
        hold(rig, id)
    rig("configure", "m", paused=True)
    hold(rig, "d")
    rig.chores()
    assert (lessons(rig), held(rig)) == ([], ["c", "d"])


def test_a_paused_model_keeps_them_until_it_is_resumed(rig):
    hold(rig, "a")
    rig("configure", "m", paused=True)
    rig.chores(40 * DAY)
    hold(rig, "b")
    assert (lessons(rig), held(rig)) == ([], ["a", "b"])
    rig("configure", "m", paused=False)
    rig.chores()
    assert lessons(rig) == [("a", "good")]


@pytest.mark.parametrize("is_disputed", [False, True])
def test_a_rollback_gives_the_default_back_with_all_its_days(rig, is_disputed):
    hold(rig, "a"), hold(rig, "plain", default=None)
    rig("feedback_many", "m", ids=["plain", "a"][: 1 + is_disputed], ys=["fraud"] * (1 + is_disputed))
    rig.chores(31 * DAY)
    rig.restart()
    assert rig("rollback", "m", to=0)["undone"] == 2
    rig.restart()
    rig.chores(0), rig.chores(29 * DAY)
    assert (lessons(rig), held(rig)) == ([], ["a", "plain"])
    rig.chores(2 * DAY)
    assert (lessons(rig), held(rig)) == ([("a", "good")], [])


def test_a_copy_goes_on_waiting_and_a_follower_learns_only_from_its_leader(rig):
    hold(rig, "a"), hold(rig, "discarded")
    rig.chores(20 * DAY)
    rig("fork", "m", to="follower", follow=True)
    rig("discard", "m", id="discarded")
    import_(rig, "copy", export(rig, "m"))
    rig.chores(), rig.chores(9 * DAY)
    assert lessons(rig, "copy") == []
    rig.chores(2 * DAY)
    assert [lessons(rig, model) for model in ("m", "follower", "copy")] == [[("a", "good")]] * 3


def test_one_that_the_model_cannot_take_holds_up_no_other(rig):
    hold(rig, "a")
    rig("predict", "m", x=[1, 2], id="wide", default="good")
    hold(rig, "number", default=0), hold(rig, "b")
    with capture_logs() as logs:
        rig.chores(31 * DAY), rig.chores()
    assert (lessons(rig), held(rig)) == ([("a", "good"), ("b", "good")], [])
    assert [entry["event"] for entry in logs].count("default_refused") == 2


def test_only_a_key_that_may_teach_gives_one_and_the_lesson_is_that_keys(rig):
    with pytest.raises(Forbidden, match="needs a key with learn"):
        hold(rig, "a", sender=Key("web", "public", "predict"))
    hold(rig, "a", sender=Key("shop", "public", "learn"))
    rig.chores(31 * DAY)
    assert [sample["key"] for sample in rig("history", "m")["samples"]] == ["shop"]


def test_a_real_daemon_teaches_it_after_a_kill(onlearn_daemon, onlearn_client):
    onlearn_client.create("m", "text", "naive_bayes")
    onlearn_client.predict_many("m", ["one", "two"], ids=["a", "b"], default="good")
    onlearn_client.feedback("m", "b", "fraud")
    onlearn_daemon.kill()
    onlearn_daemon.start()
    onlearn_client.configure("m", hold={"days": 0.1 / DAY})
    eventually(lambda: onlearn_client.describe("m")["labels"] == [["fraud", 1], ["good", 1]])


def test_a_value_can_be_a_default(rig):
    rig("create", "r", extractor="vector", task="regress")
    rig("predict", "r", x=[1], id="a", default=0)
    rig.chores(31 * DAY)
    assert lessons(rig, "r") == [("a", 0.0)]


def test_a_default_that_would_never_be_taught_is_refused_at_once(rig):
    rig("learn", "m", x=[1], y="good")
    with pytest.raises(Invalid, match=r"`default`.*labels are text"):
        hold(rig, "a", default=0)
    with pytest.raises(Invalid, match="an id"):
        hold(rig, None)
    rig("configure", "m", hold={"days": None})
    with pytest.raises(Invalid, match="days"):
        hold(rig, "a")
    assert held(rig) == []
