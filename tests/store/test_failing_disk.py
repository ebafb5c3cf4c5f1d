"""Fails each file operation of each change in turn."""

import itertools
import shutil
import sqlite3

import pytest

from onlearn.protocol.errors import StorageFailed
from onlearn.store.disk import Disk
from onlearn.store.errors import FolderRefused
from onlearn.store.inspection import Inspection
from tests.support.disks import FailingDisk, sqlite_error
from tests.support.rig import Rig, export, files_holding
from tests.support.scene import everything, set_scene

ONCE = ["failing", 1]
CHANGES = {
    "create": ("new", {"extractor": "vector", "learner": "ledger"}),
    "learn_many": ("m", {"xs": [[1], [10]], "ys": ["new", "c"], "ids": ["fresh", "id10"]}),
    "feedback": ("m", {"id": "waiting", "y": "a"}),
    "discard": ("m", {"id": "waiting"}),
    "configure": ("other", {"paused": True}),
    "snapshot": ("m", {}),
    "forget": ("m", {"user": "private-user"}),
    "rollback": ("other", {"to": 0}),
    "fork": ("other", {"to": "new"}),
    "rename": ("m", {"to": "follower", "swap": True}),
    "import": ("new", {"transfer": "t", "last": True}),
    "drop": ("other", {}),
}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("scene") / "data") as rig:
        set_scene(rig)
        seen, archive = everything(rig), export(rig, "other")
        rig.stop(snapshots=False)
    return rig.folder, seen, archive


@pytest.fixture(autouse=True)
def small_reserve(monkeypatch):
    """The folder is copied a thousand times."""
    monkeypatch.setattr("onlearn.store.reserve._RESERVE_BYTES", 4096)


def copy_of(folder, tmp_path):
    shutil.rmtree(tmp_path / "data", ignore_errors=True)
    return shutil.copytree(folder, tmp_path / "data", ignore=shutil.ignore_patterns("reserve"))


def assert_sound(folder):
    with Inspection(folder) as inspection:
        assert (
            inspection.problems
            == [problem for model in inspection.models() for problem in model.problems]
            == []
        )


@pytest.mark.parametrize("stays_broken", [False, True], ids=["passing", "lasting"])
@pytest.mark.parametrize("op", CHANGES)
def test_a_change_is_whole_or_absent_whichever_operation_fails(scene, tmp_path, op, stays_broken):
    folder, before, archive = scene
    model, fields = CHANGES[op]
    fields = {**fields, "once": ONCE, **({"data": archive} if op == "import" else {})}
    with Rig(copy_of(folder, tmp_path)) as rig:
        rig(op, model, **fields)
        after = everything(rig)

    refusals = 0
    for number in itertools.count(1):
        disk = FailingDisk()
        with Rig(copy_of(folder, tmp_path), disk) as rig:
            rig("describe", "m")
            disk.left, disk.stays_broken = number, stays_broken
            try:
                rig(op, model, **fields)
                allowed = [after]
            except StorageFailed:
                refusals += 1
                allowed = [before, after]
            rig.chores()
            disk.left = None
            if number % 2:
                rig.restart()
            else:
                rig.chores()
            assert everything(rig) in allowed, number

            rig(op, model, **fields)
            if op == "forget":
                assert files_holding(rig.folder, "private-user") == [], number
            rig.chores()
            assert everything(rig) == after, number
            assert len(rig.store.catalog.records) == len(after), number
        assert_sound(rig.folder)
        if not disk.failed:
            break
    assert refusals or not stays_broken


def test_a_start_that_fails_at_any_operation_can_be_tried_again(tmp_path):
    for number in itertools.count(1):
        disk = FailingDisk()
        disk.left = number
        try:
            with Rig(tmp_path / str(number), disk):
                disk.left = None
        except FolderRefused as refusal:
            assert "cannot use" in str(refusal)
        with Rig(tmp_path / str(number)) as rig:
            assert rig("create", "m", extractor="vector")["created"]
        if not disk.failed:
            break
    assert number > 30


class Unwritable(Disk):
    """While it is `broken`, the database can be read but not written."""

    def __init__(self):
        self.broken = False
        disk = self

        class Connection(sqlite3.Connection):
            def execute(self, statement, *values):
                if disk.broken and statement.startswith("INSERT"):
                    raise sqlite_error()
                return super().execute(statement, *values)

        self.connection_class = Connection


def test_lessons_behind_a_failed_commit_fail_too_and_predictions_go_on(tmp_path):
    with Rig(tmp_path / "data", Unwritable()) as rig:
        rig("create", "m", extractor="vector", learner="ledger")
        rig("learn_many", "m", xs=[[1], [2]], ys=["a", "b"])
        expected = rig("predict", "m", x=[1], id="before")
        rig.disk.broken = True
        refs = [rig.send("learn", model="m", x=[9], y="a", once=["c", number]) for number in range(1, 50)]
        assert {rig.reply(ref)["error"]["code"] for ref in refs} == {"storage"}
        assert rig("predict", "m", x=[1], id="during") == expected
        rig.chores()
        rig.disk.broken = False
        rig.chores()
        rig.chores()
        rig.restart()
        assert rig("learn", "m", x=[9], y="a", once=["c", 1])["seq"] == 3
        assert rig("feedback_many", "m", ids=["before", "during"], ys=["a", "b"])["missing"] == []


def test_forget_erases_a_held_sample_whose_release_the_disk_has_missed(tmp_path):
    with Rig(tmp_path / "data", Unwritable()) as rig:
        rig("create", "m", extractor="text")
        rig("append", "m", id="one", x="private words", once=["c", 1])
        rig.disk.broken = True
        with pytest.raises(StorageFailed):
            rig("create", "other", extractor="text")
        rig("append", "m", id="one", at=0)
        rig.disk.broken = False
        rig("forget", "m", ids=["one"])
        assert files_holding(rig.folder, "private") == []


def test_snapshots_that_cannot_be_committed_do_not_pile_up(tmp_path):
    with Rig(tmp_path / "data", Unwritable()) as rig:
        rig("create", "m", extractor="vector", learner="ledger")
        rig("learn", "m", x=[1], y="a")
        rig.disk.broken = True
        for _ in range(4):
            with pytest.raises(StorageFailed):
                rig("snapshot", "m")
        assert len(list(rig.folder.glob("snapshots/*/*"))) == 1


def test_a_lesson_is_refused_while_the_data_folder_is_not_in_its_place(rig, tmp_path):
    rig("create", "m", extractor="vector", learner="widrow_hoff")
    rig("learn", "m", x=[1], y="a")
    rig.folder.rename(tmp_path / "elsewhere")

    for op, fields in (("snapshot", {}), ("learn", {"x": [2], "y": "b"})):
        with pytest.raises(StorageFailed, match="deleted, moved or replaced"):
            rig(op, "m", **fields)
    assert not rig.folder.exists()

    shutil.copytree(tmp_path / "elsewhere", rig.folder)
    with pytest.raises(StorageFailed, match="deleted, moved or replaced"):
        rig("learn", "m", x=[2], y="b")

    shutil.rmtree(rig.folder)
    (tmp_path / "elsewhere").rename(rig.folder)
    assert rig("learn", "m", x=[2], y="b")["seq"] == 2
