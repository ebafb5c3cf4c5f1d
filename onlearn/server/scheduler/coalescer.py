"""Gathers a connection's pipelined lessons for one model, so that they are learned and stored as one chunk.

The first goes ahead at once. Those that arrive before it is answered could not have joined its commit
anyway, so they wait for its reply and go together. A batch gives the same model as its samples one by one.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from onlearn.protocol.requests import Learn
from onlearn.server.pending import AdmittedRequest

_MOST_LESSONS, _MOST_BYTES = 256, 256 << 10


@dataclass(slots=True)
class _Gathering:
    waiting: list[AdmittedRequest]
    size: int = 0
    # The runs that have gone ahead and have no reply yet.
    ahead: int = 1


class Coalescer:
    def __init__(self, submit: Callable[[list[AdmittedRequest]], None]) -> None:
        self._submit = submit
        self._open: dict[tuple[Hashable, str], _Gathering] = {}

    def add(self, pending: AdmittedRequest, may_join: bool) -> None:
        """Whatever cannot join goes after all that its connection has sent to its models."""
        request = pending.request
        if not (may_join and type(request) is Learn and _is_plain(request)):
            for model in pending.models if self._open else ():
                if gathering := self._open.get((pending.connection, model)):
                    self._let_go(gathering)
            self._submit([pending])
            return
        pending.gathered = place = pending.connection, request.model
        if (gathering := self._open.get(place)) is None:
            self._open[place] = _Gathering([])
            self._submit([pending])
            return
        if gathering.waiting:
            first = gathering.waiting[0].request
            assert type(first) is Learn
            if (first.user, first.top, gathering.waiting[0].context.key) != (
                request.user,
                request.top,
                pending.context.key,
            ):
                self._let_go(gathering)
        gathering.waiting.append(pending)
        gathering.size += pending.context.size
        if len(gathering.waiting) == _MOST_LESSONS or gathering.size > _MOST_BYTES:
            self._let_go(gathering)

    def answered(self, place: tuple[Hashable, str]) -> None:
        """Call it once for each run of gathered lessons, and not from within a lane."""
        gathering = self._open[place]
        gathering.ahead -= 1
        if gathering.waiting and not gathering.ahead:
            self._let_go(gathering)
        elif not gathering.ahead:
            del self._open[place]

    def _let_go(self, gathering: _Gathering) -> None:
        if run := gathering.waiting:
            gathering.waiting, gathering.size = [], 0
            gathering.ahead += 1
            self._submit(run)


def _is_plain(lesson: Learn) -> bool:
    return lesson.id is None and lesson.weight is None and lesson.among is None and lesson.losses is None
