"""AdaBoost over a batch learner (Freund and Schapire, 1997), for many labels as in SAMME."""

import math
from dataclasses import replace
from textwrap import indent
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import (
    BadState,
    Batch,
    BatchLearner,
    Context,
    Floats,
    Names,
    Reasons,
    Sparse,
    build_batch_learner,
    read_array,
)
from onlearn_plugins.ensembles.ensemble import MEMBERS_SHOWN, merged
from onlearn_plugins.ensembles.voter import seeded

# A member that makes no mistake gets the say of one with this error, and ends the rounds.
_LEAST_ERROR = 1e-10
_LIGHTEST = 1e-12


class BoostedRounds(BatchLearner):
    """The members keep no samples: they train on this learner's, in its columns and its labels."""

    name = "adaboost"
    abilities = BatchLearner.abilities | {"explain", "inspect"}
    gives = "log_probabilities"

    def __init__(self, settings: Any, context: Context, first: BatchLearner) -> None:
        super().__init__(settings, context)
        self.scaled, self.max_labels = first.scaled, first.max_labels
        self.max_columns = first.max_columns
        others = (self.batch_member(settings, context, at) for at in range(1, settings.members))
        self._members = [first, *filter(None, others)]
        self._errors: Floats = np.zeros(0)

    @staticmethod
    def batch_member(settings: Any, context: Context, place: int) -> BatchLearner | None:
        return build_batch_learner(settings.learner, seeded(context, place), settings.members)

    def _enlisted(self, place: int) -> BatchLearner:
        member = self._members[place]
        self.share_fit(member)
        return member

    def train(self, batch: Batch) -> dict[str, NDArray[Any]]:
        model: dict[str, NDArray[Any]] = {}
        errors: list[float] = []
        weights = batch.weights
        for place in range(len(self._members)):
            member = self._enlisted(place)
            member.load(own := member.train(replace(batch, weights=weights)))
            wrong = member.answer(batch.rows).argmax(axis=1) != batch.targets
            error = float(weights[wrong].sum() / weights.sum())
            useless = error >= 1 - 1 / self.outputs
            if errors and useless:
                break
            errors.append(error)
            model |= {f"{place}/{name}": array for name, array in own.items()}
            if useless or error <= _LEAST_ERROR:
                break
            weights = np.where(wrong, weights * math.exp(self._say(error)), weights)
            weights = np.maximum(weights * (batch.weights.sum() / weights.sum()), _LIGHTEST)
        return {**model, "errors": np.array(errors)}

    def _say(self, error: float) -> float:
        """A first member that is no better than chance still has to answer."""
        odds = (1 - error) / max(error, _LEAST_ERROR) * (self.outputs - 1)
        return math.log(odds) if odds > 1 else 1.0

    def load(self, model: Any) -> None:
        self._errors = read_array(model, "errors", (None,), low=0, high=1)
        if not 1 <= len(self._errors) <= len(self._members):
            raise BadState(f"errors must list 1 to {len(self._members)} members")
        owned: dict[str, dict[str, Any]] = {}
        for key, array in model.items():
            place, _, name = key.partition("/")
            owned.setdefault(place, {})[name] = array
        for at in range(len(self._errors)):
            self._enlisted(at).load(owned.get(str(at), {}))

    def _line(self) -> list[tuple[float, BatchLearner]]:
        return [(self._say(error), self._enlisted(at)) for at, error in enumerate(self._errors.tolist())]

    def answer(self, rows: Sparse) -> Floats:
        votes, samples = np.zeros((len(rows), self.outputs)), np.arange(len(rows))
        for say, member in self._line():
            votes[samples, member.answer(rows).argmax(axis=1)] += say
        return votes

    def model_memory(self, samples: int, entries: int, width: int, outputs: int) -> int:
        return len(self._members) * (8 + self._members[0].model_memory(samples, entries, width, outputs))

    def reasons(self, row: Sparse, output: int, names: Names) -> Reasons:
        line = self._line()
        total = sum(say for say, _ in line)
        if "explain" in self._members[0].abilities:
            return merged((say / total, member.reasons(row, output, names)) for say, member in line)
        return [
            (f"member {at}", say / total * (1 if member.answer(row).argmax() == output else -1))
            for at, (say, member) in enumerate(line, 1)
        ]

    def summary(self, names: Names) -> tuple[str, dict[str, Any]]:
        name, listed = self._members[0].name, []
        lines = [f"The vote of {len(self._errors)} members, each a {name}."]
        bound = None
        if self.outputs == 2:
            errors = self._errors.clip(_LEAST_ERROR, 0.5)
            bound = float(np.prod(2 * np.sqrt(errors * (1 - errors))))
            lines.append(f"The training error is at most {bound:.3g}.")
        for at, ((say, member), error) in enumerate(zip(self._line(), self._errors.tolist(), strict=True), 1):
            listed.append({"learner": name, "error": error, "say": say})
            lines.append(f"\nMember {at}: error {error:.3f}, say {say:.3f}")
            if at <= MEMBERS_SHOWN and "inspect" in member.abilities:
                text, listed[-1]["learned"] = member.summary(names)
                lines.append(indent(text, "    "))
        return "\n".join(lines), {"members": listed, "bound": bound}
