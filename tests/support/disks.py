"""A disk that fails on request."""

import sqlite3

from onlearn.store.disk import Disk


class FailingDisk(Disk):
    """Fails the operation number `left`, and with `stays_broken` all after it too."""

    def __init__(self):
        self.left, self.stays_broken, self.failed = None, False, False
        disk = self

        class Connection(sqlite3.Connection):
            def execute(self, *arguments):
                disk.count(sqlite_error())
                return super().execute(*arguments)

            def executemany(self, *arguments):
                disk.count(sqlite_error())
                return super().executemany(*arguments)

        self.connection_class = Connection

    def count(self, error):
        if self.left is not None:
            self.left -= 1
            if self.left == 0 or (self.left < 0 and self.stays_broken):
                self.failed = True
                raise error

    def write(self, path, pieces):
        # A write that fails may have written a part.
        super().write(path, [b"half"])
        self.count(OSError(28, "No space left on device"))
        super().write(path, pieces)


def sqlite_error():
    error = sqlite3.OperationalError("disk I/O error")
    error.sqlite_errorcode = sqlite3.SQLITE_IOERR
    return error


def failing(name):
    def operation(self, *arguments):
        self.count(OSError(5, "Input/output error"))
        return getattr(Disk, name)(self, *arguments)

    return operation


# A failed `confirm_ownership` ends the process, which the tests of clusters try.
for name in vars(Disk).keys() - {"connection_class", "confirm_ownership"}:
    if not name.startswith("_") and name not in vars(FailingDisk):
        setattr(FailingDisk, name, failing(name))
