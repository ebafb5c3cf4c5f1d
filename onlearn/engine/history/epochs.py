"""Finds the copies that later epochs made of a sample, so that forgetting its id erases them too."""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import count

import numpy as np
from msgspec.structs import replace

from onlearn.engine.history.flush import flush
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.part import ModelPart
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import WriteAccess
from onlearn.protocol.epochs import id_in_epoch
from onlearn.protocol.operations.history import Selection
from onlearn.store.lessons import encode
from onlearn.store.rows import Row
from onlearn.store.targets import Array


def with_later_epochs(engine: Engine, writer: WriteAccess, selection: Selection) -> Selection:
    """An id such as `order#2` may also be a sample of its own, so a copy must be the same sample."""
    if not selection.ids:
        return selection
    flush(engine, writer)
    part, record = writer.committed_model().of(selection.user), writer.record
    epochs = {id: list(_seqs_by_epoch(part, selection.user, id, record.base)) for id in selection.ids}
    wanted = np.unique([seq for seqs in epochs.values() if len(seqs) > 1 for seq in seqs])
    if not len(wanted):
        return selection
    with writer.in_service():
        digests = dict(_digests(engine.store.reader.rows_at(record, wanted), wanted))
    copies = [
        id_in_epoch(id, epoch)
        for id, seqs in epochs.items()
        for epoch, seq in enumerate(seqs[1:], 2)
        if digests[seq] == digests[seqs[0]]
    ]
    return replace(selection, ids=[*selection.ids, *copies])


def _seqs_by_epoch(part: ModelPart, user: str | None, id: str, base: int) -> Iterator[int]:
    for epoch in count(1):
        if (known := part.ids.find(id_digest(user, id_in_epoch(id, epoch)), base)) is None:
            return
        yield int(known.seq)


def _digests(rows: Iterator[Row], wanted: Array) -> Iterator[tuple[int, bytes]]:
    """Of the samples at these seqs, which may be too many to keep whole."""
    for row in rows:
        if row.samples:
            lessons = row.lessons()
            seqs = row.after + 1 + lessons.all_places()
            for index in np.flatnonzero(np.isin(seqs, wanted)).tolist():
                x = lessons.xs[index]
                yield (
                    int(seqs[index]),
                    blake2b(encode(x.tolist() if isinstance(x, np.ndarray) else x)).digest(),
                )
