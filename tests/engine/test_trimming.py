from unittest.mock import Mock

import numpy as np
import pytest
from msgspec.structs import replace

from onlearn.engine.clock import DAY
from onlearn.engine.history.snapshot import snapshot_due
from onlearn.engine.runtime.engine import Budgets
from onlearn.engine.runtime.handle import Staleness
from onlearn.protocol.errors import UnknownId
from tests.support.rig import Rig, files_holding, folder_bytes

# Its snapshots keep no lessons, so the folder's size is that of the history.
WEIGHTS_ONLY = {"name": "widrow_hoff", "rehearse": False}


def feed(rig, models, rounds, seed=0, size=100, width=64):
    rng = np.random.default_rng(seed)
    for number in range(rounds):
        xs, ys = rng.random((size, width)), rng.integers(0, 2, size)
        for model in models:
            rig("learn_many", model, xs=xs, ys=ys, ids=[f"{seed}-{number}-{index}" for index in range(size)])
        rig.chores()


@pytest.mark.parametrize("bound", [{"samples": 1000}, {"bytes": 550_000}])
def test_trimming_bounds_the_history_and_changes_no_answer(rig, bound):
    rig("create", "m", extractor="vector", learner="widrow_hoff", history=bound)
    rig("create", "twin", extractor="vector", learner="widrow_hoff")
    feed(rig, ["m", "twin"], 40)
    rig.restart()
    oldest = rig("describe", "m")["oldest"]
    assert 1000 <= 4000 - oldest <= 1300
    assert rig("history", "m", limit=1)["samples"][0]["seq"] == oldest + 1
    with pytest.raises(UnknownId):
        rig("feedback", "m", id="0-0-0", y=1)
    for name in ("m", "twin"):
        rig("rollback", name, to=oldest + 50)
    assert rig("predict", "m", x=[0.5] * 64) == rig("predict", "twin", x=[0.5] * 64)


def test_the_folder_stops_growing(rig):
    rig("create", "m", extractor="vector", learner=WEIGHTS_ONLY, history={"samples": 1000})
    sizes = []
    for seed in range(3):
        feed(rig, ["m"], 50, seed)
        rig.restart(crash=False)
        sizes.append(folder_bytes(rig.folder) - (rig.folder / "reserve").stat().st_size)
    assert sizes[2] < 1.2 * sizes[0] < 1_500_000
    assert len(list((rig.folder / "snapshots").glob("*/*"))) <= 4


