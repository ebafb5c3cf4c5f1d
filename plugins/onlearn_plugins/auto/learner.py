"""Several learners, stacked online.

Each member answers a run of lessons and learns it, on its own, and the stack then goes over their answers.
All that ties members together happens in reviews, which fall at fixed lesson counts: the kept lessons move to
the latest scale, a tree is regrown, distances learn from the trees which columns matter, and the network
rehearses.
"""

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
    Learner,
    Names,
    Reasons,
    Sparse,
    Standardised,
    State,
    read_array,
)
from onlearn_plugins.auto.forest import Forest
from onlearn_plugins.auto.network import Network
from onlearn_plugins.auto.polls import Polls
from onlearn_plugins.auto.slots import Slots
from onlearn_plugins.auto.stack import LOGITS, PLAIN, SHARES, Seat, Stack
from onlearn_plugins.auto.targets import Targets
from onlearn_plugins.auto.window import MAX_CAPACITY, TARGET, WEIGHT, Window
from onlearn_plugins.linear.logistic import Logistic
from onlearn_plugins.linear.passive_aggressive import PassiveAggressive
from onlearn_plugins.linear.showing import explain_by_omission, largest
from onlearn_plugins.linear.widrow_hoff import WidrowHoff

_CLASSIFIERS = (
    Seat("steady linear", LOGITS, 0.2, grouped_weight=0.2),
    Seat("brisk linear", LOGITS, 0.0),
    Seat("hasty linear", PLAIN, 0.0),
    Seat("network", LOGITS, 0.2, grouped_weight=0.35),
    Seat("forest", SHARES, 0.3, grouped_weight=0.35),
    Seat("neighbours", SHARES, 0.25, grouped_weight=0.2, early_weight=0.6),
    Seat("recent neighbours", SHARES, 0.0),
    Seat("order of labels", SHARES, 0.0, needs_runs=True),
)
_REGRESSORS = (
    Seat("steady linear", PLAIN, 0.1),
    Seat("brisk linear", PLAIN, 0.2),
    Seat("network", PLAIN, 0.3, audited_weight=1.0),
    Seat("forest", PLAIN, 0.2, grouped_weight=0.5, audited_weight=-0.5),
    Seat("neighbours", PLAIN, 0.2, grouped_weight=0.5, audited_weight=-0.5, early_weight=1.0),
    Seat("recent neighbours", PLAIN, 0.0),
    Seat("last value", PLAIN, 0.0, needs_runs=True),
    Seat("last error", PLAIN, 0.0, needs_runs=True),
    Seat("recent errors", PLAIN, 0.0, needs_runs=True),
)
# For each new lesson.
_REHEARSALS = 2
# Grouped lessons bring a review forward once their novelty adds up to this. It regrows a quarter of the
# trees, so all are new each time that a group has doubled.
_MUCH_NEW = 0.17
# No lesson counts for more, so that those of a young group do not each bring one.
_MOST_NOVELTY = _MUCH_NEW / 8
_TELLING_USES, _AUDITED = 8, 32
_MILLION = 1e6
_OPINIONS_AT_ONCE = 1 << 16
_GOLDEN = (5**0.5 - 1) / 2
_NO_LESSONS, _NO_USERS = np.zeros(0), np.zeros(0, np.int64)


