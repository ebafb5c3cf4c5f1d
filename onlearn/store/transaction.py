"""Every write to the database. Methods run on the commit thread, inside one SQLite transaction."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any
from zlib import crc32

from msgspec.structs import replace

from onlearn.store.catalog import Catalog
from onlearn.store.checksums import add_checksum, read_checked
from onlearn.store.database import PAGE_BYTES
from onlearn.store.errors import Damaged
from onlearn.store.format_1 import converted
from onlearn.store.held import HeldEntry, HeldHead
from onlearn.store.layer_index import LayerHead, LayerIndex
from onlearn.store.receipts import MAX_CLIENTS, Once, Receipt
from onlearn.store.records import FORMAT, Alarm, HeldTotals, ModelRecord, Options, SnapshotFile, Spec
from onlearn.store.rows import LARGE_BYTES, Row, RowHead
from onlearn.store.shelves import MODELS_SHELF, PART_BYTES, Location, Shelves, Use, read_body

# The most that one transaction of a long job does, so that other models' lessons get their turn.
SLICE_BYTES = 1 << 20
SLICE_ROWS = 500
_SLICE_PAGES = SLICE_BYTES // PAGE_BYTES


class Transaction:
    def __init__(self, database: sqlite3.Connection, shelves: Shelves, catalog: Catalog) -> None:
        self._database = database
        self._shelves = shelves
        self._catalog = catalog
        self._totals = replace(catalog.totals, commits=catalog.totals.commits + 1)
        self._records: dict[int, ModelRecord | None] = {}
        self._receipts: dict[int, Receipt] = {}
        self._dropped_receipts: list[int] = []

    def record(self, model: int) -> ModelRecord:
        return self._records.get(model) or self._catalog.records[model]

    def update(self, model: int, **fields: Any) -> None:
        self._records[model] = replace(self.record(model), **fields)

    def set_alarms(self, model: int, alarms: tuple[Alarm, ...]) -> None:
        """Unless the model has gone meanwhile."""
        if self._records.get(model, self._catalog.records.get(model)) is not None:
            self.update(model, alarms=alarms)

    def add_model(self, name: str | None, spec: Spec, options: Options) -> int:
        self._totals.last_model += 1
        self._totals.models += 1
        model = self._totals.last_model
        self._records[model] = ModelRecord(model, name, spec, options, HeldTotals(pool=model))
        return model

    def remove_model(self, model: int) -> None:
        self._shelves.remove(MODELS_SHELF, model)
        self._totals.models -= 1
        self._records[model] = None

    def append(self, model: int, row: Row, learned: int | None = None) -> None:
        record = self.record(model)
        if row.after != record.seq:
            raise AssertionError(f"a row after {row.after} cannot follow {record.seq}")
        # Trimmed rows make room for a large one, which then writes the pages that erasing them would write.
        takes_room = record.cleared < record.base and row.size >= LARGE_BYTES
        if takes_room and self.clear_slice("journal", model, record.base, row.size * 9 // 8):
            record = replace(record, cleared=record.base)
        self._insert_row(model, row)
        self._records[model] = replace(
            record,
            seq=row.seq,
            learned=record.learned if learned is None else learned,
            samples=record.samples + row.samples,
            bytes=record.bytes + row.size,
            oldest_time=record.oldest_time or row.time,
        )

    def replace_rows(self, model: int, old: list[RowHead], new: list[Row]) -> None:
        for head in old:
            # Its body may have been migrated to another place since `head` was read.
            query = "SELECT value FROM journal WHERE owner = ? AND number = ?"
            found = self._database.execute(query, (model, head.seq)).fetchone()
            self._delete("journal", model, head.seq, read_checked(found and found[0], RowHead, "a row").body)
        for row in new:
            self._insert_row(model, row)
        record = self.record(model)
        self.update(
            model,
            samples=record.samples + sum(row.samples for row in new) - sum(head.samples for head in old),
            bytes=record.bytes + sum(row.size for row in new) - sum(head.size for head in old),
        )

    def set_snapshots(
        self, model: int, files: tuple[SnapshotFile, ...], new_layers: Sequence[LayerHead] = ()
    ) -> list[LayerHead]:
        """Returns the versions of layers that no snapshot has any longer. Their files are still there."""
        kept = [file.seq for file in files]
        dropped = [file.seq for file in self.record(model).snapshots if file.seq not in kept]
        self.update(model, snapshots=files)
        replaced = self.add_layers(model, new_layers)
        if not self.record(model).layers:
            return []
        unneeded = LayerIndex(self._database, model).unneeded(dropped, kept)
        return replaced + self._remove_layers(model, unneeded)

    def add_layers(self, model: int, heads: Sequence[LayerHead]) -> list[LayerHead]:
        """Returns the versions that they take the place of."""
        replaced = LayerIndex(self._database, model).add(heads) if heads else []
        self._count_layers(model, heads, replaced)
        return replaced

    def remove_layers_after(self, model: int, seq: int) -> list[LayerHead]:
        index = LayerIndex(self._database, model)
        return self._remove_layers(model, index.later_than(seq)) if self.record(model).layers else []

    def remove_layers_of(self, model: int, user: int) -> None:
        if self.record(model).layers:
            self._remove_layers(model, list(LayerIndex(self._database, model).versions(user)))

    def clear_layers_slice(self, model: int) -> bool:
        """For a model that is going. True when none is left."""
        return LayerIndex(self._database, model).clear(SLICE_ROWS)

    def migrate_slice(self, after: tuple[int, int]) -> tuple[int, int] | None:
        """Rewrites some older rows past this model and seq. Gives where to go on, or None at the end."""
        query = (
            "SELECT owner, number, value FROM journal WHERE (owner, number) > (?, ?) ORDER BY 1, 2 LIMIT ?"
        )
        rows, room = self._database.execute(query, (*after, SLICE_ROWS)).fetchall(), SLICE_BYTES
        for model, seq, stored in rows:
            # A damaged row stays as it is, and its model reports it.
            with suppress(Damaged):
                head = read_checked(stored, RowHead, "")
                if (
                    head.format < FORMAT
                    and head.samples
                    and head.body
                    and (head.model, head.seq) == (model, seq)
                ):
                    body = converted(read_body(self._database, head.body, ""))
                    self._delete("journal", model, seq, head.body)
                    # With the size that it had, which a trim or an erasure may be counting on.
                    self._insert_head(replace(head, body=self._shelve("journal", body), format=FORMAT))
                    room -= head.size
            if room <= 0:
                return model, seq
        if not rows:
            self._totals.format = FORMAT
        return (rows[-1][0], rows[-1][1]) if rows else None

    def hold(self, model: int, entry: HeldEntry, body: bytes) -> None:
        held = self.record(model).held
        head = HeldHead(held.pool, entry, self._shelve("held", body))
        self._database.execute(
            "INSERT INTO held VALUES (?, ?, ?)", (held.pool, entry.number, add_checksum(head))
        )
        self.update_held(
            model,
            samples=held.samples + 1,
            bytes=held.bytes + entry.size,
            oldest_time=held.oldest_time or (entry.time if entry.waits_from is None else None),
            first_wait=entry.waits_from if held.first_wait is None else held.first_wait,
            last_number=max(held.last_number, entry.number),
        )
        if entry.waits_from is not None:
            self.advance_stopwatch(model, entry.waits_from)

    def advance_stopwatch(self, model: int, reading: float) -> None:
        if reading > self.record(model).held.stopwatch:
            self.update_held(model, stopwatch=reading)

    def release(self, model: int, numbers: Iterable[int]) -> None:
        """Deletes the held samples that are still there."""
        for number in numbers:
            held = self.record(model).held
            query = "SELECT value FROM held WHERE owner = ? AND number = ?"
            if found := self._database.execute(query, (held.pool, number)).fetchone():
                head = read_checked(found[0], HeldHead, "a held sample")
                self._delete("held", held.pool, number, head.body, head.entry.user_digest)
                self.update_held(model, samples=held.samples - 1, bytes=held.bytes - head.entry.size)

    def update_held(self, model: int, **fields: Any) -> None:
        self.update(model, held=replace(self.record(model).held, **fields))

    def clear_slice(self, table: Use, owner: int, until: int, room: int) -> bool:
        """Deletes some of the rows up to `until`, which nothing reads any more. True when none is left."""
        query = f"SELECT number, value FROM {table} WHERE owner = ? AND number <= ? ORDER BY number LIMIT ?"
        rows = self._database.execute(query, (owner, until, SLICE_ROWS)).fetchall()
        for number, stored in rows:
            # Damage must not keep a model from being dropped.
            with suppress(Damaged):
                head: RowHead | HeldHead = (
                    read_checked(stored, RowHead, "")
                    if table == "journal"
                    else read_checked(stored, HeldHead, "")
                )
                size = head.size if isinstance(head, RowHead) else head.entry.size
                for shelf, part in head.body.parts if head.body else ():
                    if room <= 0:
                        return False
                    if self._shelves.remove(shelf, part):
                        room -= min(size, PART_BYTES)
            if not self._delete(table, owner, number, None):
                raise Damaged(f"the table {table} is out of order")
        return len(rows) < SLICE_ROWS

    def shelves_without_trace_of(self, user: int) -> set[int]:
        return self._shelves.without_trace_of(user)

    def scrub(self, shelf: int) -> None:
        self._shelves.scrub(shelf)

    def shrink_slice(self, spare_pages: int) -> bool:
        """Gives some free pages back to the file system. True when no more than the spare ones are left."""
        (free,) = self._database.execute("PRAGMA freelist_count").fetchone()
        # Python steps a statement without columns only once, and each step frees one page.
        for _ in range(min(free - spare_pages, _SLICE_PAGES)):
            self._database.execute("PRAGMA incremental_vacuum(1)").close()
        return bool(free - spare_pages <= _SLICE_PAGES)

    def note(self, *onces: Once | None) -> None:
        for once in filter(None, onces):
            client = once.client
            receipt = self._receipts.get(client) or self._catalog.receipts.get(client) or Receipt(client)
            self._receipts[client] = receipt.including(once.number, self._totals.commits)

    def add_receipts(self, receipts: Iterable[Receipt]) -> None:
        for receipt in receipts:
            self._receipts[receipt.client] = replace(receipt, used=self._totals.commits)

    def commit(self, confirm: Callable[[], None]) -> None:
        """Writes what the changes share, commits, and only then shows the result to other threads."""
        for model, record in self._records.items():
            if record is not None:
                self._put("models", model, record)
        self._write_receipts()
        self._put("totals", 0, self._totals)
        self._database.execute("COMMIT")
        # After, not before: whoever takes the folder from now on finds this commit in it.
        confirm()

        self._catalog.totals = self._totals
        for model, record in self._records.items():
            self._catalog.set_record(model, record)
        for client, receipt in self._receipts.items():
            self._catalog.receipts[client] = receipt
            self._catalog.receipts.move_to_end(client)
        for client in self._dropped_receipts:
            del self._catalog.receipts[client]

    def _write_receipts(self) -> None:
        known = self._catalog.receipts
        for client, receipt in self._receipts.items():
            self._put("receipts", client, receipt)
            self._totals.receipts += client not in known
        for client in known if self._totals.receipts > MAX_CLIENTS else ():
            if client not in self._receipts:
                self._database.execute("DELETE FROM receipts WHERE id = ?", (client,))
                self._dropped_receipts.append(client)
                self._totals.receipts -= 1
                if self._totals.receipts == MAX_CLIENTS:
                    break

    def _put(self, table: str, number: int, value: object) -> None:
        self._database.execute(
            f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET value = excluded.value",
            (number, add_checksum(value)),
        )

    def _remove_layers(self, model: int, heads: list[LayerHead]) -> list[LayerHead]:
        LayerIndex(self._database, model).remove(heads)
        self._count_layers(model, (), heads)
        return heads

    def _count_layers(self, model: int, added: Sequence[LayerHead], removed: Sequence[LayerHead]) -> None:
        record, growth = self.record(model), sum(new.size for new in added) - sum(old.size for old in removed)
        self.update(
            model, layers=record.layers + len(added) - len(removed), layer_bytes=record.layer_bytes + growth
        )

    def _insert_row(self, model: int, row: Row) -> None:
        body = self._shelve("journal", row.body) if row.body else None
        self._insert_head(RowHead(model, row.after, row.seq, row.time, row.samples, row.size, body, FORMAT))

    def _insert_head(self, head: RowHead) -> None:
        self._database.execute(
            "INSERT INTO journal VALUES (?, ?, ?)", (head.model, head.seq, add_checksum(head))
        )

    def _shelve(self, use: Use, body: bytes) -> Location:
        parts = []
        for start in range(0, len(body), PART_BYTES):
            self._totals.last_part += 1
            part = self._totals.last_part
            parts.append((self._shelves.put(use, part, memoryview(body)[start : start + PART_BYTES]), part))
        return Location(crc32(body), parts)

    def _delete(
        self, table: Use, owner: int, number: int, body: Location | None, user: int | None = None
    ) -> bool:
        for shelf, part in body.parts if body else ():
            self._shelves.remove(shelf, part, user)
        query = f"DELETE FROM {table} WHERE owner = ? AND number = ?"
        return self._database.execute(query, (owner, number)).rowcount > 0
