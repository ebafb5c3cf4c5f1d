"""Reads the samples that are held or were learned under ids."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from onlearn.engine.model.dedupe import Past
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ReadAccess
from onlearn.protocol.errors import TooLarge
from onlearn.store.errors import Damaged, storage_failed
from onlearn.store.held import HeldSample
from onlearn.store.lessons import Lessons
from onlearn.store.rows import Row
from onlearn.store.targets import Array


class Lookup:
    def __init__(self, engine: Engine, access: ReadAccess, context: RequestContext) -> None:
        self._engine, self._access, self._context = engine, access, context
        self._bytes = 0
        self._row: tuple[Row, Lessons, Array] | None = None
        self.pasts: dict[int, Past] = {}

    def held(self, hashed: bytes) -> HeldSample | None:
        entry = self._access.held.entries.get(hashed)
        if entry is None:
            return None
        self._count(entry.size)
        return self._access.held.read(entry)

    def learned(self, seqs: Iterable[int]) -> dict[int, Any]:
        """In the journal's order, so that no row is read twice."""
        return {seq: self._learned(seq) for seq in sorted(set(seqs))}

    def _learned(self, seq: int) -> Any:
        self._context.require_worker()
        if self._row is None or not self._row[0].after < seq <= self._row[0].seq:
            if seq > self._access.record.seq:
                self._access.await_commits()
                if self._access.lineage.failed:
                    raise storage_failed("an earlier change to this model was not saved")
            row = next(self._engine.store.reader.rows(self._access.record, seq - 1, seq))
            if not row.samples:
                raise Damaged(f"the lesson at seq {seq} is missing")
            lessons = row.lessons()
            self._row = row, lessons, row.after + 1 + lessons.all_places()
        row, lessons, seqs = self._row
        index = int(seqs.searchsorted(seq))
        if index == len(seqs) or seqs[index] != seq:
            raise Damaged(f"the lesson at seq {seq} is missing")
        self._count(row.size // row.samples)
        if lost := lessons.lost_targets(index):
            self.pasts[seq] = Past(lost, lessons.source)
        x = lessons.xs[index]
        # A view would keep its whole row in memory.
        return x.copy() if isinstance(x, np.ndarray) else x

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > 16 << 10:
            self._context.require_worker()
        if self._bytes > 2 * self._engine.limits.request_bytes:
            raise TooLarge("the samples under these ids are too large for one batch; send fewer ids")
