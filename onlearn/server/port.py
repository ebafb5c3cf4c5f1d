"""One ROUTER socket. Neither reading nor writing ever waits."""

from collections.abc import Callable
from time import monotonic
from typing import Literal

import zmq

from onlearn.server.gate import Gate
from onlearn.server.keyring import Key
from onlearn.wire.limits import Limits

Envelope = list[bytes]
# A large reply's tracker says when ZeroMQ has let go of it.
Outcome = Literal["sent", "full", "gone"] | zmq.MessageTracker

# ZeroMQ counts what it queues in messages, not bytes. So it gets few, and large ones are tracked.
_UNTRACKED_BYTES = 2 << 10
_REPLIES_QUEUED = 256
# Twice what the Python client keeps in flight, since ZeroMQ frees room only every half queue. It must never
# fill for a peer that sends heartbeats: libzmq 4.3.5 aborts if that peer then goes away.
_REQUESTS_QUEUED = 256
_LINGER_MILLISECONDS = 3000
_STALLED_MILLISECONDS = 300_000
# Plain integers, because combining pyzmq's flags costs more than a send.
_NO_WAIT, _MORE = int(zmq.DONTWAIT), int(zmq.SNDMORE | zmq.DONTWAIT)


class Port:
    def __init__(self, router: zmq.Socket[bytes], limits: Limits, gate: Gate | None) -> None:
        self.router = router
        self._gate = gate
        # Past pyzmq's Python wrapper, which costs as much as the call itself.
        self._send = super(zmq.Socket, router).send
        # Otherwise a ROUTER drops replies without a word at its high-water mark.
        router.router_mandatory = 1
        router.sndhwm, router.rcvhwm = _REPLIES_QUEUED, _REQUESTS_QUEUED
        # A frame over this disconnects its sender, so a near miss stays under it and gets `too_large`.
        router.maxmsgsize = max(2 * limits.request_bytes, 1 << 20)
        router.linger = _LINGER_MILLISECONDS
        router.backlog = 4096
        # These two end connections whose other side has vanished, or reads nothing for minutes.
        router.tcp_keepalive, router.tcp_keepalive_idle = 1, 60
        router.tcp_maxrt = _STALLED_MILLISECONDS
        if gate is not None:
            gate.guard(router)

    def read(self, receive: Callable[["Port", Envelope, bytes, Key | None], None], seconds: float) -> None:
        """ZeroMQ takes a request from each connection in turn."""
        recv, end = self.router.recv, monotonic() + seconds
        while monotonic() < end:
            try:
                envelope = [recv(_NO_WAIT)]
            except zmq.Again:
                return
            frame = recv(copy=False)
            while frame.more:
                envelope.append(frame.bytes)
                frame = recv(copy=False)
            data, key = frame.bytes, self._gate.key_of(frame) if self._gate else None
            del frame
            receive(self, envelope, data, key)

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
