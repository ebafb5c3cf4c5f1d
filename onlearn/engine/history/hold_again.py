"""Holds samples again when a rollback takes their late labels away, so that others can be sent by id."""

from collections.abc import Iterable, Iterator

import numpy as np

from onlearn.engine.model.model import Model
from onlearn.store.held import HeldSample
from onlearn.store.rows import Row
from onlearn.store.targets import Array


def held_before(rows: Iterable[Row], seqs: Array, model: Model) -> Iterator[tuple[HeldSample, str | None]]:
    """Of the lessons at `seqs`, those whose samples were waiting for them, each with the lesson's key."""
    for row in rows:
        if row.samples and (were_held := row.lessons(samples=False).were_held()).any():
            lessons = row.lessons()
            chosen = were_held & np.isin(row.after + 1 + lessons.all_places(), seqs)
            for index in np.flatnonzero(chosen).tolist():
                if id := lessons.ids and lessons.ids[index]:
                    served = model.of(lessons.user).task.served_before(lessons, index)
                    default = lessons.defaults[index] if lessons.defaults else None
                    yield HeldSample(id, lessons.user, [lessons.xs[index]], served, default), lessons.key
