"""`held` ranks by the model as it is when it is asked."""

import numpy as np
import pytest

from onlearn.protocol.errors import Conflict, Forbidden, UnknownId
from onlearn.server.auth.keyring import Key


def head(rig, limit=100, **fields):
    return rig("held", "m", limit=limit, **fields)["samples"]


@pytest.fixture
def line(rig):
    """Samples from 0 to 10, held while the border lay at 2."""
    rig(
        "create", "m", extractor="vector", learner={"name": "knn", "k": 3, "taper": False, "calibrate": False}
    )
    rig("learn_many", "m", xs=[[0], [0], [4], [4]], ys=["low", "low", "high", "high"])
    rig("predict_many", "m", xs=[[at / 4] for at in range(41)], ids=[str(at) for at in range(41)])
    return rig


def test_the_order_and_the_labels_follow_the_model(line):
    assert abs(head(line)[0]["x"][0] - 2) < 1
    line("learn_many", "m", xs=[[at] for at in range(7)] * 6 + [[10]] * 2, ys=["low"] * 42 + ["high"] * 2)
    samples = head(line)
    assert abs(samples[0]["x"][0] - 8) < 1
    today = line("predict_many", "m", xs=[each["x"] for each in samples])["labels"]
    assert [each["label"] for each in samples] == today and len(today) == 41
    assert head(line, 5) == samples[:5]


def test_copies_of_one_doubtful_sample_do_not_fill_the_head(line):
    line("predict_many", "m", xs=[[2.01]] * 30, ids=[f"copy {at}" for at in range(30)])
    assert sum(each["id"].startswith("copy") for each in head(line, 10)) <= 1


def test_before_any_label_the_head_covers_the_groups(rig):
    rig("create", "m", extractor="vector")
    rows = np.random.default_rng(0).normal(size=(200, 4)) + 12 * np.eye(4).repeat(50, axis=0)
    rig("predict_many", "m", xs=rows.tolist(), ids=[str(at) for at in range(200)])
    assert {int(each["id"]) // 50 for each in head(rig, 10)} == {0, 1, 2, 3}


def test_an_observed_sample_waits_until_it_is_labelled(rig):
    rig("create", "m", extractor="text")
    rig("observe_many", "m", xs=["one", "two", "three"], ids=["a", "b", None], user="ann")
    samples = head(rig)
    assert sorted((each["id"], each["user"], each["observed"]) for each in samples) == [
        ("a", "ann", True),
        ("b", "ann", True),
    ]
    assert head(rig, user="bob") == head(rig, id="a") == []
    (first,) = head(rig, id="a", user="ann")
    rig("feedback", "m", id="a", user="ann", y=1, if_version=first["version"])
    with pytest.raises(Conflict):
        rig("feedback", "m", id="a", user="ann", y=2, if_version=first["version"])
    assert [(each["id"], each["label"]) for each in head(rig)] == [("b", 1)]
    rig("forget", "m", after=1)
    assert [each["id"] for each in head(rig)] == ["a"]


def test_a_label_is_refused_for_an_observed_id_that_has_gone_to_another_sample(rig):
    rig("create", "m", extractor="text")
    rig("observe", "m", x="one", id="a")
    (shown,) = head(rig)
    rig("forget", "m", ids=["a"])
    rig("observe", "m", x="two", id="a")
    with pytest.raises(Conflict, match="another sample"):
        rig("feedback", "m", id="a", y=1, if_version=shown["version"])


def test_a_sample_that_no_longer_fits_comes_last(rig):
    rig("create", "m", extractor="vector")
    for id, x in ("wide", [1, 2, 3]), ("right", [1, 2]):
        rig("predict", "m", x=x, id=id)
    assert len(head(rig)) == 2
    rig("learn", "m", x=[0, 0], y="a")
    assert [each["id"] for each in head(rig)] == ["right", "wide"]


def test_a_discarded_observed_sample_leaves_the_queue_and_stays_a_lesson(rig):
    rig("create", "m", extractor="text")
    rig("observe_many", "m", xs=["one", "two", "three", "four"], ids=list("abcd"))
    rig("discard", "m", id="a", if_version=head(rig, id="a")[0]["version"])
    rig("observe", "m", x="five", id="e")
    rig("predict", "m", x="six", id="f")
    rig("observe", "m", x="six", id="f")
    for id in "cf":
        rig("discard", "m", id=id)
    rig("forget", "m", ids=["b"])
    rig.restart(True)
    assert sorted(each["id"] for each in head(rig)) == ["d", "e"]
    with pytest.raises(UnknownId):
        rig("discard", "m", id="a")
    assert rig("describe", "m")["learned"] == 5
    assert "duplicate" not in rig("feedback", "m", id="a", y=1)


def test_only_its_own_key_or_an_admin_discards_an_observed_sample(rig):
    rig("create", "m", extractor="text")
    shop = Key("shop", "public", "learn")
    rig("observe_many", "m", xs=["one", "two"], ids=["a", "b"], sender=shop)
    with pytest.raises(Forbidden):
        rig("discard", "m", id="a", sender=Key("web", "other", "predict"))
    rig("discard", "m", id="a", sender=shop)
    rig("discard", "m", id="b")
    assert head(rig) == []
