"""Feature selection by a filter, which follows the stream."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    BadState,
    Chunk,
    Context,
    Floats,
    Integers,
    LearnerChoice,
    Names,
    Reasons,
    Records,
    State,
    Tokens,
    Vectors,
    read_array,
)
from onlearn_plugins.ensembles.ensemble import Ensemble, roll_call
from onlearn_plugins.ensembles.relevance import MOST_HASHES, Relevance, hashed
from onlearn_plugins.ensembles.voter import Voter

# In lessons since the second label came.
_YOUTH, _LONGEST_TERM = 64, 1024


class Select(Ensemble):
    """Passes on to a learner only the k features that best tell the labels apart.

    A feature is a position of a vector, a field of a record, or a word of a text. Its merit is the
    share of its variance that lies between the labels; a field of categories has that of its best one.
    To the learner, the other features are missing. `inspect` lists the choice.

    The choice is made again whenever the lessons have grown by an eighth, and at least every 1,024. It is
    mostly luck at first. So until 64 lessons after the second label has appeared, the learner is taught all
    features, though it answers from the chosen ones. It then already knows those that end up being chosen.
    """

    name = "select"

    class Settings(sdk.Settings, frozen=True):
        learner: Annotated[LearnerChoice, Meta(description="Learns from the chosen features.")] = (
            "naive_bayes"
        )
        k: Annotated[int, Meta(ge=1, le=MOST_HASHES // 2, description="How many are chosen.")] = 20

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self._voter = Voter(settings.learner, context, 1)
        self.voters = [self._voter]
        self.max_labels = self._voter.learner.max_labels
        self.narrow_abilities()
        self._relevance = Relevance(by_position=context.kind is Vectors)
        self._chosen, self._merits = np.zeros(0, np.uint64), np.zeros(0)
        # The lessons since the second label came, and how many there were at the last choice.
        self._age = self._chosen_at = self._labels = 0

    def grow(self, labels: int) -> None:
        self._labels = labels
        self._relevance.grow(labels)
        self._voter.grow(labels, self.label_names)

    def learn(self, chunk: Chunk) -> Floats:
        if self._labels < 2:
            self._relevance.learn(chunk)
            return self._voter.learn(chunk)
        scores, start = [], 0
        while start < len(chunk):
            young = self._age < _YOUTH
            due = self._chosen_at + (1 if young else min(self._chosen_at // 8, _LONGEST_TERM))
            run = chunk[start : min(start + max(due - self._age, 1), len(chunk))]
            if young:
                scores.append(self.score(run.features, run.users))
                self._voter.learn(run)
            else:
                scores.append(self._voter.learn(replace(run, features=self._passed(run.features))))
            self._relevance.learn(run)
            self._age, start = self._age + len(run), start + len(run)
            if self._age >= due:
                self._choose()
        return np.concatenate(scores)

    def _choose(self) -> None:
        self._chosen, self._merits = self._relevance.best(self.settings.k)
        self._chosen_at = self._age
        self._relevance.make_room()

    def score(self, features: Any, users: Integers) -> Floats:
        return self._voter.score(self._passed(features))

    def _passed(self, features: Any) -> Any:
        if isinstance(features, Vectors):
            chosen = np.zeros(features.width, np.bool_)
            chosen[self._chosen] = True
            view = features.second_view
            return Vectors(
                np.where(chosen, features.values, np.nan),
                None if view is None else np.where(chosen, view, np.nan),
            )
        if isinstance(features, Tokens):
            kept = np.flatnonzero(np.isin(features.hashes, self._chosen))
            return Tokens(
                kept.searchsorted(features.offsets),
                features.hashes[kept],
                features.counts[kept],
                features.groups[kept],
            )
        owners = set(self._chosen.tolist())
        names = {name for name in set().union(*features.rows) if hashed(name) in owners}
        return Records([{name: x for name, x in row.items() if name in names} for row in features.rows])

    def _listed(self, names: Names) -> list[tuple[str, float]]:
        if self.context.kind is Records:
            names = Names({hashed(word): word for word in names.words.values()})
        name = names.column if self.context.kind is Vectors else names.token
        return list(zip(map(name, self._chosen.tolist()), self._merits.tolist(), strict=True))

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        """The learner's reasons, or else the best features and their merits."""
        return self._voter.explain(self._passed(features), label, names) or [*self._listed(names)[:20]]

    def inspect(self, names: Names) -> tuple[str, Any]:
        listed = self._listed(names)
        heading = "\n".join(
            ["Chosen features, with their merits:", *(f"{merit:.3f}  {name}" for name, merit in listed)]
        )
        text, data = roll_call(heading, [(f"The learner, a {self._voter.name}", {}, self._voter)], names)
        return text, {**data, "selected": [list(pair) for pair in listed]}

    def state(self) -> State:
        own = {"chosen": self._chosen, "merits": self._merits, "ages": np.array([self._age, self._chosen_at])}
        return {**super().state(), **own, "relevance": self._relevance.state()}

    def restore(self, state: State, labels: int) -> None:
        last = self.width - 1 if self.context.kind is Vectors else None
        self._chosen = read_array(state, "chosen", (None,), np.uint64, high=last)
        self._merits = read_array(state, "merits", self._chosen.shape)
        self._age, self._chosen_at = read_array(state, "ages", (2,), np.int64, low=0, high=2**52).tolist()
        if len(self._chosen) > self.settings.k or self._chosen_at > self._age:
            raise BadState("the choice does not fit the settings")
        self._labels = labels
        self._relevance.restore(state.get("relevance"), self.width, labels)
        super().restore(state, labels)

    def memory(self, labels: int, features: Any = None) -> int:
        return (
            super().memory(labels, features)
            + self._relevance.memory(labels, features)
            + 16 * self.settings.k
            + 16
        )
