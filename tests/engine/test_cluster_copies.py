"""`forget` reaches the copies that `name_cluster` has taught to other models."""

import pytest

from tests.support.rig import export, files_holding, import_


@pytest.fixture(autouse=True)
def named(rig):
    rig("create", "pile", extractor="text", task="cluster")
    rig("observe", "pile", x="refund my invoice zanzibar", id="secret", user="ann")
    rig("observe_many", "pile", xs=["refund my invoice"] * 20 + ["parcel is late"] * 20)
    rig("fit", "pile")
    cluster = rig("predict", "pile", x="refund my invoice zanzibar")["label"]
    reply = rig("name_cluster", "pile", cluster=cluster, label="billing", to="router", members=1000)
    assert {"id": "secret", "user": "ann"} in reply["copies"]
    rig("learn", "router", x="her own lesson", y="other", id="own", user="ann")
    return reply


def anns(rig, model="router"):
    return [lesson["id"] for lesson in rig("history", model, user="ann")["samples"]]


def trim(rig, model):
    rig("configure", model, history={"samples": 1})
    rig.chores()


@pytest.mark.parametrize("selection", [{"ids": ["secret"], "user": "ann"}, {"user": "ann"}, {"until": 1}])
@pytest.mark.parametrize("is_trimmed", [False, True])
def test_the_copy_goes_with_its_corrections(rig, selection, is_trimmed):
    rig("feedback", "router", id="secret", user="ann", y="other")
    if is_trimmed:
        trim(rig, "pile")
    rig.restart()
    before, copies = (
        rig("describe", "router")["learned"],
        [{"model": "router", "forgotten": 1, "complete": True}],
    )
    assert rig("forget", "pile", dry_run=True, **selection)["copies"] == copies
    assert anns(rig) == ["secret", "own", "secret"]
    reply = rig("forget", "pile", rebuild=True, **selection)
    assert (reply["complete"], reply["copies"]) == (True, copies)
    assert (anns(rig), rig("describe", "router")["learned"]) == (["own"], before - 1)
    assert not files_holding(rig.folder, "zanzibar")


def test_the_copy_of_a_sample_without_an_id_goes_too(rig, named):
    seq = max(named["seqs"])
    assert rig("forget", "pile", after=seq - 1, until=seq)["copies"][0]["forgotten"] == 1


def test_it_is_found_after_both_models_are_exported_and_imported(rig):
    for model in ("pile", "router"):
        import_(rig, f"new {model}", export(rig, model))
        rig("drop", model)
    rig("forget", "new pile", user="ann")
    assert anns(rig, "new router") == ["own"]


@pytest.mark.parametrize("follow", [False, True])
def test_it_is_found_after_challengers_are_promoted(rig, follow):
    for model in ("pile", "router"):
        rig("fork", model, to=f"other {model}", follow=follow)
        rig("rename", model, to=f"other {model}", swap=True)
    rig("forget", "pile", user="ann")
    assert anns(rig) == anns(rig, "other router") == ["own"]


def test_it_is_found_in_a_follower_that_was_there_first(rig):
    rig("create", "second", extractor="text")
    rig("fork", "second", to="follower", follow=True)
    cluster = rig("predict", "pile", x="refund my invoice zanzibar")["label"]
    rig("name_cluster", "pile", cluster=cluster, label="billing", to="second", members=1000)
    assert rig("forget", "pile", user="ann")["complete"]
    assert not files_holding(rig.folder, "zanzibar")


def test_a_trial_on_a_fork_leaves_the_copies_alone(rig):
    rig("fork", "pile", to="trial")
    assert "copies" not in rig("forget", "trial", user="ann")
    assert anns(rig) == ["secret", "own"]


def test_a_trimmed_copy_makes_it_incomplete_until_that_model_is_rebuilt(rig):
    trim(rig, "router")
    learned = rig("describe", "router")["learned"]
    reply = rig("forget", "pile", user="ann", rebuild=True)
    assert (reply["complete"], reply["remains"]) == (False, "maybe")
    assert reply["copies"] == [{"model": "router", "forgotten": 0, "complete": False}]
    assert rig("describe", "router")["learned"] == learned
    assert rig("forget", "pile", user="nobody")["complete"]
    rig("forget", "router", user="ann", rebuild=True)
    assert rig("forget", "pile", user="ann")["complete"]


def test_a_model_that_is_out_of_service_keeps_its_copies_and_is_named(rig):
    rig.engine.handle("router").put_out_of_service("its plugin is absent")
    reply = rig("forget", "pile", user="ann")
    assert (reply["forgotten"], reply["complete"]) == (1, False)
    assert reply["copies"] == [{"model": "router", "forgotten": 0, "complete": False}]
    rig.restart()
    assert rig("forget", "pile", user="ann")["complete"]
    assert not files_holding(rig.folder, "zanzibar")
