"""Where the bytes of samples lie: in many small tables, the shelves.

SQLite zeroes a row that is deleted, but not the stale copies that it left behind when it moved the
row between pages. Those lie only in pages of the row's own table, and emptying a table zeroes all of
its pages. So refilling the few shelves that lost a row erases as surely as VACUUM, without rewriting
the whole database and stopping every writer meanwhile.
"""

import sqlite3
from typing import Literal
from zlib import crc32

from msgspec import Struct

from onlearn.store.errors import Damaged

SHELF_BYTES = 2 << 20
# Big bodies are cut up, so that deleting one never needs much time or free space at once.
PART_BYTES = 256 << 10
# The `models` table has a shelf's columns and holds names, so it is scrubbed like one.
MODELS_SHELF = 0
_CANDIDATES = 4

# Held samples come and go quickly; apart, they do not keep the history's shelves in need of scrubbing.
Use = Literal["journal", "held"]


class Location(Struct, frozen=True, array_like=True):
    checksum: int
    # Pairs of a shelf and a part's number, which is never used twice.
    parts: list[tuple[int, int]]


def _table(shelf: int) -> str:
    return "models" if shelf == MODELS_SHELF else f"shelf_{shelf}"


def read_body(database: sqlite3.Connection, location: Location, what: str) -> bytes:
    pieces = []
    for shelf, part in location.parts:
        found = database.execute(f"SELECT value FROM shelf_{shelf} WHERE id = ?", (part,)).fetchone()
        if found is None or type(found[0]) is not bytes:
            raise Damaged(f"{what} is missing")
        pieces.append(found[0])
    body = b"".join(pieces)
    if crc32(body) != location.checksum:
        raise Damaged(f"{what} fails its checksum")
    return body


class Shelves:
    """The writer's view. It is made anew after a failed transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        names = database.execute("SELECT name FROM sqlite_master WHERE name GLOB 'shelf_[0-9]*'").fetchall()
        self._shelves = {int(name[6:]) for (name,) in names if name[6:].isdecimal()}
        self._filling: dict[Use, int] = {}
        self._room: dict[Use, int] = {}
        self._unvisited: dict[Use, list[int]] = {}
        # The unscrubbed shelves that it has met, each with the users whose parts it lost, or None for anyone.
        self._marked: dict[int, set[int] | None] = {}

    def put(self, use: Use, part: int, data: bytes | memoryview) -> int:
        if self._room.get(use, 0) <= 0:
            self._choose(use)
        shelf = self._filling[use]
        self._database.execute(f"INSERT INTO shelf_{shelf} VALUES (?, ?)", (part, data))
        self._room[use] -= len(data)
        return shelf

    def remove(self, shelf: int, part: int, user: int | None = None) -> bool:
        """False if the part was gone already. `user` is the digest of its owner, if that is known."""
        if shelf != MODELS_SHELF and shelf not in self._shelves:
            return False
        if shelf not in self._marked:
            is_new = self._database.execute("INSERT OR IGNORE INTO unscrubbed VALUES (?)", (shelf,)).rowcount
            self._marked[shelf] = set() if is_new else None
        if user is None:
            self._marked[shelf] = None
        elif (users := self._marked[shelf]) is not None:
            users.add(user)
        return self._database.execute(f"DELETE FROM {_table(shelf)} WHERE id = ?", (part,)).rowcount > 0

    def without_trace_of(self, user: int) -> set[int]:
        """The unscrubbed shelves that are known to have lost nothing of this user's."""
        return {shelf for shelf, users in self._marked.items() if users is not None and user not in users}

    def scrub(self, shelf: int) -> None:
        if shelf == MODELS_SHELF or shelf in self._shelves:
            table = _table(shelf)
            kept = self._database.execute(f"SELECT id, value FROM {table}").fetchall()
            if kept or shelf == MODELS_SHELF or shelf in self._filling.values():
                self._database.execute(f"DELETE FROM {table}")
                self._database.executemany(f"INSERT INTO {table} VALUES (?, ?)", kept)
            else:
                self._database.execute(f"DROP TABLE {table}")
                self._shelves.remove(shelf)
        self._database.execute("DELETE FROM unscrubbed WHERE shelf = ?", (shelf,))
        self._marked.pop(shelf, None)

    def _choose(self, use: Use) -> None:
        """Refills a shelf that has become half empty, so that their number follows the data's size."""
        parity = 1 if use == "journal" else 0
        own = {shelf for shelf in self._shelves if shelf % 2 == parity}
        unvisited = self._unvisited.setdefault(use, [])
        for _ in range(min(_CANDIDATES, len(own))):
            if not unvisited:
                unvisited += sorted(own, reverse=True)
            if (shelf := unvisited.pop()) in own:
                (used,) = self._database.execute(f"SELECT total(length(value)) FROM shelf_{shelf}").fetchone()
                if used < SHELF_BYTES / 2:
                    self._filling[use], self._room[use] = shelf, SHELF_BYTES - int(used)
                    return
        shelf = max(own, default=-parity) + 2
        self._database.execute(f"CREATE TABLE shelf_{shelf} (id INTEGER PRIMARY KEY, value BLOB)")
        self._shelves.add(shelf)
        self._filling[use], self._room[use] = shelf, SHELF_BYTES
