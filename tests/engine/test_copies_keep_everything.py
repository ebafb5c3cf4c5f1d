"""What a model's record knows beyond its rows comes along when the model is copied or moved."""

import pytest

from onlearn.protocol.errors import Conflict
from tests.support.rig import export, import_


@pytest.fixture(autouse=True)
def used(rig):
    rig("create", "m", extractor="text", hold={"samples": 1})
    rig("observe_many", "m", xs=["one", "two", "three", "four"], ids=list("abcd"))
    rig("predict_many", "m", xs=["five", "six"], ids=["pushed out", "e"])
    rig("forget", "m", ids=["b"])
    rig("discard", "m", id="a")


def queue(rig, model):
    return sorted(sample["id"] for sample in rig("held", model)["samples"])


def test_a_discarded_sample_stays_out_of_every_copys_queue(rig):
    import_(rig, "imported", export(rig, "m"))
    rig("fork", "m", to="copy")
    rig("fork", "m", to="challenger", learner="auto")
    for model in ("m", "imported", "copy", "challenger"):
        assert queue(rig, model) == ["c", "d", "e"]


def test_it_stays_out_when_a_follower_is_promoted(rig):
    rig("fork", "m", to="next", follow=True)
    rig("discard", "m", id="c")
    rig("rename", "next", to="m", swap=True)
    assert queue(rig, "m") == ["d", "e"]


def test_a_moved_model_knows_its_last_undo_its_swap_and_what_expired(rig):
    rig("fork", "m", to="next", follow=True)
    before_swap = rig("status", "m")["seq"]
    rig("rename", "next", to="m", swap=True)
    import_(rig, "moved", export(rig, "m"))
    assert rig("status", "moved")["last_undo"] == 5
    assert rig("describe", "moved")["held_expired"] == 1
    with pytest.raises(Conflict):
        rig("rollback", "moved", to=0, if_seq=before_swap)
