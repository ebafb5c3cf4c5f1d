"""Finds the words and examples behind a model's hashes, for `explain` and `inspect`."""

from collections.abc import Iterable, Iterator
from random import Random
from typing import Any

import numpy as np

from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ReadAccess, WriteAccess
from onlearn.sdk import Names, Samples
from onlearn.store.errors import Damaged
from onlearn.store.records import ModelRecord

_RECENT_SAMPLES, _RECENT_BYTES = 15_000, 8 << 20
_NAMED_MESSAGES = 150


def names_in_sample(
    engine: Engine, access: ReadAccess, x: Any, user: str | None, context: RequestContext
) -> Names:
    def example(seq: int) -> dict[str, Any]:
        if seq > access.record.seq:
            access.await_commits()
        # A key that may not read the history must not read it through the neighbours of its samples.
        return _example(engine, access.record, int(seq), user, context.reads_history)

    return Names(access.model.reader.words([x]), example=example)


def names_in_history(engine: Engine, writer: WriteAccess) -> Names:
    model, record, words = writer.committed_model(), writer.record, dict[int, str]()
    recent: Iterable[Samples] = _recent(engine, record)
    if model.reader.has_mailboxes:
        # A message has thousands of tokens, and those that tell most are in many messages.
        messages = [x for xs in recent for x in xs]
        recent = [Random(0).sample(messages, min(len(messages), _NAMED_MESSAGES))]
    for xs in recent:
        words |= model.reader.words(xs)
    return Names(words, example=lambda seq: _example(engine, record, int(seq), None, True))


def _recent(engine: Engine, record: ModelRecord) -> Iterator[Samples]:
    if record.samples:
        count = min(_RECENT_SAMPLES, _RECENT_BYTES * record.samples // record.bytes + 1)
        for row in engine.store.reader.rows(record, max(record.base, record.seq - count)):
            if row.samples:
                yield row.lessons().xs[-count:]


def _example(
    engine: Engine, record: ModelRecord, seq: int, user: str | None, reads_history: bool
) -> dict[str, Any]:
    bare = {"seq": seq}
    if not record.base < seq <= record.seq:
        return bare
    try:
        row = next(engine.store.reader.rows(record, seq - 1, seq))
    except Damaged:
        # A trim or an undo may be removing this very row. Real damage shows in the next replay.
        return bare
    lessons = row.lessons() if row.samples else None
    if lessons is None or not (reads_history or (user is not None and lessons.user == user)):
        return bare
    for index in np.flatnonzero(row.after + 1 + lessons.all_places() == seq):
        x = lessons.xs[index]
        id = lessons.ids[index] if lessons.ids else None
        return {**bare, "id": id, "x": x.tolist() if isinstance(x, np.ndarray | np.generic) else x}
    return bare