def test_old_snapshots_are_removed(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    for _ in range(6):
        rig("learn", "m", x=[1], y="a")
        rig("snapshot", "m")
    assert sorted(path.name[0] for path in (rig.folder / "snapshots").glob("*/*")) == ["5", "6"]


def test_days_are_a_ceiling_on_a_model_that_nobody_uses(rig):
    rig("create", "m", extractor="text", learner="naive_bayes", history={"days": 10}, hold={"days": 3})
    rig("learn", "m", x="oldlesson", y="a")
    rig("predict", "m", x="oldheld", id="waiting")
    rig.skipped += 5 * DAY
    rig("learn", "m", x="newlesson", y="b")
    rig.restart(crash=False)
    rig.chores(0)
    assert [sample["x"] for sample in rig("history", "m")["samples"]] == ["oldlesson", "newlesson"]
    rig.restart(crash=False)
    rig.chores(5.9 * DAY)
    assert files_holding(rig.folder, "oldlesson", "oldheld") == []
    described = rig("describe", "m")
    assert (described["oldest"], described["learned"], described["held"], described["held_expired"]) == (
        1,
        2,
        0,
        1,
    )


@pytest.mark.parametrize("bound", [{"samples": 3}, {"bytes": 3500}])
def test_the_oldest_held_samples_go_first_and_are_counted(rig, bound):
    rig("create", "m", extractor="text", learner="naive_bayes", hold=bound)
    for number in range(8):
        rig("predict", "m", x="x" * 1000, id=str(number))
    rig.chores()
    rig.restart()
    assert [sample["id"] for sample in rig("held", "m")["samples"]] == ["5", "6", "7"]
    assert rig("describe", "m")["held_expired"] == 5


def test_lowering_a_bound_takes_effect_at_once(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("predict_many", "m", xs=np.ones((900, 1)), ids=[str(number) for number in range(900)])
    rig("learn", "m", x=[1], y="a")
    rig("configure", "m", hold={"samples": 10}, history={"samples": 0})
    described = rig("describe", "m")
    assert (described["held"], described["oldest"], described["learned"]) == (10, 2, 1)


def test_one_disk_budget_takes_from_the_largest_histories(tmp_path):
    with Rig(tmp_path / "data", budgets=Budgets(disk=2_000_000)) as rig:
        # Snapshots count against the budget, and the longer learning takes, the more there are.
        started = rig.engine.clock.elapsed()
        rig.engine.clock.elapsed = lambda: started + rig.skipped
        for name in ("big", "bigger", "small"):
            rig("create", name, extractor="vector", learner=WEIGHTS_ONLY)
        feed(rig, ["small"], 2)
        feed(rig, ["big", "bigger", "bigger"], 60, seed=1)
        assert rig("describe", "small")["oldest"] == 0
        assert all(1000 < 6000 - rig("describe", name)["oldest"] < 2000 for name in ("big", "bigger"))
        rig.stop()
        assert folder_bytes(rig.folder) - (rig.folder / "reserve").stat().st_size < 2_600_000


@pytest.mark.parametrize("bound", [{"samples": 100}, {"bytes": 5000}])
def test_one_batch_far_over_the_bound_is_trimmed_in_part(rig, bound):
    rng = np.random.default_rng(0)
    xs, ys = rng.random((3000, 4)), rng.integers(0, 2, 3000)
    for name in ("m", "twin"):
        rig("create", name, extractor="vector", learner="widrow_hoff", history=bound if name == "m" else None)
        rig("learn_many", name, xs=xs, ys=ys)
    rig.chores()
    rig.restart()
    kept = rig("history", "m")["samples"]
    assert 80 <= len(kept) <= 112 and kept[0]["x"] == xs[kept[0]["seq"] - 1].tolist()
    for name in ("m", "twin"):
        rig("rollback", name, to=2950)
    assert rig("predict", "m", x=xs[0]) == rig("predict", "twin", x=xs[0])


def test_a_fast_stream_is_trimmed_at_milestones_with_no_replay(rig, monkeypatch):
    for name in ("_MILESTONE_SECONDS", "_WORK_PER_SAVING", "_WORK_PER_MILESTONE"):
        monkeypatch.setattr(f"onlearn.engine.history.snapshot.{name}", 0)
    monkeypatch.setattr("onlearn.engine.history.trim.rebuild", replay := Mock(side_effect=AssertionError))
    rig("create", "m", extractor="vector", learner="ledger", history={"samples": 16_000})
    for _ in range(60):
        rig("learn_many", "m", xs=np.ones((500, 64)), ys=[0, 1] * 250)
        rig.chores()
    assert 16_000 <= 30_000 - rig("describe", "m")["oldest"] <= 18_000
    assert not replay.called


@pytest.mark.parametrize(
    ("lessons", "saving", "is_due"),
    [(1000, 0.05, True), (1000, 0.1, False), (1500, 0.1, True), (1500, 0.2, False)],
)
def test_a_costly_milestone_is_put_off_but_not_until_a_trim_would_replay(rig, lessons, saving, is_due):
    rig("create", "m", extractor="vector", learner="ledger", history={"samples": 16_000})
    rig("learn_many", "m", xs=np.ones((lessons, 2)), ys=[0, 1] * (lessons // 2))
    record = replace(rig.store.catalog.named("m"), snapshots=())
    assert snapshot_due(Staleness(True, replay_seconds=0.5, snapshot_seconds=saving), record) == is_due


def test_large_rows_take_the_place_of_trimmed_ones_and_a_crash_meanwhile_loses_nothing(rig):
    def teach(batches):
        for _ in range(batches):
            for name in ("m", "twin"):
                rig("learn_many", name, xs=np.ones((200, 64)), ys=[0, 1] * 100)
        rig.run_until(lambda: rig.dispatcher.is_idle)

    rig("create", "m", extractor="vector", learner="ledger", history={"samples": 4000})
    rig("create", "twin", extractor="vector", learner="ledger")
    while not (record := rig.store.catalog.named("m")).base:
        teach(1)
    assert record.cleared < record.base
    teach(2)
    record = rig.store.catalog.named("m")
    assert record.cleared == record.base
    while (record := rig.store.catalog.named("m")).cleared == record.base:
        teach(1)
    rig.restart()
    rig.chores()
    assert rig("predict", "m", x=[1] * 64) == rig("predict", "twin", x=[1] * 64)
    assert rig("rescue", "m", dry_run=True)["problems"] == []
