"""`onlearn learn --epochs` teaches a sample again as `ID#2`, `ID#3` and so on."""

import pytest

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
