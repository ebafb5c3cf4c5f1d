"""What an undo leaves: held samples after a rollback, and nothing at all after a `forget` that rebuilds."""

import numpy as np
import pytest

from tests.support.rig import files_holding

SECRET = 123456.789


def held(rig, model="m"):
    return {(each["user"], each["id"]): each["x"] for each in rig("held", model, limit=5000)["samples"]}


def test_a_rollback_holds_again_what_had_been_held_so_that_the_right_labels_can_come(rig):
    xs, ids = [[at % 2, 1] for at in range(1000)], [f"t{at}" for at in range(1000)]
    for name in ("m", "twin"):
        rig("create", name, extractor="vector", learner="logistic")
        rig("learn_many", name, xs=xs[:20], ys=[0, 1] * 10)
        rig("predict_many", name, xs=xs, ids=ids, user="ann")
    rig.chores()
    before = held(rig)
    rig("feedback_many", "m", ids=ids, ys=[1, 0] * 500, user="ann")
    rig("feedback", "m", id="t0", y=0, user="ann")
    rig("learn", "m", x=[5, 5], y=0, id="never held")
    rig("append", "m", x=[5, 5], id="another sample"), rig("learn", "m", x=[6, 6], y=0, id="another sample")
    rig("rollback", "m", to=20)
    rig.restart()
    assert held(rig) == before
    for name in ("m", "twin"):
        assert rig("feedback_many", name, ids=ids, ys=[0, 1] * 500, user="ann")["missing"] == []
    assert rig("describe", "m")["metrics"] == rig("describe", "twin")["metrics"]


def test_it_does_so_after_a_promotion_and_forget_erases_what_it_holds(rig):
    rig("create", "m", extractor="text")
    rig("fork", "m", to="challenger", learner="logistic", follow=True)
    rig("predict", "m", x="secrettext", id="1", user="ann"), rig("feedback", "m", id="1", y="a", user="ann")
    rig("rename", "challenger", to="m", swap=True)
    rig("rollback", "m", to=0)
    assert held(rig) == {("ann", "1"): "secrettext"}
    assert rig("forget", "m", user="ann")["held"] == 1
    assert files_holding(rig.folder, "secrettext") == []


@pytest.fixture
def trimmed(rig):
    """Ann's lesson and 40 others have left the history, and one of those has been corrected since."""
    xs = [{"n": at % 7} for at in range(60)]
    ys = ["a" if x["n"] < 3 else "b" for x in xs]
    rig("create", "m", extractor="record", learner="knn")
    rig("fork", "m", to="follower", follow=True)
    rig("learn", "m", x={"n": SECRET, "secretfield": 1}, y="secretlabel", user="ann")
    rig("learn_many", "m", xs=xs[:40], ys=ys[:40], ids=list(map(str, range(40))), user="bob")
    rig("feedback", "m", id="0", y="b", user="bob")
    rig("learn_many", "m", xs=xs[40:], ys=ys[40:])
    for name in ("follower", "m"):
        rig("configure", name, history={"samples": 21})
        assert rig("describe", name)["oldest"] == 41
    rig("create", "twin", extractor="record", learner="knn")
    rig("learn_many", "twin", xs=xs[40:], ys=ys[40:])


def remains(rig):
    number = np.float64(SECRET).tobytes()
    return files_holding(rig.folder, "secret") + [
        path for path in rig.folder.rglob("*") if path.is_file() and number in path.read_bytes()
    ]


@pytest.mark.parametrize(
    ("selection", "verdict"),
    [
        ({"user": "ann"}, "yes"),
        ({"label": "secretlabel"}, "yes"),
        ({"until": 1}, "maybe"),
        ({"user": "ann", "label": "secretlabel"}, "maybe"),
    ],
    ids=str,
)
def test_a_rebuild_finishes_an_erasure_that_reaches_past_the_history(rig, trimmed, selection, verdict):
    reply = rig("forget", "m", **selection)
    assert (reply["complete"], reply["remains"], reply["rebuild_loses"]) == (False, verdict, 41)
    assert rig("forget", "m", **selection, rebuild=True, dry_run=True)["rebuild_loses"] == 41
    assert remains(rig)

    reply = rig("forget", "m", **selection, rebuild=True)
    assert reply["complete"] and "detached" not in reply
    assert remains(rig) == []
    rig.restart()
    asked = {"xs": [{"n": n / 2} for n in range(14)], "top": 3}
    for name in ("m", "follower"):
        assert rig("predict_many", name, **asked) == rig("predict_many", "twin", **asked)
        assert rig("describe", name)["learned"] == 20
    assert rig("forget", "m", **selection)["complete"]


def test_a_rebuild_gives_up_nothing_where_it_is_not_needed(rig, trimmed):
    reply = rig("forget", "m", user="eve", rebuild=True)
    assert (reply["complete"], reply["rebuild_loses"], rig("describe", "m")["learned"]) == (True, 0, 61)


@pytest.mark.parametrize("share", [False, True])
def test_forgetting_a_writer_is_complete_past_the_history_unless_the_ink_was_shared(rig, share):
    rig("create", "m", extractor="ink", learner={"name": "nearest_hull", "share": share})
    rig("learn", "m", x=[[[0, 0], [9, 1], [2, 7]]], y="secretlabel", user="ann")
    rig("learn", "m", x=[[[0, 0], [0, 9]]], y="I")
    rig("configure", "m", history={"samples": 0})
    for _ in range(2):
        assert rig("forget", "m", user="ann")["complete"] is not share
    assert files_holding(rig.folder, "secret") == []
