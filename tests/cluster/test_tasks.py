"""Each task's models, and users' private lessons, through a kill, a move and a change of shards."""

import os
import signal
from random import Random

import pytest

from benchmarks.cluster_load import model_on
from onlearn import errors
from onlearn.client.cluster.shard_map import shard_of
from tests.compatibility.stored import lines, samples, unlabelled

_DRAWINGS = [samples.drawing(Random(0), number) for number in range(3)]
_TICKETS = "{tickets}-groups"


def teach(client):
    lines.teach(client)
    unlabelled.teach(client)
    client.create("symbols", "ink")
    client.learn("symbols", _DRAWINGS[0], "shared")
    client.learn("symbols", _DRAWINGS[1], "saved", user="ann")
    client.snapshot("symbols")
    client.learn("symbols", _DRAWINGS[2], "unsaved", user="bob")
    client.create(_TICKETS, "record", task="cluster")
    client.observe_many(_TICKETS, [samples.record(Random(place), place % 3) for place in range(300)])


def answers(client):
    asked = [*lines.questions(), *unlabelled.questions()]
    asked += [
        {"op": "predict_many", "model": "symbols", "xs": _DRAWINGS, "top": 3, "user": user}
        for user in (None, "ann", "bob")
    ]
    return [client.request(**each) for each in asked if each["op"] != "describe"]


def test_they_are_served_and_nothing_is_lost(cluster):
    cluster.up("--shards", 1, "--insecure")
    with cluster.client() as client:
        teach(client)
        before = answers(client)
        assert [before[-2]["labels"][1], before[-1]["labels"][2]] == ["saved", "unsaved"]
        os.kill(cluster.serving(0).process, signal.SIGKILL)
        assert answers(client) == before
        cluster.freeze_node(0)
        frozen = cluster.keepers[0]
        cluster.start_keeper(0)
        assert answers(client) == before
        os.killpg(frozen.pid, signal.SIGCONT)
        frozen.wait(120)
    cluster.command("down")
    cluster.command("reshard", "--shards", 2)
    cluster.up("--insecure")
    with cluster.client() as client:
        assert answers(client) == before
        assert client.request("forget", model="symbols", user="ann")["complete"]
        assert "saved" not in client.predict_many("symbols", _DRAWINGS, user="ann")["labels"]
        group = client.predict(_TICKETS, samples.record(Random(0), 0))["label"]
        named = client.request(
            "name_cluster", model=_TICKETS, to="{tickets}-router", cluster=group, label="a"
        )
        assert client.describe("{tickets}-router")["learned"] == len(named["copies"]) > 0
        elsewhere = model_on(1 - shard_of(_TICKETS, 2), 2)
        with pytest.raises(errors.Invalid, match="different shards"):
            client.request("name_cluster", model=_TICKETS, to=elsewhere, cluster=group, label="a")
