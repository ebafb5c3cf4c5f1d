"""Damage anywhere in the folder is repaired, refused or reported. It never changes an answer silently."""

import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from unittest.mock import Mock

import pytest

from onlearn.protocol.errors import OnlearnError, StorageFailed, TooLarge, Unavailable
from onlearn.store.database import PAGE_BYTES
from onlearn.store.errors import FolderRefused
from onlearn.store.inspection import Inspection
from tests.support.plugins import Ledger
from tests.support.rig import Rig, files_holding
from tests.support.scene import everything, set_scene, views


@pytest.fixture(autouse=True)
def small_reserve(monkeypatch):
    monkeypatch.setattr("onlearn.store.reserve._RESERVE_BYTES", 4096)


@pytest.fixture(params=["stopped", "crashed"])
def scene(request, tmp_path):
    with Rig(tmp_path / "scene") as rig:
        set_scene(rig)
        rig.stop() if request.param == "stopped" else rig.crash()
    with Rig(shutil.copytree(rig.folder, tmp_path / "sound")) as sound:
        return rig.folder, answers(sound)


def answers(rig):
    found = {name: list(views(rig, name)) for name in ("m", "follower", "other")}
    for op, fields in [
        ("learn", {"x": [1], "y": "a", "once": ["scene", 3]}),
        ("learn", {"x": [10], "y": "b", "id": "id10"}),
        ("feedback", {"id": "waiting", "y": "a"}),
        ("rollback", {"to": 5}),
        ("predict", {"x": [1]}),
    ]:
        try:
            found["m"].append(rig(op, "m", **fields))
        except OnlearnError as error:
            found["m"].append(error)
            # After a change that failed, the answers rightly differ.
            break
    return found


def outcome(scene, tmp_path, logs, damage):
    source, expected = scene
    shutil.rmtree(tmp_path / "data", ignore_errors=True)
    folder = shutil.copytree(source, tmp_path / "data")
    damage(folder)
    logs.clear()
    with_problems = check(shutil.copytree(folder, tmp_path / "checked"))
    try:
        rig = Rig(folder)
    except FolderRefused as refusal:
        assert with_problems and ("onlearn check" in str(refusal) or "newer" in str(refusal))
        return "refused"
    with rig:
        found = answers(rig)
    errors = [answer for name in found for answer in found[name] if isinstance(answer, OnlearnError)]
    for answer in found["m"]:
        if isinstance(answer, dict) and "undone" in answer:
            # A follower that is out of service misses the rollback, and the reply must say so.
            out_of_service = rig.engine.cache.problems.get(rig.store.catalog.names["follower"])
            assert answer.pop("detached", []) == (["follower"] if out_of_service else [])
    for name in found:
        for answer, sound in zip(found[name], expected[name], strict=False):
            assert answer == sound or isinstance(answer, Unavailable | StorageFailed)
    if errors:
        assert any(entry["log_level"] == "error" for entry in logs)
        assert with_problems or not any(isinstance(error, Unavailable) for error in errors)
    return "reported" if errors else "unharmed"


def check(folder):
    try:
        with Inspection(folder) as inspection:
            return bool(inspection.problems or [model for model in inspection.models() if model.problems])
    except FolderRefused:
        return True
    finally:
        shutil.rmtree(folder)


