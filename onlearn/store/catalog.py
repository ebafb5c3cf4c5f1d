"""What is on disk about all models and clients, kept in memory. Only the commit thread changes it."""

import sqlite3
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec.structs import replace

from onlearn.store.checksums import add_checksum, read_checked
from onlearn.store.errors import Damaged, disk_errors
from onlearn.store.receipts import Once, OnceVerdict, Receipt
from onlearn.store.records import ModelRecord, Options, Spec, Totals

T = TypeVar("T")


class Catalog:
    def __init__(self) -> None:
        self.totals = Totals()
        self.records: dict[int, ModelRecord] = {}
        self.names: dict[str, int] = {}
        self.followers: dict[int, frozenset[int]] = {}
        # Least recently used first.
        self.receipts: OrderedDict[int, Receipt] = OrderedDict()

    def named(self, name: str) -> ModelRecord | None:
        return self.records.get(self.names.get(name, 0))

    def verdict_on(self, once: Once) -> OnceVerdict:
        receipt = self.receipts.get(once.client)
        return "new" if receipt is None else receipt.verdict(once.number)

    def set_record(self, model: int, record: ModelRecord | None) -> None:
        old = self.records.get(model)
        if record is not None:
            self.records[model] = record
        elif old is not None:
            del self.records[model]
        old_name, old_leader = (old.name, old.leader) if old else (None, None)
        name, leader = (record.name, record.leader) if record else (None, None)
        if name != old_name:
            if name is not None:
                self.names[name] = model
            if old_name is not None and self.names.get(old_name) == model:
                del self.names[old_name]
        if leader != old_leader:
            if leader is not None:
                self.followers[leader] = self.followers.get(leader, frozenset()) | {model}
            if old_leader is not None:
                self.followers[old_leader] -= {model}
                if not self.followers[old_leader]:
                    del self.followers[old_leader]


def read_catalog(database: sqlite3.Connection, commit_count: int | None) -> tuple[Catalog, list[str]]:
    """All that can be read, and what is wrong with the rest."""
    catalog = Catalog()
    problems: list[str] = []
    # Models mostly have the same settings, and one copy of those halves the catalog's memory.
    shared: dict[bytes, tuple[Spec, Options]] = {}
    for record in _read_table(database, "models", ModelRecord, lambda record: record.id, problems):
        spec, options = shared.setdefault(
            add_checksum((record.spec, record.options)), (record.spec, record.options)
        )
        catalog.set_record(record.id, replace(record, spec=spec, options=options))
    receipts = _read_table(database, "receipts", Receipt, lambda receipt: receipt.client, problems)
    for receipt in sorted(receipts, key=lambda receipt: receipt.used):
        catalog.receipts[receipt.client] = receipt
    found = list(_read_table(database, "totals", Totals, lambda _: 0, problems))
    if not found:
        return catalog, [*problems, "the folder's totals are missing"]
    totals = catalog.totals = found[0]
    if len(catalog.records) != totals.models:
        problems.append(f"the list of models has {len(catalog.records)} good entries of {totals.models}")
    if len(catalog.receipts) != totals.receipts:
        problems.append(f"the `once` records have {len(catalog.receipts)} good entries of {totals.receipts}")
    if commit_count is not None and commit_count > totals.commits:
        problems.append(f"the last {commit_count - totals.commits} commits are missing from the database")
    return catalog, problems


def _read_table(
    database: sqlite3.Connection, table: str, kind: type[T], identity: Callable[[T], int], problems: list[str]
) -> Iterator[T]:
    try:
        with disk_errors():
            for number, stored in database.execute(f"SELECT id, value FROM {table}"):
                try:
                    value = read_checked(stored, kind, f"entry {number} of the table {table}")
                except Damaged as damage:
                    problems.append(str(damage))
                    continue
                if identity(value) != number:
                    problems.append(f"entry {number} of the table {table} is out of place")
                yield value
    except Damaged as damage:
        problems.append(f"the table {table} cannot be read: {damage}")
