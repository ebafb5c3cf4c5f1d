"""The latest spam reports that no second user has borne out.

The shared filter learns from them, which orders its scores. But what they add to like mail's margin
cannot carry that mail over the threshold for anybody else.
"""

from typing import Any

import numpy as np

from onlearn.sdk import Floats, State, read_array
from onlearn_plugins.spam.evidence import Evidence
from onlearn_plugins.spam.layer import ROW, Keys, has_print, has_sender, likeness, row_of

_KEPT = 256
# A report's lift starts to be taken off at the first likeness, and wholly from the second.
_UNLIKE, _ALIKE = 0.12, 0.22
# From this likeness, another user's report is of the same kind of mail.
_BORNE_OUT = 0.15
# What other users report of like mail counts so many times against the hold on one user's reports.
_AGREEMENT = 2.0
# A lesson may lift like mail further than its own message.
_SLACK = 1.5
# A newsletter keeps its sender. For other senders, each later report lessens a hold by this factor.
_AGEING = 0.93
# Just under the threshold.
_CEILING = 0.48


class LoneReports:
    """Margins here are for spam. `lessons` is the weight of all that went into the shared counts."""

    def __init__(self) -> None:
        self._rows: Keys = np.zeros((0, ROW), np.uint32)
        self._users = np.zeros(0, np.int64)
        # How far each raised its own message's margin, or 0 once it is borne out.
        self._lifts: Floats = np.zeros(0)

    def margin_for(self, user: int, x: Evidence, margin: float, lessons: float) -> float:
        if margin <= _CEILING or not len(self._rows):
            return margin
        shares = ((likeness(self._rows, x, lessons) - _UNLIKE) / (_ALIKE - _UNLIKE)).clip(0, 1)
        ages = np.arange(len(shares))[::-1]
        lifts = shares * self._lifts * np.where(has_sender(self._rows, x), 1.0, _AGEING**ages)
        reporter = self._users[lifts.argmax()]
        own = float(lifts[self._users == reporter].sum())
        lift = 0.0 if reporter == user else _SLACK * max(own - _AGREEMENT * (float(lifts.sum()) - own), 0.0)
        # The ceiling rises a little with the margin, which keeps the order of scores.
        return max(margin - lift, _CEILING + 0.01 * (margin - _CEILING) / (1 + margin))

    def add(self, user: int, x: Evidence, lift: float) -> None:
        self._rows = np.vstack([self._rows, row_of(x)])[-_KEPT:]
        self._users = np.append(self._users, user)[-_KEPT:]
        self._lifts = np.append(self._lifts, lift)[-_KEPT:]

    def bear_out(self, user: int, x: Evidence, lessons: float) -> bool:
        """Whether this report agrees with another user's, which then is no longer alone."""
        if not len(self._rows):
            return False
        agreed = (likeness(self._rows, x, lessons) >= _BORNE_OUT) & (self._users != user)
        self._lifts = np.where(agreed, 0.0, self._lifts)
        return bool(agreed.any())

    def remove(self, user: int, fingerprint: int) -> None:
        self._drop(has_print(self._rows, fingerprint) & (self._users == user))

    def forget(self, user: int) -> None:
        self._drop(self._users == user)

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