def files_of(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def test_a_flipped_byte(scene, tmp_path, logs):
    chance, outcomes = random.Random(0), Counter()
    for file in files_of(scene[0]):
        data = (scene[0] / file).read_bytes()
        # Most of a database is empty space, where a flip proves little.
        used = [at for at, byte in enumerate(data) if byte] or [0]
        count = {"journal.db": 150, "journal.db-wal": 40}.get(file.name, 3)
        for at in chance.sample(used, min(count, len(used))):
            flipped = (
                data[:at]
                + bytes([data[at] ^ chance.choice([0xFF, 1 << chance.randrange(8)])])
                + data[at + 1 :]
            )
            outcomes[
                outcome(scene, tmp_path, logs, lambda folder, f=file, d=flipped: (folder / f).write_bytes(d))
            ] += 1
    assert outcomes.keys() == {"refused", "reported", "unharmed"}


def test_a_truncated_or_missing_file(scene, tmp_path, logs):
    outcomes = Counter()
    for file in files_of(scene[0]):
        data = (scene[0] / file).read_bytes()
        for size in {0, len(data) // 2, max(len(data) - 4096, 0), len(data) - 1}:
            cut = data[:size]
            outcomes[
                outcome(scene, tmp_path, logs, lambda folder, f=file, d=cut: (folder / f).write_bytes(d))
            ] += 1
        outcomes[outcome(scene, tmp_path, logs, lambda folder, f=file: (folder / f).unlink())] += 1
    assert outcomes.keys() == {"refused", "reported", "unharmed"}


def delete_row(folder, table, place):
    with closing(sqlite3.connect(folder / "journal.db", isolation_level=None)) as database:
        rows = database.execute(f"SELECT value FROM {table}").fetchall()
        if place < len(rows):
            database.execute(f"DELETE FROM {table} WHERE value = ?", rows[place])
        return place < len(rows)


@pytest.mark.parametrize("table", ["totals", "models", "receipts", "journal", "held", "shelf_1", "shelf_2"])
def test_a_missing_row(scene, tmp_path, logs, table):
    deleted = [True]
    while deleted[-1]:
        found = outcome(
            scene, tmp_path, logs, lambda folder: deleted.append(delete_row(folder, table, len(deleted) - 1))
        )
        assert (found != "unharmed") == deleted[-1]
    assert len(deleted) > 2


def test_a_damaged_snapshot_falls_back_to_the_one_before(rig, logs):
    set_scene(rig)
    rig("snapshot", "m")
    expected = everything(rig)
    rig.stop()
    next((rig.folder / "snapshots").glob("1/13-*")).write_bytes(b"")
    rig.start()
    assert everything(rig) == expected
    assert [entry["seq"] for entry in logs if entry["event"] == "snapshot_damaged"] == [13]


def test_a_damaged_model_is_left_untouched_while_the_others_serve_and_can_be_rescued(rig):
    for name in ("m", "twin"):
        rig("create", name, extractor="vector", learner="ledger")
        for number in range(10 if name == "m" else 6):
            rig("learn", name, x=[number], y="ab"[number % 2], id=f"{name} number {number}")
            if number == 2:
                rig("snapshot", name)
    rig("predict", "m", x=[3], id="waiting")
    rig.chores()
    rig.stop(snapshots=False)
    database = rig.folder / "journal.db"
    database.write_bytes(database.read_bytes().replace(b"m number 6", b"m number 0"))
    rig.start()
    with pytest.raises(Unavailable, match="rescue"):
        rig("learn", "m", x=[1], y="a")
    rig.chores()
    assert [entry["status"] for entry in rig("models")["models"]] == ["unavailable", "ready"]

    report = rig("rescue", "m", dry_run=True)
    assert (report["last_good"], report["lost"], report["held"], report["rescued"]) == (6, 4, 1, False)
    assert rig("rescue", "m")["rescued"]
    rig.chores()
    rig.restart()
    assert rig("predict", "m", x=[1]) == rig("predict", "twin", x=[1])
    assert rig("models")["models"][0] | {"serial": 0} == {
        "model": "m",
        "status": "ready",
        "learned": 6,
        "seq": 10,
        "serial": 0,
    }
    assert rig("feedback", "m", id="waiting", y="a")["seq"] == 11
    assert rig("rescue", "m")["problems"] == []


def test_a_folder_of_a_newer_format_is_refused_untouched(rig):
    rig.stop()
    (rig.folder / "format").write_text("onlearn data folder, format 3\n")
    before = {file: (rig.folder / file).read_bytes() for file in files_of(rig.folder)}
    with pytest.raises(FolderRefused, match=r"format 3.*upgrade"):
        rig.start()
    assert {file: (rig.folder / file).read_bytes() for file in files_of(rig.folder)} == before


def test_damage_on_a_shared_shelf_is_not_blamed_on_the_model_that_forgets(rig, logs):
    for name in ("m", "other"):
        rig("create", name, extractor="vector", learner="ledger")
    rig("learn", "m", x=[1], y="a", id="one")
    for id in ("stays", "goes"):
        rig("predict", "other", x=[1], id=id)
    rig.chores()
    rig("discard", "other", id="goes")
    rig.stop()
    with closing(sqlite3.connect(rig.folder / "journal.db")) as database:
        (page,) = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'shelf_2'").fetchone()
    with (rig.folder / "journal.db").open("r+b") as file:
        file.seek((page - 1) * PAGE_BYTES)
        file.write(b"\xff")
    rig.start()
    reply = rig("forget", "m", ids=["one"])
    assert (reply["forgotten"], reply["complete"]) == (1, False)
    assert rig("learn", "m", x=[1], y="b")["seq"] == 3
    assert "folder_damaged" in [entry["event"] for entry in logs]


def test_a_forget_straight_after_a_rescue_finds_no_second_copy(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("learn", "m", x=[1], y="a", user="private-user")
    rig("snapshot", "m")
    next(rig.folder.glob("snapshots/*/*")).unlink()
    assert rig("rescue", "m")["rescued"]
    rig("forget", "m", user="private-user")
    assert files_holding(rig.folder, "private-user") == []


def test_rescue_puts_a_sound_model_back_after_a_passing_fault(rig, monkeypatch):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("learn", "m", x=[1], y="a")
    rig.restart(crash=False)
    with monkeypatch.context() as patched:
        patched.setattr(Ledger, "restore", Mock(side_effect=MemoryError))
        with pytest.raises(TooLarge, match="out of memory"):
            rig("predict", "m", x=[1])
        assert rig("models")["models"][0]["status"] != "unavailable"
        patched.setattr(Ledger, "restore", Mock(side_effect=RecursionError))
        with pytest.raises(Unavailable, match="RecursionError"):
            rig("predict", "m", x=[1])
    rig("rescue", "m")
    assert rig("predict", "m", x=[1])["label"] == "a"


@pytest.mark.parametrize("name", ["reserve", "format"])
def test_a_strangers_file_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FolderRefused, match="empty folder"):
        Rig(tmp_path)
    assert (tmp_path / name).read_text() == "mine"
