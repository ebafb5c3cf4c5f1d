"""Bounds the connections, their time and the memory that they hold, so that nobody crowds others out."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from onlearn.gateways.spamd.requests import Refusal, Status

# Most mail is smaller, and gets in however much the large requests hold.
_SMALL_BYTES = 512 * 1024


@dataclass(eq=False, slots=True)
class Seat:
    """One connection. `interrupt` ends its wait."""

    interrupt: Callable[[], None]
    size: int = 0
    deadline: float = math.inf
    awaits_client: bool = False

    def allow(self, seconds: float, awaits_client: bool) -> None:
        self.deadline, self.awaits_client = time.monotonic() + seconds, awaits_client


class Room:
    def __init__(self, seats: int, size: int) -> None:
        self._most_seats, self._free = seats, size
        self._seats: dict[Seat, None] = {}

    def __len__(self) -> int:
        return len(self._seats)

    def enter(self, seat: Seat) -> None:
        while len(self._seats) >= self._most_seats:
            if not self.evict():
                raise Refusal(Status.EX_TEMPFAIL, "too many requests at once; try again later")
        self._seats[seat] = None

    def leave(self, seat: Seat) -> None:
        self._seats.pop(seat, None)
        self._free += seat.size

    def grow(self, seat: Seat, size: int) -> None:
        """Counts bytes that have arrived, not those promised, so a stalled request reserves nothing."""
        if size > self._free and seat.size + size > _SMALL_BYTES:
            raise Refusal(Status.EX_TEMPFAIL, "too many large messages at once; try again later")
        seat.size += size
        self._free -= size

    def evict(self) -> bool:
        """Time is up for the oldest connection that keeps us waiting. False if there is none."""
        oldest = next((seat for seat in self._seats if seat.awaits_client), None)
        if oldest:
            oldest.interrupt()
        return oldest is not None

    def expire(self) -> None:
        now = time.monotonic()
        for seat in list(self._seats):
            if seat.deadline <= now and seat in self._seats:
                seat.interrupt()
