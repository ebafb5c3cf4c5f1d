"""One ROUTER socket. Neither reading nor writing ever waits."""

from collections.abc import Callable
from time import monotonic
from typing import Any, Literal, Protocol

import zmq
from msgspec import Struct

from onlearn.client.keys import NAMES_KEY
from onlearn.protocol.limits import IN_FLIGHT, Limits
from onlearn.server.auth.authenticator import Authenticator, named_key
from onlearn.server.auth.keyring import Key
from onlearn.server.transport.bind import bind
from onlearn.server.transport.peers import Peer, Peers

Envelope = list[bytes]
# A large reply's tracker says when ZeroMQ has let go of it.
Outcome = Literal["sent", "full", "gone"] | zmq.MessageTracker

# ZeroMQ counts what it queues in messages, not bytes. So it gets few, and large ones are tracked.
_UNTRACKED_BYTES = 2 << 10
_REPLIES_QUEUED = 256
# libzmq 4.3.5 aborts if a peer that sends heartbeats goes away while its queue is full. So over TCP the queue
# has no end, and `Peers` bounds its bytes. Nothing tells those of an ipc:// socket, whose queue is therefore
# twice what the Python client keeps in flight, since ZeroMQ frees room only every half queue.
_LOCAL_REQUESTS_QUEUED = 2 * IN_FLIGHT
# What ZeroMQ's encryption and framing add to a frame, at most.
_FRAMING_BYTES = 42
_HANDSHAKE_MILLISECONDS = 10_000
_LINGER_MILLISECONDS = 3000
_STALLED_MILLISECONDS = 300_000
# Plain integers, because combining pyzmq's flags costs more than a send.
_NO_WAIT, _MORE = int(zmq.DONTWAIT), int(zmq.SNDMORE | zmq.DONTWAIT)
_SOURCE = int(zmq.SRCFD)
# Few enough that they hold nobody up, should they turn out to be predictions.
_BURST_MESSAGES, _BURST_BYTES = 128, 128 << 10


class Burst(Struct):
    """Requests that one connection has sent without waiting."""

    key: Key | None
    peer: Peer
    envelopes: list[Envelope] = []
    messages: list[bytes] = []
    # With their framing.
    size: int = 0


class Receiver(Protocol):
    def receive(
        self, outlet: "RouterSocket", envelope: Envelope, data: bytes, key: Key | None, peer: Peer
    ) -> bool:
        """True if it waits for more of its kind, which are then best taken as a burst."""

    def receive_burst(self, outlet: "RouterSocket", burst: Burst) -> None: ...


class RouterSocket:
    def __init__(
        self,
        router: zmq.Socket[bytes],
        limits: Callable[[], Limits],
        authenticator: Authenticator | None,
        guarded: bool,
    ) -> None:
        """Only holders of a key get into a `guarded` port. In another, a client may name its key."""
        self.router = router
        self.peers = Peers(router, limits, guarded)
        self._authenticator = authenticator
        self._guard = authenticator if guarded else None
        # Past pyzmq's Python wrapper, which costs as much as the call itself.
        self._send = super(zmq.Socket, router).send
        # Otherwise a ROUTER drops replies without a word at its high-water mark.
        router.router_mandatory = 1
        router.sndhwm = _REPLIES_QUEUED
        # A frame over this disconnects its sender, so a near miss stays under it and gets `too_large`.
        router.maxmsgsize = max(2 * limits().request_bytes, 1 << 20)
        router.linger = _LINGER_MILLISECONDS
        router.backlog = 4096
        # These two end connections whose other side has vanished, or reads nothing for minutes.
        router.tcp_keepalive, router.tcp_keepalive_idle = 1, 60
        router.tcp_maxrt = _STALLED_MILLISECONDS
        router.handshake_ivl = _HANDSHAKE_MILLISECONDS
        if self._guard is not None:
            self._guard.guard(router, self.peers.next_handshake)

    def bind(self, endpoint: str) -> str:
        self.router.rcvhwm = 0 if endpoint.startswith("tcp://") else _LOCAL_REQUESTS_QUEUED
        return bind(self.router, endpoint)

    def read(self, receiver: Receiver, seconds: float) -> None:
        """ZeroMQ takes a request from each connection in turn."""
        recv, sender, end = self.router.recv, self.peers.sender, monotonic() + seconds
        bursts: dict[bytes, Burst] = {}
        while monotonic() < end:
            try:
                envelope = [routing_id := recv(_NO_WAIT)]
            except zmq.Again:
                break
            frame, size = recv(0, False), _FRAMING_BYTES
            while frame.more:
                envelope.append(frame.bytes)
                frame, size = recv(0, False), size + len(envelope[-1]) + _FRAMING_BYTES
            data, key, handshake = frame.bytes, None, 0
            if self._guard is not None:
                key, handshake = self._guard.holder_of(frame)
            elif routing_id.startswith(NAMES_KEY):
                key = named_key(self._authenticator, routing_id)
            descriptor: Any = frame.get(_SOURCE)
            del frame
            peer = sender(descriptor, handshake, size + len(data))
            if (burst := bursts.get(routing_id)) is not None:
                burst.size += size + len(data)
                has_room = len(burst.messages) < _BURST_MESSAGES and burst.size < _BURST_BYTES
                if has_room and burst.peer is peer and burst.key is key:
                    burst.envelopes.append(envelope)
                    burst.messages.append(data)
                    continue
                receiver.receive_burst(self, bursts.pop(routing_id))
            if receiver.receive(self, envelope, data, key, peer):
                bursts[routing_id] = Burst(key, peer)
        for burst in bursts.values():
            receiver.receive_burst(self, burst)

    def send(self, envelope: Envelope, reply: bytes, size: int) -> Outcome:
        send = self._send
        try:
            for frame in envelope:
                send(frame, _MORE)
        except zmq.Again:
            return "full"
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise
            return "gone"
        if size <= _UNTRACKED_BYTES:
            send(reply, _NO_WAIT)
            return "sent"
        return send(zmq.Frame(reply, track=True, copy=False), _NO_WAIT, copy=False, track=True) or "sent"
