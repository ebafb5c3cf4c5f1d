"""What the learners made of learners share."""

from collections.abc import Iterable, Sequence
from textwrap import indent
from typing import Any

from onlearn.sdk import (
    BadState,
    Chunk,
    Context,
    Learner,
    LearnerChoice,
    ModelTooLarge,
    Names,
    Reasons,
    Records,
    State,
    Tokens,
    Vectors,
)
from onlearn_plugins.ensembles.voter import Voter, anonymous

MEMBERS_SHOWN = 20
_REASONS = 20


class Ensemble(Learner):
    """It takes features as they come, and each member converts and scales them for itself."""

    takes = (Vectors, Records, Tokens)
    abilities = frozenset({"explain", "inspect", "fit"})
    voters: list[Voter]

    def narrow_abilities(self) -> None:
        """Call it once there are members."""
        own = [voter.learner.abilities for voter in self.voters]
        if not any("fit" in abilities for abilities in own):
            self.abilities -= {"fit"}
        if not all("take_back" in abilities for abilities in own):
            self.abilities -= {"take_back"}

    def check(self, features: Any) -> None:
        self.voters[0].learner.check(features)

    def grow(self, labels: int) -> None:
        for voter in self.voters:
            voter.grow(labels, self.label_names)

    def shared_out(self, chunk: Chunk) -> Iterable[tuple[Voter, Chunk]]:
        """Each member with what it is taught of these lessons."""
        return ((voter, chunk) for voter in self.voters)

    def take_back(self, chunk: Chunk) -> None:
        for voter, lessons in self.shared_out(chunk):
            if voter.taught:
                voter.learner.take_back(anonymous(lessons))

    def withdraw(self, chunk: Chunk) -> None:
        for voter, lessons in self.shared_out(chunk):
            if voter.taught:
                voter.learner.withdraw(anonymous(lessons))

    def fit(self) -> None:
        for voter in self.voters:
            if voter.can("fit"):
                voter.learner.fit()

    def state(self) -> State:
        return {"members": [voter.state() for voter in self.voters]}

    def saved_members(self, state: State, count: int, labels: int) -> list[Any]:
        if labels > (self.max_labels or labels):
            raise BadState(f"it may have {self.max_labels} labels")
        members = state.get("members")
        if not isinstance(members, list) or len(members) != count:
            raise BadState(f"members must list {count} states")
        return members

    def restore(self, state: State, labels: int) -> None:
        for voter, saved in zip(
            self.voters, self.saved_members(state, len(self.voters), labels), strict=True
        ):
            voter.restore(saved, labels, self.label_names)

    def memory(self, labels: int, features: Any = None) -> int:
        return sum(voter.learner.memory(labels, features) for voter in self.voters)


def room_for_members(
    choice: LearnerChoice, context: Context, options: Iterable[tuple[int, int]]
) -> tuple[int, Voter]:
    """Of falling pairs of labels and members, the first that may be built: its labels, and one member."""
    refusal = ModelTooLarge()
    for labels, members in options:
        try:
            return labels, Voter(choice, context, members)
        except ModelTooLarge as error:
            refusal = error
    raise refusal


def merged(weighted: Iterable[tuple[float, Reasons]]) -> Reasons:
    """The strongest of several members' reasons. One that they share is added up."""
    totals: dict[str, tuple[str | dict[str, Any], float]] = {}
    for weight, reasons in weighted:
        for reason, contribution in reasons:
            key = repr(reason)
            totals[key] = reason, totals.get(key, (reason, 0.0))[1] + float(weight * contribution)
    return sorted(totals.values(), key=lambda pair: -abs(pair[1]))[:_REASONS]


def roll_call(
    heading: str, members: Sequence[tuple[str, dict[str, Any], Voter]], names: Names
) -> tuple[str, dict[str, Any]]:
    """For `inspect`: each member's title and facts, and for the first few what they have learned."""
    lines, listed = [heading], []
    for place, (title, facts, voter) in enumerate(members):
        listed.append({"learner": voter.name, **facts})
        if place < MEMBERS_SHOWN:
            lines.append(f"\n{title}")
            if voter.can("inspect"):
                text, listed[-1]["learned"] = voter.learner.inspect(names)
                lines.append(indent(text, "    "))
    if len(members) > MEMBERS_SHOWN:
        lines.append(f"\n... and {len(members) - MEMBERS_SHOWN} more.")
    return "\n".join(lines), {"members": listed}
