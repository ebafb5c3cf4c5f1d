"""Clusters a window of recent samples afresh at fixed counts, and hands the old numbers on."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    BadState,
    Chunk,
    Context,
    Features,
    Floats,
    Integers,
    Kept,
    Names,
    NearestPoints,
    Points,
    Space,
    State,
    closeness,
    neighbour_graph,
    read_array,
)
from onlearn_plugins.unsupervised.grouping import louvain, without_false_borders
from onlearn_plugins.unsupervised.windowed import WindowLearner

_NEIGHBOURS, _VOTERS, _SHOWN, _AT_ONCE = 10, 5, 5, 1024
# As many as `name_cluster` teaches, so that a person can see them all first.
_TYPICAL = 10


class _Fitted(NamedTuple):
    space: Space
    points: Points
    nearest: NearestPoints

    @classmethod
    def of(cls, samples: Kept, kind: type[Features]) -> Self:
        points = (space := Space(samples, kind)).points(samples)
        return cls(space, points, NearestPoints(points))


def _groups(points: Points) -> Integers:
    # Copies count once, or they would have no links but to each other.
    probe = points @ np.random.default_rng(0).normal(size=points.shape[1])
    _, firsts, copies = np.unique(probe.round(9), return_index=True, return_inverse=True)
    groups, distinct = np.arange(len(firsts)), points[firsts]
    # A few samples that keep coming are a cluster each.
    if len(firsts) > min(2 * _NEIGHBOURS, len(copies) // 4):
        graph = neighbour_graph(distinct, NearestPoints(distinct), min(_NEIGHBOURS, len(firsts) // 3 + 1))
        groups = without_false_borders(distinct, graph, louvain(graph))
    return groups[copies]


class Communities(WindowLearner):
    """Finds groups, and how many there are: the default for the task `cluster`.

    It links each of the last `capacity` samples to its nearest ones, finds the communities of that graph, and
    joins those between which the samples do not thin out. A new sample gets the cluster of its neighbours. It
    answers from the 33rd sample on, and clusters afresh whenever the new samples number half of those that it
    last clustered, or at `fit`.

    Clusters are numbered. When they are made afresh, each keeps the number that most of its members had, and
    a new one gets a number that was never used. `inspect` lists the clusters with their typical members. See
    [the guide](../unlabelled.md#clusters).
    """

    name = "communities"
    abilities = frozenset({"observe", "cluster", "inspect", "fit"})
    GROWTH = 0.5

    class Settings(sdk.Settings, frozen=True):
        capacity: Annotated[
            int, Meta(ge=256, le=32_768, description="The recent samples that are clustered.")
        ] = 4096

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        # Of each sample on the shelf, and of each settled one.
        self._seqs, self._clusters = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._next_number = 0
        self._fitted: _Fitted | None = None

    def learn(self, chunk: Chunk) -> Floats:
        return self.observe(chunk)

    def observe(self, chunk: Chunk) -> Floats:
        answers = np.zeros((len(chunk), 1))
        for run, kept in self.shelve(chunk.features):
            answers[run, 0] = self._vote(kept)
            seqs = np.zeros(len(kept), np.int64) if chunk.seqs is None else chunk.seqs[run]
            self._seqs = np.append(self._seqs, seqs)
        return answers

    def score(self, features: Any, users: Integers) -> Floats:
        runs = (features[at : at + _AT_ONCE] for at in range(0, len(features), _AT_ONCE))
        return np.concatenate([self._vote(Kept.of(run)) for run in runs])[:, None].astype(np.float64)

    def _vote(self, kept: Kept) -> Integers:
        if self._fitted is None:
            return np.full(len(kept), -1)
        space, _, nearest = self._fitted
        places, distances = nearest.find(space.points(kept), _VOTERS)
        voters = self._clusters[places]
        votes = ((voters[:, :, None] == voters[:, None]) * closeness(distances)[:, None]).sum(axis=2)
        winners: Integers = voters[np.arange(len(kept)), votes.argmax(axis=1)]
        return winners

    def fit(self) -> None:
        if self.shelf.fresh:
            self.review()

    def review(self) -> None:
        """Predictions go on meanwhile, with the clusters as they were."""
        with self.while_reading():
            fitted = _Fitted.of(self.shelf.whole()[-self.room :], self.context.kind)
            groups = _groups(fitted.points)
        before = np.append(self._clusters, np.full(self.shelf.fresh, -1))[-self.room :]
        self.shelf.settle(slice(-self.room, None))
        self._fitted, self._seqs = fitted, self._seqs[-self.room :]
        self._clusters = self._numbered(groups, before)

    def _numbered(self, groups: Integers, before: Integers) -> Integers:
        """A number follows most of its members. Where several meet, the oldest large one wins."""
        claims: dict[int, list[tuple[int, int]]] = {}
        for number in np.unique(before[before >= 0]).tolist():
            overlaps = np.bincount(groups[before == number])
            claims.setdefault(int(overlaps.argmax()), []).append((number, int(overlaps.max())))
        numbers = np.full(groups.max() + 1, -1)
        for group, own in claims.items():
            largest = max(overlap for _, overlap in own)
            numbers[group] = min(number for number, overlap in own if 4 * overlap >= largest)
        for group in np.argsort(-np.bincount(groups), kind="stable").tolist():
            if numbers[group] < 0:
                numbers[group], self._next_number = self._next_number, self._next_number + 1
        return numbers[groups]

    def members(self, cluster: int) -> list[int]:
        """Those nearest to its centre come first, and the copies of any last."""
        places = np.flatnonzero(self._clusters == cluster)[::-1]
        if self._fitted is None or not len(places):
            return []
        points = self._fitted.points[places]
        centre = points.mean(axis=0)
        squares = (points * points).sum(axis=1)
        distances = np.where(squares > 0, squares, np.median(squares)) - 2 * (points @ centre)
        order = distances.argsort(kind="stable")
        is_copy = np.append(False, np.diff(distances[order]) == 0)
        seqs: list[int] = self._seqs[places[order[is_copy.argsort(kind="stable")]]].tolist()
        return seqs

    def inspect(self, names: Names) -> tuple[str, Any]:
        numbers, sizes = np.unique(self._clusters, return_counts=True)
        clusters, lines = [], [f"The clusters of the last {len(self._clusters):,} samples that were fitted:"]
        for at in np.argsort(-sizes, kind="stable").tolist():
            number, size = int(numbers[at]), int(sizes[at])
            typical = list(map(names.example, self.members(number)[:_TYPICAL]))
            share = size / len(self._clusters)
            clusters.append({"cluster": number, "size": size, "share": share, "typical": typical})
            lines.append(f"cluster {number}: {size:,} samples ({share:.0%})")
            lines += [f"  {_brief(each)}" for each in typical[:_SHOWN]]
        if self.shelf.fresh:
            lines.append(f"{self.shelf.fresh:,} more have come since; `fit` clusters them too.")
        return "\n".join(lines), {"clusters": clusters, "unfitted": self.shelf.fresh}

    def state(self) -> State:
        arrays = {"seqs": self._seqs, "clusters": self._clusters}
        return {"shelf": self.shelf.state(), **arrays, "next_number": self._next_number}

    def restore(self, state: State, labels: int) -> None:
        super().restore(state, labels)
        if type(number := state.get("next_number")) is not int or not 0 <= number < 2**50:
            raise BadState("next_number must be a count")
        self._next_number, settled = number, len(self.shelf.settled)
        self._seqs = read_array(state, "seqs", (len(self.shelf),), np.int64, low=0)
        self._clusters = read_array(state, "clusters", (settled,), np.int64, low=0, high=number - 1)
        if settled:
            self._fitted = _Fitted.of(self.shelf.settled, self.context.kind)


def _brief(example: dict[str, Any]) -> str:
    x = example.get("x", f"seq {example['seq']}")
    # As `repr` has it, so that no sample can send a terminal its control characters.
    return repr(x["text"] if isinstance(x, dict) and "meaning" in x and "text" in x else x)[:100]
