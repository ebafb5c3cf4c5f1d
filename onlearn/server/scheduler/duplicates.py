"""Keeps a change that is sent again waiting for the outcome of its first copy.

That copy may be queued under a connection that has since broken. So what the new connection sends to the
same model waits too, or it could take effect first.
"""

from collections import deque
from typing import Generic

from onlearn.server.scheduler.jobs import Place, T
from onlearn.store.receipts import Once


class InFlightDuplicates(Generic[T]):
    def __init__(self) -> None:
        # The changes under way, each with the copies that wait for its reply.
        self._under_way: dict[Once, list[T]] = {}
        self._waiting: dict[Place, deque[T]] = {}

    def lets_through(self, ticket: T) -> bool:
        is_behind = bool(self._waiting) and any(place in self._waiting for place in _places(ticket))
        if not is_behind and self._claim(ticket):
            return True
        for place in _places(ticket):
            self._waiting.setdefault(place, deque()).append(ticket)
        return False

    def answered(self, once: Once) -> list[T]:
        """The tickets that may now go on, in order."""
        released, candidates = [], self._under_way.pop(once)
        # The list grows as it is walked.
        for ticket in candidates:
            lines = [self._waiting.get(place) for place in _places(ticket)]
            if all(line and line[0] is ticket for line in lines) and self._claim(ticket):
                released.append(ticket)
                for place in _places(ticket):
                    self._waiting[place].popleft()
                    if self._waiting[place]:
                        candidates.append(self._waiting[place][0])
                    else:
                        del self._waiting[place]
        return released

    def _claim(self, ticket: T) -> bool:
        if (once := ticket.context.once) is None:
            return True
        if once in self._under_way:
            self._under_way[once].append(ticket)
            return False
        self._under_way[once] = []
        return True


def _places(ticket: T) -> list[Place]:
    return [(ticket.connection, name) for name in ticket.models]
