import random

import pytest

from onlearn.protocol.errors import Conflict, Invalid, UnknownId
from tests.support.courses import BUILT_IN, course_for
from tests.support.plugins import WAIT, Ledger
from tests.support.rig import export, files_holding


@pytest.mark.parametrize("learner", BUILT_IN)
@pytest.mark.parametrize(
    ("op", "fields", "is_undone"),
    [
        ("forget", {"ids": ["1-1-3", "1-4-24"]}, lambda s: s["id"] in ("1-1-3", "1-4-24")),
        ("forget", {"user": "bob"}, lambda s: s["user"] == "bob"),
        ("forget", {"label": 1}, lambda s: s["y"] == s["chosen"]),
        (
            "forget",
            {"user": "ann", "label": 2, "after": 9},
            lambda s: (s["user"], s["y"], s["seq"] > 9) == ("ann", s["chosen"], True),
        ),
        ("rollback", {"to": 87}, lambda s: s["seq"] > 87),
        ("rollback", {"to": 0}, lambda s: True),
    ],
    ids=["ids", "user", "label", "several", "mid_batch", "to_nothing"],
)
def test_the_model_is_like_a_twin_that_never_saw_the_samples(rig, learner, op, fields, is_undone):
    course = course_for(learner)
    if "label" in fields:
        fields = {**fields, "label": course.labels[fields["label"]]}
    for name in ("model", "twin"):
        rig("create", name, **course.plugins)
    seq = undone = 0
    for number, batch in enumerate(course.batches(1)):
        rig("learn_many", "model", **batch)
        if number % 2:
            rig("snapshot", "model")
        for x, y, id in zip(batch["xs"], batch["ys"], batch["ids"], strict=True):
            seq += 1
            if is_undone(
                {"seq": seq, "y": y, "id": id, "user": batch["user"], "chosen": fields.get("label")}
            ):
                undone += 1
            else:
                rig.send("learn", model="twin", x=x, y=y, id=id, user=batch["user"])

    reply = rig(op, "model", **fields)
    rig("fork", "model", to="restarted")
    assert (reply.get("forgotten", reply.get("undone")), reply["seq"]) == (undone, 151)
    expected = course.behaviour(rig, "twin")
    assert course.behaviour(rig, "model") == expected
    rig.restart()
    assert course.behaviour(rig, "restarted") == expected


def test_no_file_keeps_a_forgotten_text_id_user_or_label(rig):
    """Rows of many sizes come and go around the secrets, so that SQLite moves them between pages."""
    chance = random.Random(0)
    secrets = ("secrettext", "secret-id", "secret-user", "secret-label")
    for name in ("model", "neighbour"):
        rig(
            "create",
            name,
            extractor="text",
            learner="naive_bayes",
            history={"samples": 10**6 if name == "model" else 5},
        )
    for number in range(1500):
        filler = "word " * chance.randrange(1, 120)
        secret = {"x": f"secrettext {filler}", "id": f"secret-id-{number}", "user": "secret-user"}
        rig.send("learn", model="neighbour", x=filler, y="plain")
        if number % 3 == 0:
            rig.send("predict", model="model", **secret)
        elif number % 3 == 1:
            rig.send("learn", model="model", y="secret-label", **secret)
        else:
            rig.send("learn", model="model", x=filler, y="plain", id=f"kept-{number}")
            rig.send("predict", model="model", x=filler, id=f"waiting-{number}")
        if number % 100 == 99:
            rig.chores()
            rig("discard", "model", id=f"secret-id-{number // 3 * 3}", user="secret-user")
            rig("snapshot", "model")
    assert {text for _, text in files_holding(rig.folder, *secrets)} == set(secrets)

    reply = rig("forget", "model", user="secret-user")

    assert (reply["forgotten"], reply["held"], reply["complete"]) == (500, 485, True)
    assert files_holding(rig.folder, *secrets) == []
    assert not any(secret.encode() in export(rig, "model") for secret in secrets)
    rig.restart()
    assert len(rig("history", "model")["samples"]) == rig("describe", "model")["held"] == 500


