"""Who stands behind each label: which ones everybody sees, and which go with a forgotten user."""

from typing import Any

import numpy as np

from onlearn.sdk import Integers, State, read_array


class Teachers:
    def __init__(self) -> None:
        # The examples of each label.
        self.examples: Integers = np.zeros(0, np.int64)
        # 1 if a lesson that still stands has lost its example to the capacity.
        self.evicted: Integers = np.zeros(0, np.int64)
        # The one user who has taught the label, or 0.
        self._sole: Integers = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self.examples)

    def grow(self, labels: int) -> None:
        more = np.zeros(labels - len(self), np.int64)
        self.examples, self.evicted, self._sole = (
            np.concatenate([counts, more]) for counts in (self.examples, self.evicted, self._sole)
        )

    def add(self, label: int, user: int) -> None:
        is_first = not self.examples[label] and not self.evicted[label]
        self._sole[label] = user if is_first or self._sole[label] == user else 0
        self.examples[label] += 1

    def remove(self, label: int, evicted: bool) -> None:
        self.examples[label] -= 1
        self.evicted[label] |= evicted

    def forget(self, user: int, taught: Integers) -> list[int]:
        """The labels that go with a user, whose examples of the labels `taught` were just removed."""
        theirs = self._sole == user
        theirs[taught] |= self.evicted[taught] == 0
        theirs &= self.examples == 0
        self._sole[theirs] = self.evicted[theirs] = 0
        labels: list[int] = np.flatnonzero(theirs).tolist()
        return labels

    def give_up_users(self) -> dict[int, set[int]]:
        """Once users' examples are removed: each sole teacher's labels, and under 0 the shared ones."""
        taught = {0: set(np.flatnonzero(self.examples | (self.evicted & (self._sole == 0))).tolist())}
        for label in np.flatnonzero(self._sole).tolist():
            taught.setdefault(int(self._sole[label]), set()).add(label)
            self._sole[label] = self.evicted[label] = 0
        return taught

    def state(self) -> State:
        return {"evicted": self.evicted, "sole_teachers": self._sole}

    def restore(self, state: Any, count: int, labels: Integers) -> None:
        self.evicted = read_array(state, "evicted", (count,), np.int64, low=0, high=1)
        self._sole = read_array(state, "sole_teachers", (count,), np.int64)
        self.examples = np.bincount(labels, minlength=count)

    @staticmethod
    def memory(labels: int) -> int:
        return 24 * labels
