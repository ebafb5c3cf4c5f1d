"""What stays and what goes: the bounds on held samples and history, and a dropped model's bytes."""

import time
from contextlib import suppress

import pytest

from tests.protocol.raw import PATIENCE_MS, Connection, Model, unique
from tests.support.forking import ForkedDaemon


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def holds(folder, text):
    for path in folder.rglob("*"):
        # The daemon removes files meanwhile.
        with suppress(FileNotFoundError):
            if path.is_file() and text.encode() in path.read_bytes():
                return True
    return False


@pytest.mark.parametrize("hold", [{"samples": 2}, {"bytes": 25_000}])
def test_the_oldest_held_samples_go_first_and_are_counted(client, hold):
    model = client.taught(hold=hold)
    for id in "abcde":
        model.predict(x="word " * 2_000, id=id)
    described = model.describe()
    assert (sorted(model.held_ids()), described["held"], described["held_expired"]) == (["d", "e"], 2, 3)
    model.refused("unknown_id", "feedback", id="a", y="ham")


def test_a_lower_bound_applies_to_what_is_held_already(client):
    model = client.taught()
    model.predict_many(xs=["a", "b"], ids=["a", "b"])
    model.configure(hold={"days": 0})
    assert model.held_ids() == []


def test_trimmed_lessons_stay_learned_but_their_ids_are_unknown(client):
    model = client.model()
    for number in range(30):
        model.learn(x=f"word{number}", y=number % 2, id=str(number))
    before = model.opinions(["word0", "word29"])
    model.configure(history={"samples": 10})
    kept = [sample["seq"] for sample in model.history()["samples"]]
    described = model.describe()
    assert 10 <= len(kept) < 20
    assert kept == list(range(described["oldest"] + 1, 31))
    assert (described["learned"], model.opinions(["word0", "word29"])) == (30, before)
    model.refused("unknown_id", "feedback", id="0", y=1)
    assert model.feedback(id="29", y=0)["corrected"] is True


def test_a_dropped_models_bytes_leave_the_folder(tmp_path):
    learned, waiting, label = unique(), unique(), unique()
    with ForkedDaemon(tmp_path) as daemon, Connection(daemon.endpoint) as client:
        model = client.model()
        model.predict(x=waiting, id="one")
        model.learn(x=learned, y=label)
        model.snapshot()
        assert all(holds(tmp_path, text) for text in (learned, waiting, label))
        model.drop()
        eventually(lambda: not any(holds(tmp_path, text) for text in (learned, waiting, label)))


def test_all_that_was_acknowledged_is_there_after_a_crash_and_is_not_applied_again(tmp_path):
    changes = [
        ("kept", "create", {"extractor": "text", "learner": "naive_bayes"}),
        (
            "kept",
            "learn_many",
            {"xs": ["one", "two", "three"], "ys": ["a", "b", "a"], "ids": ["1", "2", "3"]},
        ),
        ("kept", "learn", {"x": "undone", "y": "c"}),
        ("kept", "rollback", {"to": 3}),
        ("kept", "feedback", {"id": "3", "y": "b"}),
        ("kept", "append", {"id": "held", "x": "two"}),
        ("kept", "configure", {"losses": [["wait", "a", 1]]}),
        ("dropped", "create", {"extractor": "text"}),
        ("dropped", "learn", {"x": "word", "y": "a"}),
        ("dropped", "drop", {}),
    ]
    requests = [
        {"op": op, "model": name, **fields, "once": ["me", number]}
        for number, (name, op, fields) in enumerate(changes, 1)
    ]

    def seen_by(client):
        model = Model(client, "kept")
        return model.everything(), model.opinions(["one", "three"]), client.ok("models")

    with ForkedDaemon(tmp_path) as daemon:
        with Connection(daemon.endpoint) as client:
            assert all(reply["ok"] for reply in client.pipeline(requests))
            before = seen_by(client)
        daemon.kill()
        daemon.start()
        with Connection(daemon.endpoint, "req") as client:
            assert [client.ok(**request) for request in requests] == [{"ok": True, "duplicate": True}] * 10
            assert seen_by(client) == before
