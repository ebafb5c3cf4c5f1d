"""Keeps a sample of the lessons, and teaches it again between new ones while those come sorted or grouped.

A learner that takes steps ends up wherever its last lessons pulled it. With the rehearsals between them, any
stretch of its lessons has the labels in their overall mix. While the order is fair, nothing is rehearsed.
"""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from onlearn.sdk._pipeline.lesson_order import (
    AWAY,
    COUNT,
    DUE,
    IN_RUNS,
    LESSONS,
    NOTES,
    NOVELTY,
    OF_COLUMN,
    OF_LABEL,
    SPAN,
    TOTAL,
    is_sound,
    note_label,
    note_value,
)
from onlearn.sdk._pipeline.scaling import LARGEST
from onlearn.sdk.compiling import inline_kernel, kernel
from onlearn.sdk.errors import BadState
from onlearn.sdk.features import Entries, Floats, Integers, Sparse
from onlearn.sdk.learner import Chunk, State
from onlearn.sdk.state import read_array
from onlearn.sdk.table import Table

Indices = NDArray[np.int32]
# Their columns, fields and values.
_Entries = tuple[Indices, Indices, Floats]
Rehearse = Annotated[
    bool | None,
    Meta(
        description="While lessons come sorted or grouped by label, learns earlier ones again between them. "
        "Turn it off where the next label really tends to repeat the last. By default it is on if `scale` is."
    ),
]

_LESSONS_KEPT, _ENTRIES_KEPT = 2048, 1 << 18
# The members of an ensemble share those, down to this part each.
_MOST_SHARES = 16
# A sample with more than this part of the entries is not kept.
_LONGEST_PART = 8
# Rehearsals for each lesson at most, on average, and how many of them can be saved up.
_EFFORT, _SAVED = 16.0, 1024.0
_EFFORT_FOR_VALUES = 8.0
# While values are grouped, the kept ones are an even sample of up to this many times as many.
_LONGEST_SPAN = 32
_LESSONS_AT_ONCE, _ENTRIES_AT_ONCE = 4096, 1 << 17

# After the notes on the order: the rehearsals that are due and that are saved up, and the random state.
_DEBT, _CREDIT, _DICE, _NOTES = range(NOTES, NOTES + 4)
# The lessons lie label by label, so a label also has the place of its first and their number.
_FIRST, _KEPT, _OF_LABEL = range(OF_LABEL, OF_LABEL + 3)
# Of a kept lesson. One that is taught has its novelty in place of its start, or −1 if it is a rehearsal.
_START, _LENGTH, _TARGET, _WEIGHT, _OF_LESSON = range(5)
# The lessons and entries that are kept, where the entries end, and the most of each that may be kept.
_COUNT, _LIVE, _END, _MOST_LESSONS, _MOST_ENTRIES = range(5)


class _Memory(NamedTuple):
    """What it keeps of earlier lessons."""

    notes: Floats
    labels: Floats
    label_count: int
    runs: Floats
    sizes: Integers
    kept: Floats
    indices: Indices
    values: Floats


@inline_kernel
def _draw(notes: Floats) -> float:
    """From 0 up to 1, by Park and Miller's generator, whose state fits in a float."""
    notes[_DICE] = int(notes[_DICE]) * 48271 % 2147483647
    return float(notes[_DICE] / 2147483647)


@inline_kernel
def _move(kept: Floats, source: int, place: int) -> None:
    for part in range(_OF_LESSON):
        kept[place, part] = kept[source, part]


@inline_kernel
def _copy(source: _Entries, start: int, count: int, target: _Entries, at: int) -> int:
    """Gives the place after the last entry. Only with unsigned indices does it use vector instructions."""
    for entry in range(count):
        old, new = np.uint64(start + entry), np.uint64(at + entry)
        target[0][new], target[1][new], target[2][new] = source[0][old], source[1][old], source[2][old]
    return at + count


@inline_kernel
def _remove(labels: Floats, count: int, sizes: Integers, kept: Floats, label: int, place: int) -> None:
    sizes[_COUNT] -= 1
    sizes[_LIVE] -= int(kept[place, _LENGTH])
    for later in range(label, count):
        last = int(labels[later, _FIRST] + labels[later, _KEPT]) - 1
        _move(kept, last, place)
        place = last
        labels[later, _KEPT if later == label else _FIRST] -= 1


@inline_kernel
def _open_place(labels: Floats, count: int, sizes: Integers, kept: Floats, label: int) -> int:
    place = sizes[_COUNT]
    for later in range(count - 1, label, -1):
        _move(kept, int(labels[later, _FIRST]), place)
        place = int(labels[later, _FIRST])
        labels[later, _FIRST] += 1
    labels[label, _KEPT] += 1
    sizes[_COUNT] += 1
    return int(place)


