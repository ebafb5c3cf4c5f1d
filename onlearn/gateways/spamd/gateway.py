"""Serves a connection: one request, one reply. A slow client costs a coroutine, and never a thread."""

import asyncio
import ipaddress
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import structlog

from onlearn.client.plans import carry_out_async
from onlearn.client.session_factory import open_session
from onlearn.gateways.spamd import replies
from onlearn.gateways.spamd.accounts import Accounts, Network
from onlearn.gateways.spamd.answering import Answerer, Door
from onlearn.gateways.spamd.caller import Caller
from onlearn.gateways.spamd.line import DaemonLine
from onlearn.gateways.spamd.requests import PIECE_BYTES, Head, Refusal, Status, check_size, parse_head, unpack
from onlearn.gateways.spamd.room import Room, Seat
from onlearn.protocol.errors import OnlearnError, TooLarge

log = structlog.get_logger()

LOOPBACK = (ipaddress.ip_network("127.0.0.0/8"), ipaddress.ip_network("::1"))

# With the threads' sockets, this stays under the usual limit of 1,024 open files.
_CONNECTIONS = 400
_LARGEST_AT_ONCE = 4
_JUDGING_THREADS, _TEACHING_THREADS = 24, 8
# A larger message may take long, here and in the daemon. So it gets a thread, and a connection to itself.
_QUICK_BYTES = 128 * 1024
# Exim gives up after two minutes, and should hear from us before that.
_DAEMON_SECONDS = 100
_LINGER_SECONDS, _SWEEP_SECONDS = 2, 0.25


@dataclass(frozen=True, slots=True)
class SpamdSettings:
    networks: tuple[Network, ...]
    tell: bool
    max_size: int
    timeout: float
    trusted: tuple[str | Network, ...] = ()


