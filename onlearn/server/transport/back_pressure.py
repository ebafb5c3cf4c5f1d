"""Back-pressure: what each connection has waiting, in requests and in replies that it has not read."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

import zmq
from msgspec import Struct

from onlearn.engine.monitoring.counters import Queued
from onlearn.protocol.errors import Busy
from onlearn.protocol.limits import Limits
from onlearn.server.transport.peers import NOBODY, Peer
from onlearn.server.transport.router import Envelope, Outcome

# What Python spends on a waiting reply, beside its bytes.
_REPLY_OVERHEAD = 250
# However full the daemon is, a connection may have this many small requests open, so a flood starves nobody.
_MODEST_REQUESTS, _SMALL_BYTES = 4, 8 << 10
# `busy` is a reply too. Past this many bytes of them, unread, a connection's requests are dropped.
_REFUSAL_BYTES, _REFUSAL_BYTES_WHEN_FULL = 8 << 20, 64 << 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.1

# A reply, its envelope before it, and the bytes of both.
Outgoing = tuple[Envelope, bytes, int]


class Outlet(Protocol):
    def send(self, envelope: Envelope, reply: bytes, size: int) -> Outcome: ...


# With keys, the handshake tells apart two connections that have had one routing id.
_Id = tuple[Outlet, bytes, int]


_Unsent = tuple[Envelope, bytes, int, bool]
_Send = Callable[[Envelope, bytes, int], Outcome]


class ConnectionState(Struct, eq=False):
    """It exists only while something of it is waiting."""

    id: _Id
    peer: Peer
    requests: int = 0
    bytes: int = 0
    unread: int = 0
    refusals: int = 0
    # Replies that ZeroMQ had no room for, and large ones that it still holds.
    backlog: deque[_Unsent] | None = None
    tracked: deque[tuple[zmq.MessageTracker, int]] | None = None
    pause: float = 0.0
    retry: float = 0.0

    def sending(self) -> _Send:
        """How its replies leave just now."""
        if self.peer.refresh is not None:
            self.peer.refresh()
            if not self.peer.is_there:
                return lambda *_: "gone"
        return self.id[0].send


class BackPressure:
    def __init__(self, limits: Callable[[], Limits], elapsed: Callable[[], float], queued: Queued) -> None:
        self._limits = limits
        self._elapsed = elapsed
        self._all: dict[_Id, ConnectionState] = {}
        self._unread: set[ConnectionState] = set()
        self._queued = queued

    def find(self, outlet: Outlet, routing_id: bytes, peer: Peer = NOBODY) -> ConnectionState:
        """Follow it with `refuse`, or with `admit` and at last `answer`."""
        id = outlet, routing_id, peer.handshake
        connection = self._all.get(id) or self._all.setdefault(id, ConnectionState(id, peer))
        connection.peer = peer
        return connection

    def is_deaf(self, connection: ConnectionState) -> bool:
        """Whether it goes on sending and reads not even its refusals."""
        full = self._queued.bytes >= self._limits().queued_bytes
        return connection.refusals > (_REFUSAL_BYTES_WHEN_FULL if full else _REFUSAL_BYTES)

    def check_room(self, connection: ConnectionState, size: int) -> None:
        """A request may overshoot a bound, so that one of any allowed size gets its turn."""
        limits = self._limits()
        if connection.unread:
            self.check_reading(connection)
        if connection.requests >= limits.connection_requests or connection.bytes >= limits.connection_bytes:
            raise Busy("this connection has too many requests waiting; send it again after some replies")
        if (
            self._queued.requests >= limits.queued_requests or self._queued.bytes >= limits.queued_bytes
        ) and (
            size > _SMALL_BYTES
            or connection.requests >= _MODEST_REQUESTS
            or connection.backlog
            or self._queued.requests >= 2 * limits.queued_requests
        ):
            raise Busy("the daemon has too many requests waiting; send it again in a moment")

    def check_reading(self, connection: ConnectionState) -> None:
        if connection.unread and connection.unread >= (limit := self._limits().connection_bytes):
            self._flush(connection)
            if connection.unread >= limit:
                raise Busy("this connection has too many unread replies; read them, and send it again")

    def has_room_for(self, connection: ConnectionState, reply: bytes) -> bool:
        """For a reply that could as well be `busy`, since its request changed nothing."""
        return (
            len(reply) <= _SMALL_BYTES or self._queued.bytes - connection.bytes < self._limits().queued_bytes
        )

    def has_room_for_all(self, connection: ConnectionState, requests: int, size: int) -> bool:
        """Whether `check_room` would surely pass each of them."""
        limits, queued = self._limits(), self._queued
        return (
            connection.requests + requests <= limits.connection_requests
            and queued.requests + requests <= limits.queued_requests
            and max(connection.bytes + size, connection.unread) < limits.connection_bytes
            and queued.bytes + size <= limits.queued_bytes
        )

    def admit(self, connection: ConnectionState, requests: int, size: int) -> None:
        connection.requests += requests
        connection.bytes += size
        self._queued.requests += requests
        self._queued.bytes += size

    def answer(self, connection: ConnectionState, replies: list[Outgoing], admitted_bytes: int) -> None:
        """Ends admitted requests. The replies leave in one burst, as each pause wakes ZeroMQ anew."""
        connection.requests -= len(replies)
        connection.bytes -= admitted_bytes
        self._queued.requests -= len(replies)
        self._queued.bytes -= admitted_bytes
        self._send(connection, replies, refusal=False)

    def refuse(self, connection: ConnectionState, reply: Outgoing) -> None:
        self._send(connection, [reply], refusal=True)

    def _send(self, connection: ConnectionState, replies: list[Outgoing], refusal: bool) -> None:
        send = connection.sending()
        for envelope, reply, size in replies:
            outcome = "full" if connection.backlog else send(envelope, reply, size)
            if outcome == "full":
                connection.backlog = connection.backlog or deque()
                connection.backlog.append((envelope, reply, size, refusal))
                connection.refusals += (size + _REPLY_OVERHEAD) * refusal
                self._count_unread(connection, size + _REPLY_OVERHEAD)
            elif outcome != "sent":
                self._note_sent(connection, outcome, size)
        if not (connection.requests or connection.unread):
            del self._all[connection.id]

    def flush(self) -> float | None:
        """Hands waiting replies to ZeroMQ. Returns the seconds after which to call again, if need be."""
        if not self._unread:
            return None
        now = self._elapsed()
        for connection in [each for each in self._unread if now >= each.retry]:
            # A ROUTER cannot say which peer has room again, so each is tried, and a stalled one ever less.
            moved = self._flush(connection)
            connection.pause = (
                _FIRST_PAUSE if moved else min(2 * connection.pause + _FIRST_PAUSE, _LONGEST_PAUSE)
            )
            connection.retry = now + connection.pause
            if not connection.unread:
                self._unread.remove(connection)
                if not connection.requests and self._all.get(connection.id) is connection:
                    del self._all[connection.id]
        return min((max(each.retry - now, _FIRST_PAUSE) for each in self._unread), default=None)

    def _flush(self, connection: ConnectionState) -> bool:
        before, send = connection.unread, connection.sending()
        while connection.backlog:
            envelope, reply, size, refusal = connection.backlog[0]
            if (outcome := send(envelope, reply, size)) == "full":
                break
            connection.backlog.popleft()
            connection.refusals -= (size + _REPLY_OVERHEAD) * refusal
            self._count_unread(connection, -size - _REPLY_OVERHEAD)
            self._note_sent(connection, outcome, size)
        while connection.tracked and connection.tracked[0][0].done:
            self._count_unread(connection, -connection.tracked.popleft()[1])
        return connection.unread < before

    def _note_sent(self, connection: ConnectionState, outcome: Outcome, size: int) -> None:
        if not isinstance(outcome, str):
            connection.tracked = connection.tracked or deque()
            connection.tracked.append((outcome, size))
            self._count_unread(connection, size)

    def _count_unread(self, connection: ConnectionState, size: int) -> None:
        connection.unread += size
        self._queued.bytes += size
        self._unread.add(connection)
