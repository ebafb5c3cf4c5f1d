"""What has waited in a lane is judged again, and keeps its order, when its turn comes."""

from contextlib import contextmanager

import pytest

from onlearn.server.auth.keyring import Key
from tests.support.plugins import WAIT, Ledger


@contextmanager
def held_up(rig):
    """A lesson with a new label stands still on a worker, at the front of the lane of `m`."""
    rig("create", "m", extractor="vector", learner="ledger")
    Ledger.gate.clear()
    Ledger.waiting.clear()
    try:
        rig.send("learn", b"first", model="m", x=[WAIT], y="first")
        assert Ledger.waiting.wait(60)
        yield
    finally:
        Ledger.gate.set()


def test_a_revoked_keys_backlog_is_refused(rig):
    key = Key("thief", "public", "learn")
    with held_up(rig):
        refs = [rig.send("learn", b"thief", key, model="m", x=[1], y="bad") for _ in range(20)]
        rig.revoked.add("thief")
    assert {rig.reply(ref)["error"]["code"] for ref in refs} == {"forbidden"}
    assert rig("describe", "m")["labels"] == [["first", 1]]


@pytest.mark.parametrize("first_copy_fails", [False, True])
def test_a_resent_lesson_stays_ahead_of_what_its_new_connection_sends_next(rig, first_copy_fails):
    lesson = {"model": "m", "x": [1], "y": "old", "id": "a", "once": ["c", 1]}
    rig("create", "other", extractor="vector", learner="ledger")
    with held_up(rig):
        for _ in range(5):
            rig.send("learn_many", b"broken", model="m", xs=[[1]], ys=["filler"])
        rig.send("learn", b"broken", **lesson | ({"x": "no vector"} if first_copy_fails else {}))
        resent = rig.send("learn", b"new", **lesson)
        correction = rig.send("learn", b"new", **lesson | {"y": "new", "once": ["c", 2]})
        assert rig.reply(rig.send("learn", b"new", model="other", x=[1], y="a"))["ok"]
    assert rig.reply(resent).get("duplicate", False) is not first_copy_fails
    assert rig.reply(correction)["corrected"]
    assert [sample["y"] for sample in rig("history", "m", ids=["a"])["samples"]] == ["old", "new"]
