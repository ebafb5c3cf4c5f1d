"""Watches and fails the daemon's real system calls. A kill cannot test a sync: the page cache survives it."""

import itertools
import re
import shutil
import subprocess
from contextlib import closing, contextmanager

import msgpack
import pytest
import zmq

from onlearn import Client
from onlearn.store.database import PAGE_BYTES
from tests.support.daemons import Bare
from tests.support.forking import forked_with_plugins
from tests.support.rig import files_holding

CALL = re.compile(r"(\d+) +(?:<\.\.\. (\w+) resumed>|(\w+)\()(.*)")


@contextmanager
def traced(daemon, output, *options):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    whole_pages = ["-s", str(2 * PAGE_BYTES)]
    command = ["strace", "-f", "-y", *whole_pages, "-o", output, *options, "-p", str(daemon.process.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as strace:
        try:
            if "attached" not in (line := strace.stderr.readline()):
                pytest.skip(f"strace may not attach here: {line}")
            yield
        finally:
            strace.terminate()


def calls(trace):
    """Each call's name and text, and the lines on which it began and ended."""
    open_calls, found = {}, []
    for number, line in enumerate(trace.read_text().splitlines()):
        if match := CALL.match(line):
            thread, resumed, name, text = match.groups()
            if resumed:
                open_calls.pop(thread, {})["end"] = number
            else:
                found.append({"name": name, "text": text, "begin": number, "end": number})
                if text.endswith("<unfinished ...>"):
                    open_calls[thread] = found[-1]
                    found[-1]["end"] = float("inf")
    return found


def first(found, name, *parts, after=None):
    begin = after["end"] if after else -1
    matching = (
        c for c in found if name in c["name"] and c["begin"] > begin and all(p in c["text"] for p in parts)
    )
    return next(matching)


@pytest.fixture
def daemon(tmp_path):
    with forked_with_plugins(tmp_path / "data", tmp_path / "site") as running:
        yield running


def test_no_ok_is_sent_before_its_change_is_synced(daemon, tmp_path):
    lesson = {"op": "learn", "model": "m", "x": [1], "y": "a"}
    changes = [("stored-name", {"op": "create", "model": "stored-name", "extractor": "vector"})]
    for number in range(1, 31):
        marker = f"stored-{number:02}"
        once = {**lesson, "id": marker, "once": ["sync", number]}
        # The second is a repeat by `once` and the third by id. They too must wait for the first's sync.
        changes += [(marker, once), (marker, once), (marker, {**lesson, "id": marker})]
    with Client(daemon.endpoint) as client, zmq.Context.instance().socket(zmq.DEALER) as socket:
        client.create("m", "vector", "ledger")
        socket.connect(daemon.endpoint)
        with traced(daemon, tmp_path / "trace", "-e", "trace=write,pwrite64,fsync,fdatasync,sendto"):
            for number, (_, request) in enumerate(changes):
                socket.send(msgpack.packb({**request, "ref": f"reply-{number:03}"}))
            assert all(msgpack.unpackb(socket.recv())["ok"] for _ in changes)
            client.request("snapshot", model="m", ref="reply-snapshot")
            client.ping()

    found = calls(tmp_path / "trace")
    for number, (marker, _) in enumerate(changes):
        synced = first(found, "sync", "journal.db-wal", after=first(found, "write", "journal.db-wal", marker))
        assert synced["end"] < first(found, "sendto", f"reply-{number:03}")["begin"]

    written = first(found, "write", ".snapshot>")
    folder_synced = first(
        found, "sync", "/snapshots/1>", after=first(found, "sync", ".snapshot>", after=written)
    )
    named = first(found, "write", "journal.db-wal", ".snapshot")
    assert folder_synced["end"] < named["begin"]
    assert (
        first(found, "sync", "journal.db-wal", after=named)["end"]
        < first(found, "sendto", "reply-snapshot")["begin"]
    )


@pytest.mark.parametrize("call", ["pwrite64", "fdatasync", "fsync", "ftruncate", "unlink"])
def test_each_failing_system_call_leaves_a_change_whole_or_absent(daemon, tmp_path, call):
    """This reaches the calls inside SQLite, which a failing `Disk` cannot."""
    trace, numbers = tmp_path / "trace", itertools.count(1)
    with Client(daemon.endpoint) as client, closing(Bare(daemon.endpoint)) as bare:
        client.create("m", "vector", "ledger")
        client.learn("m", [1], "a")
        for nth in itertools.count(1):
            client.learn("m", [1], "b", user="secret-user")
            client.snapshot("m")
            seq = client.describe("m")["seq"]
            changes = [
                {"op": "learn", "model": "m", "x": [1], "y": "a", "once": ["eio", next(numbers)]},
                {"op": "forget", "model": "m", "user": "secret-user", "once": ["eio", next(numbers)]},
            ]
            with traced(daemon, trace, f"-etrace={call},fsync", f"-einject={call}:error=EIO:when={nth}"):
                for change in changes:
                    assert bare.outcome(**change) in ("ok", "storage")
                    assert client.predict("m", [1])["scores"]
            for change in changes:
                client.request(**change)
            described = client.describe("m")
            assert (described["seq"], described["labels"]) == (seq + 2, [["a", nth + 1]])
            assert files_holding(daemon.folder, "secret-user") == []
            if "INJECTED" not in trace.read_text():
                break
        daemon.kill()
        daemon.start()
        assert client.describe("m")["labels"] == described["labels"]
    if (call, nth) == ("fdatasync", 1) and re.search(r" fsync\(.*journal\.db-wal", trace.read_text()):
        pytest.skip("this build of SQLite syncs with fsync alone")
    assert nth > 1