def test_a_dry_run_counts_and_changes_nothing(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("learn_many", "m", xs=[[1], [2], [3]], ys=["a", "b", "a"], ids=["x", "y", "z"])
    before = rig("describe", "m")
    reply = rig("forget", "m", ids=["x", "nobody"], dry_run=True)
    assert (reply["forgotten"], reply["missing"]) == (1, ["nobody"])
    assert rig("rollback", "m", to=1, dry_run=True) == {"undone": 2, "seq": 3}
    assert rig("describe", "m") == before


def test_removed_ids_are_unknown_again_and_a_rolled_back_correction_is_undone(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("learn", "m", x=[1], y="a", id="old")
    rig("feedback", "m", id="old", y="b")
    rig("learn", "m", x=[1], y="a", id="new")
    rig("rollback", "m", to=1)
    with pytest.raises(UnknownId):
        rig("feedback", "m", id="new", y="a")
    assert rig("feedback", "m", id="old", y="a")["duplicate"]


def test_rollback_to_a_time(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    for y in "abc":
        rig("learn", "m", x=[1], y=y)
        rig.skipped += 100
    assert rig("rollback", "m", before=rig.now() - 250)["undone"] == 2
    assert rig("describe", "m")["labels"] == [["a", 1]]


@pytest.mark.parametrize(
    ("op", "fields", "error"),
    [
        ("forget", {}, Invalid),
        ("forget", {"ids": []}, Invalid),
        ("forget", {"label": 1}, Invalid),
        ("rollback", {}, Invalid),
        ("rollback", {"to": 0, "before": 1.0}, Invalid),
        ("rollback", {"to": 2}, Conflict),
    ],
)
def test_an_unclear_undo_is_refused(rig, op, fields, error):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("learn", "m", x=[1], y="1")
    with pytest.raises(error):
        rig(op, "m", **fields)
    assert rig("describe", "m")["seq"] == 1


def test_forget_says_when_trimmed_samples_may_match(rig):
    rig("create", "m", extractor="vector", learner="ledger", history={"samples": 4})
    rig("learn", "m", x=[1], y="old", id="old", user="old")
    for number in range(8):
        rig(
            "learn",
            "m",
            x=[1],
            y="new" if number > 5 else "b",
            id=f"id{number}",
            user="new" if number > 5 else None,
        )
    rig("snapshot", "m")

    def complete(**selection):
        return rig("forget", "m", dry_run=True, **selection)["complete"]

    assert not any([complete(user="old"), complete(label="old"), complete(ids=["id0"]), complete(until=7)])
    assert all([complete(user="new"), complete(label="new"), complete(ids=["id5"]), complete(after=5)])
    for point in ({"to": 4}, {"before": 1.0}):
        with pytest.raises(Conflict, match="seq 5"):
            rig("rollback", "m", **point)


def test_a_personal_layer_goes_whole_however_old(rig):
    rig("create", "m", extractor="vector", learner="personal", history={"samples": 1})
    for user, y in [("ann", "b"), ("bob", "b"), (None, "a"), (None, "a")]:
        rig("learn", "m", x=[5], y=y, user=user)
    assert rig("snapshot", "m")["seq"] == 4 and rig("describe", "m")["oldest"] == 3
    rig("forget", "m", user="ann")
    rig("rollback", "m", to=3)
    rig.restart()
    assert [rig("predict", "m", x=[5], user=user)["label"] for user in ("ann", "bob")] == ["a", "b"]


def test_other_connections_get_predictions_while_a_forget_replays(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("learn_many", "m", xs=[[5000], [WAIT]], ys=["bad", "good"])
    Ledger.waiting.clear()
    Ledger.gate.clear()
    try:
        forget = rig.send("forget", model="m", label="bad")
        own = rig.send("predict", model="m", x=[1])
        lesson = rig.send("learn", b"teacher", model="m", x=[1], y="good")
        assert Ledger.waiting.wait(60)
        assert rig.reply(rig.send("predict", b"other", model="m", x=[1], id="meanwhile"))["label"] == "bad"
        assert not {forget, own, lesson} & rig.replies.keys()
    finally:
        Ledger.gate.set()
    assert rig.reply(own)["label"] == "good"
    assert rig.reply(lesson)["seq"] == rig.reply(forget)["seq"] + 1
    assert rig("feedback", "m", id="meanwhile", y="good")["seq"] == 5
