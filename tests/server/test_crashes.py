"""SIGKILL at random moments, under load, against a real daemon."""

import random

import msgpack
import numpy as np
import pytest
import zmq

from onlearn import Client
from onlearn.testing import Daemon
from tests.support.daemons import eventually
from tests.support.forking import ForkedDaemon
from tests.support.rig import files_holding

MODELS = {
    "linear": ("vector", "widrow_hoff"),
    "network": ("vector", "backprop"),
    "records": ("record", "perceptron"),
    "words": ("text", "naive_bayes"),
}


def sample(chance, model):
    y = chance.randrange(3)
    numbers = [chance.gauss(y, 1) for _ in range(4)]
    words = " ".join(f"w{round(number * 2)}" for number in numbers)
    return {"words": words, "records": {"a": numbers[0], "b": words[:3]}}.get(model, numbers), y


def endless_changes(chance):
    """Pairs of a request and the number of changes that it makes."""
    number = 0
    while True:
        number += 1
        model = chance.choice(list(MODELS))
        request = {"model": model, "ref": number, "once": ["load", number]}
        if chance.random() < 0.1:
            xs, ys = zip(*(sample(chance, model) for _ in range(20)), strict=True)
            yield {**request, "op": "learn_many", "xs": xs, "ys": ys}, 20
        else:
            x, y = sample(chance, model)
            yield {**request, "op": "learn", "x": x, "y": y}, 1


class Pipeline:
    """Keeps many requests in flight, and sends the unanswered ones again on a new connection."""

    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.unanswered = {}
        self.duplicates = 0

    def run(self, fresh, replies, acknowledged):
        with zmq.Context.instance().socket(zmq.DEALER) as socket:
            socket.setsockopt(zmq.LINGER, 0)
            socket.setsockopt(zmq.RCVTIMEO, 120_000)
            socket.connect(self.endpoint)
            for request, _ in self.unanswered.values():
                socket.send(msgpack.packb(request))
            for _ in range(replies):
                while len(self.unanswered) < 64 and (change := next(fresh, None)):
                    self.unanswered[change[0]["ref"]] = change
                    socket.send(msgpack.packb(change[0]))
                if not self.unanswered:
                    return
                reply = msgpack.unpackb(socket.recv())
                assert reply["ok"], reply
                request, changes = self.unanswered.pop(reply["ref"])
                acknowledged[request["model"]] += changes
                self.duplicates += "duplicate" in reply


def create_all(client):
    for name, (extractor, learner) in MODELS.items():
        client.create(name, extractor, learner, history={"samples": 300})


def scores(client):
    chance = random.Random(5)
    return {
        name: (
            client.predict_many(name, [sample(chance, name)[0] for _ in range(20)], top=3),
            {field: client.describe(name)[field] for field in ("seq", "labels", "metrics")},
        )
        for name in MODELS
    }


def test_twenty_kills_under_load_lose_nothing_and_apply_nothing_twice(tmp_path):
    chance, sent = random.Random(0), []
    fresh = (sent.append(change) or change for change in endless_changes(random.Random(1)))
    acknowledged = dict.fromkeys(MODELS, 0)
    with ForkedDaemon(tmp_path / "crashing") as daemon, Client(daemon.endpoint) as client:
        create_all(client)
        pipeline = Pipeline(daemon.endpoint)
        for _ in range(20):
            pipeline.run(fresh, chance.randrange(1, 600), acknowledged)
            daemon.kill()
            daemon.start()
            for entry in client.models()["models"]:
                assert entry["learned"] >= acknowledged[entry["model"]]
        pipeline.run(iter(()), 64, acknowledged)
        assert {entry["model"]: entry["learned"] for entry in client.models()["models"]} == acknowledged
        assert pipeline.duplicates, "no kill fell between a commit and its reply"
        crashed = scores(client)

    # Not forked, so that its hash seed differs too.
    with Daemon(tmp_path / "steady") as daemon, Client(daemon.endpoint) as client:
        create_all(client)
        Pipeline(daemon.endpoint).run(iter(sent), len(sent), dict.fromkeys(MODELS, 0))
        assert scores(client) == crashed


def commit_count(folder):
    return int.from_bytes((folder / "commits").read_bytes()[-8:], "little")


@pytest.mark.parametrize("op", ["forget", "rollback"])
def test_a_kill_at_any_stage_of_an_undo_leaves_it_whole_or_absent(tmp_path, op):
    """The kill comes after 0, 1, 2... of the undo's commits, until one finds it finished."""
    rng = np.random.default_rng(0)
    kept, undone = (
        [[f"{word} w{rng.integers(9)} {'-' * 3000}" for _ in range(100)] for _ in range(4)]
        for word in ("kept", "secret")
    )
    ys = rng.integers(0, 2, 100)
    outcomes = []
    with ForkedDaemon(tmp_path / "data") as daemon, Client(daemon.endpoint) as client:
        for name in ("m", "twin"):
            client.create(name, "text", "naive_bayes")
            for xs in kept:
                client.learn_many(name, xs, ys)
        expected = client.predict("twin", "w1 w2")
        for stage in range(100):
            start = client.describe("m")["seq"]
            for number, xs in enumerate(undone):
                client.learn_many(
                    "m", xs, ys, ids=[f"secret-{number}-{n}" for n in range(100)], user="secret-user"
                )
            client.snapshot("m")
            before = client.predict("m", "w1 w2")
            selection = {"user": "secret-user"} if op == "forget" else {"to": start}
            request = {"op": op, "model": "m", "once": ["undo", stage + 1], **selection}
            with zmq.Context.instance().socket(zmq.DEALER) as socket:
                socket.setsockopt(zmq.LINGER, 0)
                socket.connect(daemon.endpoint)
                target = commit_count(daemon.folder) + stage
                socket.send(msgpack.packb(request))
                while not (answered := socket.poll(0)) and commit_count(daemon.folder) < target:
                    pass
                daemon.kill()
            daemon.start()

            found = client.predict("m", "w1 w2")
            outcomes.append(found == expected)
            assert found == expected or (found == before and not answered)
            assert bool(files_holding(daemon.folder, "secret")) == (found == before)
            assert client.request(**request).get("duplicate", False) == outcomes[-1]
            assert files_holding(daemon.folder, "secret") == []
            if answered:
                break
        for name in ("m", "twin"):
            client.learn_many(name, kept[0], ys)
        assert client.predict("m", "w1 w2") == client.predict("twin", "w1 w2")
    assert len(outcomes) > 2 and outcomes[-1]


def test_held_samples_reach_the_disk_unasked(tmp_path):
    with ForkedDaemon(tmp_path / "data") as daemon, Client(daemon.endpoint) as client:
        client.create("m", "text")
        commits = commit_count(daemon.folder)
        client.predict("m", "waiting words", id="one")
        eventually(lambda: commit_count(daemon.folder) > commits)
        daemon.kill()
        daemon.start()
        assert client.feedback("m", "one", "a")["seq"] == 1
