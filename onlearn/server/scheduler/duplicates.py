"""Keeps a change that is sent again waiting for the outcome of its first copy.

That copy may be queued under a connection that has since broken. So what the new connection sends to the
same model waits too, or it could take effect first.
"""

from collections import deque
from collections.abc import Callable, Hashable

from onlearn.server.pending import AdmittedRequest
from onlearn.store.receipts import Once

_Place = tuple[Hashable, str]


class InFlightDuplicates:
    def __init__(self, admit: Callable[[AdmittedRequest], None]) -> None:
        self._admit = admit
        # The changes under way, each with the places where a copy of it is first in line.
        self._under_way: dict[Once, list[_Place]] = {}
        self._lines: dict[_Place, deque[AdmittedRequest]] = {}

    def add(self, pending: AdmittedRequest) -> None:
        for model in pending.models if self._lines else ():
            if line := self._lines.get((pending.connection, model)):
                line.append(pending)
                return
        if pending.context.once is None or self._goes_ahead(pending):
            self._admit(pending)
        else:
            self._lines[_place(pending)] = deque([pending])

    def answered(self, once: Once) -> None:
        for place in self._under_way.pop(once):
            line = self._lines.pop(place)
            while line and self._goes_ahead(line[0], place):
                self._admit(line.popleft())
            if line:
                self._lines[place] = line

    def _goes_ahead(self, pending: AdmittedRequest, place: _Place | None = None) -> bool:
        once = pending.context.once
        if once is None:
            return True
        if once in self._under_way:
            self._under_way[once].append(place or _place(pending))
            return False
        self._under_way[once] = []
        return True


def _place(pending: AdmittedRequest) -> _Place:
    return pending.connection, pending.models[0]
