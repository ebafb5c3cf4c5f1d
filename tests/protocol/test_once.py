import pytest

from tests.protocol.raw import NOTES, SOCKETS, Connection, Model, unique
from tests.support.forking import ForkedDaemon

DUPLICATE = {"ok": True, "duplicate": True}
LESSON = {"x": "word", "y": "ham"}
CHANGES = {
    "learn": LESSON,
    "learn_many": {"xs": ["a", "b"], "ys": ["ham", "spam"]},
    "feedback": {"id": "held", "y": "ham"},
    "feedback_many": {"ids": ["held", "n0"], "ys": ["ham", "ham"]},
    "append": {"id": "held", "x": " more"},
    "discard": {"id": "held"},
    "configure": {"hold": {"days": 3}},
}


@pytest.mark.parametrize("op", CHANGES)
def test_a_change_sent_again_is_not_applied_again(client, op):
    model = client.taught()
    model.predict(x="word", id="held")
    change = getattr(model, op)
    once = [unique(), 1]
    assert "duplicate" not in change(**CHANGES[op], once=once)
    after = model.everything()
    assert change(**CHANGES[op], once=once) == DUPLICATE
    assert change(**CHANGES[op], once=once, ref=7) == {**DUPLICATE, "ref": 7}
    assert model.everything() == after


def test_the_pair_alone_decides_whatever_the_connection_or_model(client, dealer):
    model, other, me = client.model(), dealer.model(), unique()
    model.learn(**LESSON, once=[me, 1])
    assert other.learn(x="else", y="spam", once=[me, 1]) == DUPLICATE
    assert other.learn(**LESSON, once=[unique(), 1])["seq"] == 1
    assert other.learn(**LESSON, once=[me, 2])["seq"] == 2


def test_numbers_may_arrive_out_of_order(client):
    model, me = client.model(), unique()
    replies = [model.learn(**LESSON, once=[me, number]) for number in (5, 2, 5, 1, 2, 4)]
    assert [reply.get("seq") for reply in replies] == [1, 2, None, 3, None, 4]


def test_a_refused_change_does_not_use_up_its_number(client):
    model, once = client.model(), [unique(), 1]
    model.refused("invalid", "learn", x=7, y="ham", once=once)
    assert model.learn(**LESSON, once=once)["seq"] == 1


def test_a_number_older_than_the_last_10000_is_a_conflict(client):
    model, me = client.model(), unique()
    for number in (1, 2, 10_001):
        model.learn(**LESSON, once=[me, number])
    assert model.learn(**LESSON, once=[me, 2]) == DUPLICATE
    assert model.learn(**LESSON, once=[me, 3])["seq"] == 4
    assert "once" in model.refused("conflict", "learn", **LESSON, once=[me, 1])["message"]


def test_a_repeat_in_the_same_pipeline_is_caught_and_answered_after_the_first(dealer):
    model, me = dealer.model(), unique()
    for ref in range(200):
        dealer.send(op="learn", model=model.name, **LESSON, once=[me, ref // 2 + 1], ref=ref)
    replies = {reply.pop("ref"): reply for reply in (dealer.receive() for _ in range(200))}
    arrival = {ref: place for place, ref in enumerate(replies)}
    for first in range(0, 200, 2):
        assert (replies[first]["seq"], replies[first + 1]) == (first // 2 + 1, DUPLICATE)
        assert arrival[first] < arrival[first + 1]


def test_a_repeat_does_not_bring_back_what_a_rollback_removed(client):
    model, me = client.taught(), unique()
    model.learn(**LESSON, once=[me, 1])
    assert model.rollback(to=len(NOTES), once=[me, 2])["undone"] == 1
    assert model.learn(**LESSON, once=[me, 1]) == DUPLICATE
    model.learn(**LESSON, once=[me, 3])
    assert model.rollback(to=len(NOTES), once=[me, 2]) == DUPLICATE
    assert model.describe()["learned"] == len(NOTES) + 1


def test_repeats_reach_neither_a_dropped_model_nor_its_successor(client):
    model, me = Model(client, unique()), unique()
    life = [("create", {"extractor": "text"}), ("learn", LESSON), ("drop", {})]

    def live():
        return [getattr(model, op)(**fields, once=[me, n]) for n, (op, fields) in enumerate(life, 1)]

    assert DUPLICATE not in live()
    assert live() == [DUPLICATE] * 3
    assert model.create(extractor="text")["created"] is True
    assert live() == [DUPLICATE] * 3
    assert model.describe()["seq"] == 0


@pytest.mark.parametrize("once", ["me", ["me"], ["me", 0], ["me", 1.5], [7, 1], ["", 1], ["me", 1, 2]])
def test_once_is_a_name_and_a_number_from_1(client, once):
    assert "once" in client.model().refused("invalid", "learn", **LESSON, once=once)["message"]


def test_a_request_that_changes_nothing_is_answered_each_time(client):
    model, once = client.taught(), [unique(), 1]
    assert [model.predict(x="cheap", once=once)["label"] for _ in range(2)] == ["spam", "spam"]


def test_the_10000_most_recent_clients_are_remembered_across_a_crash(tmp_path):
    def teach(connection, clients):
        replies = []
        for start in range(0, len(clients), 500):
            requests = [
                {"op": "learn", "model": "m", **LESSON, "once": [one, 1]} for one in clients[start:][:500]
            ]
            replies += connection.pipeline(requests)
        return replies

    clients = [f"client {number}" for number in range(10_500)]
    with ForkedDaemon(tmp_path) as daemon:
        with Connection(daemon.endpoint) as connection:
            connection.ok("create", model="m", extractor="text")
            assert teach(connection, clients)[-1]["seq"] == len(clients)
        daemon.kill()
        daemon.start()
        with Connection(daemon.endpoint) as connection:
            assert teach(connection, clients[-10_000:]) == [DUPLICATE] * 10_000
        for kind in SOCKETS:
            with Connection(daemon.endpoint, kind) as connection:
                assert connection.ok("learn", model="m", **LESSON, once=[clients[-1], 1]) == DUPLICATE
                assert connection.ok("describe", model="m")["learned"] == len(clients)
