"""Drives an assembled learner as the daemon does."""

import msgspec
import numpy as np

from onlearn.sdk import Chunk, Context, Records, Tokens, Vectors
from onlearn.sdk._assembly import assemble
from onlearn.sdk.conformance.problems import LearnerCase


def vectors(rows):
    return Vectors(np.array(rows, dtype=np.float64))


def tokens(*samples):
    """Each sample is a map from a small number, which stands for a token, to its count."""
    hashes = np.array([token for sample in samples for token in sample], np.uint64)
    counts = np.array([count for sample in samples for count in sample.values()], np.float64)
    return Tokens(np.cumsum([0, *map(len, samples)]), hashes, counts, np.zeros(len(hashes), np.uint8))


def as_records(rows):
    return Records([{f"x{at}": x for at, x in enumerate(row) if not np.isnan(x)} for row in rows.tolist()])


def chunk(features, targets, weights=1.0):
    targets = np.array(targets, dtype=np.float64)
    return Chunk(
        features, targets, np.full(len(targets), weights, np.float64), np.zeros(len(targets), np.int64)
    )


class Model:
    def __init__(self, plugin, kind=Vectors, task="classify", seed=0, **settings):
        self.trial = LearnerCase(
            plugin, msgspec.convert(settings, plugin.Settings), Context(kind, task, seed)
        )
        self.learner = assemble(plugin, self.trial.settings, self.trial.context)
        self.labels = 0

    def learn(self, features, targets, weights=1.0):
        """Returns the scores from before each lesson, with 0 for labels that were still to come."""
        scores = self.trial.teach(self.learner, chunk(features, targets, weights), labels=self.labels)
        self.labels = len(scores[-1])
        return np.array(
            [np.pad(row, (0, self.labels - len(row))) if len(row) < self.labels else row for row in scores]
        )

    def take_back(self, features, targets, weights=1.0):
        self.learner.take_back(chunk(features, targets, weights))

    def score(self, features):
        self.learner.check(features)
        return self.learner.score(features, np.zeros(len(features), np.int64))

    def predict(self, features):
        return self.score(features).argmax(axis=1).tolist()

    @property
    def own_state(self):
        return self.learner.state()["learner"]


INPUTS = [[0, 0], [0, 1], [1, 0], [1, 1]]
GATES = {"and": [0, 0, 0, 1], "or": [0, 1, 1, 1], "nand": [1, 1, 1, 0], "xor": [0, 1, 1, 0]}


def learns_gate(model, gate, epochs):
    model.learn(vectors(INPUTS * epochs), GATES[gate] * epochs)
    return model.predict(vectors(INPUTS)) == GATES[gate]


def calibration_error(scores, targets):
    """Top-label expected calibration error over ten bins."""
    confidence, right = scores.max(axis=1), scores.argmax(axis=1) == targets
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(targets)
