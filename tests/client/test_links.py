"""Slow links, names that have only an IPv6 address, and a daemon that is busy with a long job."""

import asyncio
import io
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from onlearn import AsyncClient, Client
from onlearn.testing import Daemon
from tests.support.daemons import daemon_with_plugins, events
from tests.support.plugins import STALL


@contextmanager
def slow_link(endpoint, bytes_per_second):
    def carry(source, target):
        with suppress(OSError):
            while data := source.recv(16_384):
                target.sendall(data)
                time.sleep(len(data) / bytes_per_second)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                ends.extend([listener.accept()[0], socket.socket(socket.AF_UNIX)])
                ends[-1].connect(endpoint.removeprefix("ipc://"))
                for pair in (ends[-2:], ends[:-3:-1]):
                    threading.Thread(target=carry, args=pair, daemon=True).start()

    ends = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)
    for end in ends:
        end.close()


@pytest.mark.parametrize("direction", ["export", "import"])
def test_a_piece_may_take_longer_than_a_heartbeat_may(onlearn_daemon, client, direction):
    client.create("big", "vector", "centroid")
    client.learn_many("big", np.random.default_rng(0).normal(size=(2500, 40)), [0, 1] * 1250)
    file = io.BytesIO()
    client.export_model("big", file)
    file.seek(0)
    with slow_link(onlearn_daemon.endpoint, 200_000) as endpoint, Client(endpoint, wait=2, timeout=45) as far:
        if direction == "export":
            assert far.export_model("big", io.BytesIO())["size"] > 800_000
        else:
            far.import_model("copy", file)
            assert client.describe("copy")["learned"] == 2500


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("unshare"), reason="needs root and unshare")
@pytest.mark.parametrize(
    ("listen", "addresses"),
    [("[::1]", ["::1"]), ("[::1]", ["::1", "127.0.0.1"]), ("127.0.0.1", ["::1", "127.0.0.1"])],
)
def test_a_name_connects_by_whichever_family_the_daemon_has(tmp_path, listen, addresses):
    (tmp_path / "hosts").write_text("".join(f"{address} daemon.test\n" for address in addresses))
    with Daemon(tmp_path / "data", ["--listen", f"tcp://{listen}:*"]) as daemon:
        port = events(daemon, "ready")[0]["endpoints"][1].rpartition(":")[2]
        ping = [sys.executable, "-m", "onlearn", "ping", "--connect", f"tcp://daemon.test:{port}"]
        # Names come from this file alone, so that no resolver is asked.
        (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
        script = 'for f in hosts nsswitch.conf; do mount --bind $f /etc/$f; done && exec "$@"'
        command = ["unshare", "--mount", "sh", "-ec", script, "sh", *ping]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def test_an_async_clients_prediction_does_not_wait_out_a_forget_behind_its_own_lesson(tmp_path):
    async def run(endpoint):
        async with AsyncClient(endpoint) as client, AsyncClient(endpoint) as operator:
            await client.create("m", "vector", "ledger")
            await client.learn("m", [1], "a", user="ann"), await client.learn("m", [STALL], "a")
            (tmp_path / "go").unlink()
            forget = asyncio.ensure_future(operator.forget("m", user="ann"))
            while not (tmp_path / "stalled").exists():
                await asyncio.sleep(0.005)
            lesson = asyncio.ensure_future(client.learn("m", [5000], "b", id="1"))
            same_id = asyncio.ensure_future(client.predict("m", [5000], id="1"))
            try:
                assert (await asyncio.wait_for(client.predict("m", [1], id="2"), 20))["label"] == "a"
                assert not (forget.done() or lesson.done() or same_id.done())
            finally:
                (tmp_path / "go").touch()
            assert (await asyncio.gather(forget, lesson, same_id))[2]["label"] == "b"

    (tmp_path / "go").touch()
    daemon = daemon_with_plugins(tmp_path / "data", tmp_path / "site")
    daemon.env["TEST_SIGNALS"] = str(tmp_path)
    with daemon:
        asyncio.run(run(daemon.endpoint))
