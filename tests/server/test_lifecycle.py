import json
import os
import signal
import stat
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from onlearn import Client
from onlearn._refusal import Refused
from onlearn.server.transport.bind import checked_endpoint
from onlearn.testing import Daemon
from tests.support.daemons import Bare

ONLEARN = [sys.executable, "-m", "onlearn"]


def refusal(*arguments):
    result = subprocess.run(
        [*ONLEARN, "serve", *map(str, arguments)], capture_output=True, text=True, timeout=120
    )
    (entry,) = map(json.loads, result.stderr.splitlines())
    assert (result.returncode, entry["event"], entry["level"]) == (1, "start_refused", "error")
    return entry["cause"]


@contextmanager
def serving(*arguments, **options):
    with subprocess.Popen([*ONLEARN, "serve", *arguments], stderr=subprocess.PIPE, **options) as daemon:
        try:
            ready = json.loads(daemon.stderr.readline())
            assert ready["event"] == "ready" and ready["timestamp"]
            yield ready
        finally:
            daemon.terminate()
    assert daemon.returncode == 0


@pytest.mark.parametrize("home", ["home", "long" * 30])
def test_with_no_flags_it_is_private_and_clients_find_it(tmp_path, home):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "ONLEARN_"))}
    env["HOME"] = str(tmp_path / home)
    with serving(env=env, umask=0) as ready:
        subprocess.run([*ONLEARN, "create", "m", "--extractor", "vector"], env=env, check=True)
        (endpoint,) = ready["endpoints"]
        state = tmp_path / home / ".local/state/onlearn"
        for path in [endpoint.removeprefix("ipc://"), state, *state.rglob("*")]:
            assert stat.S_IMODE(os.stat(path).st_mode) & 0o077 == 0, path  # noqa: PTH116


def test_it_listens_on_several_endpoints_and_reports_the_port(tmp_path):
    with serving(
        "--data", tmp_path, "--listen", "tcp://127.0.0.1:*", "--listen", "tcp://localhost:0"
    ) as ready:
        assert len(set(ready["endpoints"])) == 2
        for endpoint in ready["endpoints"]:
            with Client(endpoint) as client:
                assert client.ping()["protocol"] == 1


@pytest.mark.parametrize(
    "endpoint",
    [
        "tcp://*:5555",
        "tcp://0.0.0.0:5555",
        "tcp://[::]:1",
        "tcp://eth0:1",
        "ipc://@abstract",
        "ipc:///" + "x" * 200,
        "5555",
    ],
)
def test_an_endpoint_that_others_could_reach_is_refused(endpoint):
    with pytest.raises(Refused, match="ipc:///"):
        checked_endpoint(endpoint)


def test_a_second_daemon_takes_neither_the_folder_nor_the_socket_nor_a_file(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with Daemon(tmp_path / "data") as daemon, Client(daemon.endpoint) as client:
        assert "already in use" in refusal("--data", daemon.folder, "--listen", daemon.endpoint)
        assert "another daemon" in refusal("--data", tmp_path / "other", "--listen", daemon.endpoint)
        assert client.ping()["protocol"] == 1
    result = subprocess.run(
        [*ONLEARN, "serve", "--data", "other", "--listen", "ipc://notes"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "not a socket" in result.stderr and (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_answers_what_was_accepted_snapshots_and_exits_cleanly(tmp_path, number):
    with Daemon(tmp_path / "data") as daemon, closing(Bare(daemon.endpoint)) as bare:
        assert bare.outcome(op="create", model="m", extractor="vector") == "ok"
        bare.send(op="predict", model="m", x=[1], id="waiting")
        for x in range(300):
            bare.send(op="learn", model="m", x=[x], y=x % 2)
        bare.send(op="ping", ref="all before me were accepted")
        replies = [bare.receive()]
        while "ref" not in replies[-1]:
            replies.append(bare.receive())
        daemon.process.send_signal(number)
        replies += [bare.receive() for _ in range(302 - len(replies))]
        assert all(reply["ok"] for reply in replies)
        assert daemon.process.wait(120) == 0
        assert list(daemon.folder.glob("snapshots/*/300-*"))
        assert all(
            {"event", "level", "timestamp"} <= json.loads(line).keys()
            for line in daemon.log_text().splitlines()
        )
        daemon.start()
        with Client(daemon.endpoint) as client:
            assert client.feedback("m", "waiting", 0)["seq"] == 301
