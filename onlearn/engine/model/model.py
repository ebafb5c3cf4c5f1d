"""A model in memory: the part that answers everybody and, if lessons are private, one for each user."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import proxy

from onlearn.engine.model.answering import Listener
from onlearn.engine.model.digests import digest
from onlearn.engine.model.drift.watch import Findings
from onlearn.engine.model.ids import Known
from onlearn.engine.model.migration import is_outdated, upgraded
from onlearn.engine.model.part import ModelPart
from onlearn.engine.model.predictions import PredictionBuilder, Question
from onlearn.engine.model.saved import require, saved_texts
from onlearn.engine.model.shared_part import SharedPart
from onlearn.engine.model.tasks.task import Task
from onlearn.engine.model.users import Users
from onlearn.protocol.epochs import MOST_EPOCHS
from onlearn.protocol.limits import Limits
from onlearn.sdk import (
    Features,
    Names,
    Reasons,
    Records,
    State,
    Vectors,
)
from onlearn.sdk._pipeline.hashing import record_words
from onlearn.sdk._pipeline.personalised import with_users
from onlearn.sdk.registry import Registry
from onlearn.store.disk import Bytes
from onlearn.store.lessons import Lessons
from onlearn.store.records import Spec
from onlearn.store.state_format import decode_state, encode_state
from onlearn.store.targets import Array

_NOTHING_FOUND = Findings()


class Model:
    """A method that is told the user asks the right part. `task` and `ids` are the shared part's."""

    def __init__(self, spec: Spec, registry: Registry) -> None:
        self.shared = shared = SharedPart(spec, registry)
        self.reader, self.abilities, self.keeps_users_apart = (
            shared.reader,
            shared.abilities,
            shared.keeps_users_apart,
        )
        self.ids, self.seen = shared.ids, shared.seen
        # None where users' lessons are the shared part's.
        self.users = Users(shared.new_private_part) if shared.new_private_part() else None
        if self.users:
            # Weakly, or a model that is let go would wait for the cycle collector.
            shared.lend_users(partial(Users.each_learner, proxy(self.users)))
        self.columns: list[str] | None = None
        # The most passes in which any samples were taught.
        self.epochs = 1
        # Whether its state was converted from that of a release which learned by other rules.
        self.is_converted = False
        self.seq = 0

    @property
    def task(self) -> Task:
        return self.shared.task

    @property
    def learned(self) -> int:
        return self.shared.learned + (self.users.tally[0] if self.users else 0)

    @property
    def is_taught(self) -> bool:
        return self.shared.is_taught or bool(self.users and self.users.count)

    def of(self, user: str | None) -> ModelPart:
        """The part that has this user's ids and labels."""
        return self.shared if user is None or not self.users else self.users.part(digest("user", user))

    def private_seqs(self, user: str | None, base: int) -> Array | None:
        """Of a user's lessons after `base`, if nothing but that user's part has a trace of them."""
        if user is None or not self.users or self.is_converted or self.users.whole_after > base:
            return None
        return self.users.part(digest("user", user)).seqs_after(base)

    def memory(self, outputs: int | None = None) -> int:
        return self.shared.memory(outputs) + (self.users.memory if self.users else 0)

    def predictions(self, question: Question) -> PredictionBuilder:
        return self.of(question.request.user).predictions(question)

    def score(self, features: Features, user: str | None, listener: Listener) -> None:
        self.of(user).score(features, user, listener)

    def admit(self, lessons: Lessons, features: Features, limits: Limits) -> None:
        """Refuses lessons that would take their part past a limit."""
        self.of(lessons.user).admit(lessons, features, limits)

    def apply(
        self, lessons: Lessons, features: Features, seqs: Array, listener: Listener | None = None
    ) -> Array:
        """The one way in which a model learns, live or in a replay. Returns the lessons' `predicted`.

        A lesson that brings and replaces nothing is only scored. After an exception, discard the model.
        """
        self.task.watch.findings = _NOTHING_FOUND
        names_columns = bool(lessons.columns and not self.columns and lessons.targets.present().any())
        if names_columns:
            self.columns = lessons.columns
        if lessons.epochs > self.epochs and lessons.targets.present().any():
            self.epochs = lessons.epochs
        if lessons.user is None or not self.users:
            return self.shared.apply(lessons, features, seqs, listener)
        with self.users.changing(digest("user", lessons.user)) as part:
            part.has_named_columns |= names_columns
            return part.apply(lessons, features, seqs, listener)

    def read_during(
        self, slow_work: Callable[[], AbstractContextManager[None]]
    ) -> AbstractContextManager[None]:
        return self.shared.read_during(slow_work)

    def forget_user(self, user: str) -> None:
        if self.users:
            self.users.remove(digest("user", user))
        else:
            self.shared.forget_user(user)

    def rename_user(self, old: str, new: str) -> bool:
        return self.shared.rename_user(old, new)

    def is_observed(self, known: Known | None) -> bool:
        return self.shared.is_observed(known)

    def members(self, number: int) -> list[int]:
        return self.shared.members(number)

    def lacks(self) -> str | None:
        return self.shared.lacks()

    def fit(self) -> None:
        self.shared.fit()

    def explain(self, features: Features, user: str | None, output: int, names: Names) -> Reasons:
        if "detect" in self.abilities and isinstance(features, Vectors):
            if self.columns and len(self.columns) == features.width:
                names = replace(names, column=self.columns.__getitem__)
        elif "detect" in self.abilities and (fields := self.reader.fields):
            # What is wrong with a record may be a field that it lacks.
            usual = record_words(Records([dict.fromkeys(fields.state()["names"], 0.0)]))
            names = replace(names, words={**usual, **names.words})
        return self.of(user).explain(features, user, output, names)

    def inspect(self, names: Names) -> tuple[str, Any]:
        inspected = self.shared.inspect(names)
        return with_users(inspected, self.users.count) if self.users else inspected

    def save(self, base: int) -> list[Bytes]:
        """All but the users' parts. Ids that were learned up to `base` are let go."""
        users = {"users_whole_after": self.users.whole_after} if self.users else {}
        own = {
            "seq": self.seq,
            "columns": self.columns,
            **({"epochs": self.epochs} if self.epochs > 1 else {}),
        }
        return encode_state({**self.shared.state(base), **own, **users})

    def restore(self, data: bytes) -> None:
        state: State = decode_state(data)
        counters = [state.get(name) for name in ("seq", "learned", "outputs", "learner_version")]
        require(all(type(value) is int and 0 <= value < 2**53 for value in counters), "counters")
        if is_outdated(state):
            state, self.is_converted = upgraded(state, type(self.task)()), True
        self.seq, self.epochs = state["seq"], state.get("epochs", 1)
        require(type(self.epochs) is int and 1 <= self.epochs <= MOST_EPOCHS, "counters")
        self.columns = None if state.get("columns") is None else saved_texts(state, "columns")
        self.is_converted |= self.shared.restore(state)
        if self.users and "users_whole_after" in state:
            require(type(whole_after := state["users_whole_after"]) is int, "counters")
            self.users.open(self.seq, whole_after)
        elif self.users:
            self.users.take_over(self.shared.give_up_users(), self.seq)
            self.is_converted = True
