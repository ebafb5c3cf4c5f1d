"""Finds the lessons and held samples that a selection means."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from onlearn.engine.model.digests import digest, id_digest
from onlearn.engine.model.model import Model
from onlearn.engine.model.part import ModelPart
from onlearn.engine.runtime.held_samples import HeldSamples
from onlearn.protocol.operations.history import Selection
from onlearn.store.held import HeldEntry
from onlearn.store.lessons import Lessons, Origin
from onlearn.store.reader import Reader
from onlearn.store.records import ModelRecord
from onlearn.store.rows import Row, RowHead
from onlearn.store.targets import Array

CRITERIA = ("ids", "user", "label", "key", "after", "until", "since", "before")

# Lessons by their row's time and their places in it, which are the same in a model and its followers.
Stamps = dict[float, Array]
UserId = tuple[str | None, str]


class Selector:
    def __init__(self, selection: Selection, with_fits: bool = False) -> None:
        """A rollback takes fits back too. They have no samples, so nothing else selects them."""
        self._with_fits = with_fits
        self.selection = selection
        self.given = {name for name in CRITERIA if getattr(selection, name) is not None}
        self._ids = None if selection.ids is None else set(selection.ids)

    def rows(self, reader: Reader, record: ModelRecord, own_seqs: Array | None = None) -> Iterator[Row]:
        """The rows with lessons, from the first that may match. `own_seqs` are the user's, if known."""
        after = min(max(record.base, self.selection.after or 0), record.seq)
        rows = (
            reader.rows(record, after)
            if own_seqs is None
            else reader.rows_at(record, own_seqs[own_seqs > after])
        )
        return (row for row in rows if row.samples or (self._with_fits and row.fits))

    def matches(self, row: Row, lessons: Lessons, by_label: bool = True) -> Array:
        chosen = self.selection
        if (
            ((chosen.user is not None or self._ids is not None) and lessons.user != chosen.user)
            or (chosen.key is not None and lessons.key != chosen.key)
            or not self._in_time(row.time)
        ):
            return np.zeros(len(lessons), bool)
        mask = np.ones(len(lessons), bool)
        if chosen.after is not None:
            mask &= row.after + 1 + lessons.all_places() > chosen.after
        if chosen.until is not None:
            mask &= row.after + 1 + lessons.all_places() <= chosen.until
        if self._ids is not None:
            mask &= [id in self._ids for id in lessons.ids] if lessons.ids else False
        if by_label and chosen.label is not None:
            mask &= lessons.targets.equal_to(chosen.label)
        return mask

    def matches_original(self, copy: UserId, origin: Origin) -> bool:
        """The original of a copy has no label."""
        chosen, (user, id) = self.selection, copy
        return (
            chosen.label is None
            and (user == chosen.user or (chosen.user is None and self._ids is None))
            and (self._ids is None or id in self._ids)
            and chosen.key in (None, origin.key)
            and (chosen.after or 0) < origin.seq
            and (chosen.until is None or origin.seq <= chosen.until)
            and self._in_time(origin.time)
        )

    def matches_fit(self, row: Row) -> bool:
        return self._with_fits and row.seq > (self.selection.after or 0)

    def held(self, samples: HeldSamples) -> list[HeldEntry]:
        """A held sample has neither a label nor a seq, so a selection by those matches none."""
        chosen = self.selection
        if self.given & {"label", "after", "until"}:
            return []
        entries: Iterable[HeldEntry] = samples.entries.values()
        if self._ids is not None:
            entries = filter(None, (samples.entries.get(id_digest(chosen.user, id)) for id in self._ids))
        user = digest("user", chosen.user)
        return [
            entry
            for entry in entries
            if user in (0, entry.user_digest)
            and chosen.key in (None, entry.key)
            and self._in_time(entry.time)
        ]

    def may_reach_trimmed(self, record: ModelRecord) -> bool:
        chosen = self.selection
        return record.base > (chosen.after or 0) and (
            chosen.since is None or chosen.since <= record.base_time
        )

    def matches_trimmed(self, record: ModelRecord, base: Model) -> bool | None:
        """Whether a lesson that went into the `base` matches. None if one may."""
        chosen = self.selection
        verdict = self._matches_part(record, base.of(chosen.user))
        if verdict is False and chosen.user is None and self._ids is None and base.users and base.users.count:
            # Only a look at every user's part could tell.
            return True if self._covers_base(record) and not self.given & {"key", "label"} else None
        return verdict

    def _matches_part(self, record: ModelRecord, base: ModelPart) -> bool | None:
        chosen, seen = self.selection, base.seen
        senders = {"user": chosen.user, "key": chosen.key}
        verdicts = [seen.has_sender(digest(kind, name)) for kind, name in senders.items() if name is not None]
        if chosen.label is not None:
            verdicts.append(base.task.has_learned(chosen.label))
        if self._ids is not None:
            hashes = (int.from_bytes(id_digest(chosen.user, id), "little") for id in self._ids)
            verdicts.append(None if any(map(seen.may_hold, hashes)) else False)
        if not base.is_taught or False in verdicts:
            return False
        # Two things that it has both met need not have come in one lesson.
        return True if self._covers_base(record) and verdicts in ([], [True]) else None

    def _covers_base(self, record: ModelRecord) -> bool:
        chosen = self.selection
        return (
            not (chosen.after or chosen.since)
            and (chosen.until is None or chosen.until >= record.base)
            and (chosen.before is None or chosen.before > record.base_time)
        )

    def _in_time(self, time: float) -> bool:
        since, before = self.selection.since, self.selection.before
        return (since is None or time >= since) and (before is None or time < before)


