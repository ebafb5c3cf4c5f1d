"""Bounds the connections and the memory that requests hold together, so that nobody crowds others out."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from onlearn.gateways.spamd.requests import Refusal, Status

# Most mail is smaller, and gets in however much the large requests hold.
_SMALL_BYTES = 512 * 1024


@dataclass(eq=False, slots=True)
class Seat:
    """One connection. `deadline` is set while it is the client that we wait for."""

    size: int = 0
    deadline: asyncio.Timeout | None = None


class Room:
    def __init__(self, seats: int, size: int) -> None:
        self._most_seats, self._free = seats, size
        self._seats: dict[Seat, None] = {}

    @contextmanager
    def seat(self) -> Iterator[Seat]:
        if len(self._seats) >= self._most_seats and not self.evict():
            raise Refusal(Status.EX_TEMPFAIL, "too many requests at once; try again later")
        seat = Seat()
        self._seats[seat] = None
        try:
            yield seat
        finally:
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
        for seat in self._seats:
            if seat.deadline and not seat.deadline.expired():
                seat.deadline.reschedule(0)
                del self._seats[seat]
                return True
        return False
