"""The observed samples that wait for a label: those with an id, among a model's latest changes."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from onlearn.engine.model.digests import id_digest
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ReadAccess
from onlearn.store.errors import Damaged
from onlearn.store.held import HeldSample, Served
from onlearn.store.records import ModelRecord

_SEARCHED, _SEARCHED_BYTES = 20_000, 32 << 20


class Observed(NamedTuple):
    sample: HeldSample
    time: float
    seq: int
    key: str | None


def waiting_observed(
    engine: Engine, access: ReadAccess, user: str | None, id: str | None
) -> Iterator[Observed]:
    """With neither `user` nor `id`, everyone's. Some may be held too."""
    model, record = access.model, access.record
    if not (model.task.ranks_queue and model.task.observed and record.samples):
        return
    searched = min(_SEARCHED, _SEARCHED_BYTES * record.samples // record.bytes + 1)
    after, until = max(record.base, record.seq - searched), record.seq
    if id is not None:
        known = model.ids.find(id_digest(user, id), after)
        if known is None or known.seq > until:
            return
        after, until = int(known.seq) - 1, int(known.seq)
    discarded = _discarded(record)
    # A trim or an undo may be removing these very rows. Real damage shows in the next replay.
    with suppress(Damaged):
        for row in engine.store.reader.rows(record, after, until):
            bare = row.lessons(samples=False) if row.samples else None
            if bare is None or bare.ids is None or bare.targets.unlabelled() is None:
                continue
            if bare.user != user and (user, id) != (None, None):
                continue
            seqs = (row.after + 1 + bare.all_places()).tolist()
            for own, x, seq in zip(bare.ids, row.lessons().xs, seqs, strict=True):
                if own is not None and after < seq <= until and not discarded >> (record.seq - seq) & 1:
                    known = model.ids.find(id_digest(bare.user, own), record.base)
                    if known and known.seq == seq and model.is_observed(known):
                        yield Observed(HeldSample(own, bare.user, [x], Served()), row.time, seq, bare.key)


def with_discarded(record: ModelRecord, seq: int) -> tuple[int, bytes]:
    """The record's `discarded`, with one more."""
    bits = (_discarded(record) | 1 << (record.seq - seq)) % (1 << _SEARCHED)
    return record.seq, bits.to_bytes((bits.bit_length() + 7) // 8)


def _discarded(record: ModelRecord) -> int:
    """Bit `n` stands for the sample `n` changes before the record's last."""
    seq, bits = record.discarded
    return int.from_bytes(bits) << (record.seq - seq) if 0 <= record.seq - seq < _SEARCHED else 0
