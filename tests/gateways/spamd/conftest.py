import json
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from onlearn import Client
from tests.support.daemons import eventually
from tests.support.mail import teach


class Spamd:
    """A real `onlearn spamd` process."""

    def __init__(self, endpoint, log, *arguments):
        self.log = log
        command = [
            "spamd",
            "--connect",
            endpoint,
            *([] if "--verdicts-on" in arguments else ["--listen", "127.0.0.1:0"]),
            *arguments,
        ]
        with log.open("wb") as file:
            self.process = subprocess.Popen([sys.executable, "-m", "onlearn", *command], stderr=file)

    def __enter__(self):
        eventually(lambda: self.process.poll() is not None or self.events("ready"))
        assert self.process.poll() is None, self.log.read_text()
        self.port = int(self.events("ready")[0]["listen"][0].rpartition(":")[2])
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def events(self, name):
        entries = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [entry for entry in entries if entry["event"] == name]

    def spamc(self, raw, *arguments, via=None):
        """With `-x`, so that a failure cannot pass for a message that came back unchanged."""
        if not shutil.which("spamc"):
            pytest.skip("needs Debian's spamc")
        where = via or ["-d", "127.0.0.1", "-p", str(self.port)]
        command = ["spamc", "-F", "/dev/null", *where, "-x", "-s", "100000000", *arguments]
        return subprocess.run(command, input=raw, capture_output=True)

    def connect(self, data=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        connection.sendall(data)
        return connection

    def ask(self, data):
        with self.connect(data) as connection:
            connection.shutdown(socket.SHUT_WR)
            return connection.makefile("rb").read()


@pytest.fixture(scope="module")
def running(onlearn_daemon, tmp_path_factory):
    with Spamd(onlearn_daemon.endpoint, tmp_path_factory.mktemp("spamd") / "log") as spamd:
        yield spamd


@pytest.fixture
def untrained(running, onlearn_client):
    """A gateway whose model has just been dropped."""
    return running


@pytest.fixture
def spamd(untrained, onlearn_client: Client):
    onlearn_client.create("mail", "mail")
    teach(onlearn_client, "mail")
    return untrained


@pytest.fixture
def start(onlearn_daemon, onlearn_client, tmp_path):
    """Starts a gateway with other arguments."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(
            Spamd(onlearn_daemon.endpoint, tmp_path / "log", *arguments)
        )
