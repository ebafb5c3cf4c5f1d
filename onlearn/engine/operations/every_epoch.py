"""Gives a sample's new target to its copies of later epochs too, in the same row."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from onlearn.engine.history.epochs import of_one_sample, sample_digest, seqs_by_epoch
from onlearn.engine.history.lookup import Lookup
from onlearn.engine.model.answering import Listener
from onlearn.engine.model.dedupe import IdMatches
from onlearn.engine.model.model import Model
from onlearn.engine.model.predictions import Scores
from onlearn.protocol.epochs import id_in_epoch
from onlearn.protocol.errors import OnlearnError
from onlearn.store.lessons import Lessons


class EveryEpoch:
    """A request's lessons, each followed by one for each of its copies. The reply tells only of its own."""

    def __init__(self, given: Lessons, ids: dict[int, list[str]]) -> None:
        """`ids` stand for the lessons at some indices."""
        runs = [ids.get(index, [id]) for index, id in enumerate(given.ids or ())]
        self._indices = np.repeat(np.arange(len(runs)), list(map(len, runs)))
        self._is_own = np.diff(self._indices, prepend=-1) > 0
        self.lessons = given.take(self._indices)
        self.lessons.ids, self.lessons.places = [id for run in runs for id in run], None

    def listener(self, listener: Listener | None) -> Listener | None:
        if listener is None:
            return None
        heard = 0

        def hear_own(scores: Scores) -> None:
            nonlocal heard
            start, heard = heard, heard + len(scores.values)
            if own := np.flatnonzero(self._is_own[start:heard]).tolist():
                extras = {
                    name: column[own] if isinstance(column, np.ndarray) else [column[at] for at in own]
                    for name, column in scores.extras.items()
                }
                listener(Scores(scores.values[own], extras, scores.read))

        return hear_own

    def own(self, matches: IdMatches) -> IdMatches:
        duplicates, corrections, outdated = (
            [int(self._indices[at]) for at in some if self._is_own[at]]
            for some in (matches.duplicates, matches.corrections, matches.outdated)
        )
        return IdMatches(duplicates, corrections, outdated)

    @contextmanager
    def blaming_own(self) -> Iterator[None]:
        try:
            yield
        except OnlearnError as error:
            if "index" in error.details:
                error.details["index"] = int(self._indices[error.details["index"]])
            raise


def ids_of_epochs(
    model: Model, lessons: Lessons, indices: Iterable[int], base: int, lookup: Lookup
) -> dict[int, list[str]]:
    """For those of the lessons at `indices` whose samples have copies, the id of each epoch."""
    ids = {index: id for index in indices if (id := lessons.ids and lessons.ids[index])}
    found = {index: seqs_by_epoch(model, lessons.user, id, base, at_least=2) for index, id in ids.items()}
    found = {index: seqs for index, seqs in found.items() if seqs.keys() - {1}}
    stored = lookup.learned(seq for seqs in found.values() for seq in seqs.values())
    return {
        index: [id_in_epoch(ids[index], epoch) for epoch in epochs]
        for index, seqs in found.items()
        if (
            epochs := of_one_sample(model, {epoch: sample_digest(stored[seq]) for epoch, seq in seqs.items()})
        )
    }
