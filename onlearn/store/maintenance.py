"""The folder's own work: migrating, removing dropped models, scrubbing, and giving space back."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog

from onlearn.protocol.errors import StorageFailed
from onlearn.store import cleaning
from onlearn.store.database import PAGE_BYTES
from onlearn.store.errors import Damaged
from onlearn.store.records import FORMAT
from onlearn.store.store import Store
from onlearn.store.transaction import Transaction

log = structlog.get_logger()

_RETRY_SECONDS = 5.0
_SCRUB_SECONDS = 3600.0
_MIGRATION_SLICES = 8
_SPARE_PAGES = (2 << 20) // PAGE_BYTES


class StoreMaintenance:
    def __init__(self, store: Store, elapsed: Callable[[], float]) -> None:
        self._store = store
        self._elapsed = elapsed
        self._not_before = 0.0
        self._next_scrub = elapsed() + _SCRUB_SECONDS / 60
        self._commits_seen = 0
        self._migrated_until = (0, 0)
        self._unpurgeable: set[int] = set()

    def tend(self) -> None:
        """It may take long, so give it a thread of its own."""
        store, now = self._store, self._elapsed()
        if now < self._not_before:
            return
        commits, failing = store.catalog.totals.commits, store.committer.failing
        try:
            if self._purge_nameless():
                self._next_scrub = now
            scrubs = now >= self._next_scrub
            # Before the scrub, which needs room.
            if failing or scrubs or commits != self._commits_seen:
                self._shrink(fully=failing or scrubs)
                self._commits_seen = commits
            if scrubs:
                cleaning.scrub(store)
                self._next_scrub = now + _SCRUB_SECONDS
            if store.catalog.totals.format < FORMAT and not failing:
                self._migrate()
            if failing:
                self._not_before = now + 1.0
                # Held samples and followers wait, and no lesson may come to show that the disk is back.
                with suppress(StorageFailed):
                    store.commit(lambda _: None)
        except (StorageFailed, Damaged) as error:
            self._not_before = now + (_RETRY_SECONDS if isinstance(error, StorageFailed) else _SCRUB_SECONDS)
            if not store.committer.finished:
                log.error("chore_failed", cause=str(error))

    def _migrate(self) -> None:
        """Each slice is one transaction and each row names its format, so it may stop at any point."""
        for _ in range(_MIGRATION_SLICES):
            migrate = partial(Transaction.migrate_slice, after=self._migrated_until)
            if (until := self._store.commit(migrate, frees=True)) is None:
                log.info("folder_migrated", format=FORMAT)
                return
            self._migrated_until = until

    def _shrink(self, fully: bool) -> None:
        pages, free = self._store.reader.pages()
        if free > (0 if fully else _SPARE_PAGES + pages // 8):
            cleaning.shrink(self._store, 0 if fully else _SPARE_PAGES)

    def _purge_nameless(self) -> bool:
        store, records = self._store, self._store.catalog.records
        if len(records) == len(store.catalog.names):
            return False
        purged = False
        for model in [record.id for record in list(records.values()) if record.name is None]:
            if model in store.drafts or model in self._unpurgeable:
                continue
            # Looked up again: a draft gets its name before it stops being a draft.
            if (record := records.get(model)) is not None and record.name is None:
                purged = True
                if not cleaning.purge(store, model):
                    self._unpurgeable.add(model)
        return purged
