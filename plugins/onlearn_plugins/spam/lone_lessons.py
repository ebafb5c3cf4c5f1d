"""The latest reports of spam, and rescues of sure spam, that no second user has borne out.

The shared filter learns from them, which orders its scores. But what they do to like mail's margin
cannot carry that mail across the threshold for anybody else.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import Floats, State, read_array
from onlearn_plugins.spam.evidence import Evidence
from onlearn_plugins.spam.layer import (
    ROW,
    Keys,
    has_print,
    has_sender,
    labels_of,
    likeness,
    plain_likeness,
    row_of,
)

_KEPT = 256
# A lesson moves other mail by about their likeness times what it moved its own message. A report is held
# back from the first likeness. A rescue is only for near copies, since losing ham is the worse mistake.
_ALIKE, _NEAR_COPY = 0.12, 0.4
# From this likeness, another user's lesson is of the same kind of mail.
_BORNE_OUT = 0.15
# What other users report of like mail counts so many times against the hold on one user's reports.
_AGREEMENT = 2.0
# A report may lift like mail further than that. Mail that was caught before its report gets no such slack,
# or the report would set it free.
_SLACK = 1.5
# A newsletter keeps its sender. For other senders, each later lesson lessens a hold by this factor.
_AGEING = 0.93
# Just under and just over the threshold.
_CEILING, _FLOOR = 0.48, 0.52


class LoneLessons:
    """Margins here are for spam. `lessons` is the weight of all that went into the shared counts."""

    def __init__(self) -> None:
        # A row's label is 1 for a rescue.
        self._rows: Keys = np.zeros((0, ROW), np.uint32)
        self._users = np.zeros(0, np.int64)
        # How far each moved its own message's margin, or 0 once it is borne out.
        self._lifts: Floats = np.zeros(0)

    def margin_for(self, user: int, x: Evidence, margin: float, lessons: float) -> float:
        if not len(self._rows):
            return margin
        without = margin + self._lowered(user, x, lessons)
        if max(margin, without) <= _CEILING:
            return margin
        without -= self._raised(user, x, lessons)
        # Both bounds move a little with the margin, which keeps the order of scores.
        if without < margin and margin > _CEILING:
            return max(without, _CEILING + 0.01 * (margin - _CEILING) / (1 + margin))
        if margin < _FLOOR and without > max(margin, _CEILING):
            return min(without, _FLOOR - 0.01 * (_FLOOR - margin) / (1 + _FLOOR - margin))
        return margin

    def add(self, user: int, x: Evidence, is_rescue: bool, moved: float, was_caught: bool) -> None:
        self._rows = np.vstack([self._rows, row_of(x, is_rescue)])[-_KEPT:]
        self._users = np.append(self._users, user)[-_KEPT:]
        self._lifts = np.append(self._lifts, moved if was_caught else _SLACK * moved)[-_KEPT:]

    def bear_out(self, user: int, x: Evidence, is_rescue: bool, lessons: float) -> bool:
        """Whether this lesson agrees with another user's, which then is no longer alone."""
        agreed = (self._rescues() == is_rescue) & (self._users != user)
        if agreed.any():
            agreed[agreed] = likeness(self._rows[agreed], x, lessons) >= _BORNE_OUT
            self._lifts = np.where(agreed, 0.0, self._lifts)
        return bool(agreed.any())

    def remove(self, user: int, fingerprint: int) -> None:
        self._drop(has_print(self._rows, fingerprint) & (self._users == user))

    def forget(self, user: int) -> None:
        self._drop(self._users == user)

    def _raised(self, user: int, x: Evidence, lessons: float) -> float:
        """By the reports of the one other user who did most."""
        alike, ages = likeness(self._rows, x, lessons), np.arange(len(self._rows))[::-1]
        shares = np.where((alike >= _ALIKE) & ~self._rescues(), np.minimum(alike, 1.0), 0.0)
        lifts = shares * self._lifts * np.where(has_sender(self._rows, x), 1.0, _AGEING**ages)
        reporter = self._users[lifts.argmax()]
        own = float(lifts[self._users == reporter].sum())
        return 0.0 if reporter == user else max(own - _AGREEMENT * (float(lifts.sum()) - own), 0.0)

    def _lowered(self, user: int, x: Evidence, lessons: float) -> float:
        """By another user's rescue."""
        held = self._rescues() & (self._lifts > 0) & (self._users != user)
        if not held.any():
            return 0.0
        alike = plain_likeness(self._rows[held], x, lessons)
        return float((np.where(alike >= _NEAR_COPY, np.minimum(alike, 1.0), 0.0) * self._lifts[held]).max())

    def _rescues(self) -> NDArray[np.bool_]:
        return labels_of(self._rows).astype(np.bool_)

    def _drop(self, chosen: Any) -> None:
        if chosen.any():
            self._rows, self._users, self._lifts = (
                self._rows[~chosen],
                self._users[~chosen],
                self._lifts[~chosen],
            )

    def state(self) -> State:
        return {"rows": self._rows, "users": self._users, "lifts": self._lifts}

    def restore(self, state: Any) -> None:
        self._users = read_array(state, "users", (None,), np.int64)
        self._rows = read_array(state, "rows", (len(self._users), ROW), np.uint32)
        self._lifts = read_array(state, "lifts", self._users.shape, low=0, high=1e24)

    def memory(self, lessons: int) -> int:
        return (4 * ROW + 16) * max(len(self._rows), min(len(self._rows) + lessons, _KEPT))
