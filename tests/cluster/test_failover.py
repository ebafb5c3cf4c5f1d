"""Real keepers and daemons under load."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from benchmarks.cluster_load import Load
from tests.support.daemons import Bare, eventually


def test_a_frozen_daemon_is_replaced_where_it_is(cluster):
    cluster.command("up", "--shards", 1, "--insecure", "--patience", 2)
    with cluster.client() as client:
        client.create("m", "vector", "perceptron")
        old = cluster.serving(0)
        os.kill(old.process, signal.SIGSTOP)
        client.learn("m", [1], "a")
        assert client.describe("m")["learned"] == 1
    assert cluster.serving(0, other_than=old.process).generation == old.generation


def test_a_killed_daemon_and_a_thawed_node_lose_and_double_nothing(cluster):
    cluster.up("--shards", 1, "--insecure")
    with cluster.client() as client:
        load = Load(client, 1, pause=0.005)
        models = client.stats()["models"]["total"]
        try:
            load.flows()
            os.kill(cluster.serving(0).process, signal.SIGKILL)
            load.flows()

            old, keeper = cluster.serving(0), cluster.keepers[0]
            stale = Bare(old.endpoint)
            assert stale.outcome(op="ping") == "ok"
            cluster.freeze_node(0)
            stale.send(op="create", model="late", extractor="vector")
            cluster.start_keeper(0)
            load.flows()
            os.killpg(keeper.pid, signal.SIGCONT)
            keeper.wait(120)
            load.flows()
        finally:
            load.stop()
        assert not stale.socket.poll(0)
        stale.close()
        assert cluster.serving(0).generation == old.generation + 1
        assert client.stats()["models"]["total"] == models
        assert load.audit()[1:] == (0, 0)


def test_a_daemon_whose_keeper_died_ends_when_the_shard_moves(cluster):
    cluster.up("--shards", 1, "--insecure")
    old = cluster.serving(0).process

    def lives():
        with suppress(FileNotFoundError, ProcessLookupError):
            return b"onlearn.cluster.daemon" in Path(f"/proc/{old}/cmdline").read_bytes()

    try:
        cluster.keepers[0].kill()
        assert lives()
        cluster.start_keeper(0)
        eventually(lambda: not lives(), 120)
    finally:
        if lives():
            os.kill(old, signal.SIGKILL)
