"""A model of lines that is small enough to store, and whose answers do not depend on the processor.

Shared lessons of ink would fill its weights with numbers that cannot be compressed, and that differ between
processors. So it has a part of the starter, with some of its lines, and lessons of words and of one user.
"""

from random import Random

from onlearn.datasets.alphabet import starter
from onlearn.datasets.hands import Hand
from onlearn_plugins.lines.kept import KeptLines
from onlearn_plugins.lines.starter import Starter
from tests.compatibility.stored.models import KEEP_HELD

NAME = "lines"
_WORD = [stroke.round(1).tolist() for stroke in Hand(Random(1)).write("wood")]


def teach(client):
    whole, few = Starter.of(starter().x["starter"]), KeptLines(2)
    for line in whole.lines.lines[:2]:
        few.add(line)
    for matrix in whole.weights.matrices[2:]:
        matrix[:] = 0
    client.create(NAME, "ink_line", hold=KEEP_HELD)
    client.learn(NAME, {"starter": whole._replace(lines=few, language="wood\nword").to_bytes()}, "starter")
    client.learn(NAME, _WORD, "wööd", user="ann", id="a", pattern="w")
    client.snapshot(NAME)
    client.learn(NAME, {"text_only": True}, "a good word", id="b")
    client.predict(NAME, _WORD, id="waiting", among=["wood"])


def questions():
    for user in (None, "ann"):
        yield {"op": "predict_many", "model": NAME, "xs": [_WORD], "among": ["wööd", "7"], "user": user}
    yield {"op": "describe", "model": NAME}
    yield {"op": "history", "model": NAME, "after": 1}


def undoing():
    yield {"op": "feedback", "model": NAME, "id": "b", "y": "another word", "among": ["wood"]}
    yield {"op": "forget", "model": NAME, "user": "ann"}
    yield from (request for request in questions() if request["op"] != "history")
