"""What the engine does with a learner that fits, explains, or keeps labels private."""

import pytest

from onlearn.protocol.errors import Invalid, Paused, Unavailable, Unsupported
from tests.support.rig import export, files_holding, import_

LINE, HOOK, CROSS = [[[0, 0], [0, 9]]], [[[0, 0], [9, 0], [9, 9]]], [[[0, 0], [9, 9]], [[9, 0], [0, 9]]]


def opinion(rig, model="m"):
    return rig("predict_many", model, xs=[[x] for x in range(0, 200, 10)], top=3)


def test_a_fit_is_replayed_followed_exported_and_rolled_back(rig):
    rig("create", "m", extractor="vector", learner="tree")
    rig(
        "learn_many",
        "m",
        xs=[[x] for x in range(150)],
        ys=[x // 50 % 2 for x in range(150)],
        ids=list(map(str, range(150))),
    )
    rig("learn_many", "m", xs=[[190]] * 4, ys=[2] * 4)
    rig("fork", "m", to="follower", follow=True)
    before = opinion(rig)
    assert rig("fit", "m")["seq"] == 155
    fitted = opinion(rig)
    assert fitted != before

    rig.restart()
    import_(rig, "imported", export(rig, "m"))
    assert [opinion(rig, name) for name in ("m", "follower", "imported")] == [fitted] * 3
    rig("forget", "imported", ids=["0"])
    assert opinion(rig, "imported")["labels"] == fitted["labels"]
    assert rig("rollback", "m", to=154)["undone"] == 0
    rig.restart()
    assert [opinion(rig, name) for name in ("m", "follower")] == [before] * 2

    rig("configure", "m", paused=True)
    with pytest.raises(Paused):
        rig("fit", "m")


def test_a_learner_without_the_ability_ignores_fit_and_refuses_the_rest(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    assert rig("fit", "m")["seq"] == 0
    for op, fields in (("inspect", {}), ("predict", {"x": [1], "explain": True})):
        with pytest.raises(Unsupported):
            rig(op, "m", **fields)


def test_explain_and_inspect_name_words_and_fields_that_the_model_stores_only_as_hashes(rig):
    rig("create", "m", extractor={"name": "record", "fields": {"note": "text"}}, learner="widrow_hoff")
    assert rig("predict", "m", x={}, explain=True)["why"] == []
    xs = [{"sky": "grey", "note": "rain again"}, {"sky": "blue", "note": "sun again"}] * 20
    rig("learn_many", "m", xs=xs, ys=["wet", "dry"] * 20)
    rig.restart(crash=False)
    assert {"sky = grey", "note has rain"} <= dict(rig("predict", "m", x=xs[0], explain=True)["why"]).keys()
    assert "sky = blue" in rig("inspect", "m")["text"]


def test_a_private_label_is_hidden_from_others_and_leaves_with_its_user_after_trimming(rig):
    rig("create", "m", extractor="ink", learner="nearest_hull")
    rig("learn_many", "m", xs=[LINE, HOOK], ys=["line", "hook"])
    rig("learn", "m", x=CROSS, y="her monogram", user="annabel")
    assert rig("predict", "m", x=CROSS, user="annabel")["label"] == "her monogram"
    for asker in ({}, {"user": "bob"}):
        seen = [
            rig("predict", "m", x=CROSS, explain=True, id="a", **asker),
            rig("predict", "m", x=CROSS, among=["her monogram", "line"], **asker),
            rig("predict_many", "m", xs=[CROSS], top=9, **asker),
            rig("held", "m", **asker),
        ]
        assert "monogram" not in repr(seen)

    rig("configure", "m", history={"samples": 0})
    assert rig("describe", "m")["oldest"] >= 3
    rig("forget", "m", user="annabel")
    rig.restart()
    assert "monogram" not in repr([rig("describe", "m"), rig("predict", "m", x=CROSS, user="annabel")])
    assert files_holding(rig.folder, "monogram", "annabel") == []
    rig("learn", "m", x=CROSS, y="her monogram")
    assert rig("predict", "m", x=CROSS)["label"] == "her monogram"


def test_a_members_settings_are_checked_and_stored_and_its_absence_is_noticed(rig, monkeypatch):
    with pytest.raises(Invalid, match="did you mean 'decay'"):
        rig(
            "create",
            "m",
            extractor="vector",
            learner={"name": "bagging", "learner": {"name": "ledger", "decy": 1}},
        )
    choice = {"name": "bagging", "learner": "ledger"}
    assert [rig("create", "m", extractor="vector", learner=choice)["created"] for _ in range(2)] == [
        True,
        False,
    ]
    assert rig("describe", "m")["learner"]["learner"] == {"name": "ledger", "version": 1, "decay": 0.9}
    monkeypatch.delitem(rig.registry.learners, "ledger")
    rig.restart()
    with pytest.raises(Unavailable, match="ledger"):
        rig("describe", "m")
