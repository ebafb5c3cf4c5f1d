"""Gets each request answered once: when to send it, when to send it again, and when to give up.

Both clients drive this. It waits for one tick at most, so it knows nothing of threads or event loops.
"""

import heapq
import os
import re
import time
from dataclasses import dataclass, field, replace
from typing import Any

from onlearn.client.connection import TICK, Connection, Fault
from onlearn.client.encoding import decode, encode
from onlearn.client.settings import ClientSettings
from onlearn.client.turns import Turns
from onlearn.protocol.errors import (
    Busy,
    Forbidden,
    OnlearnError,
    StorageFailed,
    TooLarge,
    Unreachable,
    error_from_wire,
)
from onlearn.protocol.limits import IN_FLIGHT, ONCE_WINDOW
from onlearn.protocol.operations import kind_of

Reply = dict[str, Any]

_MAX_BREAKS, _MAX_FAILED_HANDSHAKES = 10, 5
_MAX_PAUSE = 1.0
_MORE_PATIENCE = 4
_HOST_NAME = re.compile(r"tcp://(?![\d.]+:|\[)")
# Half of the numbers that the daemon remembers for one client.
_HALF_WINDOW = ONCE_WINDOW // 2


@dataclass(slots=True, eq=False)
class PendingRequest:
    """One request, until `outcome` holds its reply or its error."""

    number: int
    frame: bytes
    once: Any
    started: float
    request: dict[str, Any] = field(default_factory=dict)
    outcome: Reply | OnlearnError | None = None
    # Some copy may have been applied without our hearing of it.
    in_doubt: bool = False
    repeated: bool = False
    breaks: int = 0
    refusals: int = 0
    first_refused: float = 0.0

    def result(self) -> Reply:
        if isinstance(self.outcome, OnlearnError):
            raise self.outcome
        assert self.outcome is not None
        return self.outcome


