"""A model's place in the daemon: its locks, and its instance and held samples while it is in memory."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any

from onlearn.engine.model.model import Model
from onlearn.engine.monitoring.activity import Activity
from onlearn.engine.runtime.held_samples import HeldSamples
from onlearn.store.committer import Change, Lineage, Write
from onlearn.store.receipts import Once
from onlearn.store.records import ModelRecord
from onlearn.store.store import Store
from onlearn.store.transaction import Transaction


class ModelHandle:
    """Take `writer` before `lock`, and a leader's `writer` before its followers'."""

    def __init__(self, store: Store, model: int) -> None:
        self._store = store
        self.id = model
        # For whatever changes the journal, or must see it stand still. It may be held for long.
        self.writer = threading.Lock()
        # For using the instance or the pool. Long jobs take it only for moments, so predictions go on.
        self.lock = threading.Lock()
        self.model: Model | None = None
        self.pool: HeldSamples | None = None
        self.activity: Activity | None = None
        self.lineage = Lineage()
        self.last_commit: Future[Any] | None = None
        # Why the model is out of service.
        self.problem: str | None = None
        # Per operation, the seconds and the bytes of its last request, and of the one before.
        self.costs: dict[str, tuple[float, ...]] = {}
        # The seconds that a replay from the last snapshot would take, and that writing it took.
        self.unsaved_work = 0.0
        self.snapshot_seconds = 0.0
        self.last_large_row = -math.inf
        self.chore_queued = False

    @property
    def record(self) -> ModelRecord:
        """What is on disk. The instance may be ahead of it."""
        return self._store.catalog.records[self.id]

    @property
    def name(self) -> str | None:
        record = self._store.catalog.records.get(self.id)
        return None if record is None else record.name

    @property
    def dropped(self) -> bool:
        return self.name is None

    @property
    def is_saving(self) -> bool:
        return self.last_commit is not None and not self.last_commit.done()

    def submit(self, write: Write | None = None, size: int = 0, onces: Sequence[Once] = ()) -> Future[Any]:
        """Queues a change that the instance has already, with the held samples' changes. Needs `lock`."""
        change = Change(None, size, (self.lineage,), owner=self)
        flush = None
        if self.pool is not None and self.pool.changed:
            flush, held_size = self.pool.flush(change.done)
            change.size += held_size
        if write or flush or onces:

            def write_all(transaction: Transaction) -> None:
                if write:
                    write(transaction)
                if flush:
                    flush(transaction)
                transaction.note(*onces)

            change.write = write_all
        self.last_commit = change.done
        return self._store.committer.submit(change)

    def await_commits(self) -> None:
        if self.last_commit is not None:
            wait([self.last_commit])
