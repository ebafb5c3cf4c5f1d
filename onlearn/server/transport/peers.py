"""The connections behind a ROUTER socket. ZeroMQ bounds neither their number nor the bytes that it buffers.

It tells their file descriptors, though. So the kernel can say how much each has sent, and can end one.
"""

import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import structlog
import zmq

from onlearn.protocol.limits import Limits

log = structlog.get_logger()

_ACCEPTED, _DISCONNECTED = int(zmq.EVENT_ACCEPTED), int(zmq.EVENT_DISCONNECTED)
_EVENTS, _READABLE = int(zmq.EVENTS), int(zmq.POLLIN)
# `tcpi_bytes_received` in Linux's `struct tcp_info`.
_BYTES_RECEIVED = struct.Struct("=128xQ")
# All connections together may have this many times what one may have in ZeroMQ's buffers.
_FULL_BUFFERS = 4


@dataclass(slots=True, eq=False)
class Peer:
    # With keys: how many handshakes there had been when it was accepted, and then the number of its own.
    handshake: int = 0
    # With keys, it brings `is_there` up to date, since replies must not reach whoever takes its routing id.
    refresh: Callable[[], None] | None = None
    is_there: bool = True
    # The bytes of its requests that ZeroMQ has handed over, with their framing.
    delivered: int = 0


NOBODY = Peer()


class Peers:
    def __init__(self, router: zmq.Socket[bytes], limits: Callable[[], Limits], guarded: bool) -> None:
        self._router, self._limits, self._guarded = router, limits, guarded
        address = f"inproc://peers-{id(self)}"
        router.monitor(address, _ACCEPTED | _DISCONNECTED)
        self.events = router.context.socket(zmq.PAIR)
        self.events.rcvhwm = 0
        self.events.connect(address)
        self._open: dict[int, Peer] = {}
        # Those that have sent no request yet, oldest first, and those that are being ended.
        self._silent: dict[int, None] = {}
        self._ending: set[int] = set()
        self._handshakes = 0

    def close(self) -> None:
        # An event with nobody to receive it would block ZeroMQ's I/O thread for good.
        self._router.disable_monitor()
        self.events.close(0)

    def refresh(self) -> None:
        left: dict[int, Peer] = {}
        while self.events.getsockopt(_EVENTS) & _READABLE:
            event = self.events.recv_multipart()[0]
            kind, descriptor = (int.from_bytes(part, sys.byteorder) for part in (event[:2], event[2:]))
            if gone := self._open.pop(descriptor, None):
                gone.is_there, left[descriptor] = False, gone
                self._silent.pop(descriptor, None)
                self._ending.discard(descriptor)
            if kind == _ACCEPTED:
                # The newcomer's first requests may have been read already, and put down to the one that left.
                if descriptor in left and not self._guarded:
                    left[descriptor].is_there = True
                self._open[descriptor] = Peer(self._handshakes, self.refresh if self._guarded else None)
                self._silent[descriptor] = None
        # The silent ones give way, so that strangers who only connect cannot keep a client out.
        while self._silent and len(self._open) - len(self._ending) > self._limits().connections:
            self._hang_up(next(iter(self._silent)), "too many connections")

    def next_handshake(self) -> int:
        """Its number is above that of every connection which has had its descriptor before."""
        self.refresh()
        self._handshakes += 1
        return self._handshakes

    def sender(self, descriptor: int, handshake: int, size: int) -> Peer:
        """Of a request, which may have waited in ZeroMQ until after its connection closed."""
        if descriptor not in self._open:
            self.refresh()
        peer = self._open.get(descriptor)
        if (
            peer is not None
            and descriptor in self._silent
            and (handshake > peer.handshake or not self._guarded)
        ):
            peer.handshake = handshake
            del self._silent[descriptor]
        if peer is None or peer.handshake != handshake:
            return Peer(handshake, self.refresh if self._guarded else None, is_there=False)
        peer.delivered += size
        return peer

    def end_floods(self) -> None:
        """Ends the TCP connections of which ZeroMQ holds too much, such as a message that never ends."""
        self.refresh()
        most, held = 2 * self._limits().request_bytes + self._limits().connection_bytes, []
        for descriptor, peer in self._open.items():
            with suppress(OSError, struct.error), _borrowed(descriptor) as connection:
                info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_RECEIVED.size)
                (received,) = _BYTES_RECEIVED.unpack(info)
                peer.delivered = min(peer.delivered, received)
                held.append((received - peer.delivered, descriptor))
        total = sum(size for size, _ in held)
        for size, descriptor in sorted(held, reverse=True):
            if size <= most and total <= _FULL_BUFFERS * most:
                break
            total -= size
            self._hang_up(descriptor, "too much sent ahead")

    def _hang_up(self, descriptor: int, cause: str) -> None:
        self._silent.pop(descriptor, None)
        self._ending.add(descriptor)
        log.warning("connection_ended", cause=cause)
        with suppress(OSError), _borrowed(descriptor) as connection:
            connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.socket]:
    """ZeroMQ's socket, which stays open. It raises `OSError` if ZeroMQ has just closed it."""
    connection = socket.socket(fileno=descriptor)
    try:
        yield connection
    finally:
        connection.detach()
