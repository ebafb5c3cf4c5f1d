"""Easy generated problems in each kind of features, and a learner set to work on one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from onlearn.sdk._assembly import assemble
from onlearn.sdk._pipeline.pipeline import OWN_TASKS, Pipeline
from onlearn.sdk.conformance.comparing import require
from onlearn.sdk.errors import Unsuitable
from onlearn.sdk.features import Features, Floats, Records, Tokens, Vectors
from onlearn.sdk.fixed_learner import FixedLearner
from onlearn.sdk.learner import Chunk, Context, Learner

SAMPLES = 300
# Where the last label first comes.
LATE = 90
_WIDTH = 4


def _features(kind: type[Features], groups: Any, rows: Floats, random: np.random.Generator) -> Features:
    if kind is Vectors:
        return Vectors(rows)
    if kind is Records:
        return Records(
            [
                {
                    **{f"x{column}": x for column, x in enumerate(row) if not np.isnan(x)},
                    "colour": f"colour {group}",
                    "note": (f"word{group}", f"noise{random.integers(40)}"),
                    f"passing{sample // 50}": float(random.normal()),
                }
                for sample, (group, row) in enumerate(zip(groups, rows.tolist(), strict=True))
            ]
        )
    # A token whose count tells the group, three of the group's five, and two that say nothing.
    words = [
        [200, *(100 + 5 * group + random.permutation(5)[:3]), *random.permutation(100)[:2]]
        for group in groups
    ]
    hashes = np.array(words, np.uint64).ravel() * np.uint64(0x9E3779B97F4A7C15)
    counts = np.ones((len(rows), 6))
    counts[:, 0] += groups
    counts[:, -1] = np.where(np.abs(rows[:, 0]) > 1e6, 1e9, 2)
    return Tokens(np.arange(len(rows) + 1) * 6, hashes, counts.ravel(), np.zeros(len(hashes), np.uint8))


@dataclass(frozen=True, slots=True)
class LearnerCase:
    plugin: type[Learner]
    settings: Any
    context: Context
    max_labels: int | None = None
    # How many `given_labels` it has.
    given: int = 0
    width: int = _WIDTH

    def __str__(self) -> str:
        return f"{self.plugin.name}-{self.context.kind.__name__.lower()}-{self.context.task}"

    @property
    def regresses(self) -> bool:
        return self.context.task == "regress"

    @property
    def labels(self) -> int:
        return 1 if self.regresses else max(min(3, self.max_labels or 3), self.given)

    def build(self) -> Learner:
        learner = assemble(self.plugin, self.settings, self.context)
        if self.given:
            learner.grow(self.given)
        return learner

    def lessons(self, *, extreme: bool = False) -> Chunk:
        """Three groups that lie well apart. `extreme` adds what a careless client would send."""
        random = np.random.default_rng(0)
        groups = np.concatenate(
            [[0, 1], random.integers(2, size=LATE - 2), [2], random.integers(3, size=SAMPLES - LATE - 1)]
        )
        if self.labels == 2:
            groups %= 2
        rows = 4 * np.eye(3, self.width)[groups] + random.normal(scale=0.4, size=(SAMPLES, self.width))
        # For learners that look at one feature only.
        rows[:, -1] += 3 * (groups - 1)
        targets, weights = groups.astype(np.float64), random.choice([0.5, 1.0, 1.0, 2.0], SAMPLES)
        if extreme:
            rows[[0, 3, 150, 151], 0] = 1e308, 1e20, -1e308, 1e-308
            rows[[5, 160]], rows[161], rows[162] = np.nan, 0, 1e308
            weights[[7, 170]] = 1e6, 1e-300
            if self.regresses:
                targets[[1, 180]] = -1e308, 1e308
        return Chunk(
            _features(self.context.kind, groups, rows, random), targets, weights, np.zeros(SAMPLES, np.int64)
        )

    def teach(
        self, learner: Learner, lessons: Chunk, cuts: Iterable[int] = (), labels: int = 0
    ) -> list[Floats]:
        """Calls a learner that has `labels` labels as the daemon does, and returns each lesson's scores."""
        needed = np.ones(len(lessons)) if self.regresses else np.maximum.accumulate(lessons.targets) + 1
        new_labels = np.flatnonzero(np.diff(needed)) + 1
        scores: list[Floats] = []
        labels = max(labels, self.given)
        learner.check(lessons.features)
        for start, stop in pairwise(sorted({0, *cuts, *new_labels.tolist(), len(lessons)})):
            if needed[start] > labels:
                labels = int(needed[start])
                learner.grow(labels)
            answers = learner.learn(lessons[start:stop])
            require(answers.shape == (stop - start, labels), "learn must return a score per sample and label")
            scores.extend(answers.copy())
        return scores

    def taught(self, lessons: Chunk) -> Learner:
        learner = self.build()
        self.teach(learner, lessons)
        return learner


def cases(plugin: type[Learner], settings: Any) -> Iterator[LearnerCase]:
    """Every kind and task that `create` would accept for this learner."""
    own = [task for task, ability in OWN_TASKS.items() if ability in plugin.abilities]
    accepted = False
    for task in own or ("classify", "regress"):
        for kind in (Vectors, Records, Tokens):
            context = Context(kind, task, seed=1)
            try:
                built = assemble(plugin, settings, context)
            except Unsuitable:
                continue
            accepted = True
            assert isinstance(built, Pipeline)
            width = built.learner.inputs if isinstance(built.learner, FixedLearner) else _WIDTH
            yield LearnerCase(plugin, settings, context, built.max_labels, len(built.given_labels), width)
    require(accepted, f"{plugin.name} refuses every kind of features")
