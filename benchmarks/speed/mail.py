"""Real mail through the gateway, with a connection for each message, as a mail server sends it."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from benchmarks.datasets import Pairs, messages
from benchmarks.spam_filters import Bogofilter
from benchmarks.speed.rows import Row, compared
from onlearn import Client

TAUGHT, JUDGED = 2500, 1000


def spamd(client: Client, data: Path) -> Iterator[Row]:
    """Both filters learn the same messages, and judge the same others. The sender's CPU does not count."""
    pairs = messages(data, "spamassassin", "index-shuffled")
    taught, judged = pairs[:TAUGHT], pairs[TAUGHT : TAUGHT + JUDGED]
    with tempfile.TemporaryDirectory() as scratch, _gateway(client, Path(scratch) / "log") as (gateway, port):
        client.learn_stream("mail", taught)
        (peer := Bogofilter(Path(scratch))).learn_all(taught)
        processes = gateway, _process_at(client.endpoint)

        def ours(verb: bytes, at_once: int) -> float:
            before = sum(map(_cpu_seconds, processes))
            for start in range(0, JUDGED, at_once):
                _ask(port, verb, judged[start : start + at_once])
            return (sum(map(_cpu_seconds, processes)) - before) / JUDGED * 1e6

        def theirs() -> float:
            return peer.judging_seconds(judged) / JUDGED * 1e6

        what = "CPU for a message through spamd, beside bogofilter -b"
        yield compared(what, partial(ours, b"CHECK", 1), theirs, "µs", at_most=1.0)
        yield compared("the same, given back with its verdict", partial(ours, b"PROCESS", 1), theirs, "µs")
        yield compared("the same, with 20 connections at once", partial(ours, b"PROCESS", 20), theirs, "µs")


@contextmanager
def _gateway(client: Client, log: Path) -> Iterator[tuple[int, int]]:
    """Its process and its port, once it has made the model."""
    command = ["spamd", "--connect", client.endpoint, "--verdicts-on", "127.0.0.1:0"]
    with (
        log.open("wb") as file,
        subprocess.Popen([sys.executable, "-m", "onlearn", *command], stderr=file) as process,
    ):
        try:
            while not log.read_text().endswith("\n") and process.poll() is None:
                time.sleep(0.05)
            (address,) = json.loads(log.read_text())["listen"]
            yield process.pid, int(address.rpartition(":")[2])
        finally:
            process.kill()


def _ask(port: int, verb: bytes, pairs: Pairs) -> None:
    with ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in pairs]
        for connection, (message, _) in zip(connections, pairs, strict=True):
            head = b"%s SPAMC/1.5\r\nUser: ana\r\nContent-length: %d\r\n\r\n" % (verb, len(message))
            connection.sendall(head + message)
            connection.shutdown(socket.SHUT_WR)
        for connection in connections:
            reply = stack.enter_context(connection.makefile("rb")).read()
            assert reply.startswith(b"SPAMD/1.1 0 EX_OK"), reply


def _process_at(endpoint: str) -> int:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.connect(endpoint.removeprefix("ipc://"))
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)


def _cpu_seconds(process: int) -> float:
    """Of all its threads, in user and kernel mode."""
    return time.clock_gettime(~process << 3 | 2)
