import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from onlearn import Client, errors
from tests.client.relay import until


def test_only_a_request_that_could_do_harm_twice_carries_once(relay):
    with Client(relay.endpoint) as client:
        client.learn("m", [1, 2], "a")
        client.predict("m", [1, 2], id="held")
        client.append("m", "pen", [1, 2], at=0)
        client.append("m", "brush", [1, 2])
        client.forget("m", label="a", dry_run=True)
        client.forget("m", label="a")
    numbers = [request["once"][1] if "once" in request else None for request in relay.requests]
    assert numbers == [1, None, None, 2, None, 3]


def test_a_busy_daemon_is_asked_again_with_the_same_once(relay, client):
    relay.faults += ["busy", "busy"]
    with Client(relay.endpoint) as patient:
        assert "seq" in patient.learn("m", [1], "a")
    assert relay.requests == [relay.requests[0]] * 3
    assert client.describe("m")["learned"] == 1


def test_a_daemon_that_stays_busy_raises_busy_after_a_few_tries(relay):
    relay.faults += ["busy"] * 100
    with Client(relay.endpoint, wait=0.5) as client, pytest.raises(errors.Busy) as caught:
        client.learn("m", [1], "a")
    assert "once" not in caught.value.details
    assert len(relay.requests) < 10


def test_a_change_that_met_a_storage_error_is_applied_once(relay, client):
    relay.faults += ["storage"]
    with Client(relay.endpoint) as patient:
        assert patient.learn("m", [1], "a") == {"duplicate": True}
    assert client.describe("m")["learned"] == 1


def test_a_change_left_in_doubt_can_be_settled_with_its_once(relay, client):
    relay.faults += ["storage"] * 100
    client.predict("m", [1])
    with Client(relay.endpoint, wait=0.5) as hasty, pytest.raises(errors.StorageFailed) as caught:
        hasty.learn("m", [1], "a")
    assert client.request("learn", model="m", x=[1], y="a", once=caught.value.details["once"])["duplicate"]
    assert client.describe("m")["learned"] == 1


def test_a_lost_reply_is_made_good_before_the_time_out(relay, client):
    client.learn("m", [1], "a")
    relay.faults += ["lose"]
    with Client(relay.endpoint, timeout=4) as patient:
        assert patient.learn("m", [2], "a") == {"duplicate": True}
    assert client.describe("m")["learned"] == 2


def test_an_unanswered_request_is_repeated_only_once(relay):
    relay.faults += ["swallow"] * 100
    with (
        Client(relay.endpoint, timeout=2) as client,
        pytest.raises(errors.Unreachable, match="time-out") as caught,
    ):
        client.drop("m")
    assert [tuple(request["once"]) for request in relay.requests] == [caught.value.details["once"]] * 2


def test_a_slow_reply_outlasts_the_wait_for_an_absent_daemon(relay, nowhere):
    relay.faults += ["delay"]
    with Client(relay.endpoint, wait=0.5) as client, ThreadPoolExecutor() as pool:
        slow = pool.submit(client.ping)
        until(lambda: relay.spoiled)
        with Client(nowhere, wait=1) as other, pytest.raises(errors.Unreachable, match="no daemon"):
            other.ping()
        relay.release.set()
        assert slow.result()["protocol"] == 1
    assert len(relay.requests) == 1


def test_a_late_reply_is_not_taken_for_the_next(relay):
    relay.faults += ["delay", "delay"]
    with Client(relay.endpoint, timeout=1) as client:
        with pytest.raises(errors.Unreachable):
            client.ping()
        relay.release.set()
        assert "models" in client.models()


def test_a_change_that_found_no_daemon_is_not_delivered_later(onlearn_daemon, client):
    onlearn_daemon.kill()
    with Client(onlearn_daemon.endpoint, wait=0.5) as hasty:
        with pytest.raises(errors.Unreachable) as caught:
            hasty.drop("m")
        onlearn_daemon.start()
        assert "once" not in caught.value.details
        assert hasty.describe("m")["learned"] == 0


def test_a_frozen_daemon_is_noticed_by_its_heartbeats(onlearn_daemon):
    with Client(onlearn_daemon.endpoint, wait=0.5) as client:
        client.ping()
        onlearn_daemon.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(errors.Unreachable, match="no daemon"):
                client.ping()
        finally:
            onlearn_daemon.process.send_signal(signal.SIGCONT)


def test_a_stream_crosses_crashes_with_every_sample_learned_once_and_in_order(onlearn_daemon, client):
    given, stop = [], []

    def samples():
        while not stop:
            given.append([len(given), 0.5])
            yield given[-1], len(given) % 3

    with Client(onlearn_daemon.endpoint, wait=120) as patient, ThreadPoolExecutor() as pool:
        stream = pool.submit(patient.learn_stream, "m", samples(), batch_size=3)
        try:
            for _ in range(3):
                goal = len(given) + 30
                until(lambda goal=goal: len(given) > goal or stream.done())
                onlearn_daemon.kill()
                onlearn_daemon.start()
        finally:
            stop.append(True)
        assert stream.result()["samples"] == len(given)
    assert [sample["x"] for sample in client.history("m", limit=len(given) + 1)["samples"]] == given
