import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from onlearn.cli.main import main


class Shell:
    def __call__(self, *arguments, status=0):
        """Runs a command in this process, which is quicker when standard input plays no part."""
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments):
        return [json.loads(line) for line in self(*arguments, "--json").stdout.splitlines()]

    def start(self, *arguments, **streams):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([sys.executable, "-m", "onlearn", *arguments], **{**pipes, **streams})


@pytest.fixture
def client(onlearn_client):
    return onlearn_client


@pytest.fixture
def onlearn(onlearn_daemon, client, monkeypatch, tmp_path):
    """Runs commands in an empty folder, against a daemon with no models."""
    monkeypatch.setenv("ONLEARN_ENDPOINT", onlearn_daemon.endpoint)
    monkeypatch.chdir(tmp_path)
    return Shell()


@pytest.fixture
def taught(client):
    """A model "m" with four lessons, whose labels are integers."""
    client.create("m", "vector", "widrow_hoff")
    client.learn_many("m", [[1, 0], [0, 1], [1, 0], [0, 1]], [1, 2, 1, 2], ids=list("abcd"))
