"""All that watches a model's lessons for signs of trouble. It is saved with the model."""

from abc import ABC, abstractmethod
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


class Watch(ABC):
    def __init__(self, **parts: Any) -> None:
        self._errors, self._inputs = Detector(), Inputs()
        self._parts = {"errors": self._errors, "inputs": self._inputs, **parts}
        self.findings = Findings()

    @abstractmethod
    def observe(self, features: Features | None, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        """Adds to `findings`. A correction brings no `features`, since its sample is an old one."""

    def _note(self, *new: Any) -> None:
        if any(new):
            self.findings = Findings._make(old or each for old, each in zip(self.findings, new, strict=True))

    @property
    def memory(self) -> int:
        return sum([part.memory for part in self._parts.values()])

    @property
    def changed_fields(self) -> dict[str, str]:
        return self._inputs.changed

    def grow(self, labels: int) -> None:
        self._errors.grow(labels)

    def figures(self) -> dict[str, float | None]:
        return {}

    def state(self) -> State:
        return {name: part.state() for name, part in self._parts.items()}

    def restore(self, state: Any, labels: int) -> None:
        require(isinstance(state, dict), "alarms")
        self.grow(labels)
        for name, part in self._parts.items():
            part.restore(state.get(name))


class LabelWatch(Watch):
    def __init__(self) -> None:
        self._losses, self._rare = Detector(sees_every_label=False), RareLabels()
        super().__init__(losses=self._losses, rare=self._rare)

    def observe(self, features: Features | None, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        misses, guesses = outcomes[:, MISS].copy(), np.ascontiguousarray(outcomes[:, GUESS])
        losses, young, rate = self._rare.follow(targets, seqs, outcomes, misses)
        errors = self._errors.watch(misses, seqs, targets, guesses)
        lost = None if losses is None else self._losses.watch(losses, seqs, targets, guesses)
        self._note(
            errors, lost, rate, None if features is None else self._inputs.watch(features, seqs, young)
        )

    def grow(self, labels: int) -> None:
        for part in (self._errors, self._losses, self._rare):
            part.grow(labels)

    def figures(self) -> dict[str, float | None]:
        return self._rare.figures()


class ValueWatch(Watch):
    def __init__(self) -> None:
        self._sorted, self._groups = SortedValues(), Groups()
        super().__init__(sorted=self._sorted, groups=self._groups)

    def observe(self, features: Features | None, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        misses, inputs = outcomes[:, MISS].copy(), None
        self._sorted.pass_over(targets, misses)
        if features is not None:
            self._groups.pass_over(features, targets, misses)
            inputs = self._inputs.watch(features, seqs, None)
        self._note(self._errors.watch(misses, seqs), None, None, inputs)


class TextWatch(Watch):
    """A lesson's miss is the share of its characters that were read wrongly."""

    def observe(self, features: Features | None, targets: Floats, seqs: Integers, outcomes: Floats) -> None:
        self._note(self._errors.watch(outcomes[:, MISS].copy(), seqs), None, None, None)