@inline_kernel
def _gather(kept: Floats, source: _Entries, target: _Entries) -> int:
    """Copies the entries in their lessons' order, notes where each now starts, and gives their number."""
    end = 0
    for place in range(len(kept)):
        start, kept[place, _START] = int(kept[place, _START]), end
        end = _copy(source, start, int(kept[place, _LENGTH]), target, end)
    return end


@kernel
def _close_gaps(kept: Floats, entries: _Entries) -> int:
    return _gather(kept, (entries[0].copy(), entries[1].copy(), entries[2].copy()), entries)


@inline_kernel
def _make_room(memory: _Memory, label: int, length: int) -> int:
    """The place of a new lesson. Those of the label that has most give way, or else its own."""
    notes, labels, count, _, sizes, kept, indices, values = memory
    start = -1
    while sizes[_COUNT] >= sizes[_MOST_LESSONS] or sizes[_LIVE] + length > sizes[_MOST_ENTRIES]:
        loser, most = label, labels[label, _KEPT] + (labels[label, _KEPT] > 0)
        for other in range(count):
            if labels[other, _KEPT] > most:
                loser, most = other, labels[other, _KEPT]
        place = int(labels[loser, _FIRST] + _draw(notes) * labels[loser, _KEPT])
        if kept[place, _LENGTH] == length:
            if loser == label:
                return place
            start = int(kept[place, _START])
        _remove(labels, count, sizes, kept, loser, place)
    if start < 0:
        if sizes[_END] + length > len(values):
            sizes[_END] = _close_gaps(kept[: sizes[_COUNT]], (indices[0], indices[1], values))
        start = sizes[_END]
        sizes[_END] += length
    place = _open_place(labels, count, sizes, kept, label)
    kept[place, _START], kept[place, _LENGTH] = start, length
    sizes[_LIVE] += length
    return place


@inline_kernel
def _choose(notes: Floats, labels: Floats, count: int, latest: int) -> int:
    """The place of a lesson to rehearse, or −1. The labels that are missed come in their overall mix."""
    chosen, total = -1, 0.0
    for label in range(count):
        is_missed = label != latest if notes[IN_RUNS] else labels[label, DUE] < notes[LESSONS]
        if is_missed and labels[label, _KEPT] > 0:
            total += labels[label, COUNT]
            if _draw(notes) * total <= labels[label, COUNT]:
                chosen = label
    return int(labels[chosen, _FIRST] + _draw(notes) * labels[chosen, _KEPT]) if chosen >= 0 else -1


class _Taught(NamedTuple):
    """Room for the lessons to teach, and for their entries."""

    taught: Floats
    taught_indices: Indices
    taught_values: Floats


@inline_kernel
def _mix(
    memory: _Memory,
    entries: Entries,
    targets: Floats,
    weights: Floats,
    regresses: bool,
    sample: int,
    out: _Taught,
) -> tuple[int, int]:
    """Takes the lessons from `sample` on, as long as there is room for what is then to be taught.

    Gives the next sample, and the length of `taught`. With no room for entries, it stops at a rehearsal.
    """
    taught, taught_indices, taught_values = out
    offsets, columns, amounts, fields = entries
    notes, labels, count, runs, sizes, kept, indices, values = memory
    of_given, of_kept = (columns, fields, amounts), (indices[0], indices[1], values)
    of_taught = taught_indices[0], taught_indices[1], taught_values
    made = end = 0
    while True:
        if notes[_DEBT] >= 1:
            if made == len(taught) or end + sizes[_MOST_ENTRIES] // _LONGEST_PART > len(taught_values):
                return sample, made
            notes[_DEBT] -= 1
            if regresses:
                place = int(_draw(notes) * sizes[_COUNT]) if sizes[_COUNT] else -1
            else:
                place = _choose(notes, labels, count, int(targets[sample - 1]))
            if place >= 0:
                for part in range(_OF_LESSON):
                    taught[made, part] = kept[place, part] if part != _START else -1
                end = _copy(of_kept, int(kept[place, _START]), int(kept[place, _LENGTH]), of_taught, end)
                made += 1
            continue
        if sample == len(targets) or made == len(taught):
            return sample, made
        start, stop, target = offsets[sample], offsets[sample + 1], targets[sample]
        if len(taught_values):
            if end + stop - start > len(taught_values):
                return sample, made
            end = _copy(of_given, start, stop - start, of_taught, end)

        label, keeps = 0, stop - start <= sizes[_MOST_ENTRIES] // _LONGEST_PART
        if regresses:
            target = min(max(target, -LARGEST), LARGEST)
            other = kept[int(_draw(notes) * sizes[_COUNT]), _TARGET] if sizes[_COUNT] else target
            note_value(
                notes, runs, target, other, columns[start:stop], fields[start:stop], amounts[start:stop]
            )
            longest = sizes[_COUNT] * (_LONGEST_SPAN if notes[NOVELTY] else 1)
            notes[SPAN] = min(notes[SPAN] + 1, longest + 1)
            keeps = keeps and _draw(notes) * notes[SPAN] <= sizes[_COUNT] + 1
            notes[_DEBT] += _EFFORT_FOR_VALUES * (notes[NOVELTY] > 0)
        else:
            label = int(target)
            note_label(notes, labels, count, label)
            present = labels[label, COUNT] if notes[IN_RUNS] else notes[TOTAL] - notes[AWAY]
            notes[_CREDIT] = min(notes[_CREDIT] + _EFFORT, _SAVED)
            due = min(max(notes[TOTAL] / max(present, 1.0) - 1, 0.0), notes[_CREDIT])
            notes[_CREDIT] -= due
            notes[_DEBT] += due
        taught[made, _START], taught[made, _LENGTH] = notes[NOVELTY], stop - start
        taught[made, _TARGET], taught[made, _WEIGHT] = targets[sample], weights[sample]
        if keeps:
            place = _make_room(memory, label, stop - start)
            kept[place, _TARGET], kept[place, _WEIGHT] = target, weights[sample]
            _copy(of_given, start, stop - start, of_kept, int(kept[place, _START]))
        made += 1
        sample += 1


