"""The members that only count votes: a sample's neighbours, and the order of the latest labels."""

from typing import Any

import numpy as np

from onlearn.sdk import Floats, State, Table, kernel, read_array
from onlearn_plugins.auto.window import DISTANCE, NEAREST, TARGET, WEIGHT

# How many of the labels that came after it each label remembers.
_FOLLOWERS = 16
# Added to distances, so that an exact match leaves the next nearest a say.
_BLUR = 0.3
# Each neighbour counts a little less than the one before. So of two lessons on one sample the later wins,
# as a correction should.
_DECLINE = 0.95


@kernel
def _poll(
    last: Floats, followers: Floats, neighbours: Floats, targets: Floats, classifies: bool, votes: Floats
) -> None:
    """Fills three planes: the votes of the neighbours, of the recent ones, and of what tends to come next.

    `followers` has a row per label, newest first, of labels plus one.
    In regression, the last value is what comes next.
    """
    labels = votes.shape[2]
    for sample in range(len(neighbours)):
        for plane, first, stop in ((0, 0, NEAREST), (1, NEAREST, neighbours.shape[1])):
            total, standing = 1e-300, 1.0
            for rank in range(first, stop):
                nearness = (1 / (neighbours[sample, rank, DISTANCE] + _BLUR)) ** 2
                vote = neighbours[sample, rank, WEIGHT] * standing * (nearness**4 if classifies else nearness)
                target = neighbours[sample, rank, TARGET]
                votes[plane, sample, int(target) if classifies else 0] += (
                    vote if classifies else vote * target
                )
                total, standing = total + vote, standing * _DECLINE
            for label in range(labels):
                votes[plane, sample, label] /= total

        if classifies:
            row = int(last[0])
            # A place that is still empty supposes that the label comes again.
            for at in range(_FOLLOWERS):
                label = int(followers[row, at]) - 1
                votes[2, sample, label if label >= 0 else row] += 1 / (_FOLLOWERS + 1)
            for label in range(labels):
                votes[2, sample, label] += 1 / (_FOLLOWERS + 1) / labels
            if sample < len(targets):
                for at in range(_FOLLOWERS - 1, 0, -1):
                    followers[row, at] = followers[row, at - 1]
                followers[row, 0] = targets[sample] + 1
        else:
            votes[2, sample, 0] = last[0]
        if sample < len(targets):
            last[0] = targets[sample]


class Polls:
    def __init__(self, classifies: bool) -> None:
        self._classifies = classifies
        self._last, self._followers = np.zeros(1), Table()

    def grow(self, labels: int) -> None:
        self._followers.grow_to(labels, _FOLLOWERS)

    def run(self, neighbours: Floats, targets: Floats, votes: Floats) -> None:
        _poll(self._last, self._followers.array, neighbours, targets, self._classifies, votes)

    def replace_last(self, target: float) -> None:
        self._last[0] = target

    def state(self) -> State:
        return {"last": self._last, "followers": self._followers.state()}

    def restore(self, state: Any, labels: int) -> None:
        low, high = (0, labels - 1) if self._classifies else (None, None)
        self._last = read_array(state, "last", (1,), low=low, high=high)
        read_array(state, "followers", (labels, _FOLLOWERS), low=0, high=labels)
        self._followers.restore(state, "followers", labels, _FOLLOWERS)

    def memory(self, labels: int) -> int:
        return self._last.nbytes + Table.memory(labels, _FOLLOWERS)
