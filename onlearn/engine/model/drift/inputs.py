"""Notices when the lessons' fields change: one goes missing, is new, or holds another type.

It compares each window of lessons with the fewest and the most that any earlier one had of a field. Fields
may go with labels, so a window of young labels only widens that range.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from onlearn.engine.model.fields import names_and_types
from onlearn.engine.model.saved import require, saved_array, saved_texts
from onlearn.sdk import Features, Floats, Integers, Records, State, Vectors

_WINDOW, _KNOWN_WINDOWS = 200, 5
# In lessons of a window: so many more or fewer are a change, and so few are not worth remembering.
_CHANGE, _FEW, _MOST_YOUNG = 100, 20, 50
_MOST_MARKS, _MOST_REPORTED, _LONGEST_NAME = 4096, 100, 256
# What a field holds. A vector's numbers are taken for granted, and only their absence is counted.
_TYPES = (float, str, tuple, type(None))
_CHANGES = ("missing", "new", "retyped")

_Mark = tuple[str, type]


class InputChange(NamedTuple):
    # The last seq before the window in which it showed.
    start: int
    # By name, what happened to each field.
    fields: dict[str, str]


class Inputs:
    def __init__(self) -> None:
        self._counts: Counter[_Mark] = Counter()
        self._ranges: dict[_Mark, tuple[int, int]] = {}
        self._lessons = self._young = self._windows = self._start = 0
        # The fields of the last change.
        self.changed: dict[str, str] = {}

    @property
    def memory(self) -> int:
        return 200 * (len(self._counts) + len(self._ranges))

    def watch(self, features: Features, seqs: Integers, young: Floats | None) -> InputChange | None:
        """The first change in these lessons."""
        if isinstance(features, Records):
            missing = None
        elif not isinstance(features, Vectors):
            return None
        elif not (missing := np.isnan(features.values)).any() and not (self._counts or self._ranges):
            self._pass_over(seqs, young)
            return None
        found, start = None, 0
        while start < len(seqs):
            stop = min(start + _WINDOW - self._lessons, len(seqs))
            if isinstance(features, Records):
                self._counts.update(names_and_types(features.rows[start:stop]))
            elif missing is not None:
                lacking = missing[start:stop].sum(axis=0)
                self._counts.update(
                    {(f"x[{at}]", type(None)): int(lacking[at]) for at in lacking.nonzero()[0]}
                )
            self._lessons += stop - start
            self._young += 0 if young is None else int(np.count_nonzero(young[start:stop]))
            if self._lessons == _WINDOW:
                change = self._end_window(int(seqs[stop - 1]))
                found = found or change
            start = stop
        return found

    def _pass_over(self, seqs: Integers, young: Floats | None) -> None:
        """Whole vectors, in a model that has had no others lately, need only be counted."""
        windows, self._lessons = divmod(self._lessons + len(seqs), _WINDOW)
        start = max(len(seqs) - self._lessons, 0)
        if windows:
            self._windows, self._young, self._start = self._windows + windows, 0, int(seqs[start - 1])
        self._young += 0 if young is None else int(np.count_nonzero(young[start:]))

    def _end_window(self, seq: int) -> InputChange | None:
        counts, ranges, fields = self._counts, self._ranges, dict[str, str]()
        marks = [*ranges, *(mark for mark, count in counts.items() if count > _FEW and mark not in ranges)]
        marks = [mark for mark in marks if len(mark[0]) <= _LONGEST_NAME][:_MOST_MARKS]
        if self._windows >= _KNOWN_WINDOWS and self._young <= _MOST_YOUNG:
            for name, kind in marks:
                fewest, most = ranges.get((name, kind), (0, _FEW))
                if not fewest - _CHANGE <= (count := counts[name, kind]) <= most + _CHANGE:
                    change = "new" if (count > most) != (kind is type(None)) else "missing"
                    fields[name] = change if fields.get(name, change) == change else "retyped"
        found = InputChange(self._start, dict(sorted(fields.items())[:_MOST_REPORTED])) if fields else None
        if found:
            # The change may have come in the middle of this window, so the range begins with the next.
            self._ranges, self._windows, self.changed = {}, 0, found.fields
        else:
            for mark in marks:
                count = counts[mark]
                fewest, most = ranges.get(mark, (0, _FEW) if self._windows else (count, count))
                ranges[mark] = min(fewest, count), max(most, count)
            self._windows += 1
        self._counts, self._lessons, self._young, self._start = Counter(), 0, 0, seq
        return found

    def state(self) -> State:
        rows = [
            (name, _TYPES.index(kind), self._counts[name, kind], *self._ranges.get((name, kind), (-1, -1)))
            for name, kind in self._counts.keys() | self._ranges.keys()
            if len(name) <= _LONGEST_NAME
        ]
        rows.sort()
        return {
            "names": [row[0] for row in rows],
            "marks": np.array([row[1:] for row in rows], np.int64).reshape(-1, 4),
            "clock": np.array([self._lessons, self._young, self._windows, self._start], np.int64),
            "changed": list(self.changed),
            "changes": np.array([_CHANGES.index(change) for change in self.changed.values()], np.int64),
        }

    def restore(self, state: Any) -> None:
        marks, clock = (
            saved_array(state, "marks", np.int64, None, 4),
            saved_array(state, "clock", np.int64, 4),
        )
        changes = saved_array(state, "changes", np.int64, None)
        require(np.isin(marks[:, 0], range(len(_TYPES))).all() and (marks <= _WINDOW).all(), "alarms")
        require((clock >= 0).all() and clock[0] < _WINDOW and clock.max() < 2**53, "alarms")
        require(np.isin(changes, range(len(_CHANGES))).all(), "alarms")
        self._lessons, self._young, self._windows, self._start = clock.tolist()
        for name, (kind, count, *seen) in zip(
            saved_texts(state, "names", len(marks)), marks.tolist(), strict=True
        ):
            if count > 0:
                self._counts[name, _TYPES[kind]] = count
            if seen[0] >= 0:
                self._ranges[name, _TYPES[kind]] = seen[0], seen[1]
        names = saved_texts(state, "changed", len(changes))
        self.changed = {name: _CHANGES[change] for name, change in zip(names, changes.tolist(), strict=True)}
