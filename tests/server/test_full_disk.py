"""A real file system that really fills up."""

import itertools
import subprocess
from contextlib import closing, suppress

import numpy as np
import pytest

from onlearn import Client
from tests.support.daemons import Bare, events, eventually
from tests.support.forking import ForkedDaemon


@pytest.fixture
def small_disk(tmp_path, mebibytes):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={mebibytes}m", "tmpfs", disk], capture_output=True, text=True
    )
    if mount.returncode:
        pytest.skip(f"a small file system cannot be mounted here: {mount.stderr}")
    yield disk
    subprocess.run(["umount", disk], check=True)


def fill(path):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def lessons(rows):
    rng = np.random.default_rng(0)
    for number in itertools.count(1):
        xs = rng.random((rows, 100))
        yield {
            "op": "learn_many",
            "model": "m",
            "xs": xs,
            "ys": (xs[:, 0] > 0.5) * 1,
            "once": ["full", number],
        }


def until_full(bare, requests):
    """How many were acknowledged, and the first that was not."""
    for count, request in enumerate(requests):
        if (outcome := bare.outcome(**request)) != "ok":
            assert outcome == "storage"
            return count, request
    raise AssertionError


@pytest.mark.parametrize(("mebibytes", "rows"), [(4, 20), (24, 20), (24, 2000)])
@pytest.mark.parametrize("restart", [False, True])
def test_drop_frees_a_disk_that_the_daemon_filled(small_disk, mebibytes, rows, restart):
    with ForkedDaemon(small_disk / "data") as daemon, Client(daemon.endpoint) as client:
        for name in ("m", "hog"):
            # Kept lessons would make one snapshot half as large as the smallest disk.
            client.create(name, "vector", {"name": "widrow_hoff", "rehearse": False})
        client.learn_many("hog", np.ones((300 * mebibytes, 100)), np.zeros(300 * mebibytes, int))
        with closing(Bare(daemon.endpoint)) as bare:
            acknowledged, refused = until_full(bare, lessons(rows))
        fill(small_disk / "filler")
        assert client.predict("m", [0.9] + [0.5] * 99, id="while full")["label"] == 1
        if restart:
            daemon.kill()
            daemon.start()
        assert client.describe("m")["learned"] == acknowledged * rows

        client.drop("hog")
        with closing(Bare(daemon.endpoint)) as bare:
            eventually(lambda: bare.outcome(**refused) == "ok")
        daemon.kill()
        daemon.start()
        assert client.describe("m")["learned"] == (acknowledged + 1) * rows


@pytest.mark.parametrize("mebibytes", [8])
def test_learning_resumes_by_itself_when_another_program_makes_room(small_disk):
    with (
        ForkedDaemon(small_disk / "data") as daemon,
        Client(daemon.endpoint) as client,
        closing(Bare(daemon.endpoint)) as bare,
    ):
        client.create("m", "vector", "widrow_hoff")
        # It has done no work, so no chore saves it first, as one may `m` on a busy machine.
        client.create("unsaved", "vector", "widrow_hoff")
        client.configure("unsaved", paused=True)
        requests = lessons(20)
        assert bare.outcome(**next(requests)) == "ok"
        fill(small_disk / "filler")
        acknowledged, refused = until_full(bare, requests)
        assert client.predict("m", [0.5] * 100)["scores"]
        assert (
            bare.outcome(op="fork", model="m", to="copy")
            == bare.outcome(op="snapshot", model="unsaved")
            == "storage"
        )
        (small_disk / "filler").unlink()
        assert bare.outcome(**refused) == "ok"
        assert events(daemon, "storage_failed") and events(daemon, "storage_recovered")
        assert daemon.stop() == 0
        daemon.start()
        assert [(entry["model"], entry["learned"]) for entry in client.models()["models"]] == [
            ("m", (acknowledged + 2) * 20),
            ("unsaved", 0),
        ]
