"""Holds samples again when a rollback takes their late labels away, so that others can be sent by id."""

from collections.abc import Iterable, Iterator

import numpy as np

from onlearn.engine.model.digests import digest
from onlearn.store.held import HeldSample, Served
from onlearn.store.lessons import Array, Lessons
from onlearn.store.rows import Row


def held_before(rows: Iterable[Row], seqs: Array, labels: int) -> Iterator[tuple[HeldSample, str | None]]:
    """Of the lessons at `seqs`, those whose samples were waiting for them, each with the lesson's key."""
    for row in rows:
        if row.samples and (were_held := row.lessons(samples=False).were_held()).any():
            lessons = row.lessons()
            chosen = were_held & np.isin(row.after + 1 + lessons.all_places(), seqs)
            for index in np.flatnonzero(chosen).tolist():
                if id := lessons.ids and lessons.ids[index]:
                    served = _served(lessons, index, labels)
                    yield HeldSample(id, lessons.user, [lessons.xs[index]], served), lessons.key


def _served(lessons: Lessons, index: int, labels: int) -> Served:
    """A row keeps two of its probabilities. The other labels share the rest."""
    assert lessons.predicted is not None
    predicted = lessons.predicted[index].item()
    if not lessons.labels:
        return Served(value=predicted if predicted == predicted else None)
    if not predicted:
        return Served()
    chance, certainty = lessons.chances_served(index)
    known = {predicted: certainty}
    if chance >= 0:
        known.setdefault(digest("label", lessons.label_at(lessons.ys[index])), chance)
    others = labels - len(known)
    rest = max(1 - sum(known.values()), 0.0) / others if others > 0 else None
    return Served(list(known), list(known.values()), rest)
