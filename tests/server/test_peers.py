"""Connections that leave, multiply, or send without end."""

import json
import signal
import socket
import time
from contextlib import ExitStack, closing

import msgpack
import pytest
import zmq

from onlearn import Client
from onlearn.server.auth.keyring import Keyring
from onlearn.testing import Daemon
from tests.server.test_heartbeats import GREETING, HEARTBEAT, READY, REQUEST, read_frame
from tests.support.daemons import daemon_with_plugins, events, eventually
from tests.support.plugins import STALL

TCP = ["--listen", "tcp://127.0.0.1:*"]


def endpoint_of(daemon):
    return events(daemon, "ready")[0]["endpoints"][1]


def connected(daemon):
    return socket.create_connection(("127.0.0.1", int(endpoint_of(daemon).rpartition(":")[2])), timeout=60)


def greeted(daemon):
    peer = connected(daemon)
    peer.sendall(GREETING + READY)
    with peer.makefile("rb") as incoming:
        incoming.read(len(GREETING))
        assert read_frame(incoming).startswith(b"\x05READY")
    return peer


def test_a_peer_that_dies_far_ahead_with_a_heartbeat_does_not_end_the_daemon(tmp_path):
    with Daemon(tmp_path / "data", TCP) as daemon, Client(daemon.endpoint) as client:
        for _ in range(5):
            with greeted(daemon) as peer:
                daemon.process.send_signal(signal.SIGSTOP)
                peer.sendall(REQUEST * 400 + HEARTBEAT)
                # It goes with a reset, as a process does that has left replies unread.
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
            daemon.process.send_signal(signal.SIGCONT)
            assert client.ping()
        assert daemon.stop() == 0


def test_a_message_without_an_end_costs_its_sender_the_connection(tmp_path):
    limits = {"ONLEARN_LIMITS_REQUEST_BYTES": "1MiB", "ONLEARN_LIMITS_CONNECTION_BYTES": "1MiB"}
    part = b"\3" + (1 << 19).to_bytes(8) + bytes(1 << 19)
    with Daemon(tmp_path / "data", TCP, limits) as daemon, Client(endpoint_of(daemon)) as client:
        client.create("m", "text")
        with greeted(daemon) as peer, pytest.raises(ConnectionError):
            for _ in range(1000):
                peer.sendall(part)
                time.sleep(0.002)
        for _ in range(40):
            client.predict("m", " " * 900_000)
        assert [entry["cause"] for entry in events(daemon, "connection_ended")] == ["too much sent ahead"]


def test_connections_are_bounded_and_silent_ones_give_way(tmp_path):
    with (
        Daemon(tmp_path / "data", TCP, {"ONLEARN_LIMITS_CONNECTIONS": "4"}) as daemon,
        Client(endpoint_of(daemon)) as early,
        ExitStack() as open_ones,
    ):
        early.ping()
        silent = [open_ones.enter_context(greeted(daemon)) for _ in range(6)]
        assert [peer.recv(1) for peer in silent[:3]] == [b""] * 3
        with Client(endpoint_of(daemon)) as late:
            assert late.ping() and early.ping()


@pytest.fixture
def stalled(tmp_path):
    """A daemon with keys, whose model stands still in a lesson until the file `go` is made."""
    keyring = Keyring(tmp_path / "keys")
    for name in ("victim", "thief"):
        keyring.make(name, "admin", "", tmp_path / name)
    daemon = daemon_with_plugins(
        tmp_path / "data", tmp_path / "site", [*TCP, "--keys", str(tmp_path / "keys")]
    )
    daemon.env["TEST_SIGNALS"] = str(tmp_path)
    with daemon, Client(daemon.endpoint) as owner, zmq.Context() as context:

        def connect(name):
            key, peer = json.loads((tmp_path / name).read_text()), context.socket(zmq.DEALER)
            peer.curve_serverkey, peer.curve_publickey, peer.curve_secretkey = (
                key[part].encode() for part in ("server", "public", "secret")
            )
            peer.routing_id, peer.linger, peer.rcvtimeo = b"a fixed id", 0, 60_000
            peer.connect(endpoint_of(daemon))
            return closing(peer)

        owner.create("m", "vector", "ledger")
        with connect("victim") as victim:
            for request in (
                {"op": "learn", "x": [STALL], "y": "a"},
                {"op": "export"},
                {"op": "learn", "x": [1], "y": "b"},
            ):
                victim.send(msgpack.packb({**request, "model": "m"}))
            eventually(lambda: owner.stats()["queue"]["requests"] == 3)
        yield daemon, owner, connect


def test_what_was_due_to_a_client_that_left_reaches_nobody_and_only_its_lessons_are_done(stalled, tmp_path):
    daemon, owner, connect = stalled

    def gets_through():
        thief = open_ones.enter_context(connect("thief"))
        thief.send(msgpack.packb({"op": "ping"}))
        return thief if thief.poll(500) and thief.recv() else None

    with ExitStack() as open_ones:
        thief = eventually(gets_through)
        (tmp_path / "go").touch()
        eventually(lambda: not owner.stats()["queue"]["requests"])
        thief.send(msgpack.packb({"op": "ping", "ref": "own"}))
        assert msgpack.unpackb(thief.recv()).get("ref") == "own"
    assert owner.describe("m")["learned"] == 2
    assert events(daemon, "model_exported") == []
