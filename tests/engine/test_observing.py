"""A lesson without a label is stored, repeated, labelled, undone and followed like any other."""

import numpy as np
import pytest

from onlearn.protocol.errors import Conflict, Invalid, Paused, Unsupported
from tests.support.rig import export, files_holding, import_

ROWS = np.random.default_rng(0).normal(size=(120, 2)).round(3) + 6 * (np.arange(120) % 2)[:, None]
PROBES = [[0, 0], [3, 3], [6, 5], [20, -4]]


@pytest.fixture(params=["classify", "anomaly", "cluster"])
def model(rig, request):
    rig("create", "m", extractor="vector", task=request.param)
    if request.param == "classify":
        rig("learn_many", "m", xs=ROWS[:6].tolist(), ys=["a", "b"] * 3)
    rig("observe_many", "m", xs=ROWS[6:].tolist(), ids=[str(at) for at in range(6, 120)])
    return rig


@pytest.fixture
def texts(rig):
    rig("create", "m", extractor="text")
    rig("learn_many", "m", xs=["red wine", "fast car"], ys=["drink", "vehicle"])
    rig("observe", "m", x="white wine", id="w", user="ann")
    return rig


def answers(rig, name="m"):
    return rig("predict_many", name, xs=PROBES, top=2)


def test_it_survives_a_crash_a_snapshot_and_an_export(model):
    expected = answers(model)
    for crash in (True, False):
        model.restart(crash)
        assert answers(model) == expected
    import_(model, "copy", export(model, "m"))
    assert answers(model, "copy") == expected
    assert model("describe", "copy")["metrics"]["observed"] == 114


def test_the_reply_is_the_prediction_from_just_before(model):
    seq, before = model("describe", "m")["seq"], model("predict", "m", x=[5, 7])
    assert model("predict", "m", x=[5, 7]) == before
    assert model("observe", "m", x=[5, 7]) == {**before, "seq": seq + 1}


@pytest.mark.parametrize("undo", ["forget", "rollback"])
def test_a_bad_day_is_undone_in_a_model_and_its_follower(model, undo):
    model("fork", "m", to="follower", follow=True)
    seq, expected = model("describe", "m")["seq"], answers(model)
    model("observe_many", "m", xs=(ROWS + np.array([17, -7])).tolist() * 4, user="broken")
    assert answers(model, "follower") == answers(model) != expected
    model(undo, "m", **({"user": "broken"} if undo == "forget" else {"to": seq}))
    assert answers(model, "follower") == answers(model) == expected


def test_a_repeat_is_a_duplicate_and_another_sample_a_conflict(model):
    seq = model("describe", "m")["seq"]
    reply = model("observe_many", "m", xs=[ROWS[7].tolist(), [1, 1], [1, 1]], ids=["7", "new", "new"])
    assert (reply["duplicates"], reply["seq"]) == (2, seq + 1)
    with pytest.raises(Conflict):
        model("observe", "m", x=[9, 9], id="7")


def test_a_bad_batch_changes_nothing(model):
    seq = model("describe", "m")["seq"]
    with pytest.raises(Invalid, match="takes 2 numbers"):
        model("observe_many", "m", xs=[[1, 2, 3]])
    assert model("observe_many", "m", xs=[])["seq"] == seq
    model("configure", "m", paused=True)
    with pytest.raises(Paused):
        model("observe", "m", x=[1, 2])


def test_the_first_observed_vector_fixes_the_width(rig):
    rig("create", "m", extractor="vector")
    assert rig("observe", "m", x=[1, 2])["label"] is None
    with pytest.raises(Invalid, match="takes 2 numbers"):
        rig("learn", "m", x=[1, 2, 3], y="a")


def test_a_later_label_is_a_first_lesson_and_a_rollback_takes_only_that(texts):
    assert texts("feedback", "m", id="w", user="ann", y=None)["duplicate"]
    reply = texts("feedback", "m", id="w", user="ann", y="drink")
    assert (reply["label"], reply["seq"], "corrected" in reply) == ("drink", 4, False)
    assert texts("observe", "m", x="white wine", id="w", user="ann")["duplicate"]
    assert texts("feedback", "m", id="w", user="ann", y="vehicle")["corrected"]
    texts.restart()
    assert [each["y"] for each in texts("history", "m", user="ann")["samples"]] == [None, "drink", "vehicle"]
    texts("rollback", "m", to=3)
    assert dict(texts("describe", "m")["labels"]) == {"drink": 1, "vehicle": 1}
    assert "corrected" not in texts("feedback", "m", id="w", user="ann", y="drink")


def test_forgetting_erases_the_sample_with_its_label(texts):
    texts("feedback", "m", id="w", user="ann", y="drink")
    assert texts("forget", "m", user="ann")["forgotten"] == 1
    assert files_holding(texts.folder, "white wine") == []


def test_a_held_sample_that_is_observed_is_still_released_by_its_label(texts):
    texts("predict", "m", x="slow car", id="c")
    texts("observe", "m", x="slow car", id="c")
    texts("feedback", "m", id="c", y="vehicle")
    assert texts("describe", "m")["held"] == 0


def test_a_challenger_that_cannot_observe_gets_the_labels(texts):
    texts("feedback", "m", id="w", user="ann", y="drink")
    texts("fork", "m", to="other", learner="perceptron", follow=True)
    texts("observe", "m", x="sweet wine")
    texts("predict", "other", x="wine")
    texts.restart()
    assert [each["y"] for each in texts("history", "other")["samples"]] == ["drink", "vehicle", "drink"]


@pytest.mark.parametrize("choice", [{"learner": "perceptron"}, {"task": "regress"}])
def test_a_model_that_has_no_use_for_it_says_so(rig, choice):
    rig("create", "m", extractor="vector", **choice)
    with pytest.raises(Unsupported, match="no use of a sample without a label"):
        rig("observe", "m", x=[1])


def test_learn_still_needs_a_label(texts):
    for fields in ({}, {"y": None}):
        with pytest.raises(Invalid):
            texts("learn", "m", x="wine", **fields)
