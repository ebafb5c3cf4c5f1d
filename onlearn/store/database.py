"""Opens the SQLite database, and holds its schema."""

import sqlite3
from pathlib import Path

from onlearn.store.checksums import add_checksum
from onlearn.store.disk import Disk
from onlearn.store.records import FORMAT, Totals

_TABLES = (
    "totals (id INTEGER PRIMARY KEY, value BLOB)",
    "models (id INTEGER PRIMARY KEY, value BLOB)",
    "receipts (id INTEGER PRIMARY KEY, value BLOB)",
    "journal (owner INTEGER, number INTEGER, value BLOB, PRIMARY KEY (owner, number)) WITHOUT ROWID",
    "held (owner INTEGER, number INTEGER, value BLOB, PRIMARY KEY (owner, number)) WITHOUT ROWID",
    "unscrubbed (shelf INTEGER PRIMARY KEY)",
)
# Larger pages write big rows faster, and make a small commit slower.
PAGE_BYTES = 16 << 10


def create_database(path: Path, disk: Disk) -> None:
    draft = path.with_suffix(".new")
    disk.write(draft, [])
    database = disk.connect(draft, "rw")
    try:
        database.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        database.execute("PRAGMA auto_vacuum = INCREMENTAL")
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("BEGIN")
        for table in _TABLES:
            database.execute(f"CREATE TABLE {table}")
        database.execute("INSERT INTO totals VALUES (0, ?)", (add_checksum(Totals(format=FORMAT)),))
        database.execute("COMMIT")
        database.execute("PRAGMA journal_mode = WAL")
    finally:
        database.close()
    disk.sync(draft)
    disk.rename(draft, path)
    disk.sync(path.parent)


def open_writer(path: Path, disk: Disk, log_bytes: int) -> sqlite3.Connection:
    return _opened(
        disk.connect(path, "rw"),
        "journal_mode = WAL",
        "synchronous = FULL",
        "fullfsync = ON",
        "secure_delete = ON",
        "temp_store = MEMORY",
        "cell_size_check = ON",
        f"wal_autocheckpoint = {log_bytes // PAGE_BYTES}",
        f"journal_size_limit = {2 * log_bytes}",
    )


def open_reader(path: Path, disk: Disk, lenient: bool) -> sqlite3.Connection:
    """A `lenient` one reads what it can of a file that is cut short, or whose schema is damaged."""
    # Despite its name, on a read-only connection that is all that this pragma does.
    leniency = f"writable_schema = {lenient}"
    return _opened(disk.connect(path, "ro"), leniency, "cache_size = -256", "cell_size_check = ON")


def _opened(database: sqlite3.Connection, *pragmas: str) -> sqlite3.Connection:
    try:
        for pragma in pragmas:
            database.execute(f"PRAGMA {pragma}")
    except BaseException:
        database.close()
        raise
    return database
