"""A request that says what its sender saw does that, or nothing."""

import pytest

from onlearn.protocol.errors import Conflict


@pytest.fixture(autouse=True)
def taught(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    for user in ("ann", "bob", "ann"):
        teach(rig, user)


def teach(rig, user=None, **fields):
    return rig("learn", "m", **{"x": [1], "y": "a", "user": user, **fields})["seq"]


def refused(rig, changed, op, model="m", **fields):
    def state():
        return [rig(each, "m") for each in ("status", "history", "held")], rig("models")

    before = state()
    with pytest.raises(Conflict) as error:
        rig(op, model, **fields)
    assert (error.value.details["changed"], state()) == (changed, before)
    return error.value.message


def version(rig):
    return rig("held", "m")["samples"][0]["version"]


def test_a_rollback_takes_no_lesson_that_came_after_its_count(rig):
    seq = rig("rollback", "m", to=1, dry_run=True)["seq"]
    teach(rig)
    refused(rig, "lessons", "rollback", to=1, if_seq=seq)
    rig("configure", "m", paused=True)
    assert rig("rollback", "m", to=1, if_seq=seq + 1) == {"undone": 3, "seq": 6}
    assert rig("status", "m")["last_undo"] == 6


def test_only_lessons_that_it_would_erase_stop_a_forget(rig):
    teach(rig, "bob")
    refused(rig, "lessons", "forget", user="bob", if_seq=3)
    refused(rig, "lessons", "forget", user="bob", if_seq=3, dry_run=True)
    assert rig("forget", "m", user="ann", if_seq=3)["forgotten"] == 2


def test_a_later_correction_stops_a_forget(rig):
    seq = teach(rig, id="one")
    rig("feedback", "m", id="one", y="b")
    refused(rig, "lessons", "forget", after=seq - 1, until=seq, if_seq=seq)


def test_a_forget_takes_no_held_sample_that_came_after_its_count(rig):
    rig("predict", "m", x=[1], id="first", user="ann")
    refused(rig, "held", "forget", user="ann", if_held=0)
    seen = rig("forget", "m", user="ann", dry_run=True)["held_version"]
    rig("predict", "m", x=[1], id="second", user="ann")
    refused(rig, "held", "forget", user="ann", if_held=seen)
    rig("discard", "m", id="second", user="ann")
    rig("predict", "m", x=[1], id="unrelated", user="bob")
    assert rig("forget", "m", user="ann", if_held=seen)["held"] == 1
    assert [sample["id"] for sample in rig("held", "m")["samples"]] == ["unrelated"]


def test_a_rebuild_gives_up_no_more_than_it_said(rig):
    seq = rig("configure", "m", history={"samples": 1})["seq"]
    teach(rig, "bob"), teach(rig, "bob"), rig("snapshot", "m")
    refused(rig, "lessons", "forget", user="ann", rebuild=True, if_seq=seq)
    assert rig("forget", "m", user="ann", rebuild=True, if_seq=seq + 2)["complete"]


@pytest.mark.parametrize("guard", ["if_seq", "if_serial", "if_to_serial"])
def test_the_second_of_two_promotions_is_refused_also_after_a_restart(rig, guard):
    rig("fork", "m", to="next", follow=True)
    champion, challenger = rig("status", "m"), rig("status", "next")
    assert champion["followers"] == ["next"]
    seen = {"if_seq": 3, "if_serial": challenger["serial"], "if_to_serial": champion["serial"]}
    promotion = {"to": "m", "swap": True, guard: seen[guard]}
    teach(rig)
    rig("rename", "next", **promotion, once=["first", 1])
    rig.restart()
    refused(rig, "model", "rename", "next", **promotion)
    assert rig("rename", "next", **promotion, once=["first", 1]) == {"duplicate": True}
    refused(rig, "model", "forget", after=1, until=2, if_seq=3)
    refused(rig, "model", "rollback", to=1, if_seq=3)


@pytest.mark.parametrize(
    ("op", "fields"),
    [
        ("learn", {"x": [1], "y": "a"}),
        ("predict", {"x": [1], "id": "one"}),
        ("configure", {"paused": True}),
        ("rollback", {"to": 0}),
        ("fork", {"to": "copy"}),
        ("drop", {}),
    ],
)
def test_a_model_that_was_made_again_is_not_taken_for_the_old_one(rig, op, fields):
    old = rig("status", "m")["serial"]
    rig("drop", "m"), rig("create", "m", extractor="vector", learner="ledger"), teach(rig)
    refused(rig, "model", op, **fields, if_serial=old)
    rig(op, "m", **fields, if_serial=rig("status", "m")["serial"])


def test_lessons_that_are_sent_without_waiting_keep_their_guards(rig):
    serial = rig("status", "m")["serial"]
    refs = [rig.send("learn", model="m", x=[1], y="a", if_serial=serial + n % 2) for n in range(6)]
    assert [rig.reply(ref)["ok"] for ref in refs] == [True, False] * 3


@pytest.mark.parametrize(("op", "fields"), [("feedback", {"y": "a"}), ("discard", {})])
@pytest.mark.parametrize(
    ("meanwhile", "words"),
    [
        ({"op": "feedback", "y": "b"}, "labelled"),
        ({"op": "discard"}, "discarded"),
        ({"op": "predict", "x": [2]}, "another sample"),
    ],
)
def test_a_held_sample_that_has_changed_is_left_alone(rig, op, fields, meanwhile, words):
    rig("predict", "m", x=[1], id="one")
    seen = version(rig)
    rig(model="m", id="one", **meanwhile)
    assert words in refused(rig, "held", op, id="one", if_version=seen, **fields)


def test_a_version_outlives_a_restart_and_a_second_prediction(rig):
    rig("predict", "m", x=[1], id="one", if_version=0)
    seen = version(rig)
    refused(rig, "held", "predict", x=[2], id="one", if_version=0)
    teach(rig, y="b"), rig("predict", "m", x=[1], id="one")
    rig.restart(crash=False)
    assert rig("feedback", "m", id="one", y="a", if_version=seen)["seq"] == 5
