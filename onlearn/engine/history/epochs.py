"""Finds the copies that later epochs made of a sample, so that a `forget` or a correction reaches them too.

An id such as `order#2` may also be a sample of its own, so a copy must be the same sample as the original.
Where that has left the history, it must be of an epoch that the model is known to have had.
"""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import count
from typing import Any

import numpy as np

from onlearn.engine.history.flush import flush
from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.model import Model
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import WriteAccess
from onlearn.protocol.epochs import id_in_epoch
from onlearn.protocol.operations.history import Selection
from onlearn.store.lessons import encode
from onlearn.store.rows import Row
from onlearn.store.targets import Array

# The first release did not note how many epochs there were, so `forget` looks this far past trimmed ones.
_UNNOTED_EPOCHS = 100


def later_epochs(engine: Engine, writer: WriteAccess, selection: Selection) -> dict[str, str]:
    """The ids of the copies of the selected ids' samples, each with that of its original."""
    if not selection.ids:
        return {}
    flush(engine, writer)
    model, record = writer.committed_model(), writer.record
    at_least = _UNNOTED_EPOCHS if record.base else 1
    found = {id: seqs_by_epoch(model, selection.user, id, record.base, at_least) for id in selection.ids}
    found = {id: seqs for id, seqs in found.items() if seqs.keys() - {1}}
    if not found:
        return {}
    wanted = np.unique([seq for seqs in found.values() for seq in seqs.values()])
    with writer.in_service():
        digests = dict(_digests(engine.store.reader.rows_at(record, wanted), wanted))
    return {
        id_in_epoch(id, epoch): id
        for id, seqs in found.items()
        for epoch in of_one_sample(model, {epoch: digests[seq] for epoch, seq in seqs.items()})
        if epoch > 1
    }


def seqs_by_epoch(model: Model, user: str | None, id: str, base: int, at_least: int = 1) -> dict[int, int]:
    """Of the latest lesson under the id of each epoch that the history has."""
    ids, seqs = model.of(user).ids, {}
    for epoch in count(1):
        if known := ids.find(id_digest(user, id_in_epoch(id, epoch)), base):
            seqs[epoch] = int(known.seq)
        elif epoch >= max(model.epochs, at_least):
            break
    return seqs


def of_one_sample(model: Model, digests: dict[int, bytes]) -> list[int]:
    """Of the epochs that have samples with these digests, those that have the original or a copy of it."""
    first = min(digests)
    same = [epoch for epoch, digest in digests.items() if digest == digests[first]]
    return same if first <= model.epochs or len(same) == len(digests) > 1 else []


def has_epochs_left(model: Model, user: str | None, id: str, base: int) -> bool:
    """For an id that is not in the history itself."""
    return model.epochs > 1 and any(epoch <= model.epochs for epoch in seqs_by_epoch(model, user, id, base))


def sample_digest(x: Any) -> bytes:
    return blake2b(encode(x.tolist() if isinstance(x, np.ndarray) else x)).digest()


def _digests(rows: Iterator[Row], wanted: Array) -> Iterator[tuple[int, bytes]]:
    """Of the samples at these seqs, which may be too many to keep whole."""
    for row in rows:
        if row.samples:
            lessons = row.lessons()
            seqs = row.after + 1 + lessons.all_places()
            for index in np.flatnonzero(np.isin(seqs, wanted)).tolist():
                yield int(seqs[index]), sample_digest(lessons.xs[index])