_NO_INDICES, _NO_VALUES = np.zeros((2, 0), np.int32), np.zeros(0)


class Rehearsal:
    def __init__(self, regresses: bool, seed: int, copies: int) -> None:
        self._regresses = regresses
        self._notes = np.zeros(_NOTES)
        self._notes[_DICE] = 1 + (seed * 0x9E3779B97F4A7C15 + 12345) % 2147483646
        self._labels, self._runs, self._kept = Table(), Table(), Table()
        shares = min(copies, _MOST_SHARES)
        self._sizes = np.array([0, 0, 0, _LESSONS_KEPT // shares, _ENTRIES_KEPT // shares], np.int64)
        # Per entry of the kept lessons: its column and field, and its value.
        self._indices, self._values = _NO_INDICES, _NO_VALUES

    def grow(self, labels: int) -> None:
        known = self._labels.shape[0]
        self._labels.grow_to(labels, _OF_LABEL)[known:labels, _FIRST] = self._sizes[_COUNT]

    def mix(self, chunk: Chunk, width: int) -> Iterator[Chunk]:
        """The lessons of a chunk of `Sparse`, in runs, with the rehearsals that are due among them."""
        x: Sparse = chunk.features
        count = len(chunk)
        self._reserve(x.offsets, width)
        memory = _Memory(
            self._notes,
            self._labels.array,
            self._labels.shape[0],
            self._runs.array,
            self._sizes,
            self._kept.array,
            self._indices,
            self._values,
        )
        mix = partial(_mix, memory, x.entries, chunk.targets, chunk.weights, self._regresses)
        taught = np.empty((count, _OF_LESSON))
        done, _ = mix(0, _Taught(taught, _NO_INDICES, _NO_VALUES))
        plain = chunk if done == count else chunk[:done]
        yield Chunk(
            plain.features, plain.targets, plain.weights, plain.users, plain.seqs, taught[:done, _START]
        )

        while done < count or self._notes[_DEBT] >= 1:
            room = max(_ENTRIES_AT_ONCE, int(np.diff(x.offsets).max()))
            taught = np.empty((_LESSONS_AT_ONCE, _OF_LESSON))
            indices, values = np.empty((2, room), np.int32), np.empty(room)
            done, made = mix(done, _Taught(taught, indices, values))
            novelty, lengths, targets, weights = taught[:made].T.copy()
            offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int64)
            columns, fields = indices[:, : offsets[-1]]
            features = Sparse(offsets, columns, values[: offsets[-1]], fields)
            if made:
                yield Chunk(features, targets, weights, np.zeros(made, np.int64), None, novelty)

    def withdraw(self, x: Sparse, target: float) -> None:
        """Stops rehearsing a lesson that has been corrected."""
        labels, kept = self._labels.array, self._kept.array[: self._sizes[_COUNT]]
        label = 0 if self._regresses else int(target)
        if not self._regresses and labels[label, COUNT] >= 1:
            labels[label, COUNT] -= 1
            self._notes[TOTAL] -= 1
        if not len(kept):
            return
        own = slice(x.offsets[0], x.offsets[1])
        alike = np.flatnonzero((kept[:, _TARGET] == target) & (kept[:, _LENGTH] == own.stop - own.start))
        entries = kept[alike, _START].astype(np.int64)[:, None] + np.arange(own.stop - own.start)
        same = (self._indices[0, entries] == x.columns[own]) & (self._values[entries] == x.values[own])
        for place in alike[same.all(axis=1)][:1].tolist():
            _remove(labels, self._labels.shape[0], self._sizes, self._kept.array, label, place)

    def _reserve(self, offsets: Integers, width: int) -> None:
        lessons, entries = len(offsets) - 1, int(offsets[-1] - offsets[0])
        count, live, end, most_lessons, most_entries = self._sizes.tolist()
        self._kept.grow_to(max(min(count + lessons, most_lessons), self._kept.shape[0]), _OF_LESSON)
        self._runs.grow_to(width * self._regresses, OF_COLUMN)
        needed = min(live + entries, most_entries)
        if needed + needed // 8 > len(self._values):
            longest = max(np.diff(offsets).max(), self._kept.array[:count, _LENGTH].max(initial=0))
            needed = min(needed, most_lessons * int(longest))
        if needed + needed // 8 > len(self._values):
            indices, values = np.zeros((2, _room(needed)), np.int32), np.zeros(_room(needed))
            indices[:, :end], values[:end] = self._indices[:, :end], self._values[:end]
            self._indices, self._values = indices, values

    def state(self) -> State:
        """With the entries in their lessons' order, since where they lie depends on the chunks."""
        kept = self._kept.array[: self._sizes[_COUNT]].reshape(-1, _OF_LESSON).copy()
        indices, values = np.empty((2, self._sizes[_LIVE]), np.int32), np.empty(self._sizes[_LIVE])
        _gather(kept, (self._indices[0], self._indices[1], self._values), (indices[0], indices[1], values))
        return {
            "notes": self._notes,
            "labels": self._labels.state().reshape(-1, _OF_LABEL)[:, :OF_LABEL].copy(),
            "runs": self._runs.state().reshape(-1, OF_COLUMN),
            "lessons": kept[:, _LENGTH:].copy(),
            "indices": indices,
            "values": values,
        }

    def restore(self, state: Any, labels: int, width: int) -> None:
        """A model that has never kept lessons starts with none."""
        self.grow(labels)
        if state is None:
            return
        self._notes = read_array(state, "notes", (_NOTES,), low=-LARGEST, high=LARGEST)
        facts = read_array(state, "labels", (labels, OF_LABEL), high=2.0**53)
        runs = read_array(state, "runs", (None, OF_COLUMN))
        lessons = read_array(state, "lessons", (None, _OF_LESSON - 1), low=-LARGEST, high=LARGEST)
        lengths, targets, weights = lessons.T
        values = read_array(state, "values", (None,), low=-LARGEST, high=LARGEST)
        indices = read_array(state, "indices", (2, len(values)), np.int32, low=0, high=width - 1)
        owners = np.zeros(len(lessons)) if self._regresses else targets
        if not (
            is_sound(self._notes[:NOTES], facts, self._regresses)
            and 0 <= self._notes[_DEBT] < 1 <= self._notes[_DICE] < 2147483647
            and len(runs) <= width * self._regresses
            and len(lessons) <= self._sizes[_MOST_LESSONS]
            and lengths.sum() == len(values) <= self._sizes[_MOST_ENTRIES]
            and np.isin(lengths, np.arange(self._sizes[_MOST_ENTRIES] // _LONGEST_PART + 1)).all()
            and np.isin(owners, np.arange(labels)).all()
            and (np.diff(owners) >= 0).all()
            and (weights >= 0).all()
        ):
            raise BadState("the lessons kept for rehearsal do not fit together")
        self._reserve(np.append(0, lengths.cumsum()).astype(np.int64), width)
        self._sizes[:_MOST_LESSONS] = len(lessons), len(values), len(values)
        self._runs.array[: len(runs)] = runs
        self._kept.array[: len(lessons)] = np.column_stack([lengths.cumsum() - lengths, lessons])
        self._indices[:, : len(values)], self._values[: len(values)] = indices, values
        counts = np.bincount(owners.astype(np.int64), minlength=labels)
        self._labels.array[:labels] = np.column_stack([facts, counts.cumsum() - counts, counts])

    def memory(self, labels: int, width: int, coming: int) -> int:
        count, live, _, most_lessons, most_entries = self._sizes.tolist()
        entries = max(
            _room(min(live + coming * width, most_lessons * width, most_entries)) if coming else 0,
            len(self._values),
        )
        tables = labels * _OF_LABEL + width * self._regresses * OF_COLUMN + _NOTES
        return int(16 * entries + 10 * (tables + min(count + coming, most_lessons) * _OF_LESSON))


def _room(entries: int) -> int:
    return entries + entries // 3
