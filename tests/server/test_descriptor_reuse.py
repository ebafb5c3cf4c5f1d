"""Which connection a request came from, where the kernel gives one descriptor to two in turn."""

from types import SimpleNamespace

import pytest
import zmq

from onlearn.protocol.limits import Limits
from onlearn.server.transport.router import RouterSocket

PATIENCE_MS = 60_000


@pytest.fixture
def port():
    with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        port = RouterSocket(router, Limits, None, guarded=False)
        port.endpoint = port.bind("tcp://127.0.0.1:*")
        yield port
        port.peers.close()


def ask(port):
    """A new client, and the peer that its request is taken to come from."""
    client, peers = port.router.context.socket(zmq.DEALER), []
    client.connect(port.endpoint)
    client.send(b"request")
    assert port.router.poll(PATIENCE_MS)
    port.read(SimpleNamespace(receive=lambda *request: peers.append(request[-1])), 60)
    return client, peers[0]


def leave(port, client):
    """Its event is then waiting, but not read."""
    client.close()
    assert port.peers.events.poll(PATIENCE_MS)


def test_a_client_that_has_left_is_known_to_be_gone(port):
    client, peer = ask(port)
    leave(port, client)
    port.peers.refresh()
    assert not peer.is_there


def test_a_new_client_is_not_taken_for_gone_with_the_one_that_had_its_descriptor(port):
    client, _ = ask(port)
    verdicts = []
    # The kernel hands out the lowest free number, so most of these get their forerunner's.
    for _ in range(20):
        leave(port, client)
        client, peer = ask(port)
        port.peers.refresh()
        verdicts.append(peer.is_there)
    client.close()
    assert all(verdicts)
