import threading
from types import SimpleNamespace

import pytest

from onlearn.engine.history.maintenance import ModelMaintenance
from onlearn.protocol.errors import Invalid, TooLarge, UnknownId
from onlearn.server.background import BackgroundThreads
from tests.support.daemons import eventually


@pytest.mark.parametrize(
    ("packed", "error"),
    [
        ({"dtype": "uint8", "shape": [2**30, 0], "data": b""}, Invalid),
        ({"dtype": "uint8", "shape": [2**21, 1], "data": bytes(2**21)}, TooLarge),
    ],
    ids=["empty_rows", "tiny_rows"],
)
def test_a_packed_array_that_would_explode_into_lists_is_refused(rig, packed, error):
    rig("create", "m", extractor="vector")
    with pytest.raises(error):
        rig("append", "m", id="one", x=packed)
    with pytest.raises(error):
        rig("predict", "m", x=[1], among=packed)


def test_undoing_the_last_piece_gives_no_label_also_with_among(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("learn", "m", x=[1], y="a")
    rig("append", "m", id="one", x=[1])
    assert rig("append", "m", id="one", at=0, among=["a"]) == {"label": None, "scores": [], "pieces": 0}


def test_a_piece_that_could_not_be_held_is_refused_and_the_earlier_ones_stay(rig):
    rig("create", "m", extractor="text", hold={"bytes": 500})
    rig("append", "m", id="one", x="short ")
    with pytest.raises(TooLarge, match="hold"):
        rig("append", "m", id="one", x="long " * 100)
    assert rig("append", "m", id="one", x="again")["pieces"] == 2


def test_a_flood_of_held_samples_does_not_outrun_the_disk(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    for batch in range(10):
        rig("predict_many", "m", xs=[[1]] * 900, ids=[f"{batch}-{index}" for index in range(900)])
    rig.restart()
    assert rig("describe", "m")["held"] >= 9000 - 2000


def test_a_label_for_a_sample_that_a_crash_took_is_told_so_and_can_bring_the_sample(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("predict", "m", x=[1], id="saved")
    rig.chores()
    rig("predict", "m", x=[2], id="lost")
    rig.restart()
    with pytest.raises(UnknownId, match=r"crash.*`learn`"):
        rig("feedback", "m", id="lost", y="a")
    assert rig("feedback_many", "m", ids=["saved", "lost"], ys=["a", "a"])["missing"] == ["lost"]
    rig("learn", "m", x=[2], id="lost", y="a")
    assert [lesson["x"] for lesson in rig("history", "m")["samples"]] == [[1], [2]]


def test_held_samples_are_saved_while_the_search_for_other_chores_is_stuck(rig):
    searching, go_on = threading.Event(), threading.Event()

    def due():
        searching.set()
        go_on.wait()
        return []

    rig("create", "m", extractor="vector", learner="ledger")
    maintenance = SimpleNamespace(save_held=ModelMaintenance(rig.engine).save_held, due=due)
    threads = BackgroundThreads(maintenance, SimpleNamespace(tend=list), print, list, list)
    try:
        assert searching.wait(60)
        rig("predict", "m", x=[1], id="one")
        eventually(lambda: rig.engine.catalog.named("m").held.samples == 1)
    finally:
        go_on.set()
        threads.stop()
