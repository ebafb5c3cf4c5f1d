"""Stacked generalisation (Wolpert, 1992).

No folds are needed: a member answers each sample just before it learns it, so every answer that the
combiner learns from is about a sample that the member had not seen.
"""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    Chunk,
    Context,
    Floats,
    Integers,
    LearnerChoice,
    Names,
    Reasons,
    State,
    Vectors,
    read_array,
)
from onlearn_plugins.ensembles.ensemble import Ensemble, roll_call
from onlearn_plugins.ensembles.voter import Voter, seeded, steady

_NUMBERS_AT_ONCE = 1 << 20
# Batch members refit 1, 2, 4, ... lessons after a new label, up to this many. Else the combiner would
# learn to find that label in the answers of members that have never heard of it.
_NEW_LABEL = 16


class Stacking(Ensemble):
    """A combiner that learns from what several learners answered about samples that they had not seen.

    So it finds out which member to trust, and for which label. The combiner gets each member's
    probability for each label, or each member's value. `explain` gives the combiner's reasons, in terms
    of the members' answers. After Wolpert (1992).

    Shuffle a set that is sorted by label, even for batch members: the combiner learns from their answers
    as the lessons came, which would then tell it little but the latest label.
    """

    name = "stacking"
    abilities = Ensemble.abilities | {"regress"}

    class Settings(sdk.Settings, frozen=True):
        learners: Annotated[
            tuple[LearnerChoice, ...], Meta(min_length=1, max_length=64, description="The members.")
        ] = ("widrow_hoff", "knn", "backprop")
        combiner: Annotated[LearnerChoice, Meta(description="Learns from their answers.")] = "widrow_hoff"
        max_labels: Annotated[
            int,
            Meta(
                ge=2,
                le=20_000,
                description="The most labels. The combiner gets one column for each member and label.",
            ),
        ] = 256

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        count = len(settings.learners) + 1
        self._members = [
            Voter(choice, seeded(context, at), count) for at, choice in enumerate(settings.learners)
        ]
        self._combiner = Voter(settings.combiner, replace(context, kind=Vectors), count)
        self.voters = [*self._members, self._combiner]
        self.max_labels = min(
            filter(None, [settings.max_labels, *(v.learner.max_labels for v in self.voters)])
        )
        self._columns = len(self._members) * (1 if self.regresses else self.max_labels)
        self._step = _NUMBERS_AT_ONCE // self._columns + 1
        self._label_age = np.zeros(1, np.int64)
        self.narrow_abilities()

    def check(self, features: Any) -> None:
        for member in self._members:
            member.learner.check(features)

    def shared_out(self, chunk: Chunk) -> list[tuple[Voter, Chunk]]:
        return [(member, chunk) for member in self._members]

    def grow(self, labels: int) -> None:
        self._label_age[0] = 0
        super().grow(labels)

    def _stacked(self, answers: list[Floats]) -> Vectors:
        """Label by label, so that the columns of labels still to come are missing ones at the end."""
        known = steady(np.stack(answers, axis=2)).reshape(len(answers[0]), -1)
        rows = np.full((len(known), self._columns), np.nan)
        rows[:, : known.shape[1]] = known
        return Vectors(rows)

    def learn(self, chunk: Chunk) -> Floats:
        scores, start, age = [], 0, int(self._label_age[0])
        while start < len(chunk):
            due = 1 << age.bit_length() if age < _NEW_LABEL and "fit" in self.abilities else None
            run = chunk[start : min(start + min(self._step, due - age if due else self._step), len(chunk))]
            stacked = self._stacked([member.learn(run) for member in self._members])
            scores.append(self._combiner.learn(replace(run, features=stacked)))
            start, age = start + len(run), age + len(run)
            if age == due:
                self.fit()
        self._label_age[0] = min(age, _NEW_LABEL)
        return np.concatenate(scores)

    def score(self, features: Any, users: Integers) -> Floats:
        runs = (features[start : start + self._step] for start in range(0, len(features), self._step))
        return np.concatenate([self._combiner.score(self._asked(run)) for run in runs])

    def _asked(self, features: Any) -> Vectors:
        return self._stacked([member.score(features) for member in self._members])

    def _column_name(self, column: int) -> str:
        label, place = divmod(column, len(self._members))
        member = f"member {place + 1} ({self._members[place].name})"
        return member if self.regresses else f"{member} says {self.label_name(label)}"

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        stacked, count = self._asked(features), len(self._members)
        return self._combiner.explain(stacked, label, replace(names, column=self._column_name)) or [
            (self._column_name(column), float(stacked.values[0, column]))
            for column in range(label * count, (label + 1) * count)
        ]

    def inspect(self, names: Names) -> tuple[str, Any]:
        combiner: list[Any] = [(f"The combiner, a {self._combiner.name}", {}, self._combiner)]
        heading = f"A combiner over {len(self._members)} members."
        heading, combined = roll_call(heading, combiner, replace(names, column=self._column_name))
        members: list[Any] = [
            (f"Member {at}, a {voter.name}", {}, voter) for at, voter in enumerate(self._members, 1)
        ]
        text, data = roll_call(heading, members, names)
        return text, {**data, "combiner": combined["members"][0]}

    def state(self) -> State:
        return {**super().state(), "label_age": self._label_age}

    def restore(self, state: State, labels: int) -> None:
        self._label_age = read_array(state, "label_age", (1,), np.int64, low=0, high=_NEW_LABEL)
        super().restore(state, labels)

    def memory(self, labels: int, features: Any = None) -> int:
        samples = 1 if features is None else len(features)
        outline = Vectors(np.broadcast_to(0.0, (samples, self._columns)))
        members = sum(member.learner.memory(labels, features) for member in self._members)
        return members + self._combiner.learner.memory(labels, outline) + self._label_age.nbytes
