"""The models that learn from samples without labels."""

from random import Random

from tests.compatibility.stored import samples
from tests.compatibility.stored.models import KEEP_HELD

_TASKS = {"anomalies": "anomaly", "clusters": "cluster", "few labels": "classify"}


def _records(name, count):
    chance = Random(name)
    return [samples.record(chance, place % 3) for place in range(count)]


def teach(client):
    for name, task in _TASKS.items():
        client.create(name, "record", task=task, seed=7, hold=KEEP_HELD)
        xs = _records(name, 330)
        if task == "classify":
            client.learn_many(name, xs[:9], ["a", "b", "c"] * 3)
        client.observe_many(name, xs[9:160])
        client.observe_many(name, xs[160:320])
        client.observe(name, xs[320], id="a", user="bob")
        client.snapshot(name)
        client.observe_many(name, xs[321:])


def questions():
    for name in _TASKS:
        yield {"op": "predict_many", "model": name, "xs": _records("asked", 3)}
        yield {"op": "describe", "model": name}
        yield {"op": "history", "model": name, "user": "bob"}


def undoing():
    for name in _TASKS:
        yield {"op": "forget", "model": name, "user": "bob"}
    yield from questions()
