"""Serves a connection: one request, one reply. A slow client costs a coroutine, and never a thread."""

import asyncio
import ipaddress
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass

import structlog

from onlearn.gateways.spamd import replies
from onlearn.gateways.spamd.answering import Answerer, Door
from onlearn.gateways.spamd.requests import PIECE_BYTES, Head, Refusal, Status, check_size, parse_head, unpack
from onlearn.gateways.spamd.room import Room, Seat

log = structlog.get_logger()

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
LOOPBACK = (ipaddress.ip_network("127.0.0.0/8"), ipaddress.ip_network("::1"))

# With the threads' sockets, this stays under the usual limit of 1,024 open files.
_CONNECTIONS = 400
_LARGEST_AT_ONCE = 4
_JUDGING_THREADS, _TEACHING_THREADS = 24, 8
# Exim gives up after two minutes, and should hear from us before that.
_DAEMON_SECONDS = 100
_LINGER_SECONDS = 2


@dataclass(frozen=True, slots=True)
class SpamdSettings:
    networks: tuple[Network, ...]
    tell: bool
    max_size: int
    timeout: float


class Gateway:
    def __init__(self, answerer: Answerer, settings: SpamdSettings) -> None:
        self._answerer, self._settings = answerer, settings
        self._room = Room(_CONNECTIONS, _LARGEST_AT_ONCE * max(settings.max_size, PIECE_BYTES))
        # Apart, since lessons wait for the disk, and mail must not wait for them.
        self._judging = ThreadPoolExecutor(_JUDGING_THREADS)
        self._teaching = ThreadPoolExecutor(_TEACHING_THREADS)
        self._connections: set[asyncio.Task[None]] = set()

    def accept(self, door: Door, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve(door, reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def close(self) -> None:
        """Finishes the requests under way, but does not wait long for their clients."""
        while self._connections:
            await asyncio.wait(self._connections, timeout=_LINGER_SECONDS)
            while self._room.evict():
                pass
        for threads in (self._judging, self._teaching):
            threads.shutdown(cancel_futures=True)

    async def _serve(self, door: Door, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # A Unix socket's peer has no address. The socket's permissions have let it in.
        address = writer.get_extra_info("peername")
        peer = address[0] if isinstance(address, tuple) else None
        try:
            if address is None or not (peer is None or self._admits(peer)):
                raise Refusal(Status.EX_NOPERM, "this address is not allowed; name its network in --allow")
            with self._room.seat() as seat:
                reply = await self._reply(door, seat, reader, peer)
                await self._send(seat, reader, writer, reply)
        except Refusal as refusal:
            writer.write(_refused(refusal, peer))
        except OSError:
            # The client has left, or does not take its reply. `TimeoutError` is one of these.
            pass
        finally:
            writer.transport.abort()

    def _admits(self, peer: str) -> bool:
        return any(ipaddress.ip_address(peer) in network for network in self._settings.networks)

    async def _reply(self, door: Door, seat: Seat, reader: asyncio.StreamReader, peer: str | None) -> bytes:
        try:
            request = await self._receive(door, seat, reader)
            return await self._answer(door, *request) if request else b""
        except Refusal as refusal:
            return _refused(refusal, peer)
        except ConnectionError:
            raise
        except Exception:
            log.exception("spamd_failed")
            return replies.refused(Refusal(Status.EX_TEMPFAIL, "the gateway has a bug; see its log"))

    async def _receive(
        self, door: Door, seat: Seat, reader: asyncio.StreamReader
    ) -> tuple[Head, bytes] | None:
        """None if there is nothing to answer."""
        max_size, timeout = self._settings.max_size, self._settings.timeout
        data = bytearray()

        async def read_more() -> bool:
            piece = await reader.read(PIECE_BYTES)
            self._room.grow(seat, len(piece))
            data.extend(piece)
            return bool(piece)

        try:
            # One deadline for the whole request, so that a trickle of bytes does not put it off.
            async with _waiting_for_client(seat, timeout):
                while (head := parse_head(bytes(data), max_size)) is None:
                    if await read_more():
                        continue
                    if data:
                        raise Refusal(Status.EX_PROTOCOL, "the request ended before its blank line")
                    return None
                if head.verb in ("PING", "SKIP"):
                    return (head, b"") if head.verb == "PING" else None
                if head.verb == "TELL" and not self._settings.tell:
                    raise Refusal(Status.EX_UNAVAILABLE, "TELL is turned off by --no-tell")
                if head.verb == "TELL" and door is Door.PUBLIC:
                    raise Refusal(
                        Status.EX_NOPERM,
                        "this address gives only verdicts; teach through --teach-socket or --listen",
                    )
                del data[: head.start]
                while (head.length is None or len(data) < head.length) and await read_more():
                    if head.length is None:
                        check_size(len(data), max_size)
        except TimeoutError:
            raise Refusal(
                Status.EX_TIMEOUT, f"the request did not arrive in time; send it all within {timeout:g} s"
            ) from None
        pieces = []
        for piece in unpack(head, bytes(data), max_size):
            pieces.append(piece)
            if head.compressed:
                self._room.grow(seat, len(piece))
                await asyncio.sleep(0)
        return head, b"".join(pieces)

    async def _answer(self, door: Door, head: Head, message: bytes) -> bytes:
        threads = self._teaching if head.verb == "TELL" else self._judging
        work = threads.submit(self._answerer.answer, door, head, message)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(work), _DAEMON_SECONDS)
        except TimeoutError:
            raise Refusal(Status.EX_TEMPFAIL, "the daemon is too slow to answer; try again later") from None

    async def _send(
        self, seat: Seat, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, reply: bytes
    ) -> None:
        writer.transport.set_write_buffer_limits(0)
        async with _waiting_for_client(seat, self._settings.timeout):
            writer.write(reply)
            await writer.drain()
            writer.write_eof()
        # Closing on unread bytes resets the connection, and the client might never see the reply.
        async with _waiting_for_client(seat, _LINGER_SECONDS):
            while await reader.read(PIECE_BYTES):
                pass


@asynccontextmanager
async def _waiting_for_client(seat: Seat, seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds) as seat.deadline:
            yield
    finally:
        seat.deadline = None


def _refused(refusal: Refusal, peer: str | None) -> bytes:
    log.warning("spamd_refused", status=refusal.status.name, cause=refusal.cause, address=peer)
    return replies.refused(refusal)
