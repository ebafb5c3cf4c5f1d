"""What can be wrong with stored data."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from onlearn._refusal import Refused
from onlearn.protocol.errors import StorageFailed

_PASSING_FAULTS = {
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_PROTOCOL,
}


class Damaged(Refused):
    """Bytes that are not what was written, or that are missing. Trying again will not help."""


class FolderRefused(Refused):
    """A data folder that cannot be opened."""


def storage_failed(cause: object) -> StorageFailed:
    return StorageFailed(f"the disk failed or is full ({cause}); make room, then send the request again")


@contextmanager
def disk_errors() -> Iterator[None]:
    """Sorts what the system and SQLite raise into `StorageFailed`, which may pass, and `Damaged`."""
    try:
        yield
    except OSError as error:
        raise storage_failed(error.strerror or error) from error
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _PASSING_FAULTS:
            raise storage_failed(error) from error
        # SQLite's own words may quote the damaged bytes, which may be a sample's.
        raise Damaged(
            f"the database is malformed ({getattr(error, 'sqlite_errorname', 'bad text')})"
        ) from None
    except UnicodeDecodeError:
        raise Damaged("the database's schema is malformed") from None
