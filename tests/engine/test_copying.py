import pytest

from onlearn.protocol.errors import Conflict, Invalid, UnknownModel
from tests.support.courses import BUILT_IN, course_for
from tests.support.plugins import BOOM, WAIT, Ledger
from tests.support.rig import files_holding


@pytest.mark.parametrize("learner", BUILT_IN)
def test_a_follower_is_like_a_model_that_got_the_same_requests(rig, learner):
    course = course_for(learner)
    rig("create", "champion", extractor=course.extractor, learner="ledger")
    rig("create", "twin", **course.plugins)
    for number, batch in enumerate(course.batches(2)):
        for name in ("champion", "twin"):
            rig("learn_many", name, **batch)
            rig("learn", name, x=batch["xs"][0], y=course.labels[3], id=batch["ids"][0], user=batch["user"])
        if number == 1:
            rig("fork", "champion", to="challenger", learner=course.learner, follow=True)
        if number == 3:
            rig.restart()
    for name in ("champion", "twin"):
        rig("forget", name, user="bob")
        rig("rollback", name, to=120)
    assert course.behaviour(rig, "challenger") == course.behaviour(rig, "twin")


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


def leader_and_follower(rig, lessons=0):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("fork", "m", to="f", follow=True)
    for number in range(lessons):
        rig("learn", "m", x=[number], y="a", id=str(number))


def test_options_and_seq_stay_with_the_name_in_a_promotion(rig):
    leader_and_follower(rig, 2)
    rig("configure", "m", losses=[["keep", "a", 1]], history={"days": 7})
    point = rig("learn", "m", x=[1], y="kept")["seq"]
    rig("learn", "m", x=[1], y="undone")
    before = rig("describe", "m")
    rig("rename", "m", to="f", swap=True)
    after = rig("describe", "m")
    assert (after["losses"], after["history"], after["seq"]) == (before["losses"], before["history"], 6)
    assert rig("rollback", "m", to=point)["undone"] == 1


def test_a_paused_sibling_misses_nothing_in_a_swap(rig):
    leader_and_follower(rig)
    rig("fork", "m", to="sibling", follow=True)
    rig("configure", "sibling", paused=True)
    rig("learn", "m", x=[1], y="before")
    rig("rename", "m", to="f", swap=True)
    rig("learn", "m", x=[1], y="after")
    rig("configure", "sibling", paused=False)
    rig.chores()
    assert rig("describe", "sibling")["labels"] == [["before", 1], ["after", 1]]


def test_a_follower_counts_what_was_trimmed_before_it_came(rig):
    leader_and_follower(rig)
    rig("configure", "f", paused=True)
    rig("learn_many", "m", xs=[[1]] * 30, ys=["a"] * 30)
    rig("configure", "m", history={"samples": 10})
    rig("configure", "f", paused=False)
    described = rig("describe", "f")
    assert (described["learned"], described["missed"]) == (10, 20)


def test_a_follower_that_cannot_give_up_the_lessons_stops_following(rig):
    leader_and_follower(rig, 10)
    rig("configure", "f", history={"samples": 3})
    assert "detached" not in rig("rollback", "m", to=8)
    assert rig("rollback", "m", to=2, dry_run=True)["detached"] == ["f"]
    assert rig("describe", "f")["follows"] == "m"
    assert rig("rollback", "m", to=2)["detached"] == ["f"]
    assert rig("describe", "f")["follows"] is None


def test_a_rollback_finds_its_lessons_in_a_follower_that_split_their_batch(rig):
    leader_and_follower(rig)
    rig("learn_many", "m", xs=[[x] for x in range(40)], ys=["a", "b"] * 20)
    rig("configure", "f", history={"samples": 10})
    assert rig("describe", "f")["oldest"] == 30
    assert rig("rollback", "m", to=33) == {"undone": 7, "seq": 41}
    assert rig("predict", "f", x=[1]) == rig("predict", "m", x=[1])


def test_a_rollback_by_time_spares_older_lessons_that_a_follower_took_late(rig):
    leader_and_follower(rig)
    rig("configure", "f", paused=True)
    rig("learn", "m", x=[1], y="a")
    rig.skipped += 100
    rig("configure", "f", paused=False)
    rig("rename", "m", to="f", swap=True)
    assert rig("rollback", "m", before=rig.now() - 50)["undone"] == 0


def test_an_id_that_the_leader_learns_anew_is_new_to_its_follower_too(rig):
    leader_and_follower(rig, 1)
    rig("describe", "f")
    rig("configure", "m", history={"samples": 0})
    rig("learn", "m", x=[5], y="b", id="0")
    assert rig("predict", "f", x=[1]) == rig("predict", "m", x=[1])
    assert rig("forget", "m", ids=["0"], dry_run=True)["in_followers"] == 1


def test_predictions_go_on_while_a_swap_and_many_other_jobs_wait_for_a_follower(rig):
    rig("create", "m", extractor="vector", learner="perceptron")
    rig("fork", "m", to="f", learner="ledger", follow=True)
    for number in range(9):
        rig("fork", "m", to=f"sibling {number}", follow=True)
    rig("learn", "m", x=[WAIT], y="a")
    Ledger.waiting.clear()
    Ledger.gate.clear()
    try:
        swap = rig.send("rename", model="m", to="f", swap=True)
        assert Ledger.waiting.wait(60)
        for number in range(9):
            rig.send("history", model=f"sibling {number}")
        assert rig.reply(rig.send("predict", b"other", model="m", x=[1], id="late"))["label"] == "a"
        assert swap not in rig.replies
    finally:
        Ledger.gate.set()
    assert rig.reply(swap)["ok"] and rig("feedback", "m", id="late", y="a")["seq"] == 3
