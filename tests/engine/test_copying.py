import pytest

from onlearn.wire.errors import Conflict, Invalid, UnknownModel
from tests.engine.test_undoing import BUILT_IN, batches, behaviour
from tests.support.plugins import BOOM, WAIT, Ledger
from tests.support.rig import files_holding


@pytest.mark.parametrize("learner", BUILT_IN)
def test_a_follower_is_like_a_model_that_got_the_same_requests(rig, learner):
    rig("create", "champion", extractor="vector", learner="ledger")
    rig("create", "twin", extractor="vector", learner=learner)
    for number, batch in enumerate(batches(2)):
        for name in ("champion", "twin"):
            rig("learn_many", name, **batch)
            rig("learn", name, x=[0, 0, 0, 0], y="dog", id=batch["ids"][0], user=batch["user"])
        if number == 1:
            rig("fork", "champion", to="challenger", learner=learner, follow=True)
        if number == 3:
            rig.restart()
    for name in ("champion", "twin"):
        rig("forget", name, user="bob")
        rig("rollback", name, to=120)
    assert behaviour(rig, "challenger") == behaviour(rig, "twin")


def test_forget_reaches_followers_and_no_other_fork(rig):
    rig("create", "m", extractor="text", learner="naive_bayes")
    rig("learn", "m", x="private words", y="a", id="one")
    for to, follow in [("follower", True), ("copy", False)]:
        rig("fork", "m", to=to, follow=follow)
    rig("fork", "follower", to="grandchild", learner="perceptron", follow=True)
    rig("configure", "follower", paused=True)
    rig("forget", "m", ids=["one"])
    assert [rig("describe", name)["learned"] for name in ("follower", "grandchild", "copy")] == [0, 0, 1]
    rig("drop", "copy")
    rig.chores()
    assert files_holding(rig.folder, "private", "copy") == []


def test_a_stuck_or_failing_follower_does_not_touch_its_leader(rig, logs):
    rig("create", "m", extractor="vector", learner="perceptron")
    rig("fork", "m", to="f", learner="ledger", follow=True)
    rig("learn", "m", x=[WAIT], y="a")
    Ledger.waiting.clear()
    Ledger.gate.clear()
    try:
        stuck = rig.send("describe", model="f")
        assert Ledger.waiting.wait(60)
        assert [rig("learn", "m", x=[x], y="b")["seq"] for x in (BOOM, 1)] == [2, 3]
        assert rig("predict", "m", x=[1])["scores"]
    finally:
        Ledger.gate.set()
    rig.reply(stuck)
    assert rig("describe", "f")["labels"] == [["a", 1], ["b", 1]]
    assert "follower_skipped" in [entry["event"] for entry in logs]


def test_trimming_waits_for_a_follower(rig):
    rig("create", "m", extractor="vector", learner="ledger", history={"samples": 2})
    rig("fork", "m", to="f", follow=True)
    for number in range(10):
        rig("learn", "m", x=[number], y="ab"[number % 2])
    rig("snapshot", "m")
    rig.chores()
    rig.chores()
    assert rig("describe", "m")["oldest"] == 8
    assert rig("predict", "f", x=[1]) == rig("predict", "m", x=[1])


def test_a_swap_promotes_the_challenger_keeps_late_labels_and_can_be_undone(rig):
    rig("create", "live", extractor="vector", learner="ledger")
    rig("fork", "live", to="trial", learner="perceptron", follow=True)
    rig("learn", "live", x=[1], y="a")
    rig("predict", "live", x=[2], id="late")
    rig("rename", "live", to="trial", swap=True)
    assert rig("describe", "live")["learner"]["name"] == "perceptron"
    rig("feedback", "live", id="late", y="b")
    rig.restart()
    rig("rename", "live", to="trial", swap=True)
    live, trial = rig("describe", "live"), rig("describe", "trial")
    assert (live["learner"]["name"], live["follows"], trial["follows"]) == ("ledger", None, "live")
    assert live["labels"] == trial["labels"] == [["a", 1], ["b", 1]]


def test_a_follower_may_have_lessons_of_its_own_and_outlives_its_leader(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("fork", "m", to="f", follow=True)
    rig("learn", "m", x=[1], y="kept")
    rig("learn", "f", x=[1], y="own")
    rig("learn", "m", x=[1], y="undone")
    rig("describe", "f")
    rig("rollback", "m", to=1)
    rig("learn", "m", x=[1], y="last")
    rig("drop", "m")
    rig.chores()
    described = rig("describe", "f")
    assert (described["labels"], described["follows"]) == ([["kept", 1], ["own", 1], ["last", 1]], None)


def test_a_challenger_skips_what_it_cannot_take_and_is_refused_if_that_is_all(rig):
    rig("create", "m", extractor={"name": "vector", "resample": 3}, learner="perceptron")
    rig("learn_many", "m", xs=[[1, 2], [1, 2, 3], [3, 4]], ys=["a", "b", "c"])
    assert rig("fork", "m", to="narrow", extractor="vector") == {"seq": 3, "learned": 2, "skipped": 1}
    with pytest.raises(Invalid, match="none of"):
        rig("fork", "m", to="wrong", extractor="record")
    rig.chores()
    assert len(rig.store.catalog.records) == 2


def test_names_are_not_overwritten(rig):
    for name in "ab":
        rig("create", name, extractor="vector")
    for op in ("fork", "rename"):
        for to in "ab":
            with pytest.raises(Conflict):
                rig(op, "a", to=to)
    with pytest.raises(UnknownModel):
        rig("rename", "a", to="c", swap=True)


def test_requests_sent_behind_a_fork_or_rename_find_the_new_name(rig):
    refs = [
        rig.send("create", model="a", extractor="vector", learner="ledger"),
        rig.send("learn", model="a", x=[1], y="first"),
        rig.send("fork", model="a", to="b"),
        rig.send("learn", model="b", x=[1], y="second"),
        rig.send("rename", model="b", to="c"),
        rig.send("describe", model="c"),
    ]
    assert rig.reply(refs[-1])["labels"] == [["first", 1], ["second", 1]]
