import msgpack
import pytest

from tests.protocol.raw import Connection, error_of


def test_ping_gives_the_versions(client):
    reply = client.ok("ping")
    assert reply["protocol"] == 1
    assert reply["version"].split(".")[0].isdigit()
    assert "ref" not in reply


@pytest.mark.parametrize("ref", [0, -5, 2**63, "", "заявка"])
def test_ref_is_echoed_in_answers_and_refusals(client, ref):
    model = client.model()
    replies = [
        client.ok("ping", ref=ref),
        model.learn(x="word", y="a", ref=ref),
        client.ask("pong", ref=ref),
        client.ask("ping", colour="red", ref=ref),
        client.ask("describe", model="absent", ref=ref),
        client.ask("predict", model=model.name, x=msgpack.ExtType(1, b"x"), ref=ref),
    ]
    assert [reply["ref"] for reply in replies] == [ref] * len(replies)


@pytest.mark.parametrize("envelope", [[b""], [b"hop", b""], [b"\0\xff", b"", b"x" * 5_000, b"\x80"]])
def test_the_frames_before_the_request_come_back_unchanged(dealer, envelope):
    lesson = {"op": "learn", "model": dealer.model().name, "x": "word", "y": "a"}
    for frame, ok in [(msgpack.packb({"op": "ping"}), True), (msgpack.packb(lesson), True), (b"\xc1", False)]:
        dealer.socket.send_multipart([*envelope, frame])
        *returned, reply = dealer.socket.recv_multipart()
        assert returned == envelope
        assert msgpack.unpackb(reply)["ok"] is ok


def test_a_correlating_client_that_gave_up_gets_the_answer_to_its_next_request(shared_daemon):
    with Connection(shared_daemon.endpoint, "req_correlate") as client:
        model = client.model()
        client.send(op="learn", model=model.name, x="word", y="a", ref="abandoned")
        reply = model.describe(ref="wanted")
        assert (reply["ref"], reply["learned"]) == ("wanted", 1)


def test_every_pipelined_request_gets_one_reply(dealer):
    name = dealer.model().name
    mixture = [
        {"op": "learn", "model": name, "x": "word", "y": "a"},
        {"op": "ping"},
        {"op": "learn", "model": name, "x": 7, "y": "a"},
        {"op": "predict", "model": name, "x": "word"},
        {"op": "pong"},
    ]
    replies = dealer.pipeline(mixture * 150)
    assert [reply["ok"] for reply in replies] == [True, True, False, True, False] * 150
    assert dealer.ok("describe", model=name, ref="last")["ref"] == "last"


def test_pipelined_requests_to_a_model_take_effect_in_order(dealer):
    names = [dealer.model().name, dealer.model().name]
    requests = [
        request
        for number in range(100)
        for name in names
        for request in (
            {"op": "learn", "model": name, "x": "word", "y": number},
            {"op": "predict", "model": name, "x": "word", "top": 1_000},
        )
    ]
    replies = dealer.pipeline(requests)
    expected = [number for number in range(1, 101) for _ in names]
    assert [reply["seq"] for reply in replies[::2]] == expected
    assert [len(reply["scores"]) for reply in replies[1::2]] == expected


def test_order_holds_across_the_whole_life_of_a_model(dealer):
    steps = [
        ({"op": "describe"}, "unknown_model"),
        ({"op": "create", "extractor": "text"}, None),
        ({"op": "learn_many", "xs": ["word"] * 3_000, "ys": ["a"] * 3_000}, None),
        ({"op": "predict", "x": "word", "id": "late"}, None),
        ({"op": "snapshot"}, None),
        ({"op": "configure", "paused": True}, None),
        ({"op": "feedback", "id": "late", "y": "b"}, "paused"),
        ({"op": "configure", "paused": False}, None),
        ({"op": "feedback", "id": "late", "y": "b"}, None),
        ({"op": "describe"}, None),
        ({"op": "drop"}, None),
        ({"op": "predict", "x": "word"}, "unknown_model"),
        ({"op": "create", "extractor": "ink"}, None),
        ({"op": "describe"}, None),
    ]
    replies = dealer.pipeline([{**request, "model": "short-lived"} for request, _ in steps])
    assert [reply.get("error", {}).get("code") for reply in replies] == [code for _, code in steps]
    assert replies[3]["label"] == "a"
    assert (replies[9]["learned"], replies[-1]["learned"]) == (3_001, 0)


def test_each_connection_gets_its_own_replies(shared_daemon, dealer):
    name = dealer.model().name
    with Connection(shared_daemon.endpoint) as other:
        for _ in range(50):
            dealer.send(op="learn", model=name, x="word", y="a", ref="one")
            other.send(op="learn", model=name, x="word", y="b", ref="other")
        ours, theirs = [dealer.receive() for _ in range(50)], [other.receive() for _ in range(50)]
    assert [reply["ref"] for reply in ours + theirs] == ["one"] * 50 + ["other"] * 50
    assert sorted(reply["seq"] for reply in ours + theirs) == list(range(1, 101))


NOT_REQUESTS = {
    "empty": b"",
    "JSON": b'{"op": "ping"}',
    "a list": msgpack.packb(["ping"]),
    "cut short": msgpack.packb({"op": "ping"})[:-1],
    "two maps": msgpack.packb({"op": "ping"}) * 2,
    "no op": msgpack.packb({}),
    "a number as op": msgpack.packb({"op": 1}),
    "bytes as a key": msgpack.packb({b"op": "ping"}),
    "a number as a key": msgpack.packb({"op": "ping", 1: 2}),
    "broken text": b"\x81\xa2op\xa2\xff\xfe",
    "an extension": msgpack.packb({"op": "ping", "ref": msgpack.ExtType(5, b"x")}),
    "a timestamp": msgpack.packb({"op": "ping", "ref": msgpack.Timestamp(1)}),
    "a list as ref": msgpack.packb({"op": "ping", "ref": [1]}),
    "a false length": b"\x81\xa2op\xdd\x00\x01\x00\x00",
}


@pytest.mark.parametrize("kind", NOT_REQUESTS)
def test_what_is_not_a_request_is_invalid_and_the_connection_goes_on(client, kind):
    error_of(client.exchange(NOT_REQUESTS[kind]), "invalid")
    client.ok("ping")


def test_an_unknown_operation_or_field_is_named_with_the_nearest_known_one(client):
    assert "'predict'" in client.refused("unknown_op", "perdict")["message"]
    message = client.model().refused("invalid", "learn", x="word", y="a", wieght=2)["message"]
    assert "wieght" in message
    assert "weight" in message
