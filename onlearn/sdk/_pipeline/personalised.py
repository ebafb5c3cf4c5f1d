"""Sends each user's samples to that user's own learner, where no daemon pages those in and out."""

from collections.abc import Iterator
from typing import Any
from weakref import proxy

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk.errors import BadState
from onlearn.sdk.features import Floats, Integers
from onlearn.sdk.learner import Chunk, Learner, Reasons, State
from onlearn.sdk.names import Names
from onlearn.sdk.state import read_array


class Personalised(Learner):
    """Its state is what it adds to that of the `shared` learner, and its remarks are left on that one."""

    def __init__(self, shared: Learner) -> None:
        super().__init__(shared.settings, shared.context)
        self._shared, self._labels = shared, 0
        self._users: dict[int, Learner] = {}
        # The labels that each user has ever taught, with 0 for none.
        self._taught: dict[int, set[int]] = {}
        # Weakly, or a model that is let go would wait for the cycle collector.
        weak = proxy(self)
        shared.each_personal = lambda: weak._users.values()

    def grow(self, labels: int) -> None:
        self._labels = labels
        for learner in (self._shared, *self._users.values()):
            learner.grow(labels)

    def learn(self, chunk: Chunk) -> Floats:
        answers = []
        for user, run in _runs(chunk.users):
            if user and user not in self._users:
                self._users[user] = self._new()
            learner, part = self._learner_of(user), chunk[run]
            if self.context.task == "classify":
                self._taught.setdefault(user, set()).update(part.targets.astype(np.int64).tolist())
            answers.append((learner.learn(part), learner.remarks))
        return self._joined(answers)

    def score(self, features: Any, users: Integers) -> Floats:
        if not self._users or not len(users):
            return self._shared.score(features, users)
        answers = []
        for user, run in _runs(users):
            learner = self._learner_of(user)
            answers.append((learner.score(features[run], users[run]), learner.remarks))
        return self._joined(answers)

    def take_back(self, chunk: Chunk) -> None:
        for user, run in _runs(chunk.users):
            if not user or user in self._users:
                self._learner_of(user).take_back(chunk[run])

    def withdraw(self, chunk: Chunk) -> None:
        for user, run in _runs(chunk.users):
            if not user or user in self._users:
                self._learner_of(user).withdraw(chunk[run])

    def forget_user(self, user: int) -> list[int]:
        self._users.pop(user, None)
        return sorted(self._taught.pop(user, set()).difference(*self._taught.values()))

    def visible_labels(self, user: int) -> NDArray[np.bool_] | None:
        return self._learner_of(user).visible_labels(user)

    def has_lost(self, features: Any, user: int, label: int) -> bool:
        return self._learner_of(user).has_lost(features, user, label)

    def explain(self, features: Any, user: int, label: int, names: Names) -> Reasons:
        return self._learner_of(user).explain(features, user, label, names)

    def inspect(self, names: Names) -> tuple[str, Any]:
        return with_users(self._shared.inspect(names), len(self._users))

    def give_up_users(self) -> dict[int, tuple[Learner, set[int]]]:
        """Each user's learner, and the labels that only users have taught, of those that this one has."""
        shared = self._taught.get(0, set())
        return {
            user: (
                self._users.pop(user) if user in self._users else self._new(),
                self._taught.pop(user, set()) - shared,
            )
            for user in sorted({*self._users, *self._taught} - {0})
        }

    def state(self) -> State:
        taught = [(user, label) for user, labels in self._taught.items() for label in labels]
        return {
            "users": [{"user": user, "state": learner.state()} for user, learner in self._users.items()],
            "taught": np.array(sorted(taught), np.int64).reshape(-1, 2),
        }

    def restore(self, state: Any, labels: int) -> None:
        """After the shared learner. The state is None if that one was saved with its users inside."""
        self._labels = labels
        if state is None:
            learners, self._taught = self._shared._former_users()
            self._users.update(learners)
            return
        for user, label in read_array(state, "taught", (None, 2), np.int64).tolist():
            if not 0 <= label < labels:
                raise BadState("taught holds a label that there is not")
            self._taught.setdefault(user, set()).add(label)
        users = state.get("users")
        if type(users) is not list or not all(
            type(each) is dict and type(each.get("user")) is int and type(each.get("state")) is dict
            for each in users
        ):
            raise BadState("users must be a list of maps, each with its user's number and state")
        for each in users:
            learner = self._users[each["user"]] = self._new()
            learner.restore(each["state"], labels)

    def memory(self, labels: int, features: Any = None) -> int:
        own = sum(learner.memory(labels) for learner in self._users.values())
        # The coming lessons may be a user's, who has room where the shared learner has none.
        coming = 0 if features is None or not self._users else self._new().memory(labels, features)
        return self._shared.memory(labels, features) + own + coming

    def _new(self) -> Learner:
        learner = self._shared.personal()
        assert learner is not None
        learner.width = self._shared.width
        learner.grow(self._labels)
        return learner

    def _learner_of(self, user: int) -> Learner:
        learner = self._users.get(user, self._shared)
        learner.width, learner.label_names = self._shared.width, self._shared.label_names
        return learner

    def _joined(self, answers: list[tuple[Floats, Any]]) -> Floats:
        if len(answers) == 1:
            scores, self._shared.remarks = answers[0]
            return scores
        self._shared.remarks = {
            name: [value for scores, remarks in answers for value in remarks.get(name, [None] * len(scores))]
            for name in dict.fromkeys(name for _, remarks in answers for name in remarks)
        }
        return np.concatenate([scores for scores, _ in answers])


def with_users(inspected: tuple[str, Any], users: int) -> tuple[str, Any]:
    """Users are counted, and nothing of theirs is shown."""
    text, data = inspected
    return f"users with lessons of their own: {users:,}\n{text}", {**data, "users": users} if type(
        data
    ) is dict else data


def _runs(users: Integers) -> Iterator[tuple[int, slice]]:
    turns = (np.flatnonzero(users[1:] != users[:-1]) + 1).tolist() if len(users) > 1 else []
    for start, stop in zip([0, *turns], [*turns, len(users)], strict=True):
        yield int(users[start]), slice(start, stop)
