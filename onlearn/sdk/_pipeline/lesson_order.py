"""Notices when lessons come sorted or grouped, so that the latest are no fair sample of them all.

Labels are grouped if they change far less often than their mix would make them, or if some have stayed away
for many of their usual gaps. A mix that merely shifts does neither for long. Values are grouped if they only
rise or only fall, or if the lessons go through a field one value at a time. A level that merely shifts is
neither, and so is followed.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk.compiling import inline_kernel, kernel
from onlearn.sdk.errors import BadState
from onlearn.sdk.features import Floats
from onlearn.sdk.learner import State
from onlearn.sdk.state import read_array
from onlearn.sdk.table import Table

# Of the stream. While a lesson is grouped, its novelty is the share that it adds to what its group has shown.
LESSONS, TOTAL, NOVELTY, IN_RUNS, AWAY, SPAN = range(6)
_LAST, _RECENT_TOTAL, _CHANGES, _EXPECTED, _RISES, _FALLS, _UNTIL, NOTES = range(6, 14)
# Of a label: its lessons, lately too, its last one, its usual gap, and the lesson at which it counts as away.
COUNT, _RECENT, _SEEN_AT, _GAP, DUE, OF_LABEL = range(6)
# Of a column: its last lesson and value, for how long that has repeated, and the ways in which it has moved.
_LAST_AT, _VALUE, _RUN, _ROSE, _FELL, OF_COLUMN = range(6)

# Counts are halved at these totals.
_LONG_MEMORY, _RECENT_MEMORY = 1 << 18, 2048
_CHANGES_KEPT, _GAPS_KEPT = 128.0, 32.0
_MISSED_TURNS = 10.0
# With a smaller share of the lessons away, the rest are still a fair sample.
_MUCH_AWAY = 0.2
# So many steps one way, or repeats of a value, are no chance. They are taken to go on for a while after.
_STREAK, _AFTERMATH = 16, 64
# A value that lasts longer is the new normal, and no group.
_LONGEST_GROUP = 1 << 15


@inline_kernel
def note_label(notes: Floats, labels: Floats, count: int, label: int) -> None:
    now, last, own = notes[LESSONS] + 1, int(notes[_LAST]), labels[label]
    expected = 1 - labels[last, _RECENT] / notes[_RECENT_TOTAL] if notes[_RECENT_TOTAL] else 0.0
    kept = 1 - expected / _CHANGES_KEPT
    notes[_EXPECTED] = notes[_EXPECTED] * kept + expected
    notes[_CHANGES] = notes[_CHANGES] * kept + (label != last)
    lacking = notes[_EXPECTED] - notes[_CHANGES]
    notes[IN_RUNS] = lacking > 0.4 * notes[_EXPECTED] and lacking > 3 * math.sqrt(notes[_EXPECTED])

    own[COUNT] += 1
    own[_RECENT] += 1
    own[_GAP] += (now - own[_SEEN_AT] - own[_GAP]) / min(own[COUNT], _GAPS_KEPT)
    own[_SEEN_AT], own[DUE] = now, now + _MISSED_TURNS * own[_GAP]
    notes[LESSONS], notes[_LAST] = now, label
    notes[TOTAL] += 1
    notes[_RECENT_TOTAL] += 1
    for total, column, most in ((TOTAL, COUNT, _LONG_MEMORY), (_RECENT_TOTAL, _RECENT, _RECENT_MEMORY)):
        if notes[total] >= most:
            notes[total] /= 2
            for other in range(count):
                labels[other, column] /= 2

    away = 0.0
    for other in range(count):
        away += labels[other, COUNT] * (labels[other, DUE] < now)
    notes[AWAY] = away
    is_grouped = notes[IN_RUNS] > 0 or away > _MUCH_AWAY * notes[TOTAL] or own[COUNT] >= notes[TOTAL]
    notes[NOVELTY] = is_grouped / own[COUNT]


@kernel
def note_value(
    notes: Floats,
    runs: Floats,
    target: float,
    other: float,
    columns: NDArray[np.int32],
    fields: NDArray[np.int32],
    values: Floats,
) -> None:
    """`other` is an earlier target, drawn at random. A tie with it is no sign of order."""
    now, step = notes[LESSONS] + 1, target - notes[_LAST]
    notes[LESSONS], notes[_LAST] = now, target
    notes[_RISES] = notes[_RISES] + (target != other) if step >= 0 else 0
    notes[_FALLS] = notes[_FALLS] + (target != other) if step <= 0 else 0
    group = math.inf
    for entry in range(len(columns)):
        own, value = runs[columns[entry]], values[entry]
        if columns[entry] == fields[entry]:
            if own[_LAST_AT] and value != own[_VALUE]:
                own[_ROSE if value > own[_VALUE] else _FELL], own[_RUN] = 1, 0
        elif own[_LAST_AT]:
            # A category that has left and come back is no group that the lessons go through.
            own[_FELL] = max(own[_FELL], 1.0 if own[_LAST_AT] < now - 1 else 0.0)
        else:
            own[_ROSE if now > 1 else _FELL] = 1
        own[_LAST_AT], own[_VALUE], own[_RUN] = now, value, own[_RUN] + 1
        is_key = own[_ROSE] > own[_FELL] or (own[_FELL] > own[_ROSE] and columns[entry] == fields[entry])
        if is_key and _STREAK <= own[_RUN] < _LONGEST_GROUP:
            group = min(group, own[_RUN])
    if group < math.inf or max(notes[_RISES], notes[_FALLS]) >= _STREAK:
        notes[_UNTIL] = now + _AFTERMATH
    notes[NOVELTY] = (now < notes[_UNTIL]) / min(group, max(notes[SPAN] / 8, 1.0))


def is_sound(notes: Floats, labels: Floats, regresses: bool) -> bool:
    """Of saved arrays: whether the kernels can go on from them."""
    last_is_label = regresses or 0 <= notes[_LAST] < max(len(labels), 1)
    return bool(last_is_label and (np.delete(notes, _LAST) >= 0).all() and (labels >= 0).all())


@inline_kernel
def _note_labels(notes: Floats, labels: Floats, count: int, targets: Floats, novelty: Floats) -> None:
    for at in range(len(targets)):
        note_label(notes, labels, count, int(targets[at]))
        novelty[at] = notes[NOVELTY]


class LabelOrder:
    """For a learner that does not rehearse."""

    def __init__(self) -> None:
        self._notes, self._labels = np.zeros(NOTES), Table()

    def grow(self, labels: int) -> None:
        self._labels.grow_to(labels, OF_LABEL)

    def novelty(self, targets: Floats) -> Floats:
        novelty = np.empty(len(targets))
        _note_labels(self._notes, self._labels.array, self._labels.shape[0], targets, novelty)
        return novelty

    def state(self) -> State:
        return {"notes": self._notes, "labels": self._labels.state().reshape(-1, OF_LABEL)}

    def restore(self, state: Any, labels: int) -> None:
        """A model that has never watched its order starts now."""
        self.grow(labels)
        if state is not None:
            self._notes = read_array(state, "notes", (NOTES,))
            self._labels.restore(state, "labels", labels, OF_LABEL)
            if not is_sound(self._notes, self._labels.state(), regresses=False):
                raise BadState("the notes on the order of the labels are out of range")

    @staticmethod
    def memory(labels: int) -> int:
        return Table.memory(labels, OF_LABEL)
