"""All that watches a model's lessons for signs of trouble. It is saved with the model."""

from typing import Any, NamedTuple

import numpy as np

from onlearn.engine.model.drift.detector import Detector, Drift
from onlearn.engine.model.drift.groups import Groups
from onlearn.engine.model.drift.inputs import InputChange, Inputs
from onlearn.engine.model.drift.rare_labels import RareLabels
from onlearn.engine.model.drift.sorted_values import SortedValues
from onlearn.engine.model.metrics import GUESS, MISS
from onlearn.engine.model.saved import require
from onlearn.sdk import Features, Floats, Integers, State


class Findings(NamedTuple):
    """The first of each kind in some lessons."""

    errors: Drift | None = None
    rare_label_lost: Drift | None = None
    rare_label_rate: Drift | None = None
    inputs: InputChange | None = None


class Watch:
    def __init__(self, regresses: bool) -> None:
        self._regresses = regresses
        self._errors, self._losses = Detector(), Detector(sees_every_label=False)
        self._rare, self._inputs = RareLabels(), Inputs()
        self._sorted, self._groups = SortedValues(), Groups()
        self.findings = Findings()

    @property
    def memory(self) -> int:
        detectors = self._errors.memory + self._losses.memory
        return detectors + self._rare.memory + self._inputs.memory + self._groups.memory

    def grow(self, labels: int) -> None:
        for part in () if self._regresses else (self._errors, self._losses, self._rare):
            part.grow(labels)

    def observe(self, features: Features | None, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        """Adds to `findings`. A correction brings no `features`, since its sample is an old one."""
        misses, young, lost, rate = outcomes[:, MISS].copy(), None, None, None
        if self._regresses:
            self._sorted.pass_over(targets, misses)
            if features is not None:
                self._groups.pass_over(features, targets, misses)
            errors = self._errors.watch(misses, seqs)
        else:
            guesses = np.ascontiguousarray(outcomes[:, GUESS])
            losses, young, rate = self._rare.follow(targets, seqs, outcomes, misses)
            errors = self._errors.watch(misses, seqs, targets, guesses)
            if losses is not None:
                lost = self._losses.watch(losses, seqs, targets, guesses)
        inputs = None if features is None else self._inputs.watch(features, seqs, young)
        if errors or lost or rate or inputs:
            new = errors, lost, rate, inputs
            self.findings = Findings._make(old or each for old, each in zip(self.findings, new, strict=True))

    @property
    def changed_fields(self) -> dict[str, str]:
        return self._inputs.changed

    def figures(self) -> dict[str, float | None]:
        return self._rare.figures()

    def state(self) -> State:
        detectors = {"errors": self._errors.state(), "losses": self._losses.state()}
        return {
            **detectors,
            "rare": self._rare.state(),
            "inputs": self._inputs.state(),
            "sorted": self._sorted.state(),
            "groups": self._groups.state(),
        }

    def restore(self, state: Any, labels: int) -> None:
        require(isinstance(state, dict), "alarms")
        errors, losses, rare, inputs = map(state.get, ("errors", "losses", "rare", "inputs"))
        self._errors.restore(errors, labels)
        self._losses.restore(losses, labels)
        self._rare.restore(rare, labels)
        self._inputs.restore(inputs)
        self._sorted.restore(state.get("sorted"))
        self._groups.restore(state.get("groups"))
