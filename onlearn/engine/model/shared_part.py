"""The part of a model that answers everybody."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from onlearn.engine.model.choices import installed
from onlearn.engine.model.digests import digest
from onlearn.engine.model.extraction import FeatureReader
from onlearn.engine.model.faults import plugin_code
from onlearn.engine.model.part import ModelPart
from onlearn.engine.model.private_part import PrivatePart
from onlearn.engine.model.tasks import TASKS
from onlearn.engine.model.tasks.private import private_task
from onlearn.protocol.errors import Invalid, Unavailable
from onlearn.sdk import (
    Context,
    Features,
    Learner,
    Names,
    State,
)
from onlearn.sdk._assembly import assemble
from onlearn.sdk.registry import Registry
from onlearn.store.lessons import Lessons
from onlearn.store.records import Spec


class SharedPart(ModelPart):
    def __init__(self, spec: Spec, registry: Registry) -> None:
        if spec.task not in TASKS:
            raise Unavailable(f"this onlearn has no task {spec.task!r}; upgrade it")
        task = TASKS[spec.task]()
        extractor_class, extractor_settings = installed(registry, "extractor", spec.extractor)
        plugin, learner_settings = installed(registry, "learner", spec.learner)
        with plugin_code(extractor_class):
            extractor = extractor_class(extractor_settings, spec.extractor.version, registry)
        with plugin_code(plugin):
            learner = assemble(
                plugin, learner_settings, Context(extractor.kind, task.taught_as, spec.seed, registry)
            )
        if lacking := task.abilities - learner.abilities:
            raise Invalid(f"the task {spec.task!r} needs a learner that can {', '.join(sorted(lacking))}")
        reader = FeatureReader(
            extractor, partial(_check, plugin, learner), finds_anomalies="detect" in learner.abilities
        )
        super().__init__(plugin, learner, task, reader)
        if task.outputs:
            learner.grow(task.outputs)
        self._grow(*learner.given_labels)

    @property
    def keeps_users_apart(self) -> bool:
        """Whether `forget_user` leaves nothing of a user's samples. The fields of records are shared."""
        return self._learner.keeps_users_apart and self._fields is None

    def refuses_lessons_of(self, user: str | None) -> bool:
        """New ones that the learner would keep private, but that would move everybody's fields or scales."""
        learner = self._learner
        return (
            user is not None
            and learner.personalised is not None
            and (learner.learns_conversion or self._fields is not None)
        )

    def check_user(self, lessons: Lessons) -> None:
        """Not for a replay. What the first release took in stays, and may still be corrected."""
        if self.refuses_lessons_of(lessons.user) and (lessons.targets.present() & ~lessons.corrects()).any():
            raise Invalid(
                f"{self._learner_class.name} cannot keep a user's lessons private with this extractor, "
                "as they would change the columns and scales of everybody's samples; leave out `user`, give "
                "each user a model, or choose a learner that shares them, such as shared_hull"
            )

    def new_private_part(self) -> PrivatePart | None:
        """None if users' lessons are this part's."""
        if not (self.keeps_users_apart and self._learner.personalised and (task := private_task(self.task))):
            return None
        with plugin_code(self._learner_class):
            learner = self._learner.personal()
        return None if learner is None else PrivatePart(self._learner_class, learner, task, self.reader)

    def lend_users(self, each: Callable[[], Iterable[Learner]]) -> None:
        self._learner.learner.each_personal = each

    def give_up_users(self) -> dict[int, PrivatePart]:
        """Those that an older release saved inside the learner. Their own labels go with them."""
        assert self._learner.personalised is not None
        parts, private = {}, set[int]()
        for user, (learner, labels) in self._learner.personalised.give_up_users().items():
            part = self.new_private_part()
            assert part is not None
            parts[user] = part
            part.take_over(learner, sorted(labels), user)
            self.seen.remove_sender(user)
            private |= labels
        self.task.labels.retire(sorted(private))
        return parts

    @contextmanager
    def read_during(self, slow_work: Callable[[], AbstractContextManager[None]]) -> Iterator[None]:
        """Inside, the learner does its slow work in `slow_work`, which is to let predictions in."""
        self._learner.while_reading = self._learner.learner.while_reading = slow_work
        try:
            yield
        finally:
            self._learner.while_reading = self._learner.learner.while_reading = nullcontext

    def forget_user(self, user: str) -> None:
        with plugin_code(self._learner_class):
            own_labels = self._learner.forget_user(digest("user", user))
        if self.keeps_users_apart:
            self.seen.remove_sender(digest("user", user))
        self.task.labels.retire([] if own_labels is None else list(map(int, own_labels)))

    def rename_user(self, old: str, new: str) -> bool:
        with plugin_code(self._learner_class):
            moved = self._learner.rename_user(digest("user", old), digest("user", new))
        self.seen.remove_sender(digest("user", old))
        self.seen.add_sender(digest("user", new))
        return moved

    def members(self, number: int) -> list[int]:
        """The seqs of those of a cluster, the most typical first."""
        with plugin_code(self._learner_class):
            return list(map(int, self._learner.members(number)))

    def lacks(self) -> str | None:
        with plugin_code(self._learner_class):
            return self._learner.lacks()

    def fit(self) -> None:
        if "fit" in self.abilities and self.task.outputs:
            with plugin_code(self._learner_class):
                self._learner.fit()

    def inspect(self, names: Names) -> tuple[str, Any]:
        with plugin_code(self._learner_class):
            return self._learner.inspect(names)

    def state(self, base: int) -> State:
        state = {**self.task.state(), **self._counters(base), "fields": self._fields and self._fields.state()}
        with plugin_code(self._learner_class):
            return {**state, "learner": self._learner.state()}

    def restore(self, state: State) -> bool:
        """True if it was learned by other rules than today's."""
        self._restore_counters(state)
        if self._fields:
            self._fields.restore(state.get("fields"))
        self.task = type(self.task)()
        self.task.restore(state, self.ids.restore(state.get("ids")))
        self._restore_learner(state, self.task.outputs)
        return self.task.labels.has_new_twins or state["learner_version"] < self._learner_class.rules_since


def _check(plugin: type[Learner], learner: Learner, features: Features) -> None:
    with plugin_code(plugin):
        learner.check(features)
