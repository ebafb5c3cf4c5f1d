"""A binary learner per label."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Chunk, Context, Floats, Integers, LearnerChoice, Names, Reasons, State
from onlearn_plugins.ensembles.ensemble import Ensemble, roll_call, room_for_members
from onlearn_plugins.ensembles.voter import Voter

_LABELS = (8192, 4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4, 2)
_TINY = 1e-300


class OneVsRest(Ensemble):
    """A binary learner per label, which tells it from all the others; the surest one wins.

    When none or several claim a sample, the prediction says `ambiguous: true`. A label that comes late is
    learned as if it had been known from the start: its member begins as a copy of a spare learner, which has
    been taught every lesson so far as a negative. It takes up to 8,192 labels, and fewer inside another
    ensemble.
    """

    name = "one_vs_rest"
    abilities = Ensemble.abilities | {"take_back"}

    class Settings(sdk.Settings, frozen=True):
        learner: Annotated[LearnerChoice, Meta(description="The binary learner.")] = "logistic"

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        options = ((labels, labels + 1) for labels in _LABELS)
        self.max_labels, self._spare = room_for_members(settings.learner, context, options)
        self._spare.grow(2, ())
        # The spare is the member of the label -1, which no lesson has.
        self.voters = [self._spare]
        self.narrow_abilities()

    def _sides(self, label: int) -> tuple[str, str]:
        return "the rest", str(self.label_name(label))

    def grow(self, labels: int) -> None:
        self.voters += [self._spare.twin(self._sides(label)) for label in range(len(self.voters) - 1, labels)]

    def learn(self, chunk: Chunk) -> Floats:
        return self._decide([voter.learn(lessons) for voter, lessons in self.shared_out(chunk)][1:])

    def score(self, features: Any, users: Integers) -> Floats:
        return self._decide([voter.score(features) for voter in self.voters[1:]])

    def _decide(self, answers: list[Floats]) -> Floats:
        claims = np.column_stack([answer[:, 1] for answer in answers]) + _TINY
        self.remarks = {"ambiguous": ((claims > 0.5).sum(axis=1) != 1).tolist()}
        scores: Floats = claims / claims.sum(axis=1, keepdims=True)
        return scores

    def shared_out(self, chunk: Chunk) -> Iterator[tuple[Voter, Chunk]]:
        for label, voter in enumerate(self.voters, -1):
            yield voter, replace(chunk, targets=(chunk.targets == label).astype(np.float64))

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        voter = self.voters[label + 1]
        claim = float(voter.score(features)[0, 1])
        return voter.explain(features, 1, names) or [(f"{self.label_name(label)} against the rest", claim)]

    def inspect(self, names: Names) -> tuple[str, Any]:
        members = [
            (f"{self.label_name(label)} against the rest", {"label": self.label_name(label)}, voter)
            for label, voter in enumerate(self.voters[1:])
        ]
        return roll_call(f"A {self._spare.name} for each of {len(members)} labels.", members, names)

    def restore(self, state: State, labels: int) -> None:
        saved = self.saved_members(state, labels + 1, labels)
        self.grow(labels)
        for label, voter in enumerate(self.voters, -1):
            voter.restore(saved[label + 1], 2, self._sides(label) if label >= 0 else ())

    def memory(self, labels: int, features: Any = None) -> int:
        to_come = max(labels + 1 - len(self.voters), 0)
        return super().memory(2, features) + to_come * self._spare.learner.memory(2, features)
