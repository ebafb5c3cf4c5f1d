"""ZeroMQ aborts if it finds a heartbeat behind a full queue after the peer has gone."""

import asyncio
import signal
import socket
from contextlib import closing
from itertools import count

import msgpack
import pytest

from onlearn import AsyncClient, Client
from onlearn.client.liveness import LivenessProbe
from onlearn.protocol.limits import IN_FLIGHT
from onlearn.testing import Daemon
from tests.support.daemons import eventually


def frame(body, command=False):
    return bytes([4 * command, len(body)]) + body


# Spoken by hand, to put the heartbeat at an exact place.
GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x01" + b"NULL".ljust(52, b"\0")
READY = frame(b"\x05READY\x0bSocket-Type\0\0\0\x06DEALER", command=True)
HEARTBEAT = frame(b"\x04PING\0\0", command=True)
REQUEST = frame(msgpack.packb({"op": "ping"}))


def read_frame(incoming):
    _, length = incoming.read(2)
    return incoming.read(length)


# ZeroMQ learns of the requests that were read only every half queue, so those count towards a full one.
@pytest.mark.parametrize("answered", [IN_FLIGHT // 2 - 1, IN_FLIGHT - 1])
def test_a_client_that_dies_with_all_its_requests_in_flight_does_not_end_the_daemon(tmp_path, answered):
    with Daemon(tmp_path / "data") as daemon:
        with socket.socket(socket.AF_UNIX) as peer, peer.makefile("rb") as incoming:
            peer.connect(daemon.endpoint.removeprefix("ipc://"))
            peer.sendall(GREETING + READY)
            incoming.read(len(GREETING))
            assert read_frame(incoming).startswith(b"\x05READY")
            for _ in range(answered):
                peer.sendall(REQUEST)
                assert msgpack.unpackb(read_frame(incoming))["ok"]
            daemon.process.send_signal(signal.SIGSTOP)
            peer.sendall(REQUEST * IN_FLIGHT + HEARTBEAT)
        daemon.process.send_signal(signal.SIGCONT)

        with Client(daemon.endpoint) as client:
            eventually(lambda: client.stats()["requests"]["ping"] == answered + IN_FLIGHT)
        assert daemon.stop() == 0


def test_a_client_that_gives_up_many_calls_and_leaves_does_not_end_the_daemon(tmp_path):
    async def give_up(daemon):
        async with AsyncClient(daemon.endpoint) as client:
            await client.ping()
            daemon.process.send_signal(signal.SIGSTOP)
            for _ in range(3):
                calls = (asyncio.wait_for(client.ping(), 0.05) for _ in range(100))
                await asyncio.gather(*calls, return_exceptions=True)
            # Time for a heartbeat, if it sent any.
            await asyncio.sleep(1.3)

    with Daemon(tmp_path / "data") as daemon:
        asyncio.run(give_up(daemon))
        daemon.process.send_signal(signal.SIGCONT)
        with Client(daemon.endpoint) as client:
            eventually(lambda: client.stats()["requests"]["ping"] > 2 * IN_FLIGHT)
        assert daemon.stop() == 0


def test_the_probe_tells_a_frozen_daemon_from_one_that_has_not_replied_yet(onlearn_daemon):
    probe = LivenessProbe(onlearn_daemon.endpoint.removeprefix("ipc://"), patience=2)
    with closing(probe):
        assert not probe.finds_frozen(10, waiting_since=0)
        eventually(lambda: not probe.finds_frozen(20, waiting_since=0))
        onlearn_daemon.process.send_signal(signal.SIGSTOP)
        try:
            clock = count(30)
            eventually(lambda: probe.finds_frozen(next(clock), waiting_since=0))
        finally:
            onlearn_daemon.process.send_signal(signal.SIGCONT)
        eventually(lambda: not probe.finds_frozen(next(clock), waiting_since=0))
