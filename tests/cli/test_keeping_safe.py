"""`backup`, `restore`, `check`, `rescue` and `salvage`, as an operator runs them."""

import json
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from onlearn import Client
from tests.support.daemons import Bare, asker, eventually
from tests.support.forking import ForkedDaemon, forked_with_plugins
from tests.support.scene import everything, set_scene


def run(*arguments, status=0, answer=""):
    command = [sys.executable, "-m", "onlearn", *map(str, arguments)]
    result = subprocess.run(command, input=answer, capture_output=True, text=True)
    assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
    return result


@pytest.fixture
def served(tmp_path):
    with (
        forked_with_plugins(tmp_path / "data", tmp_path / "site") as daemon,
        Client(daemon.endpoint) as client,
    ):
        set_scene(asker(client))
        yield daemon, client


def test_a_backup_restores_models_followers_and_once_records(served, tmp_path):
    daemon, client = served
    client.rename("other", "../naïve/..")
    expected = everything(asker(client))
    run("backup", tmp_path / "backup", "--connect", daemon.endpoint)
    client.drop("m")
    assert "not empty" in run("restore", tmp_path / "backup", "--data", daemon.folder, status=1).stderr
    daemon.stop()

    daemon.folder = tmp_path / "restored"
    run("restore", tmp_path / "backup", "--data", daemon.folder)
    run("check", "--data", daemon.folder)
    daemon.start()
    assert everything(asker(client)) == expected
    assert client.request("learn", model="m", x=[1], y="a", once=["scene", 1]) == {"duplicate": True}
    client.learn("m", [1], "new")
    eventually(lambda: ["new", 1] in client.describe("follower")["labels"])


def test_a_backup_restores_a_batch_that_only_raised_limits_let_in(tmp_path):
    (tmp_path / "settings.toml").write_text(
        "[limits]\nrequest_values = 9_000_000\nstored_values = 20_000_000"
    )
    with (
        ForkedDaemon(tmp_path / "data", ["--config", str(tmp_path / "settings.toml")]) as daemon,
        closing(Bare(daemon.endpoint)) as bare,
    ):
        bare.outcome(
            op="create", model="m", extractor={"name": "vector", "resample": 2}, learner="perceptron"
        )
        assert bare.outcome(op="learn_many", model="m", xs=[[0] * 900_000] * 9, ys=["a"] * 9) == "ok"
        run("backup", tmp_path / "backup", "--connect", daemon.endpoint)
    assert "Restored 1 model" in run("restore", tmp_path / "backup", "--data", tmp_path / "restored").stdout


def test_a_backup_under_load_has_all_that_was_acknowledged_before_it(served, tmp_path):
    daemon, client = served
    done = threading.Event()

    def load():
        with closing(Bare(daemon.endpoint)) as bare:
            while not done.is_set():
                bare.outcome(op="learn", model="m", x=[1], y="a")

    teacher = threading.Thread(target=load)
    teacher.start()
    try:
        acknowledged = client.learn("m", [1], "b")["seq"]
        run("backup", tmp_path / "backup", "--connect", daemon.endpoint)
    finally:
        done.set()
        teacher.join()
    daemon.stop()
    daemon.folder = tmp_path / "restored"
    run("restore", tmp_path / "backup", "--data", daemon.folder)
    daemon.start()
    assert client.describe("m")["seq"] >= acknowledged
    # The follower may have been behind when the backup was taken, and catches up in the background.
    eventually(lambda: client.describe("follower")["seq"] == client.describe("m")["seq"])
    assert client.describe("m")["learned"] - client.describe("follower")["learned"] == 4


def test_a_damaged_backup_restores_nothing(served, tmp_path):
    daemon, _ = served
    run("backup", tmp_path / "backup", "--connect", daemon.endpoint)
    data = (tmp_path / "backup").read_bytes()
    for damaged in (data[:-30], data.replace(b"id11", b"id12"), b"something else"):
        (tmp_path / "backup").write_bytes(damaged)
        assert "damaged" in run("restore", tmp_path / "backup", "--data", tmp_path / "new", status=1).stderr
        assert not list(tmp_path.glob("new/*"))


def test_check_names_the_damage_and_rescue_asks_and_mends_it(served, tmp_path):
    daemon, client = served
    assert "in use" in run("check", "--data", daemon.folder, status=1).stderr
    client.learn("other", [2], "z", id="to be damaged")
    daemon.stop()
    for snapshot in daemon.folder.glob("snapshots/2/*"):
        snapshot.unlink()
    database = daemon.folder / "journal.db"
    database.write_bytes(database.read_bytes().replace(b"to be damaged", b"is now broken"))

    lines = run("check", "--data", daemon.folder, "--json", status=1).stdout.splitlines()
    damaged = [report for report in map(json.loads, lines) if report["problems"]]
    assert [(report["model"], report["last_good"], report["lost"]) for report in damaged] == [("other", 1, 1)]

    daemon.start()
    connect = ("--connect", daemon.endpoint)
    assert "lacks 1 model" in run("backup", tmp_path / "backup", *connect, status=1).stderr
    assert "1 later change" in run("rescue", "other", *connect, answer="n\n", status=1).stderr
    run("rescue", "other", *connect, answer="y\n")
    assert client.describe("other")["labels"] == [["z", 1]]


def test_salvage_saves_a_folder_that_the_daemon_refuses(served, tmp_path):
    daemon, client = served
    expected = everything(asker(client))
    client.learn("other", [2], "lost with the end of the log")
    daemon.kill()
    log = daemon.folder / "journal.db-wal"
    log.write_bytes(log.read_bytes().replace(b"lost with the end", b"LOST WITH THE END"))
    with pytest.raises(Exception, match=r"1 commits are missing.*onlearn salvage"):
        daemon.start()
    assert "onlearn salvage" in run("check", "--data", daemon.folder, status=1).stderr

    run("salvage", tmp_path / "saved", "--data", daemon.folder)
    daemon.folder = tmp_path / "saved"
    daemon.start()
    assert everything(asker(client)) == expected


def test_check_refuses_what_is_no_data_folder(tmp_path):
    assert "not an onlearn data folder" in run("check", "--data", tmp_path / "typo", status=1).stderr
    assert not (tmp_path / "typo").exists()