class Gateway:
    def __init__(self, answerer: Answerer, settings: SpamdSettings) -> None:
        self._answerer, self._settings, self._loop = answerer, settings, asyncio.get_running_loop()
        self._room = Room(_CONNECTIONS, _LARGEST_AT_ONCE * max(settings.max_size, PIECE_BYTES))
        self._line = DaemonLine(open_session(answerer.client._settings), self._loop)
        self._accounts = Accounts(settings.trusted)
        # Apart, since lessons wait for the disk, and mail must not wait for them.
        self._judging = ThreadPoolExecutor(_JUDGING_THREADS)
        self._teaching = ThreadPoolExecutor(_TEACHING_THREADS)
        self._listeners: dict[socket.socket, Door] = {}
        self._sweeper = self._loop.call_later(_SWEEP_SECONDS, self._sweep)

    def listen(self, listener: socket.socket, door: Door) -> None:
        listener.setblocking(False)
        self._listeners[listener] = door
        self._loop.add_reader(listener, self._accept, listener, door)

    def refresh_accounts(self) -> None:
        self._accounts.may_name.cache_clear()

    async def close(self) -> None:
        """Finishes the requests under way, but does not wait long for their clients."""
        while self._listeners:
            listener, _ = self._listeners.popitem()
            self._loop.remove_reader(listener)
            listener.close()
        patience = time.monotonic() + _LINGER_SECONDS
        while len(self._room):
            await asyncio.sleep(0.02)
            if time.monotonic() > patience:
                patience += _LINGER_SECONDS
                while self._room.evict():
                    pass
        self._sweeper.cancel()
        self._line.close()
        self._accounts.close()
        for threads in (self._judging, self._teaching):
            threads.shutdown(cancel_futures=True)

    def _sweep(self) -> None:
        self._sweeper = self._loop.call_later(_SWEEP_SECONDS, self._sweep)
        self._room.expire()

    def _listen_again(self, listener: socket.socket) -> None:
        if door := self._listeners.get(listener):
            self.listen(listener, door)

    def _accept(self, listener: socket.socket, door: Door) -> None:
        try:
            connection, address = listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:
            # Out of files or memory. The listener stays readable, so it must rest.
            log.warning("spamd_refused", status=Status.EX_TEMPFAIL.name, cause=error.strerror, address=None)
            self._loop.remove_reader(listener)
            self._loop.call_later(1, self._listen_again, listener)
            return
        caller = Caller(connection, self._loop)
        # A Unix socket's caller has no address. The socket's permissions have let it in.
        caller.start(self._serve(door, caller, address if isinstance(address, tuple) else None))

    async def _serve(self, door: Door, caller: Caller, address: Any) -> None:
        seat = Seat(caller.interrupt)
        try:
            if address and not _is_in(address[0], self._settings.networks):
                raise Refusal(Status.EX_NOPERM, "this address is not allowed; name its network in --allow")
            self._room.enter(seat)
            await self._send(seat, caller, await self._reply(door, seat, caller, address))
        except Refusal as refusal:
            with suppress(OSError):
                caller.offer(_refused(refusal, address))
        except OSError:
            # The client has left, or does not take its reply. `TimeoutError` is one of these.
            pass
        finally:
            self._room.leave(seat)
            caller.socket.close()

    async def _reply(self, door: Door, seat: Seat, caller: Caller, address: Any) -> bytes:
        try:
            request = await self._receive(door, seat, caller, address)
            return await self._answer(door, seat, caller, *request) if request else b""
        except Refusal as refusal:
            return _refused(refusal, address)
        except ConnectionError:
            raise
        except Exception:
            log.exception("spamd_failed")
            return replies.refused(Refusal(Status.EX_TEMPFAIL, "the gateway has a bug; see its log"))

    async def _receive(
        self, door: Door, seat: Seat, caller: Caller, address: Any
    ) -> tuple[Head, bytes] | None:
        """None if there is nothing to answer."""
        max_size, timeout = self._settings.max_size, self._settings.timeout
        data = bytearray()

        async def read_more() -> bool:
            piece = await caller.read()
            self._room.grow(seat, len(piece))
            data.extend(piece)
            return bool(piece)

        # One deadline for the whole request, so that a trickle of bytes does not put it off.
        seat.allow(timeout, awaits_client=True)
        try:
            head = None
            while head is None:
                if await read_more():
                    head = parse_head(bytes(data), max_size)
                elif data:
                    raise Refusal(Status.EX_PROTOCOL, "the request ended before its blank line")
                else:
                    return None
            if head.verb in ("PING", "SKIP"):
                return (head, b"") if head.verb == "PING" else None
            head = self._permitted(head, door, caller, address)
            del data[: head.start]
            while (head.length is None or len(data) < head.length) and await read_more():
                if head.length is None:
                    check_size(len(data), max_size)
        except TimeoutError:
            raise Refusal(
                Status.EX_TIMEOUT, f"the request did not arrive in time; send it all within {timeout:g} s"
            ) from None
        seat.allow(_DAEMON_SECONDS, awaits_client=False)
        pieces = []
        for piece in unpack(head, bytes(data), max_size):
            pieces.append(piece)
            if head.compressed:
                self._room.grow(seat, len(piece))
                await caller.give_way()
        return head, b"".join(pieces)

    def _permitted(self, head: Head, door: Door, caller: Caller, address: Any) -> Head:
        is_lesson = head.verb == "TELL"
        if is_lesson and not self._settings.tell:
            raise Refusal(Status.EX_UNAVAILABLE, "TELL is turned off by --no-tell")
        if is_lesson and door is Door.PUBLIC:
            raise Refusal(
                Status.EX_NOPERM, "this address gives only verdicts; teach through --teach-socket or --listen"
            )
        if not address or not (head.user or is_lesson) or self._accounts.trusts_network_of(address[0]):
            return head
        uid = self._accounts.owner_of(address, own := caller.socket.getsockname())
        if uid is not None and self._accounts.may_name(uid, head.user):
            return head
        is_remote = uid is None and address[0] != own[0] and not _is_in(address[0], LOOPBACK)
        if is_remote and door is not Door.PUBLIC:
            return head
        cure = f"if it is a mail server, start the gateway with --trust {address[0] if uid is None else uid}"
        if is_lesson:
            raise Refusal(Status.EX_NOPERM, f"this client may teach only under its account's name; {cure}")
        # A refusal would have spamc pass all mail on unjudged.
        log.warning("spamd_user_ignored", cause=f"a client asked for another's verdict; {cure}")
        return replace(head, user=None, user_ignored=True)

    async def _answer(self, door: Door, seat: Seat, caller: Caller, head: Head, message: bytes) -> bytes:
        answerer = self._answerer
        try:
            if len(message) <= _QUICK_BYTES and answerer.is_plain_question(door, head):
                plan = answerer.question(door, head, message)
                return answerer.verdict(
                    head, message, await carry_out_async(plan, partial(self._line.request, caller))
                )
            threads = self._teaching if head.verb == "TELL" else self._judging
            return await caller.outcome_of(
                self._loop.run_in_executor(threads, answerer.answer, door, head, message)
            )
        except TimeoutError:
            raise Refusal(Status.EX_TEMPFAIL, "the daemon is too slow to answer; try again later") from None
        except TooLarge as error:
            raise Refusal(Status.EX_DATAERR, error.message) from error
        except OnlearnError as error:
            # The rest is for an operator to mend, and the mail should wait for that.
            raise Refusal(Status.EX_TEMPFAIL, error.message) from error

    async def _send(self, seat: Seat, caller: Caller, reply: bytes) -> None:
        seat.allow(self._settings.timeout, awaits_client=True)
        await caller.write(reply)
        caller.socket.shutdown(socket.SHUT_WR)
        # Closing on unread bytes resets the connection, and the client might never see the reply.
        seat.allow(_LINGER_SECONDS, awaits_client=True)
        while await caller.read():
            pass


@lru_cache(256)
def _is_in(host: str, networks: tuple[Network, ...]) -> bool:
    return any(ipaddress.ip_address(host) in network for network in networks)


def _refused(refusal: Refusal, address: Any) -> bytes:
    log.warning(
        "spamd_refused", status=refusal.status.name, cause=refusal.cause, address=address and address[0]
    )
    return replies.refused(refusal)