@dataclass
class Found:
    """The lessons to erase from one model."""

    stamps: Stamps = field(default_factory=dict)
    seq_runs: list[Array] = field(default_factory=list)
    ids: set[UserId] = field(default_factory=set)
    without_id: int = 0
    fits: int = 0

    @property
    def seqs(self) -> Array:
        return np.concatenate([np.zeros(0, np.int64), *self.seq_runs])

    @property
    def samples(self) -> int:
        """A sample counts once, however often it was corrected."""
        return self.without_id + len(self.ids)


def find_lessons(rows: Callable[[], Iterable[Row]], selector: Selector | None, stamps: Stamps) -> Found:
    """The lessons that match or are stamped, with all their later corrections."""
    found = _search(rows(), selector, stamps, set(), Found())
    if selector is not None and "label" in selector.given and found.ids:
        # A sample that was corrected to this label goes whole, with its earlier lessons under others.
        return _search(rows(), selector, stamps, found.ids, Found())
    return found


def find_samples(rows: Iterable[Row], ids: set[UserId]) -> Found:
    """All the lessons under these ids."""
    return _search(rows, None, {}, set(), Found(ids=ids)) if ids else Found()


def find_orphans(rows: Iterable[Row]) -> Array:
    """The seqs of the corrections to samples that were first learned before these rows."""
    seqs: list[int] = []
    met: set[UserId] = set()
    for row in rows:
        if not row.samples or (lessons := row.lessons(samples=False)).ids is None:
            continue
        for id, place, corrects in zip(
            lessons.ids, lessons.all_places().tolist(), lessons.corrects(), strict=True
        ):
            if id is not None and corrects and (lessons.user, id) not in met:
                seqs.append(row.after + 1 + place)
            elif id is not None:
                met.add((lessons.user, id))
    return np.array(seqs, np.int64)


def last_seq_before(heads: Iterable[RowHead], time: float) -> int | None:
    """The end of the last row from before `time`. Earlier rows with later times had a wrong clock."""
    return max((head.seq for head in heads if head.time < time), default=None)


def _search(
    rows: Iterable[Row], selector: Selector | None, stamps: Stamps, whole: set[UserId], found: Found
) -> Found:
    for row in rows:
        if row.fits:
            if row.time in stamps or (selector and selector.matches_fit(row)):
                found.stamps[row.time] = np.zeros(0, np.int64)
                found.seq_runs.append(np.array([row.seq]))
                found.fits += 1
            continue
        lessons = row.lessons(samples=False)
        places = lessons.all_places()
        mask = selector.matches(row, lessons) if selector else np.zeros(len(lessons), bool)
        if row.time in stamps:
            mask |= np.isin(lessons.cut_off + places, stamps[row.time])
        if lessons.ids is None:
            found.without_id += int(mask.sum())
        elif found.ids or whole or mask.any():
            otherwise = selector.matches(row, lessons, by_label=False) if selector and whole else mask
            for index, id in enumerate(lessons.ids):
                if id is None:
                    found.without_id += int(mask[index])
                elif (
                    mask[index]
                    or (lessons.user, id) in found.ids
                    or (otherwise[index] and (lessons.user, id) in whole)
                ):
                    mask[index] = True
                    found.ids.add((lessons.user, id))
        if mask.any():
            found.stamps[row.time] = np.append(
                found.stamps.get(row.time, places[:0]), lessons.cut_off + places[mask]
            )
            found.seq_runs.append(row.after + 1 + places[mask])
    return found
