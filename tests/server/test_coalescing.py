"""Pipelined lessons are learned together, and no client can tell."""

import random

import pytest

from tests.support.plugins import BOOM


def mixed_requests(seed):
    chance = random.Random(seed)
    for number in range(1, 601):
        lesson = {"op": "learn", "x": [chance.random()], "y": chance.choice("abc"), "once": ["c", number]}
        odd = [
            {"x": "no vector"},
            {"x": [BOOM]},
            {"y": 7},
            {"y": f"new {number}"},
            {"user": "ann"},
            {"top": 1},
            {"id": "same"},
            {"weight": 3.0},
            {"once": None},
        ]
        if chance.random() < 0.02:
            yield {"op": "predict", "x": [1]}
        yield lesson | (chance.choice(odd) if number > 1 and chance.random() < 0.05 else {})


@pytest.mark.parametrize("seed", range(3))
def test_pipelined_requests_get_the_replies_that_they_would_get_one_by_one(rig, seed):
    replies, rows = {}, {}
    for name in ("slow", "piped"):
        rig("create", name, extractor="vector", learner="ledger", losses=[["act", "a", 1], ["wait", "b", 1]])
        requests = [
            {**each, "once": each.get("once") and [name, each["once"][1]]} for each in mixed_requests(seed)
        ]
        sent = (rig.send(model=name, **request) for request in requests)
        replies[name] = [rig.reply(ref) for ref in (list(sent) if name == "piped" else sent)]
        rows[name] = len(list(rig.store.reader.heads(rig.store.catalog.named(name), 0)))
    assert replies["piped"] == replies["slow"]
    assert rows["piped"] < 0.7 * rows["slow"]

    rig.restart()
    assert rig("predict", "piped", x=[1]) == rig("predict", "slow", x=[1])
    again = [rig.reply(ref) for ref in [rig.send(model="piped", **request) for request in requests]]
    for request, first, second in zip(requests, replies["piped"], again, strict=True):
        if request["once"] and first["ok"]:
            assert second == {"ok": True, "duplicate": True}
