"""Group commit: all the changes that arrive during one commit share the next."""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import structlog

from onlearn.protocol.errors import StorageFailed
from onlearn.store.catalog import Catalog
from onlearn.store.database import open_writer
from onlearn.store.errors import disk_errors, storage_failed
from onlearn.store.folder import Folder
from onlearn.store.reserve import Reserve
from onlearn.store.shelves import Shelves
from onlearn.store.transaction import Transaction

log = structlog.get_logger()

Write = Callable[[Transaction], Any]
_GROUP_BYTES = 16 << 20


@dataclass(slots=True)
class Lineage:
    """Changes that build on each other in memory. Once one has failed, none may follow it to disk."""

    failed: bool = False


@dataclass(slots=True)
class Change:
    # None waits for the changes before it, and writes nothing.
    write: Write | None
    size: int = 0
    lineages: Sequence[Lineage] = ()
    # It makes room, so it may use the reserve. It gets a transaction of its own.
    frees: bool = False
    # Afterwards, the log is emptied into the database, so that it keeps no deleted bytes.
    empties_log: bool = False
    # Kept alive until the change is done.
    owner: object = None
    done: Future[Any] = field(default_factory=Future)

    def fail_lineages(self) -> None:
        for lineage in self.lineages:
            lineage.failed = True


class Committer:
    def __init__(self, folder: Folder, catalog: Catalog, reserve: Reserve) -> None:
        self._folder = folder
        self._catalog = catalog
        self._reserve = reserve
        self._database = open_writer(folder.database, folder.disk, reserve.log_bytes)
        self._shelves: Shelves | None = None
        self._queue: deque[Change] = deque()
        self._arrived = threading.Condition()
        self._logged_bytes = 0
        self.finished = False
        # Whether the last attempt to add data failed.
        self.failing = False
        self._thread = threading.Thread(target=self._run, name="commit", daemon=True)
        self._thread.start()

    def submit(self, change: Change) -> Future[Any]:
        """Changes reach the disk in the order submitted. The future is done once this one is synced."""
        with self._arrived:
            if self.finished:
                change.fail_lineages()
                change.done.set_exception(storage_failed("the data folder is being closed"))
            else:
                self._queue.append(change)
                self._arrived.notify()
        return change.done

    def finish(self) -> None:
        """Commits what is queued, and refuses all that comes later."""
        with self._arrived:
            self.finished = True
            self._arrived.notify()
        self._thread.join()

    def close(self) -> None:
        self.finish()
        self._database.close()

    def _run(self) -> None:
        while group := self._next_group():
            live = []
            for change in group:
                if any(lineage.failed for lineage in change.lineages):
                    change.fail_lineages()
                    change.done.set_exception(storage_failed("an earlier change to this model was not saved"))
                else:
                    live.append(change)
            try:
                results = self._commit(live)
            except Exception as error:
                for change in live:
                    change.fail_lineages()
                for change in live:
                    change.done.set_exception(error)
            else:
                for change, result in zip(live, results, strict=True):
                    change.done.set_result(result)
            self._logged_bytes += sum(change.size for change in live)
            # An idle thread must not keep the last samples in memory.
            del group, live, change
            self._checkpoint_early()

    def _checkpoint_early(self) -> None:
        """While nobody waits. Left to SQLite, it is part of a later commit, and delays its reply."""
        if self._logged_bytes >= self._reserve.log_bytes // 2:
            self._logged_bytes = 0
            if not self._queue:
                # The log keeps what could not be copied.
                with suppress(sqlite3.Error):
                    self._database.execute("PRAGMA wal_checkpoint(PASSIVE)").close()

    def _next_group(self) -> list[Change]:
        with self._arrived:
            self._arrived.wait_for(lambda: self._queue or self.finished)
            group: list[Change] = []
            size = 0
            while self._queue and size < _GROUP_BYTES:
                if group and (group[0].frees or self._queue[0].frees):
                    break
                group.append(self._queue.popleft())
                size += group[-1].size
            return group

    def _commit(self, group: list[Change]) -> list[Any]:
        if all(change.write is None for change in group):
            self._folder.disk.confirm_ownership()
            return [None] * len(group)
        if group[0].frees:
            return self._free(group[0])
        try:
            with disk_errors():
                self._reserve.admit(sum(change.size for change in group))
                results = self._transact(group)
        except Exception as error:
            if not self.failing:
                log.error("storage_failed", cause=str(error))
            self.failing = True
            # Whatever the cause, these changes belong to many models, and it is no one model's damage.
            raise error if isinstance(error, StorageFailed) else storage_failed(error) from None
        if self.failing:
            log.info("storage_recovered")
        self.failing = False
        return results

    def _free(self, change: Change) -> list[Any]:
        try:
            with disk_errors():
                results = self._transact([change])
        except StorageFailed:
            self._reserve.spend()
            with disk_errors():
                self._empty_log()
                results = self._transact([change])
        if change.empties_log:
            with disk_errors():
                self._empty_log()
        return results

    def _transact(self, group: list[Change]) -> list[Any]:
        self._folder.check_in_place()
        try:
            if self._database.in_transaction:
                self._database.execute("ROLLBACK")
            self._database.execute("BEGIN IMMEDIATE")
            self._shelves = self._shelves or Shelves(self._database)
            transaction = Transaction(self._database, self._shelves, self._catalog)
            results = [change.write and change.write(transaction) for change in group]
            transaction.commit(self._folder.disk.confirm_ownership)
        except BaseException:
            # A failed sync is never repeated: the transaction is given up, and the next writes over it.
            self._shelves = None
            with suppress(sqlite3.Error):
                self._database.rollback()
            raise
        self._folder.write_commit_count(self._catalog.totals.commits)
        return results

    def _empty_log(self) -> None:
        (blocked, _, _) = self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if blocked:
            raise storage_failed("another program keeps the database open for reading")
        # SQLite does not sync the truncation, and a power cut would bring the deleted bytes back.
        self._folder.disk.sync(self._folder.log)
