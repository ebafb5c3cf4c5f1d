"""Learners whose every state a test can work out by hand, or that fail on request."""

import os
import threading
import time
from pathlib import Path
from typing import ClassVar

import numpy as np

from onlearn.sdk import Learner, Settings, hookimpl, read_array

BOOM = 666.0
WAIT = 777.0
# For a daemon in another process: a lesson on it stands still until the folder TEST_SIGNALS has a file `go`.
STALL = 888.0


class LedgerSettings(Settings):
    decay: float = 0.9


class Ledger(Learner):
    """Keeps a decaying sum per label, so that any lost, repeated or reordered lesson shows."""

    name = "ledger"
    Settings = LedgerSettings
    abilities = frozenset({"take_back"})

    # While `gate` is shut, a lesson on WAIT sets `waiting` and stands still.
    gate: ClassVar = threading.Event()
    waiting: ClassVar = threading.Event()
    gate.set()

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.sums = np.zeros(0)

    def grow(self, labels):
        self.sums = np.pad(self.sums, (0, labels - len(self.sums)))

    def learn(self, chunk):
        before = []
        for x, target, weight in zip(chunk.features.values[:, 0], chunk.targets, chunk.weights, strict=True):
            before.append(self.sums.copy())
            self.sums *= self.settings.decay
            if x == BOOM:
                raise RuntimeError("half-way through")
            if x == WAIT and not self.gate.is_set():
                self.waiting.set()
                assert self.gate.wait(60)
            while x == STALL and not Path(os.environ["TEST_SIGNALS"], "go").exists():
                Path(os.environ["TEST_SIGNALS"], "stalled").touch()
                time.sleep(0.005)
            self.sums[int(target)] += weight * x
        return shares(np.array(before))

    def take_back(self, chunk):
        self.sums[int(chunk.targets[0])] -= chunk.weights[0] * chunk.features.values[0, 0] / 2

    def score(self, features, users):
        return shares(np.tile(self.sums, (len(features), 1)))

    def state(self):
        return {"sums": self.sums}

    def restore(self, state, labels):
        self.sums = read_array(state, "sums", (labels,))

    def memory(self, labels, features=None):
        return 8 * labels


class Personal(Ledger):
    """Answers a user who has taught it with that user's last label."""

    name = "personal"
    abilities = frozenset({"personalise"})

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.last = {}

    def learn(self, chunk):
        scores = []
        for index, user in enumerate(chunk.users):
            one = chunk[index : index + 1]
            scores.append(self.score(one.features, one.users))
            if user:
                self.last[str(user)] = int(one.targets[0])
            else:
                super().learn(one)
        return np.concatenate(scores)

    def score(self, features, users):
        scores = super().score(features, users)
        for row, user in zip(scores, users, strict=True):
            if str(user) in self.last:
                row[:] = np.arange(len(row)) == self.last[str(user)]
        return scores

    def forget_user(self, user):
        self.last.pop(str(user), None)

    def state(self):
        return {**super().state(), "last": self.last}

    def restore(self, state, labels):
        super().restore(state, labels)
        self.last = state["last"]


class LengthMean(Ledger):
    """Answers with the mean of the targets above 0."""

    name = "length_mean"
    abilities = Ledger.abilities | {"regress"}

    def grow(self, labels):
        self.sums = np.zeros(2)

    def learn(self, chunk):
        before = []
        for target in chunk.targets:
            before.append(self.score([0], None))
            self.sums += target, target > 0
        return np.concatenate(before)

    def take_back(self, chunk):
        self.sums -= chunk.targets[0], chunk.targets[0] > 0

    def score(self, features, users):
        return np.full((len(features), 1), self.sums[0] / max(self.sums[1], 1))

    def restore(self, state, labels):
        self.sums = read_array(state, "sums", (2 * labels,))


def shares(sums):
    mass = np.abs(sums) + 1
    return mass / mass.sum(axis=-1, keepdims=True)


@hookimpl
def onlearn_learners():
    return [Ledger, Personal, LengthMean]