class Auto(Learner):
    """Several learners whose answers are combined: the default for tables, which needs no tuning.

    Its members are linear models with several learning rates, a small neural network, a forest of random
    trees, and nearest neighbours among all kept lessons and among the latest. Each member answers every
    lesson before learning it. From those answers `auto` keeps learning how far to trust each, which lets it
    follow drift. It classifies and regresses.

    It keeps the last `capacity` lessons, and some older ones of rare labels. The network, trees and
    neighbours work on at most 256 columns, so in wider samples several numbers share one. The linear models
    see every column. A full model takes about 2 MB for ten columns and 11 MB for 256.

    Lessons may come in any order. While they come sorted or grouped by label, its members
    [rehearse](../catalogue.md#the-order-of-lessons) a fair sample of earlier ones, and are combined with
    fixed weights. Only with `expect_runs` does it expect the next label to be like the last.

    As a classifier it also gains from [observed samples](../unlabelled.md#few-labels).

    `explain` says how much of the label's probability, or of the value, is lost without each field. `inspect`
    shows the members' weights, and the columns that matter most.
    """

    name = "auto"
    version = 3
    abilities = frozenset({"regress", "explain", "inspect"})
    takes = (Sparse,)
    keeps_bits = sees_raw = spreads = True

    class Settings(sdk.Settings, frozen=True):
        capacity: Annotated[
            int,
            Meta(
                ge=256, le=MAX_CAPACITY, description="The lessons kept for the neighbours, trees and network."
            ),
        ] = 4096
        trees: Annotated[int, Meta(ge=1, le=256, description="The trees in the forest.")] = 16
        expect_runs: Annotated[
            bool,
            Meta(
                description="Expects the next label or value to be like the last ones. For a time series "
                "that is taught in order, and asked only about its next step."
            ),
        ] = False
        temper: Annotated[
            bool,
            Meta(
                description="During the first 500 lessons, flattens its probabilities to match how often it "
                "has been right."
            ),
        ] = True

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        classifies = context.task == "classify"
        self._seats = _CLASSIFIERS if classifies else _REGRESSORS
        self.rehearses = not settings.expect_runs
        self.tempers = settings.temper
        self._linear = _linear_members(context)
        self._seed = context.seed % (1 << 63)
        self._slots, self._window = Slots(), Window(settings.capacity, classifies)
        self._targets = None if classifies else Targets()
        self._network = Network(classifies, self._seed)
        self._forest = Forest(settings.trees, classifies, self._seed)
        self._polls = Polls(classifies)
        self._stack = Stack(self._seats, classifies, settings.expect_runs)
        self._labels = 0
        # The lesson count at which the next review is due.
        self._due = 1
        # Since the last review: the lessons, and the sum of their novelty.
        self._news = np.zeros(2)

    def grow(self, labels: int) -> None:
        self._labels = labels
        self._polls.grow(labels)
        self._stack.grow(labels)
        self._make_room(0)

    def _make_room(self, coming: int) -> None:
        self._slots.grow_to(self.width)
        self._window.grow_to(self._slots.width, self._labels, coming)
        self._network.grow_to(self._window.width, self._labels)
        for member in self._linear:
            member.width = self.width
            member.grow(self._labels)

    def learn(self, chunk: Chunk) -> Floats:
        self._make_room(len(chunk))
        novelty = np.zeros(len(chunk)) if chunk.novelty is None else np.minimum(chunk.novelty, _MOST_NOVELTY)
        # In whole millionths, whose sums do not depend on the chunks.
        novelty = np.ceil(novelty * _MILLION)
        answers, start = np.zeros((len(chunk), self._labels)), 0
        while start < len(chunk):
            stop = start + self._until_review(novelty[start : start + self._at_once])
            run = chunk if stop - start == len(chunk) else chunk[start:stop]
            self._learn_run(run, novelty[start:stop], answers[start:stop])
            if self._window.seen == self._due or self._news[1] >= _MUCH_NEW * _MILLION:
                self._review()
            start = stop
        return answers

    def _until_review(self, novelty: Floats) -> int:
        """How many of these lessons and rehearsals come before the next review."""
        lessons = self._due - self._window.seen
        if not novelty.any():
            return min(lessons, len(novelty))
        by_count = (novelty >= 0).cumsum().searchsorted(lessons)
        by_novelty = np.maximum(novelty, 0).cumsum().searchsorted(_MUCH_NEW * _MILLION - self._news[1])
        return min(int(by_count) + 1, int(by_novelty) + 1, len(novelty))

    def _learn_run(self, run: Chunk, novelty: Floats, answers: Floats) -> None:
        """Only the linear members need the SDK's rehearsals. The others have the window."""
        x, raw, weights = run.features, run.targets, run.weights
        targets = self._targets.standard(raw) if self._targets else raw
        linear = [member.learn(Chunk(x, targets, weights, run.users)) for member in self._linear]
        new: Any = slice(None)
        if novelty.min() < 0:
            new = np.flatnonzero(novelty >= 0)
            x, linear = _samples(x, new), [opinions[new] for opinions in linear]
        if len(x):
            answers[new] = self._run(x, targets[new], weights[new], novelty[new], linear, raw[new])
            self._news += len(x), novelty[new].sum()

    def withdraw(self, chunk: Chunk) -> None:
        rows, _ = self._slots.place(chunk.features, self._window.seen, 0)
        for row, target in zip(rows, chunk.targets.tolist(), strict=True):
            self._window.mute(row, target)

    def score(self, features: Standardised, users: Integers) -> Floats:
        answers = np.empty((len(features), self._labels))
        for start in range(0, len(features), self._at_once):
            x = features[start : start + self._at_once]
            linear = [member.score(x, _NO_USERS) for member in self._linear]
            answers[start : start + len(x)] = self._run(x, _NO_LESSONS, _NO_LESSONS, _NO_LESSONS, linear)
        return answers

    @property
    def _at_once(self) -> int:
        return min(_OPINIONS_AT_ONCE // self._labels + 1, 1024)

    def _run(
        self,
        x: Standardised,
        targets: Floats,
        weights: Floats,
        novelty: Floats,
        linear: list[Floats],
        raw_targets: Floats = _NO_LESSONS,
    ) -> Floats:
        """Answers every sample, and learns from as many as there are `targets`."""
        opinions = np.zeros((len(self._seats), len(x), self._labels))
        first, grouped = len(linear), novelty > 0
        for seat, answers in enumerate(linear):
            opinions[seat] = answers
        rows, keeping = self._slots.place(x, self._window.seen, len(targets))
        # A grouped lesson reaches the network only when it is rehearsed, among others.
        self._network.run(rows, targets, weights * ~grouped, opinions[first])
        self._forest.vote(rows, opinions[first + 1])
        neighbours, places = self._window.run(rows, keeping, targets, weights, grouped)
        self._polls.run(neighbours, targets, opinions[first + 2 :])
        answers = self._stack.run(opinions, neighbours, targets, weights, grouped)
        if not self._targets:
            return answers
        self._targets.keep(raw_targets, places, self._window.kept)
        return self._targets.undo(answers)

    def _review(self) -> None:
        window, seen, kept = self._window, self._window.seen, self._window.kept
        lessons, novelty = self._news.tolist()
        # A field that has stayed away may belong to an earlier group.
        needed = np.asarray(window.values[: window.width, : kept if novelty else 0].any(axis=1))
        change, factor, shift = self._slots.review(seen, window.capacity, needed), 1.0, 0.0
        if self._targets:
            targets, factor, shift = self._targets.review()
            window.lessons[TARGET, :kept] = targets
            self._polls.replace_last(targets[window.latest])
        window.restate(change)
        self._forest.restate(change.factors, change.shifts, (factor, shift))
        if len(change.freed):
            self._network.restart(change.freed)

        interval, trees = _schedule(kept)
        steps = _REHEARSALS * interval
        if novelty >= _MUCH_NEW * _MILLION:
            trees = max(trees, -(-self.settings.trees // 4))
        elif novelty:
            steps += int(lessons)
        self._forest.regrow(window, self._slots.in_use(), self._labels, trees)
        window.weigh(_relevance(self._forest.importance))
        # Multiples of the golden ratio spread evenly over the window, and jump about in it.
        turns = (_REHEARSALS * seen + np.arange(steps)) * _GOLDEN % 1
        self._network.rehearse(window, (turns * kept).astype(np.int64))
        if self._targets and novelty:
            self._audit((turns[:_AUDITED] * kept).astype(np.int64))
        self._due, self._news[:] = seen + interval, 0

    def _audit(self, places: Integers) -> None:
        """Grouped lessons cannot say how far to trust the network, so some kept ones do, by least squares."""
        window, by_network = self._window, np.empty((len(places), 1))
        rows = window.values[: window.width, places].T.astype(np.float64, order="C")
        self._network.run(rows, _NO_LESSONS, _NO_LESSONS, by_network)
        neighbours, votes = window.neighbours_of(rows), np.zeros((3, len(places), 1))
        # The nearest of all is the lesson itself.
        neighbours[:, 0, WEIGHT] = 0
        self._polls.run(neighbours, _NO_LESSONS, votes)
        by_neighbours = votes[0, :, 0]
        lead = by_network[:, 0] - by_neighbours
        self._stack.audit(float(lead @ (window.lessons[TARGET, places] - by_neighbours)), float(lead @ lead))

    def explain(self, features: Standardised, user: int, label: int, names: Names) -> Reasons:
        return explain_by_omission(features, lambda x: float(self.score(x, _NO_USERS)[0, label]), names)

    def inspect(self, names: Names) -> tuple[str, Any]:
        members = dict(zip((seat.name for seat in self._seats), self._stack.says().tolist(), strict=True))
        columns = self._slots.own_columns()
        importance = self._forest.importance[: len(columns)] * (columns >= 0)
        # A value that few lessons had is split on for those lessons' sake, which says nothing of others.
        shares = importance / max(importance.sum(), 1e-300) * (self._slots.uses() >= _TELLING_USES)
        telling = [[names.column(int(columns[slot])), float(shares[slot])] for slot in largest(shares)]
        lines = [f"It keeps {self._window.kept:,} lessons. The weight of each member:"]
        lines += [f"  {weight:6.2f}  {name}" for name, weight in members.items()]
        lines += ["The share of each column in what the trees found:"] * bool(telling)
        lines += [f"  {share:6.1%}  {name}" for name, share in telling]
        return "\n".join(lines), {"kept": self._window.kept, "members": members, "columns": telling}

    def state(self) -> State:
        if not self._labels:
            return {}
        parts = {
            "slots": self._slots,
            "targets": self._targets,
            "window": self._window,
            "network": self._network,
            "forest": self._forest,
            "polls": self._polls,
        }
        return {
            **{name: part.state() for name, part in parts.items() if part},
            **{f"linear_{seat}": member.state() for seat, member in enumerate(self._linear)},
            "stack": self._stack.state(),
            "due": self._due,
            "news": self._news,
        }

    def restore(self, state: State, labels: int) -> None:
        self._labels = labels
        if not labels:
            return
        for seat, member in enumerate(self._linear):
            member.width = self.width
            member.restore(state.get(f"linear_{seat}", {}), labels)
        self._slots.restore(state.get("slots"), self.width)
        self._window.restore(state.get("window"), self._slots.width, labels)
        if self._targets:
            self._targets.restore(state.get("targets"), self._window.kept)
        self._network.restore(state.get("network"), self._window.width, labels)
        self._forest.restore(state.get("forest"), self._window, labels)
        self._polls.restore(state.get("polls"), labels)
        self._stack.restore(state.get("stack"), labels)
        if type(due := state.get("due")) is not int or due <= self._window.seen:
            raise BadState("the next review must lie ahead")
        self._due = due
        self._news = read_array(state, "news", (2,), low=0, high=_MILLION)

    @classmethod
    def upgrade_state(cls, version: int, state: State) -> State:
        """Version 1 weighed its members by how well they followed the order, so the stack starts over."""
        return {**state, "stack": None, "news": np.zeros(2)} if state and version == 1 else state

    @classmethod
    def upgrade_settings(cls, version: int, settings: dict[str, Any]) -> dict[str, Any]:
        """Earlier versions did not temper, and their models keep their answers."""
        return {**settings, "temper": False}

    def memory(self, labels: int, features: Any = None) -> int:
        width = self.width if features is None else features.width
        kept = min(self._window.seen + (0 if features is None else len(features)), self._window.capacity)
        return (
            sum([member.memory(labels, features) for member in self._linear])
            + self._slots.memory(width)
            + (self._targets.memory(kept) if self._targets else 0)
            + self._window.memory(width, labels, kept)
            + self._network.memory(width, labels)
            + self._forest.memory(kept, self._window.capacity)
            + self._polls.memory(labels)
            + self._stack.memory(labels)
            + self._news.nbytes
        )


def _linear_members(context: Context) -> list[Learner]:
    if context.task == "regress":
        return [WidrowHoff(WidrowHoff.Settings(rate=rate), context) for rate in (0.1, 0.5)]
    steady, brisk = (Logistic(Logistic.Settings(rate=rate), context) for rate in (0.07, 0.4))
    return [steady, brisk, PassiveAggressive(PassiveAggressive.Settings(c=1.0), context)]


def _samples(x: Standardised, chosen: Integers) -> Standardised:
    lengths = np.diff(x.offsets)[chosen]
    offsets = np.concatenate([[0], lengths.cumsum()])
    entries = np.arange(offsets[-1]) + (x.offsets[chosen] - offsets[:-1]).repeat(lengths)
    return replace(x.only(entries), offsets=offsets)


def _schedule(kept: int) -> tuple[int, int]:
    """The lessons until the next review, and the trees to regrow in this one.

    A tree costs time in step with the kept lessons, so reviews come further apart as the window fills. Small
    trees cost less than the review around them, and are regrown several at a time.
    """
    return max(kept // 8, min(kept // 4, 96), 1), 4 if kept < 256 else 2 if kept < 1024 else 1


def _relevance(importance: Floats) -> Floats:
    """1 for a slot that matters as much as those that do most of the work."""
    typical = (importance**2).sum() / (importance.sum() + 1e-9)
    relevance: Floats = np.sqrt((importance + 1e-4) / (typical + 1e-4))
    return relevance
