"""What only a whole program can show: what it imports, and how it ends."""

import os
import subprocess
import sys

import pytest

from onlearn import errors
from onlearn.testing import Daemon


def run(program, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_the_blocking_client_imports_nothing_heavy(onlearn_daemon, client):
    program = """
import sys, onlearn
assert "zmq" not in sys.modules
onlearn.Client(sys.argv[1]).learn_stream("m", [([1.0, 2.0], "a")])
print(sorted({"numba", "numpy", "rich", "asyncio"} & set(sys.modules)))
"""
    assert run(program, onlearn_daemon.endpoint) == "[]"


def test_a_program_exits_with_unclosed_clients_and_unsent_requests(nowhere):
    program = """
import asyncio, sys, threading, onlearn
patient = onlearn.Client(sys.argv[1], wait=600)
threading.Thread(target=patient.drop, args=["m"], daemon=True).start()
asynchronous = onlearn.AsyncClient(sys.argv[1], wait=600)
async def main():
    task = asyncio.create_task(asynchronous.drop("m"))
    await asyncio.sleep(0)
asyncio.run(main())
hasty = onlearn.Client(sys.argv[1], wait=0.2)
try:
    hasty.drop("m")
except onlearn.errors.Unreachable as error:
    print(error.code)
"""
    assert run(program, nowhere) == "unreachable"


def test_a_private_daemon_ends_with_its_owner(tmp_path):
    program = """
import sys
from onlearn.testing import Daemon
daemon = Daemon(sys.argv[1]).start()
print(daemon.process.pid, daemon.endpoint)
"""
    pid, endpoint = run(program, str(tmp_path / "data")).split()
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)
    assert not os.access(endpoint.removeprefix("ipc://").removesuffix("socket"), os.F_OK)


def test_a_private_daemon_logs_each_run_apart_and_stops_cleanly(onlearn_daemon, client):
    assert onlearn_daemon.stop() == 0
    onlearn_daemon.start()
    ready = [entry["endpoints"] for entry in onlearn_daemon.logs() if entry["event"] == "ready"]
    assert ready == [[onlearn_daemon.endpoint]]


def test_a_private_daemon_that_cannot_start_raises_with_its_log(tmp_path):
    with pytest.raises(errors.Unreachable, match="--bogus"), Daemon(tmp_path, ["--bogus"]):
        pass
