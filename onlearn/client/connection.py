"""One ZeroMQ connection to a daemon, which knows when it has been broken."""

import functools
import os
import sys
import weakref
from typing import Literal

import zmq

from onlearn.client.keys import NAMES_KEY, ClientKey
from onlearn.client.liveness import LivenessProbe
from onlearn.protocol.errors import Invalid

# The longest that a socket call blocks, and so how often a waiting client looks at its clocks.
TICK = 0.05

_HEARTBEAT_SECONDS = 1.0
_MAX_SOCKETS = 16_384
# Plain integers, because combining pyzmq's flags costs more than a send.
_MORE, _NO_WAIT = int(zmq.SNDMORE), int(zmq.DONTWAIT)
_REFUSED = zmq.EVENT_HANDSHAKE_FAILED_AUTH
_MISMATCHED = zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
_FAILED = zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL

_CONNECTED, _RETRIED = zmq.EVENT_CONNECTED, zmq.EVENT_CONNECT_RETRIED
Fault = Literal["refused", "mismatched", "no_handshake", "broken", "no_answer"]


@functools.cache
def _context(process: int) -> zmq.Context[zmq.Socket[bytes]]:
    """One per process: a context does not survive a fork, and the program may terminate the global one."""
    context = zmq.Context()
    context.set(zmq.MAX_SOCKETS, _MAX_SOCKETS)
    return context


def _close(
    socket: zmq.Socket[bytes], monitor: zmq.Socket[bytes], probe: LivenessProbe | None, process: int
) -> None:
    if probe:
        probe.close()
    if process == os.getpid():
        # An event with nobody to receive it would block ZeroMQ's I/O thread for good.
        socket.disable_monitor()
    monitor.close(0)
    socket.close(0)


class Connection:
    """Carries tagged requests and replies. `silence` is how long the daemon may give no sign of life.

    The tag is an envelope frame rather than `ref`, so it also comes back with a request too large to decode.
    """

    def __init__(self, endpoint: str, silence: float, key: ClientKey | None, ipv6: bool = False) -> None:
        context = _context(os.getpid())
        self._socket = socket = context.socket(zmq.DEALER)
        socket.linger = 0
        # Nobody can guess it, and so take over the replies that are due after we have left.
        # Without the handshake of TCP, it also names the key that the daemon is to hold us to.
        named = NAMES_KEY + key.public.encode() if key and not endpoint.startswith("tcp://") else b"c"
        socket.routing_id = named + os.urandom(15)
        # Sending then succeeds only while a daemon is there, and nothing is kept for a later one.
        socket.immediate = 1
        socket.sndhwm = socket.rcvhwm = 0
        socket.sndtimeo = socket.rcvtimeo = round(TICK * 1000)
        socket.reconnect_ivl = round(TICK * 1000)
        socket.ipv6 = int(ipv6 or "[" in endpoint)
        patience, self._probe = min(max(silence, 2 * _HEARTBEAT_SECONDS), 3600), None
        if endpoint.startswith("ipc://"):
            self._probe = LivenessProbe(endpoint.removeprefix("ipc://"), patience)
        else:
            # The daemon's I/O thread answers these however long a request takes.
            socket.heartbeat_ivl = round(_HEARTBEAT_SECONDS * 1000)
            socket.heartbeat_timeout = round(patience * 1000)
        if key is not None and endpoint.startswith("tcp://"):
            socket.curve_serverkey = key.server.encode()
            socket.curve_publickey, socket.curve_secretkey = key.public.encode(), key.secret.encode()

        address = f"inproc://monitor-{os.urandom(8).hex()}"
        socket.monitor(
            address, zmq.EVENT_DISCONNECTED | _REFUSED | _MISMATCHED | _FAILED | _CONNECTED | _RETRIED
        )
        self._monitor = context.socket(zmq.PAIR)
        self._monitor.rcvhwm = 0
        self._monitor.connect(address)

        self.close = weakref.finalize(self, _close, socket, self._monitor, self._probe, os.getpid())
        # At exit another thread may still be inside the socket, and nothing needs flushing.
        self.close.atexit = False
        try:
            # A shard has no endpoint until it first starts.
            if endpoint:
                socket.connect(endpoint)
        except zmq.ZMQError:
            self.close()
            raise Invalid(
                f"{endpoint!r} is not an endpoint; write ipc://PATH or tcp://HOST:PORT, or cluster://FOLDER"
            ) from None

    def fileno(self) -> int:
        """Becomes readable when something happens, and only once: then receive until nothing is left."""
        return self._socket.fileno()

    def fault(self, now: float, waiting_since: float | None) -> Fault | None:
        """`waiting_since` is None if no reply is due."""
        events = 0
        while self._monitor.poll(0):
            events |= int.from_bytes(self._monitor.recv_multipart()[0][:2], sys.byteorder)
        if events & (_REFUSED | _MISMATCHED):
            return "refused" if events & _REFUSED else "mismatched"
        if events & (_FAILED | zmq.EVENT_DISCONNECTED):
            return "no_handshake" if events & _FAILED else "broken"
        if self._probe and self._probe.finds_frozen(now, waiting_since):
            return "broken"
        return "no_answer" if events & _RETRIED and not events & _CONNECTED else None

    def send(self, tag: bytes, frame: bytes, block: bool) -> bool:
        """False if no daemon is connected."""
        try:
            self._socket.send(tag, _MORE if block else _MORE | _NO_WAIT)
            self._socket.send(frame, _NO_WAIT)
        except zmq.Again:
            return False
        return True

    def receive(self, block: bool) -> tuple[bytes, bytes] | None:
        try:
            part = self._socket.recv(0 if block else _NO_WAIT, copy=False)
        except zmq.Again:
            return None
        tag = part.bytes
        while part.more:
            part = self._socket.recv(copy=False)
        return tag, part.bytes
