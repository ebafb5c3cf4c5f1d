"""Reads committed rows and held samples, checking each. Any thread may call it."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from onlearn.store.checksums import read_checked
from onlearn.store.database import open_reader
from onlearn.store.errors import Damaged, disk_errors
from onlearn.store.folder import Folder
from onlearn.store.format_1 import converted
from onlearn.store.held import HeldEntry, HeldHead
from onlearn.store.records import FORMAT, ModelRecord, Spec
from onlearn.store.rows import Row, RowHead, rows_without, unpack_numbers
from onlearn.store.shelves import read_body
from onlearn.store.targets import Array
from onlearn.store.transaction import SLICE_BYTES, SLICE_ROWS

_NEXT_ROWS = (
    "SELECT number, value FROM {} WHERE owner = ? AND number > ? AND number <= ? ORDER BY number LIMIT ?"
)
LAST = 2**63 - 1
# Fewer changes than these are quicker to read than to skip.
_SKIPPED_CHANGES = 16


class Reader:
    def __init__(self, folder: Folder, lenient: bool = False) -> None:
        self._lenient = lenient
        self._folder = folder
        self._idle: list[sqlite3.Connection] = []
        self._lock = threading.Lock()
        # The engine says which models' users are mailboxes. The first release stored them as spelled.
        self.has_mailboxes: Callable[[Spec], bool] = lambda spec: False

    @contextmanager
    def view(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. Keep it short: while it is open, the log cannot be emptied."""
        with disk_errors():
            with self._lock:
                database = self._idle.pop() if self._idle else None
            database = database or open_reader(self._folder.database, self._folder.disk, self._lenient)
            try:
                database.execute("BEGIN")
                yield database
                database.execute("COMMIT")
            except BaseException:
                database.close()
                raise
            with self._lock:
                self._idle.append(database)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def rows(self, record: ModelRecord, after: int, until: int | None = None) -> Iterator[Row]:
        """The rows that cover the changes after `after`, up to `until` or the end, less erased lessons."""
        return self._as_read(
            record, self.stored_rows(record.id, after, record.seq if until is None else until)
        )

    def rows_at(self, record: ModelRecord, seqs: Array) -> Iterator[Row]:
        """As `rows`, for those that cover the sorted `seqs`, and a few between them."""
        return self._as_read(record, self.stored_rows_at(record.id, seqs))

    def stored_rows_at(self, model: int, seqs: Array) -> Iterator[tuple[RowHead, Row]]:
        """Long stretches between the `seqs` are not read."""
        read_until = 0
        for run in np.split(seqs, np.flatnonzero(np.diff(seqs) > _SKIPPED_CHANGES) + 1) if len(seqs) else ():
            for head, row in self.stored_rows(model, max(int(run[0]) - 1, read_until), int(run[-1])):
                read_until = head.seq
                yield head, row

    def _as_read(self, record: ModelRecord, stored: Iterator[tuple[RowHead, Row]]) -> Iterator[Row]:
        rows = (row for _, row in stored)
        if self.has_mailboxes(record.spec):
            rows = (row.folded() for row in rows)
        return rows_without(rows, unpack_numbers(record.erasure.seqs)) if record.erasure else rows

    def heads(self, record: ModelRecord, after: int) -> Iterator[RowHead]:
        return (head for head, _ in self.stored_rows(record.id, after, record.seq, bodies=False))

    def stored_rows(
        self, model: int, after: int, until: int, bodies: bool = True
    ) -> Iterator[tuple[RowHead, Row]]:
        """Yields every good row before it raises `Damaged` for a bad one."""
        start = after
        while after < until:
            found: list[tuple[RowHead, Row]] = []
            try:
                with self.view() as database:
                    room = SLICE_BYTES
                    limit = min(SLICE_ROWS, until - after)
                    for number, stored in database.execute(
                        _NEXT_ROWS.format("journal"), (model, after, LAST, limit)
                    ):
                        what = f"the row after seq {after}"
                        head = read_checked(stored, RowHead, what)
                        # Only the first row, or erased ones that were merged meanwhile, may begin earlier.
                        overlaps = head.after < after and head.samples and after != start
                        if (
                            (head.model, head.seq) != (model, number)
                            or not head.after <= after < number
                            or overlaps
                        ):
                            raise Damaged(f"{what} is missing")
                        body = read_body(database, head.body, what) if bodies and head.body else b""
                        if head.format < FORMAT and body and head.samples:
                            body = converted(body)
                        found.append((head, Row(head.after, head.seq, head.time, head.samples, body)))
                        after = head.seq
                        room -= len(body)
                        if room <= 0 or after >= until:
                            break
                if not found:
                    raise Damaged(f"the rows after seq {after} are missing")
            except Damaged:
                yield from found
                raise
            yield from found

    def held_entries(self, model: int) -> list[HeldEntry]:
        """A model's held samples, oldest first, less the erased ones."""
        with self.view() as database:
            # From the same view as the entries, so that their number can be checked.
            found = database.execute("SELECT value FROM models WHERE id = ?", (model,)).fetchone()
            record = read_checked(found and found[0], ModelRecord, "the model's entry")
            query = _NEXT_ROWS.format("held")
            entries = [
                _held_head(record.held.pool, number, stored).entry
                for number, stored in database.execute(query, (record.held.pool, -1, LAST, LAST))
            ]
        if len({entry.number for entry in entries}) != record.held.samples:
            raise Damaged(f"{len(entries)} of {record.held.samples} held samples are there")
        return _not_erased(record, entries)

    def readable_held_entries(self, record: ModelRecord) -> list[HeldEntry]:
        """What a rescue can save."""
        entries = []
        with suppress(Damaged), self.view() as database:
            for number, stored in database.execute(
                _NEXT_ROWS.format("held"), (record.held.pool, -1, LAST, LAST)
            ):
                with suppress(Damaged):
                    entries.append(_held_head(record.held.pool, number, stored).entry)
        return _not_erased(record, entries)

    def held_body(self, pool: int, number: int) -> bytes | None:
        with self.view() as database:
            query = "SELECT value FROM held WHERE owner = ? AND number = ?"
            if found := database.execute(query, (pool, number)).fetchone():
                return read_body(database, _held_head(pool, number, found[0]).body, "a held sample")
        return None

    def unscrubbed(self) -> list[int]:
        with self.view() as database:
            return [shelf for (shelf,) in database.execute("SELECT shelf FROM unscrubbed")]

    def pages(self) -> tuple[int, int]:
        """How many pages the database has, and how many of them are free."""
        with self.view() as database:
            (pages,) = database.execute("PRAGMA page_count").fetchone()
            (free,) = database.execute("PRAGMA freelist_count").fetchone()
        return pages, free


def _held_head(pool: int, number: int, stored: object) -> HeldHead:
    head = read_checked(stored, HeldHead, "a held sample")
    if (head.pool, head.entry.number) != (pool, number):
        raise Damaged("a held sample is out of place")
    return head


def _not_erased(record: ModelRecord, entries: list[HeldEntry]) -> list[HeldEntry]:
    erased = set(unpack_numbers(record.erasure.held_numbers).tolist()) if record.erasure else set()
    return [entry for entry in entries if entry.number not in erased]
