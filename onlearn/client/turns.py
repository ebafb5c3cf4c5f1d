"""Keeps a request back while an earlier one, which it must not get ahead of, is unanswered.

The daemon keeps the order of what it accepts. But a request that it refuses is sent again, and would then
land after its own correction, or after the `forget` that was to erase it.
"""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

from msgspec import Raw, msgpack

from onlearn.protocol.operations import kind_of

_UNDOING = ("forget", "rollback")


class _Turn:
    """What a request touches. Fields of the wrong type are the daemon's to refuse."""

    __slots__ = ("appends", "changes", "ids", "models", "number", "overtakes", "undoes", "user")

    def __init__(self, number: int, request: dict[str, Any]) -> None:
        self.number = number
        names = (request.get("model"), request.get("to"))
        self.models = {name for name in names if isinstance(name, str)}
        self.user = user if isinstance(user := request.get("user"), str) else None
        given = ids if isinstance(ids := request.get("ids"), list | tuple) else ()
        # A stream has encoded its ids already.
        plain = (msgpack.decode(id) if isinstance(id, Raw) else id for id in (request.get("id"), *given))
        self.ids = {id for id in plain if isinstance(id, str)}
        self.changes = bool(self.ids) or kind_of(request).changes
        self.undoes = request.get("op") in _UNDOING
        self.appends = request.get("op") == "append"
        self.overtakes = request.get("overtake") is True


@dataclass(slots=True)
class _Traffic:
    """Of one model: what the requests under way touch, and those that wait."""

    under_way: int = 0
    changes: int = 0
    is_undoing: bool = False
    # By user. A pen's appends go together, and their `at` shows a gap.
    ids: defaultdict[str | None, set[str]] = field(default_factory=lambda: defaultdict(set))
    appends: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    waiting: deque[_Turn] = field(default_factory=deque)

    def admits(self, turn: _Turn) -> bool:
        if turn.undoes:
            return not self.changes
        # A prediction goes on during an undo, even one that holds its sample.
        if self.is_undoing and turn.changes and not turn.overtakes:
            return False
        shared = turn.ids & self.ids.get(turn.user, set())
        return all(turn.appends and self.appends[turn.user, id] for id in shared)

    def begin(self, turn: _Turn) -> None:
        self.under_way += 1
        self.changes += turn.changes
        if turn.undoes:
            self.is_undoing = True
        elif turn.ids:
            self.ids[turn.user] |= turn.ids
            if turn.appends:
                self.appends.update((turn.user, id) for id in turn.ids)

    def end(self, turn: _Turn) -> None:
        self.under_way -= 1
        self.changes -= turn.changes
        if turn.undoes:
            self.is_undoing = False
        elif turn.ids:
            done = turn.ids
            if turn.appends:
                self.appends -= Counter((turn.user, id) for id in done)
                done = {id for id in done if not self.appends[turn.user, id]}
            self.ids[turn.user] -= done
            if not self.ids[turn.user]:
                del self.ids[turn.user]


class Turns:
    """Requests are known by their numbers. Those to one model keep their order, unless they may overtake."""

    def __init__(self) -> None:
        self._models: defaultdict[str, _Traffic] = defaultdict(_Traffic)
        self._under_way: dict[int, _Turn] = {}
        self._waiting: dict[int, _Turn] = {}
        # Most requests have no other beside them, and are not looked into.
        self._alone: tuple[int, dict[str, Any]] | None = None

    def enter(self, number: int, request: dict[str, Any]) -> bool:
        """Whether it may be sent at once. If not, a later `leave` gives its number."""
        if self._alone:
            self._begin(_Turn(*self._alone))
            self._alone = None
        elif not self._under_way:
            self._alone = number, request
            return True
        turn = _Turn(number, request)
        lines = [self._models[name] for name in turn.models]
        if all(line.admits(turn) and (turn.overtakes or not line.waiting) for line in lines):
            # What has gone past an undo must not keep it waiting, or steady predictions would for ever.
            turn.changes &= not any(line.waiting for line in lines)
            self._begin(turn)
            return True
        self._waiting[number] = turn
        for line in lines:
            line.waiting.append(turn)
        return False

    def leave(self, number: int) -> list[int]:
        """The requests that may be sent now that this one has ended."""
        if self._alone and self._alone[0] == number:
            self._alone = None
        if turn := self._under_way.pop(number, None):
            for name in turn.models:
                self._models[name].end(turn)
        elif turn := self._waiting.pop(number, None):
            for name in turn.models:
                self._models[name].waiting.remove(turn)
        else:
            return []
        released, names = [], list(turn.models)
        while names:
            line = self._models[name := names.pop()]
            if line.waiting and self._is_next(first := line.waiting[0]):
                for each in first.models:
                    self._models[each].waiting.popleft()
                self._begin(self._waiting.pop(first.number))
                released.append(first.number)
                names += first.models
            elif not (line.waiting or line.under_way):
                del self._models[name]
        return released

    def _is_next(self, turn: _Turn) -> bool:
        lines = (self._models[name] for name in turn.models)
        return all(line.waiting[0] is turn and line.admits(turn) for line in lines)

    def _begin(self, turn: _Turn) -> None:
        self._under_way[turn.number] = turn
        for name in turn.models:
            self._models[name].begin(turn)
