"""A model's private parts. They are read when their users come, and leave memory when others need the room.

A snapshot saves only those that have changed since the last. Until then, a changed one that must leave
waits in a scratch file, so that even the replay of a whole history needs little memory.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple, Protocol

from onlearn.engine.model.private_part import PrivatePart
from onlearn.engine.model.saved import require
from onlearn.sdk import Learner
from onlearn.store.errors import disk_errors
from onlearn.store.layer_index import Layer, LayerHead

MOST_BYTES = 128 << 20
# The Python objects of a part, beside the arrays that it reports.
_PART_OVERHEAD = 8 << 10


class SavedLayers(Protocol):
    """Those of the model's snapshots, each of which is known by its seq."""

    def heads(self, seq: int) -> list[LayerHead]: ...

    def find(self, user: int, seq: int) -> Layer | None: ...

    def scratch_file(self) -> IO[bytes]: ...


class _Place(NamedTuple):
    """A changed part's place in the scratch file."""

    offset: int
    size: int
    tally: list[int]


class Users:
    """Users are digests here. It has a lock, since predictions page parts in while a snapshot is saved."""

    def __init__(self, new_part: Callable[[], PrivatePart | None]) -> None:
        self._new_part = new_part
        self.saved: SavedLayers | None = None
        # The snapshot that has the unchanged parts, or None if there are none.
        self._seq: int | None = None
        # Lessons up to this seq were learned before users had parts, and may have no trace in theirs.
        self.whole_after = 0
        # The users with lessons, and the sum of their parts' tallies.
        self.count, self._tally = 0, self._blank().tally
        self.memory = 0
        # With their sizes, the least recently used first.
        self._loaded: OrderedDict[int, tuple[PrivatePart, int]] = OrderedDict()
        self._changed: set[int] = set()
        self._removed: set[int] = set()
        self._waiting: dict[int, _Place] = {}
        self._scratch: IO[bytes] | None = None
        # The user who is being taught, with the part and the tally that it had before.
        self._in_change: tuple[int, PrivatePart, list[int]] | None = None
        self._lock = threading.RLock()

    @property
    def tally(self) -> list[int]:
        """With the lessons so far of a slow batch."""
        if not self._in_change:
            return self._tally
        _, part, before = self._in_change
        return _moved(self._tally, part.tally, before)

    @property
    def has_scratch(self) -> bool:
        return self._scratch is not None

    def open(self, seq: int, whole_after: int) -> None:
        """For a model that was just restored from the snapshot at `seq`."""
        heads = self.saved.heads(seq) if self.saved else []
        require(all(len(head.tally) == len(self.tally) for head in heads), "users")
        self._seq, self.whole_after, self.count = seq if heads else None, whole_after, len(heads)
        self._tally = list(map(sum, zip(self.tally, *(head.tally for head in heads), strict=True)))

    def take_over(self, parts: dict[int, PrivatePart], seq: int) -> None:
        """The same for a snapshot that had its users inside."""
        self.whole_after, self.count = seq, len(parts)
        for user, part in parts.items():
            part.catch_up(anew=True)
            self._changed.add(user)
            self._keep(user, part)

    def part(self, user: int) -> PrivatePart:
        """A newcomer's is blank."""
        with self._lock:
            if loaded := self._loaded.get(user):
                self._loaded.move_to_end(user)
                loaded[0].catch_up()
                return loaded[0]
            part = self._blank()
            if layer := self._layer(user):
                part.restore(layer.data)
                require(part.tally == layer.tally and part.is_taught, "users")
            self._keep(user, part)
            return part

    @contextmanager
    def changing(self, user: int) -> Iterator[PrivatePart]:
        with self._lock:
            part = self.part(user)
            self._in_change, was_taught = (user, part, part.tally), part.is_taught
        yield part
        with self._lock:
            self._tally, self._in_change = self.tally, None
            self.count += part.is_taught - was_taught
            if part.is_taught:
                self._changed.add(user)
                self._waiting.pop(user, None)
            self._keep(user, part)

    def remove(self, user: int) -> None:
        """Its saved layers are passed over from now on. They are for the caller to delete."""
        with self._lock:
            part = self.part(user)
            self.count -= part.is_taught
            self._tally = _moved(self._tally, self._blank().tally, part.tally)
            self.memory -= self._loaded.pop(user)[1]
            self._changed.discard(user)
            self._waiting.pop(user, None)
            self._removed.add(user)

    def each_learner(self) -> Iterator[Learner]:
        for user in self.all():
            with self.changing(user) as part:
                yield part.learner

    def all(self) -> list[int]:
        heads = self.saved.heads(self._seq) if self.saved and self._seq is not None else []
        return sorted({head.user for head in heads} - self._removed | self._changed)

    def overall(self) -> dict[str, Any]:
        return self._blank().task.overall(self.tally[1:])

    def unsaved(self, seq: int, base: int) -> Iterator[Layer]:
        """For the snapshot at `seq`. Nothing may change until it is committed."""
        for user in sorted(self._changed):
            with self._lock:
                if loaded := self._loaded.get(user):
                    layer: Layer | None = Layer(user, seq, loaded[0].tally, loaded[0].save(base))
                else:
                    layer = self._layer(user, seq)
            assert layer is not None
            yield layer

    def note_saved(self, seq: int) -> None:
        """Once the snapshot at `seq` is committed, with all that was `unsaved`."""
        with self._lock:
            self._seq = seq if self.count else None
            self._changed, self._removed, self._waiting = set(), set(), {}
            self.close()

    def close(self) -> None:
        if self._scratch:
            self._scratch.close()
            self._scratch = None

    __del__ = close

    def _blank(self) -> PrivatePart:
        part = self._new_part()
        assert part is not None
        return part

    def _layer(self, user: int, seq: int = 0) -> Layer | None:
        if (waiting := self._waiting.get(user)) and self._scratch:
            with disk_errors():
                self._scratch.seek(waiting.offset)
                return Layer(user, seq, waiting.tally, self._scratch.read(waiting.size))
        if self.saved is None or self._seq is None or user in self._removed:
            return None
        return self.saved.find(user, self._seq)

    def _keep(self, user: int, part: PrivatePart) -> None:
        size = _PART_OVERHEAD + part.memory()
        self.memory += size - self._loaded.pop(user, (part, 0))[1]
        self._loaded[user] = part, size
        staying = (user, *(self._in_change or ())[:1])
        # With a full disk, the changed ones stay.
        with suppress(OSError):
            while self.memory > MOST_BYTES:
                oldest = next((other for other in self._loaded if other not in staying), None)
                if oldest is None or not self._put_aside(oldest):
                    break
                self.memory -= self._loaded.pop(oldest)[1]

    def _put_aside(self, user: int) -> bool:
        """False if it cannot leave."""
        if user not in self._changed or user in self._waiting:
            return True
        if self.saved is None:
            return False
        part, self._scratch = self._loaded[user][0], self._scratch or self.saved.scratch_file()
        offset, data = self._scratch.seek(0, 2), part.save(0)
        self._scratch.write(data)
        self._scratch.flush()
        self._waiting[user] = _Place(offset, len(data), part.tally)
        return True


def _moved(totals: list[int], more: list[int], less: list[int]) -> list[int]:
    return [total + one - other for total, one, other in zip(totals, more, less, strict=True)]
