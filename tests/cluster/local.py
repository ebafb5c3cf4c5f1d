"""A real cluster on loopback, in which the test plays Ray's part: it starts the keepers."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner

from onlearn import Client
from onlearn.cli.main import main
from onlearn.cluster import control
from onlearn.cluster.folder import ClusterFolder
from tests.support.daemons import eventually


def onlearn(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def json_lines(*arguments, status=0):
    return [json.loads(line) for line in onlearn(*arguments, "--json", status=status).stdout.splitlines()]


class LocalCluster:
    def __init__(self, root):
        self.root, self.folder, self.endpoint = root, ClusterFolder(root), f"cluster://{root}"
        self.keepers = {}
        self._started = []
        self._log = root.with_suffix(".log")
        self._scratch = tempfile.TemporaryDirectory()

    def command(self, name, *options, status=0):
        with patch.object(control, "connected", self._connected):
            return onlearn("cluster", name, self.root, *options, status=status)

    def up(self, *options, status=0):
        # So patient that a busy machine cannot cause a restart.
        return self.command("up", "--patience", 200, *options, status=status)

    def client(self, **options):
        return Client(self.endpoint, **options)

    def shard(self, number):
        return control.status(self.folder)[number]

    def serving(self, number, other_than=None):
        def found():
            shard = self.shard(number)
            return shard.state == "serving" and shard.process != other_than and shard

        return eventually(found, 200)

    def start_keeper(self, shard):
        arguments = [str(self.root), self.folder.cluster().run.id, str(shard), "127.0.0.1"]
        with self._log.open("ab") as log:
            self.keepers[shard] = subprocess.Popen(
                [sys.executable, "-m", "onlearn.cluster.keeper", *arguments],
                env={**os.environ, "TMPDIR": self._scratch.name},
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )
        self._started.append(self.keepers[shard])

    def signal_node(self, shard, number):
        """Reaches the shard's keeper and its daemon."""
        os.killpg(self.keepers[shard].pid, number)

    def freeze_node(self, shard):
        """A signal is only on its way when `kill` returns, and other threads go on until it arrives."""
        threads = Path(f"/proc/{self.serving(shard).process}/task")
        self.signal_node(shard, signal.SIGSTOP)

        def all_stopped():
            with suppress(FileNotFoundError, ProcessLookupError):
                return all("T (stopped)" in file.read_text() for file in threads.glob("*/status"))

        eventually(all_stopped)

    def cpus(self):
        return 8.0

    def match(self, root, cluster, cpus):
        if cluster.run is None:
            self.keepers.clear()
        else:
            for shard in set(range(cluster.shards)) - self.keepers.keys():
                self.start_keeper(shard)

    @contextmanager
    def _connected(self, address):
        yield self

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for keeper in self._started:
            if keeper.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(keeper.pid, signal.SIGKILL)
                keeper.wait()
        self._scratch.cleanup()