class Session:
    def __init__(self, settings: ClientSettings, absent: str | None = None) -> None:
        """`absent` is what to say if no daemon is there."""
        self._settings = settings
        self._absent = absent or (
            f"no daemon answers at {settings.endpoint}; start one with `onlearn serve`, or check the endpoint"
        )
        self._silence, self._ipv6 = settings.wait, False
        self.connection = self._new_connection()
        # When the daemon last answered, or the first of the open requests left.
        self._heard = 0.0
        self._calls: dict[int, PendingRequest] = {}
        self._unsent: list[int] = []
        self._turns = Turns()
        self._sent: set[int] = set()
        self._ended: list[PendingRequest] = []
        self._count = 0
        self._client, self._changes = os.urandom(12).hex(), 0
        self._absent_since: float | None = None
        self._failed_handshakes = 0
        self._paused_until = 0.0
        self._next_review = 0.0

    @property
    def connections(self) -> list[Connection]:
        return [self.connection]

    @property
    def is_busy(self) -> bool:
        return bool(self._calls)

    def submit(self, request: dict[str, Any]) -> PendingRequest:
        if request.get("once") is None and kind_of(request).needs_once(request):
            request = {**request, "once": self._next_once()}
        frame = encode(request)
        if len(frame) > (limit := self._settings.limits.request_bytes):
            # Far enough past its limit, the daemon would hang up without a word.
            raise TooLarge(
                f"the request has {len(frame):,} bytes and the limit is {limit:,}; send less at once"
            )
        self._queue(call := PendingRequest(0, frame, request.get("once"), time.monotonic(), request))
        return call

    def take_over(self, call: PendingRequest, other: "Session") -> None:
        """Goes on with a call that `other` began, under the same `once`."""
        call.in_doubt |= call.number in other._sent
        other.withdraw(call)
        self._queue(call)

    def move(self, endpoint: str) -> None:
        """Sends all that is unanswered to `endpoint`, if that is a new one."""
        if endpoint != self._settings.endpoint:
            self._settings = replace(self._settings, endpoint=endpoint)
            self._failed_handshakes, self._paused_until, self._silence = 0, 0.0, self._settings.wait
            self._reconnect()

    def withdraw(self, call: PendingRequest) -> None:
        """Stops sending `call`, and ignores any reply to it."""
        self._calls.pop(call.number, None)
        self._sent.discard(call.number)
        for number in self._turns.leave(call.number):
            heapq.heappush(self._unsent, number)

    def advance(self, block: bool) -> list[PendingRequest]:
        """Does what is due, and returns the calls that ended. With `block`, waits a tick for a reply."""
        now = time.monotonic()
        if now >= self._next_review:
            self._next_review = now + TICK
            self._review(now)
        self._send(now, block)
        while self._calls and (message := self.connection.receive(block)):
            self._accept(*message)
            self._send(now, block=False)
        ended, self._ended = self._ended, []
        return ended

    def close(self) -> list[PendingRequest]:
        self.connection.close()
        for call in list(self._calls.values()):
            self._give_up(call, Unreachable("the client was closed before the daemon answered"))
        return self._ended

    def _queue(self, call: PendingRequest) -> None:
        call.number = self._count = self._count + 1
        self._calls[call.number] = call
        if self._turns.enter(call.number, call.request):
            heapq.heappush(self._unsent, call.number)

    def _next_once(self) -> tuple[str, int]:
        # A slow change must stay among the numbers that the daemon remembers, however many overtake it.
        if self._changes % _HALF_WINDOW == 0 and any(
            call.once and call.once[0] == self._client and call.once[1] <= self._changes - _HALF_WINDOW
            for call in self._calls.values()
        ):
            self._client, self._changes = os.urandom(12).hex(), 0
        self._changes += 1
        return self._client, self._changes

    def _send(self, now: float, block: bool) -> None:
        while self._unsent and len(self._sent) < IN_FLIGHT and now >= self._paused_until:
            if call := self._calls.get(self._unsent[0]):
                if not self.connection.send(call.number.to_bytes(8), call.frame, block):
                    self._absent_since = self._absent_since or now
                    return
                self._absent_since, self._heard = None, self._heard if self._sent else now
                self._sent.add(call.number)
            heapq.heappop(self._unsent)

    def _accept(self, tag: bytes, frame: bytes) -> None:
        call = self._calls.get(int.from_bytes(tag))
        self._failed_handshakes, self._heard = 0, time.monotonic()
        if call is None:
            return
        try:
            reply = decode(frame)
            outcome = reply if reply.pop("ok") else error_from_wire(reply["error"])
        except (ValueError, TypeError, KeyError, AttributeError):
            outcome = Unreachable(f"what answers at {self._settings.endpoint} is not an onlearn daemon")
        if isinstance(outcome, Busy) or (isinstance(outcome, StorageFailed) and call.once):
            self._back_off(call, outcome)
        else:
            self._end(call, outcome)

    def _back_off(self, call: PendingRequest, error: OnlearnError) -> None:
        now = time.monotonic()
        if not call.refusals:
            call.first_refused = now
        call.refusals += 1
        call.in_doubt |= isinstance(error, StorageFailed)
        if call.number in self._sent:
            self._sent.remove(call.number)
            heapq.heappush(self._unsent, call.number)
        if now - call.first_refused >= self._settings.wait or now - call.started >= self._settings.timeout:
            self._give_up(call, error)
            return
        # Everything pauses, so that later calls stay behind this one; the jitter keeps clients out of step.
        pause = min(TICK * 2 ** min(call.refusals - 1, 10), _MAX_PAUSE)
        self._paused_until = now + pause * (1 - os.urandom(1)[0] / 512)

    def _review(self, now: float) -> None:
        endpoint, wait, timeout = self._settings.endpoint, self._settings.wait, self._settings.timeout
        fault = self.connection.fault(now, self._heard if self._sent else None)
        if fault == "no_answer" and _HOST_NAME.match(endpoint):
            # ZeroMQ tries one address of a name, of the family that it is told.
            self._ipv6 = not self._ipv6
            self._reconnect()
        elif fault and fault != "no_answer":
            if fault == "broken" and self._sent and now - self._heard >= self._silence:
                # Heartbeats wait behind a large message, so a slow link looks like a daemon that has hung.
                self._silence = min(self._silence * _MORE_PATIENCE, timeout)
            self._failed_handshakes = self._failed_handshakes + 1 if fault == "no_handshake" else 0
            # A daemon that is stopping also breaks off a handshake, but not again and again.
            if fault in ("refused", "mismatched") or (
                self._failed_handshakes >= _MAX_FAILED_HANDSHAKES and endpoint.startswith("tcp://")
            ):
                for call in list(self._calls.values()):
                    self._give_up(call, _shut_out(self._settings, fault))
            self._reconnect()
        elif self._absent_since is not None:
            # The program may have been held up for longer than the daemon was away.
            self._send(now, block=False)
        for call in list(self._calls.values()):
            age = now - call.started
            if self._absent_since is not None and min(age, now - self._absent_since) >= min(wait, timeout):
                problem = self._absent
            elif age >= timeout:
                problem = f"the daemon at {endpoint} gave no reply within the time-out of {timeout:g} s"
            elif call.breaks >= _MAX_BREAKS:
                problem = (
                    f"the daemon at {endpoint} keeps hanging up on this request; see its log and its limits"
                )
            else:
                if age >= timeout / 2 and call.number in self._sent and not call.repeated:
                    self._repeat()
                continue
            self._give_up(call, Unreachable(problem))

    def _new_connection(self) -> Connection:
        return Connection(self._settings.endpoint, self._silence, self._settings.key, self._ipv6)

    def _reconnect(self) -> None:
        # A new socket, because the old one may still accept a request into the connection that died.
        self.connection.close()
        self.connection = self._new_connection()
        for number in self._sent:
            self._calls[number].breaks += 1
        for call in self._calls.values():
            call.refusals = 0
        self._requeue()

    def _repeat(self) -> None:
        """A live connection loses nothing unless a proxy does, so a slow request is repeated only once."""
        for number in self._sent:
            self._calls[number].repeated = True
        self._requeue()

    def _requeue(self) -> None:
        for number in self._sent:
            self._calls[number].in_doubt = True
            heapq.heappush(self._unsent, number)
        self._sent.clear()

    def _give_up(self, call: PendingRequest, error: OnlearnError) -> None:
        if call.once and (call.in_doubt or call.number in self._sent):
            message = f"{error.message} (the change may or may not have been made)"
            error = type(error)(message, **error.details, once=call.once)
        self._end(call, error)

    def _end(self, call: PendingRequest, outcome: Reply | OnlearnError) -> None:
        call.outcome = outcome
        self.withdraw(call)
        self._ended.append(call)


def _shut_out(settings: ClientSettings, fault: Fault) -> OnlearnError:
    endpoint, key = settings.endpoint, settings.key
    if key is not None and fault == "refused":
        return Forbidden(f"the daemon at {endpoint} does not know the key {key.name!r}, or has revoked it")
    cure = (
        "it probably needs a key: pass one with --key or ONLEARN_KEY"
        if key is None
        else f"the key {key.name!r} is probably for another daemon, or this one takes no keys"
    )
    # A proxy with no daemon behind it hangs up in the same way, and that is worth trying again.
    kind = Forbidden if fault == "mismatched" else Unreachable
    return kind(f"the daemon at {endpoint} breaks off the handshake; {cure}")
