from collections import Counter
from contextlib import closing

import msgpack
import pytest
import zmq

from onlearn import Client
from onlearn.protocol.limits import Limits
from onlearn.testing import Daemon
from tests.support.daemons import Bare, eventually
from tests.support.plugins import WAIT, Ledger
from tests.support.rig import Rig

CONNECTION_BYTES = 1 << 20


@pytest.fixture
def stuck(tmp_path):
    """A model that stands still in a lesson, so that its requests queue."""
    limits = Limits(
        connection_requests=10, connection_bytes=100_000, queued_requests=25, queued_bytes=400_000
    )
    with Rig(tmp_path / "data", limits=limits) as rig:
        rig("create", "m", extractor="vector", learner="ledger")
        Ledger.gate.clear()
        Ledger.waiting.clear()
        rig.send("learn", connection=b"first", model="m", x=[WAIT], y="a")
        assert Ledger.waiting.wait(60)
        try:
            yield rig
        finally:
            Ledger.gate.set()


def codes(rig, refs):
    Ledger.gate.set()
    return [rig.reply(ref).get("error", {}).get("code", "ok") for ref in refs]


def lessons(rig, connection, count, **fields):
    return [rig.send("learn", connection=connection, model="m", x=[1], y="a", **fields) for _ in range(count)]


def test_a_connection_gets_busy_past_its_count_and_a_refused_lesson_is_not_learned(stuck):
    flood, polite = lessons(stuck, b"flood", 15), lessons(stuck, b"polite", 1)
    assert codes(stuck, flood + polite) == ["ok"] * 10 + ["busy"] * 5 + ["ok"]
    assert stuck("describe", "m")["learned"] == 12


def test_a_connection_gets_busy_past_its_bytes(stuck):
    refs = [stuck.send("predict", connection=b"flood", model="m", x=bytes(60_000)) for _ in range(3)]
    assert codes(stuck, refs) == ["invalid", "invalid", "busy"]


def test_when_all_is_full_a_modest_client_still_gets_in(stuck):
    floods = [ref for name in (b"1", b"2", b"3") for ref in lessons(stuck, name, 10)]
    large = stuck.send("predict", connection=b"large", model="m", x=bytes(60_000))
    polite = lessons(stuck, b"polite", 1)
    assert Counter(codes(stuck, floods)) == {"ok": 24, "busy": 6}
    assert codes(stuck, [large, *polite]) == ["busy", "ok"]


def test_a_polite_client_does_not_wait_behind_a_backlog_on_its_own_model(stuck):
    flood, (polite,) = lessons(stuck, b"flood", 10), lessons(stuck, b"polite", 1)
    Ledger.gate.set()
    assert stuck.reply(polite)["seq"] == 3
    assert [stuck.reply(ref)["seq"] for ref in flood] == [2, *range(4, 13)]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    arguments = ["--limit", f"connection_bytes={CONNECTION_BYTES}"]
    with Daemon(tmp_path_factory.mktemp("pressure") / "data", arguments) as running:
        yield running


def test_a_client_that_reads_late_gets_one_reply_per_request_in_order(daemon):
    with closing(Bare(daemon.endpoint)) as bare:
        for ref in range(12_000):
            bare.send(op="ping", ref=ref)
        replies = [bare.receive() for _ in range(12_000)]
    assert [reply["ref"] for reply in replies] == list(range(12_000))
    assert {reply.get("error", {}).get("code") for reply in replies} <= {None, "busy"}


def test_a_client_that_never_reads_holds_bounded_memory_which_goes_when_it_leaves(daemon):
    with Client(daemon.endpoint) as client:
        client.create("long", "text", "naive_bayes")
        client.learn("long", "word " * 50_000, "a")
        with zmq.Context.instance().socket(zmq.DEALER) as deaf:
            deaf.linger, deaf.rcvhwm = 0, 1
            deaf.connect(daemon.endpoint)
            for _ in range(200):
                deaf.send(msgpack.packb({"op": "history", "model": "long"}))
            eventually(
                lambda: (
                    client.stats()["requests"].get("history", 0) + client.stats()["errors"].get("busy", 0)
                    >= 200
                    and client.stats()["queue"]["requests"] == 0
                )
            )
            assert CONNECTION_BYTES <= client.stats()["queue"]["bytes"] < 2 * CONNECTION_BYTES
            assert client.predict("long", "word")["label"] == "a"
        eventually(lambda: client.stats()["queue"]["bytes"] < 10_000)
