"""Lessons that are admitted many at a time get the checks and the replies that each would get alone."""

import random

import msgpack
import pytest
import zmq

from onlearn.protocol.limits import Limits
from onlearn.server.auth.keyring import Key
from tests.support.plugins import BOOM
from tests.support.rig import Rig

ODD = [
    {"x": "no vector"},
    {"x": [BOOM]},
    {"y": 7},
    {"user": "ann"},
    {"top": 1},
    {"id": "same"},
    {"weight": 3.0},
    {"false_alarms": 0.1},
    {"model": "missing"},
    {"colour": "red"},
    {"op": "ping"},
]


def lessons(count, model="m", seed=0, odd=0.0):
    chance = random.Random(seed)
    return [
        {"op": "learn", "model": model, "x": [chance.random()], "y": chance.choice("abc")}
        | (chance.choice(ODD) if number and chance.random() < odd else {})
        for number in range(count)
    ]


def codes(rig, refs):
    return [reply["ok"] or reply["error"]["code"] for reply in map(rig.reply, refs)]


@pytest.mark.parametrize("seed", range(3))
def test_bursts_get_the_replies_that_their_lessons_would_get_one_by_one(rig, seed):
    for name in "ab":
        rig("create", name, extractor="vector", learner="ledger")
    alone = [rig.reply(rig.send(**each)) for each in lessons(500, "a", seed, odd=0.04)]
    requests = lessons(500, "b", seed, odd=0.04)
    refs = [ref for start in range(0, 500, 10) for ref in rig.send_burst(requests[start : start + 10])]
    assert list(map(rig.reply, refs)) == alone
    rows = [len(list(rig.store.reader.heads(rig.store.catalog.named(name), 0))) for name in "ab"]
    assert rows[1] < 0.8 * rows[0]
    assert rig.dispatcher.is_idle and not rig.engine.counters.queued.bytes


def test_a_lesson_that_comes_twice_in_a_burst_is_learned_once(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    requests = [each | {"once": ["c", 1 + number % 7]} for number, each in enumerate(lessons(10))]
    replies = list(map(rig.reply, rig.send_burst(requests)))
    assert [reply.get("seq") for reply in replies] == [1, 2, 3, 4, 5, 6, 7, None, None, None]


def test_two_broken_messages_do_not_pass_as_two_whole_ones(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    first, second = map(msgpack.packb, lessons(2))
    rig.send_burst([first[:-1], first[-1:] + second])
    assert rig.engine.counters.errors == {"invalid": 2}
    assert rig("describe", "m")["seq"] == 0


@pytest.mark.parametrize(
    "key",
    [
        Key(name="k", public="p", role="predict"),
        Key(name="k", public="p", role="learn", prefix="other"),
        Key(name="k", public="p", role="learn", revoked=1.0),
    ],
)
def test_a_key_has_no_more_rights_in_a_burst(rig, key):
    rig("create", "m", extractor="vector", learner="ledger")
    assert codes(rig, rig.send_burst(lessons(5), sender=key)) == ["forbidden"] * 5


def test_a_keys_prefix_holds_for_every_lesson_of_a_burst(rig):
    for name in ("m", "other"):
        rig("create", name, extractor="vector", learner="ledger")
    key = Key(name="k", public="p", role="learn", prefix="m")
    refs = rig.send_burst(lessons(2) + lessons(1, "other"), sender=key)
    assert codes(rig, refs) == [True, True, "forbidden"]


def test_limits_hold_in_a_burst(tmp_path):
    with Rig(tmp_path / "data", limits=Limits(connection_requests=6, request_depth=4)) as rig:
        rig("create", "m", extractor="vector", learner="ledger")
        assert codes(rig, rig.send_burst(lessons(8))) == [True] * 6 + ["busy"] * 2
        deep = lessons(1)[0] | {"x": [[[[1]]]]}
        assert codes(rig, rig.send_burst([*lessons(2), deep])) == [True, True, "too_large"]


def test_over_the_socket_each_connection_keeps_its_order(onlearn_client):
    client = onlearn_client
    client.create("m", "vector", "perceptron")
    with zmq.Context() as context:
        sockets = [context.socket(zmq.DEALER) for _ in range(3)]
        for socket in sockets:
            socket.linger, socket.rcvtimeo = 0, 120_000
            socket.connect(client.endpoint)
        for number, lesson in enumerate(lessons(1800)):
            asks = number % 301 == 300
            request = {"op": "describe", "model": "m"} if asks else lesson
            sockets[number % 3].send_multipart([number.to_bytes(2), msgpack.packb(request)])
        for socket in sockets:
            replies = sorted(socket.recv_multipart() for _ in range(600))
            seqs = [msgpack.unpackb(reply)["seq"] for _, reply in replies]
            assert seqs == sorted(seqs) and len({number for number, _ in replies}) == 600
            socket.close()
    assert client.describe("m")["seq"] == 1795
