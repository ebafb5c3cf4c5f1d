"""Which version of each user's layer belongs to which snapshot.

A snapshot saves only the layers that have changed since the last. So a user's layer at a snapshot is the
latest version that is not later than it.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct

from onlearn.store.checksums import add_checksum, read_checked
from onlearn.store.errors import Damaged

# Made with the first layer, since a folder of format 1 lacks them.
_SCHEMA = (
    "TABLE IF NOT EXISTS layers (owner INTEGER, user INTEGER, since INTEGER, value BLOB, "
    "PRIMARY KEY (owner, user, since)) WITHOUT ROWID",
    "INDEX IF NOT EXISTS layers_by_since ON layers (owner, since)",
)
_LATER = "FROM layers INDEXED BY layers_by_since WHERE owner = ? AND since > ?"


class Layer(Struct, frozen=True, array_like=True):
    """One user's private part of a model, as the snapshot at the seq `since` saved it."""

    # A digest of the name.
    user: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
    since: int
    # What it adds to the model's counters, so that those are known without reading it. First, its lessons.
    tally: Annotated[list[int], Meta(min_length=1, max_length=16)]
    data: bytes


class LayerHead(Struct, frozen=True, array_like=True):
    """What the database holds of a layer. Its data is in a file."""

    model: int
    user: int
    since: int
    tally: list[int]
    name: str
    size: int
    checksum: int


class LayerIndex:
    """One model's versions. Use it only once the model's record has counted some."""

    def __init__(self, database: sqlite3.Connection, model: int) -> None:
        self._database, self._model = database, model

    def versions(self, user: int | None = None) -> Iterator[LayerHead]:
        """Of one user or of all, by user and then by age."""
        return self._heads("") if user is None else self._heads("AND user = ?", user)

    def later_than(self, seq: int) -> list[LayerHead]:
        query = f"SELECT user, since, value {_LATER} ORDER BY since"
        return [self._checked(*row) for row in self._database.execute(query, (self._model, seq))]

    def unneeded(self, dropped: Sequence[int], kept: Sequence[int]) -> list[LayerHead]:
        """The versions that only the `dropped` snapshots had. Both are sorted seqs."""
        users: set[int] = set()
        for seq in dropped:
            if (after := bisect_left(kept, seq)) < len(kept):
                query = f"SELECT user {_LATER} AND since <= ?"
                users.update(
                    user for (user,) in self._database.execute(query, (self._model, seq, kept[after]))
                )
        found = []
        for user in users:
            for head, successor in pairwise(self.versions(user)):
                if bisect_left(kept, head.since) == bisect_left(kept, successor.since):
                    found.append(head)
        return found

    def add(self, heads: Sequence[LayerHead]) -> list[LayerHead]:
        """Returns the versions that they take the place of."""
        for statement in _SCHEMA:
            self._database.execute(f"CREATE {statement}")
        replaced = [
            old for new in heads for old in self._heads("AND user = ? AND since = ?", new.user, new.since)
        ]
        rows = ((self._model, head.user, head.since, add_checksum(head)) for head in heads)
        self._database.executemany("INSERT OR REPLACE INTO layers VALUES (?, ?, ?, ?)", rows)
        return replaced

    def remove(self, heads: Sequence[LayerHead]) -> None:
        query = "DELETE FROM layers WHERE owner = ? AND user = ? AND since = ?"
        self._database.executemany(query, ((self._model, head.user, head.since) for head in heads))

    def clear(self, most: int) -> bool:
        """Removes some versions unread, so that damage is no hindrance. True when none is left."""
        query = (
            "DELETE FROM layers WHERE (owner, user, since) IN "
            "(SELECT owner, user, since FROM layers WHERE owner = ? LIMIT ?)"
        )
        return self._database.execute(query, (self._model, most)).rowcount < most

    def _heads(self, condition: str, *values: int) -> Iterator[LayerHead]:
        query = f"SELECT user, since, value FROM layers WHERE owner = ? {condition} ORDER BY user, since"
        return (self._checked(*row) for row in self._database.execute(query, (self._model, *values)))

    def _checked(self, user: int, since: int, stored: object) -> LayerHead:
        head = read_checked(stored, LayerHead, "the entry of a user's layer")
        if (head.model, head.user, head.since) != (self._model, user, since):
            raise Damaged("the entry of a user's layer is out of place")
        return head


def at_snapshot(heads: Iterable[LayerHead], seq: int) -> dict[int, LayerHead]:
    """By user, from heads that have each user's older versions first."""
    return {head.user: head for head in heads if head.since <= seq}
