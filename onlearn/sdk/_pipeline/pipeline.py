"""A learner together with the conversion, scaling and calibration that it declares."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk._pipeline.calibration import Calibration
from onlearn.sdk._pipeline.conversion import choose_conversion
from onlearn.sdk._pipeline.lesson_order import LabelOrder
from onlearn.sdk._pipeline.personalised import Personalised
from onlearn.sdk._pipeline.rehearsal import Rehearsal
from onlearn.sdk._pipeline.scaling import TargetScale
from onlearn.sdk.errors import BadState, Unsuitable
from onlearn.sdk.features import Floats, Integers, Sequences
from onlearn.sdk.learner import Chunk, Context, Learner, Reasons, State
from onlearn.sdk.names import Names

# The Python objects around a learner's arrays.
_OVERHEAD = 2048
# The tasks that need an ability of their own, whose learners can do no other.
OWN_TASKS = {"anomaly": "detect", "cluster": "cluster"}


def check_task(learner_class: type[Learner], context: Context) -> None:
    if context.task == "regress" and "regress" not in learner_class.abilities:
        raise Unsuitable(f"{learner_class.name} cannot regress; choose another learner, or the task classify")
    if context.kind is Sequences and Sequences not in learner_class.takes:
        raise Unsuitable(f"{learner_class.name} cannot take sequences; choose another learner or extractor")
    if context.task != "transcribe" and "transcribe" in learner_class.abilities:
        raise Unsuitable(f"{learner_class.name} can only transcribe; choose that task, or another learner")
    own = [task for task, ability in OWN_TASKS.items() if ability in learner_class.abilities]
    if own and context.task not in own:
        raise Unsuitable(
            f"{learner_class.name} is only for the task {own[0]}; choose that, or another learner"
        )


def upgrade(learner_class: type[Learner], version: int, state: State) -> State:
    """Today's form of an assembled learner's state that was saved by an older `version` of the plugin."""
    return {**state, "learner": learner_class.upgrade_state(version, _part(state, "learner"))}


def _part(state: Any, name: str) -> State:
    part = state.get(name) if isinstance(state, dict) else None
    if not isinstance(part, dict):
        raise BadState(f"the state has no map named {name}")
    return part


class Pipeline(Learner):
    def __init__(self, learner: Learner, context: Context) -> None:
        super().__init__(learner.settings, context)
        self.learner = learner
        self.personalised = None if learner.personal() is None else Personalised(learner)
        # It is given the samples of all users.
        self._for_all = self.personalised or learner
        self.max_taught_labels = learner.max_taught_labels
        self.max_labels, self.given_labels = learner.max_labels, learner.given_labels
        self._conversion = choose_conversion(context.kind, learner)
        self.abilities, self.learns_conversion = learner.abilities, self._conversion.learns
        self.keeps_users_apart = learner.keeps_users_apart and not self.learns_conversion
        self.relearns = type(learner).has_lost is not Learner.has_lost
        self._learner_checks = type(learner).check is not Learner.check
        scales_targets = self.regresses and learner.scaled and not learner._converts_itself
        self._target_scale = TargetScale() if scales_targets else None
        self._rehearsal = (
            Rehearsal(self.regresses, context.seed, learner.context.copies) if learner.rehearses else None
        )
        self._calibration = None
        if not self.regresses and learner.gives != "probabilities":
            self._calibration = Calibration(learner.gives, learner.calibrated)
        # Rehearsals mix the labels that the calibration sees. Without them it has to know their order.
        self._order = (
            LabelOrder() if self._calibration and learner.calibrated and not learner.rehearses else None
        )

    def check(self, features: Any) -> None:
        self._conversion.check(features)
        if self._learner_checks:
            self.learner.check(self._conversion.convert(features, learn=False))

    def grow(self, labels: int) -> None:
        self.learner.label_names = self.label_names
        self._for_all.grow(labels)
        if self._rehearsal:
            self._rehearsal.grow(labels)
        if self._order:
            self._order.grow(labels)

    def learn(self, chunk: Chunk) -> Floats:
        features = self._conversion.unscaled(chunk.features, learn=True)
        self.learner.width = self._conversion.width
        chunk = Chunk(features, chunk.targets, chunk.weights, chunk.users, chunk.seqs, None, chunk.texts)
        if self._rehearsal is None:
            return self._learn(chunk)
        runs = self._rehearsal.mix(chunk, self._conversion.width)
        scores = [self._learn(next(runs))]
        scores += [self._learn(run)[np.asarray(run.novelty) >= 0] for run in runs]
        if len(scores) == 1:
            return scores[0]
        self.remarks = {}
        return np.concatenate(scores)

    def _learn(self, chunk: Chunk) -> Floats:
        features, self.learner.remarks = self._conversion.scaled(chunk.features, learn=True), {}
        rest = chunk.weights, chunk.users, chunk.seqs, chunk.novelty, chunk.texts
        if self._target_scale:
            targets, means, deviations = self._target_scale.apply(chunk.targets, learn=True)
            answers = self._for_all.learn(Chunk(features, targets, *rest))
            self.remarks = self.learner.remarks
            values: Floats = answers * deviations[:, None] + means[:, None]
            return values
        scores = self._for_all.learn(Chunk(features, chunk.targets, *rest))
        self.remarks = self.learner.remarks
        if self._calibration and self._order:
            return self._calibration.apply(scores, chunk.targets, self._order.novelty(chunk.targets))
        return self._calibration.apply(scores, chunk.targets) if self._calibration else scores

    def score(self, features: Any, users: Integers) -> Floats:
        self.learner.remarks = {}
        scores = self._for_all.score(self._conversion.convert(features, learn=False), users)
        self.remarks = self.learner.remarks
        if self._target_scale:
            return self._target_scale.undo(scores)
        return self._calibration.apply(scores) if self._calibration else scores

    def observe(self, chunk: Chunk) -> Floats:
        features, self.learner.remarks = self._conversion.convert(chunk.features, learn=True), {}
        self.learner.width = self._conversion.width
        scores = self.learner.observe(replace(chunk, features=features))
        self.remarks = self.learner.remarks
        return scores

    def members(self, cluster: int) -> Sequence[int]:
        return self.learner.members(cluster)

    def take_back(self, chunk: Chunk) -> None:
        self._for_all.take_back(self._withdrawn(chunk))

    def withdraw(self, chunk: Chunk) -> None:
        self._for_all.withdraw(self._withdrawn(chunk))

    def _withdrawn(self, chunk: Chunk) -> Chunk:
        """The lessons as the learner sees them, once they are no longer rehearsed."""
        features, targets = self._conversion.unscaled(chunk.features, learn=False), chunk.targets
        if self._rehearsal:
            for at, target in enumerate(targets.tolist()):
                self._rehearsal.withdraw(features[at : at + 1], target)
        if self._target_scale:
            targets = self._target_scale.apply(targets, learn=False)[0]
        return Chunk(self._conversion.scaled(features, learn=False), targets, chunk.weights, chunk.users)

    def forget_user(self, user: int) -> Sequence[int] | None:
        return self._for_all.forget_user(user)

    def personal(self) -> "Pipeline | None":
        """With a conversion of its own, so it is of use only where that learns nothing but a width."""
        learner = self.learner.personal()
        return None if learner is None else Pipeline(learner, self.context)

    def take_over(self, learner: Learner) -> None:
        """For a new `personal` one: a user's learner that has had its lessons elsewhere."""
        self.learner = self._for_all = learner
        self._conversion.width = learner.width

    def renumber(self, numbers: Integers) -> None:
        self.learner.renumber(numbers)

    def visible_labels(self, user: int) -> NDArray[np.bool_] | None:
        return self._for_all.visible_labels(user)

    def rename_user(self, old: int, new: int) -> bool:
        return self.learner.rename_user(old, new)

    def has_lost(self, features: Any, user: int, label: int) -> bool:
        return self._for_all.has_lost(self._conversion.convert(features, learn=False), user, label)

    def lacks(self) -> str | None:
        return self.learner.lacks()

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        converted = self._conversion.convert(features, learn=False)
        return self._for_all.explain(converted, user, label, self._names(names))

    def inspect(self, names: Names) -> tuple[str, Any]:
        return self._for_all.inspect(self._names(names))

    def fit(self) -> None:
        self.learner.fit()

    def _names(self, outer: Names) -> Names:
        return replace(outer, column=self._conversion.column_names(outer))

    def state(self) -> State:
        state: State = {"learner": self.learner.state(), "conversion": self._conversion.state()}
        if self.personalised:
            state["personalised"] = self.personalised.state()
        if self._target_scale:
            state["target_scale"] = self._target_scale.state()
        if self._calibration:
            state["calibration"] = self._calibration.state()
        if self._rehearsal:
            state["rehearsal"] = self._rehearsal.state()
        if self._order:
            state["order"] = self._order.state()
        return state

    def restore(self, state: State, labels: int) -> None:
        self._conversion.restore(_part(state, "conversion"))
        self.learner.width, self.learner.label_names = self._conversion.width, self.label_names
        self.learner.restore(_part(state, "learner"), labels)
        if self.personalised:
            self.personalised.restore(state.get("personalised"), labels)
        if self._target_scale:
            self._target_scale.restore(state, "target_scale")
        if self._calibration:
            self._calibration.restore(state, "calibration")
        if self._rehearsal:
            self._rehearsal.restore(state.get("rehearsal"), labels, self._conversion.width)
        if self._order:
            self._order.restore(state.get("order"), labels)

    def memory(self, labels: int, features: Any = None) -> int:
        size, outline = self._conversion.foresee(features)
        if self._rehearsal:
            coming = (self._conversion.width, 0) if outline is None else (outline.width, len(outline))
            size += self._rehearsal.memory(labels, *coming)
        if self._order:
            size += self._order.memory(labels)
        return _OVERHEAD + size + self._for_all.memory(labels, outline)
