"""`onlearn learn --epochs` teaches a sample again as `ID#2`, `ID#3` and so on."""

import pytest

from onlearn.protocol.epochs import id_in_epoch
from onlearn.protocol.errors import Invalid, UnknownId
from tests.support.rig import files_holding


def ids_left(rig):
    return [lesson["id"] for lesson in rig("history", "m")["samples"]]


@pytest.mark.parametrize("user", [None, "ann"])
def test_forgetting_an_id_erases_its_later_epochs(rig, user):
    rig("create", "m", extractor="text")
    for suffix in ("", "#2", "#3"):
        ids = [f"a{suffix}", f"b{suffix}"]
        rig("learn_many", "m", xs=["my zanzibar secret", "hello"], ys=["x", "y"], ids=ids, user=user)
    rig("feedback", "m", id="a", y="y", user=user)
    assert rig("forget", "m", ids=["a"], user=user, dry_run=True)["forgotten"] == 3
    assert files_holding(rig.folder, "zanzibar")
    reply = rig("forget", "m", ids=["a"], user=user)
    assert (reply["complete"], reply["missing"]) == (True, [])
    assert ids_left(rig) == ["b", "b#2", "b#3"]
    assert not files_holding(rig.folder, "zanzibar")


def test_another_sample_whose_id_only_looks_like_an_epoch_stays(rig):
    rig("create", "m", extractor="text")
    rig("learn_many", "m", xs=["shoes", "socks"], ys=["x", "y"], ids=["order", "order#2"])
    rig("learn", "m", x="shoes", y="x", id="order#2", user="ben")
    rig("forget", "m", ids=["order"])
    assert ids_left(rig) == ["order#2", "order#2"]


def teach(rig, count, **fields):
    rig("create", "m", extractor="text")
    for epoch in range(1, count + 1):
        ids = [id_in_epoch(id, epoch) for id in "ab"]
        rig("learn_many", "m", xs=["my zanzibar secret", "hello"], ys=["x", "y"], ids=ids, **fields)


def trim_to(rig, samples):
    rig("configure", "m", history={"samples": samples})
    rig.chores()
    assert len(ids_left(rig)) == samples
    rig("configure", "m", history={"samples": 1000})
    rig.restart()


def labels(rig):
    return {lesson["id"]: lesson["y"] for lesson in rig("history", "m")["samples"]}


@pytest.mark.parametrize(("left", "fields"), [(1, {"epochs": 4}), (2, {"epochs": 4}), (2, {})])
def test_later_epochs_are_erased_also_when_the_first_is_trimmed(rig, left, fields):
    teach(rig, 4, **fields)
    trim_to(rig, 2 * left)
    reply = rig("forget", "m", ids=["a"], rebuild=True)
    assert (reply["forgotten"], reply["complete"], reply["missing"]) == (left, True, [])
    assert ids_left(rig) == ["b#3", "b#4"][-left:]
    assert not files_holding(rig.folder, "zanzibar")


def test_a_sample_that_only_looks_like_the_epoch_of_a_trimmed_one_stays(rig):
    rig("create", "m", extractor="text")
    for id, x in {"order": "shoes", "bill": "hat", "order#2": "socks", "bill#2": "a", "bill#3": "b"}.items():
        rig("learn", "m", x=x, y="x", id=id)
    trim_to(rig, 3)
    with pytest.raises(UnknownId):
        rig("feedback", "m", id="order", y="y")
    assert rig("forget", "m", ids=["order", "bill"])["forgotten"] == 0


@pytest.mark.parametrize("y", ["z", None])
@pytest.mark.parametrize("fields", [{"epochs": 3}, {}])
def test_a_correction_changes_every_epoch(rig, y, fields):
    teach(rig, 3, **fields)
    rig("fork", "m", to="follower", follow=True)
    rig("learn", "m", x="another", y="x", id="a#4")
    assert rig("feedback", "m", id="a", y=y)["corrected"]
    rig.restart()
    assert [labels(rig)[id] for id in ("a", "a#2", "a#3", "a#4", "b#2")] == [y, y, y, "x", "y"]
    for model in ("m", "follower"):
        assert dict(rig("describe", model)["labels"])["x"] == 1


def test_a_correction_changes_the_epochs_that_are_left(rig):
    teach(rig, 4, epochs=4)
    trim_to(rig, 4)
    reply = rig("feedback_many", "m", ids=["a", "c"], ys=["z", "z"])
    assert (reply["corrections"], reply["missing"]) == (1, ["c"])
    assert labels(rig) == {"a#3": "z", "b#3": "y", "a#4": "z", "b#4": "y"}


def test_a_batch_that_corrects_epochs_is_answered_for_its_own_samples(rig):
    teach(rig, 3, epochs=3)
    rig("fork", "m", to="singly")
    batch = {"xs": ["my zanzibar secret", "hello there", "hello"], "ys": list("yxy"), "ids": list("acb")}
    with pytest.raises(Invalid) as refusal:
        rig("learn_many", "m", **batch | {"xs": ["my zanzibar secret", 7, "hello"]})
    assert refusal.value.details["index"] == 1
    reply = rig("learn_many", "m", top=2, **batch)
    singles = [rig("learn", "singly", x=x, y=y, id=id) for x, y, id in zip(*batch.values(), strict=True)]
    assert reply["scores"] == [each["scores"] for each in singles]
    assert (reply["corrections"], reply["duplicates"], reply["seq"]) == (1, 1, singles[-1]["seq"])
