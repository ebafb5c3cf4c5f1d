"""Extremely randomised trees (after Geurts, Ernst and Wehenkel, 2006), regrown in turn from the window.

To try a split, it draws two lessons whose targets differ, a slot in which they differ, and a threshold
between their values. So no try is wasted on a constant column, and no outlier draws thresholds its way.
A leaf holds its two commonest labels, so a tree's size does not depend on how many there are.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import BadState, Floats, Integers, State, kernel, read_array
from onlearn_plugins.auto.slots import LARGEST, MAX_SLOTS
from onlearn_plugins.auto.window import TARGET, WEIGHT, Singles, Window, enlarged, room_for

Links = NDArray[np.uint32]
Dice = NDArray[np.uint64]

# A branch links to its first child, which the second follows, and to a slot. Its number is the threshold.
# A leaf has no child, but two labels. Its number is the first one's share, or in regression the mean.
_CHILD, _SLOT, _FIRST, _SECOND = 0, 1, 1, 2
_BYTES_PER_NODE = 16
# A split is judged on at most this many of a node's lessons.
_JUDGED = 64
# Smaller nodes are mostly split by chance, which says nothing of a slot's importance.
_TELLING = 16
_LEAF, _MOST_TRIES = 4, 8
# Each new scale rounds the kept values, so equal ones come to differ by their age. A split on that would
# separate sorted lessons perfectly.
_ROUNDING = 3e-5


@kernel
def _draw(dice: Dice, sides: int) -> int:
    dice[0] = dice[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(dice[0] >> np.uint64(33))) * sides >> 31


class _Rule(NamedTuple):
    lots: Integers
    tries: int
    dice: Dice


@kernel
def _grow(
    values: Singles,
    lessons: Singles,
    kept: int,
    labels: int,
    rule: _Rule,
    links: Links,
    numbers: Singles,
    gains: Floats,
) -> None:
    """By Gini's impurity, or by the variance if `labels` is 0. Slots are drawn from `lots`."""
    lots, tries, dice = rule
    order, spill = np.zeros(kept, np.uint32), np.empty(kept, np.uint32)
    for at in range(kept):
        other = _draw(dice, at + 1)
        order[at] = order[other]
        order[other] = at
    # Either impurity falls by Σ left²/|left| + Σ right²/|right| − Σ whole²/|whole|, over these bins.
    whole, part = np.zeros(labels + 1), np.zeros(labels + 1)
    places, bins = np.empty(_JUDGED, np.uint32), np.empty(_JUDGED, np.uint32)
    targets, weights, amounts = np.empty(_JUDGED), np.empty(_JUDGED), np.empty(_JUDGED)
    lows, highs = np.zeros(len(links), np.int64), np.empty(len(links), np.int64)
    highs[0], nodes = kept, 1
    # Level by level, so that a tree which runs out of nodes is cut evenly.
    for node in range(len(links)):
        if node == nodes:
            break
        low, high = lows[node], highs[node]
        odd, judged = low + 1, min(high - low, _JUDGED)
        while odd < high and lessons[TARGET, order[odd]] == lessons[TARGET, order[low]]:
            odd += 1
        if low + judged <= odd < high:
            order[odd], order[low + 1] = order[low + 1], order[odd]
        total = squares = 0.0
        for at in range(judged):
            places[at] = order[low + at]
            targets[at], weights[at] = lessons[TARGET, places[at]], lessons[WEIGHT, places[at]]
            bins[at] = int(targets[at]) if labels else 0
            amounts[at] = weights[at] if labels else weights[at] * targets[at]
            squares += amounts[at] * (2 * whole[bins[at]] + amounts[at])
            whole[bins[at]] += amounts[at]
            total += weights[at]
        first = second = bins[0]
        for at in range(judged):
            if whole[bins[at]] > whole[first]:
                first, second = bins[at], first
            elif bins[at] != first and (second == first or whole[bins[at]] > whole[second]):
                second = bins[at]
        links[node, _FIRST], links[node, _SECOND] = first, second
        numbers[node] = whole[first] / (whole[first] + whole[second] if labels else total)
        crowded = labels > 0 and whole[first] + whole[second] < 0.999 * total
        splits = odd < high and (high - low > _LEAF or crowded) and nodes + 2 <= len(links) and len(lots) > 0

        best, best_slot, best_threshold = -1.0, -1, np.float32(0)
        for _ in range(tries if splits else 0):
            one, other = _draw(dice, judged), _draw(dice, judged)
            while targets[other] == targets[one]:
                other = other + 1 if other + 1 < judged else 0
            slot, ours, theirs = 0, np.float32(0), np.float32(0)
            for _ in range(_JUDGED):
                slot = lots[_draw(dice, len(lots))]
                ours, theirs = values[slot, places[one]], values[slot, places[other]]
                if abs(ours - theirs) > _ROUNDING * (1 + abs(ours)):
                    break
                theirs = ours
            threshold = np.float32(ours + (theirs - ours) * (_draw(dice, 1024) + 0.5) / 1024)
            left = right = left_squares = shared = 0.0
            for at in range(judged if ours != theirs else 0):
                goes_left = 1.0 * (values[slot, places[at]] <= threshold)
                amount = goes_left * amounts[at]
                left, right = left + goes_left * weights[at], right + (1 - goes_left) * weights[at]
                left_squares += amount * (2 * part[bins[at]] + amount)
                shared += amount * whole[bins[at]]
                part[bins[at]] += amount
            for at in range(judged):
                part[bins[at]] = 0
            if left > 0 and right > 0:
                gain = left_squares / left + (squares - 2 * shared + left_squares) / right - squares / total
                if gain > best:
                    best, best_slot, best_threshold = gain, slot, threshold
        for at in range(judged):
            whole[bins[at]] = 0
        if best_slot < 0:
            continue

        # Both sides stay in their random order, so that their first lessons are a fair sample.
        cut, spilled = low, 0
        for at in range(low, high):
            place = order[np.uint64(at)]
            order[np.uint64(cut)] = spill[np.uint64(spilled)] = place
            stays = values[best_slot, place] <= best_threshold
            cut, spilled = cut + stays, spilled + 1 - stays
        for at in range(spilled):
            order[np.uint64(cut + at)] = spill[at]
        if high - low >= _TELLING:
            # The best of a few tries gains about this much from chance alone.
            chance = 2 * (1 - squares / total**2) if labels else 0.0
            gains[best_slot] += max(best * judged / total - chance, 0.0) * (high - low) / judged
        links[node, _CHILD], links[node, _SLOT], numbers[node] = nodes, best_slot, best_threshold
        lows[nodes], highs[nodes], lows[nodes + 1], highs[nodes + 1] = low, cut, cut, high
        nodes += 2


@kernel
def _vote(links: Links, numbers: Singles, trees: int, rows: Floats, classifies: bool, votes: Floats) -> None:
    # All the samples go down a tree a level at a time, which leaves the processor no branch to guess.
    nodes, moving = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint32)
    for tree in range(trees):
        for sample in range(len(rows)):
            nodes[sample], moving[sample] = 0, sample
        count = len(rows) if links[tree, 0, _CHILD] else 0
        while count:
            still = 0
            for at in range(count):
                sample = moving[at]
                node = nodes[sample]
                above = np.float32(rows[sample, links[tree, node, _SLOT]]) > numbers[tree, node]
                nodes[sample] = links[tree, node, _CHILD] + above
                moving[np.uint64(still)] = sample
                still += links[tree, nodes[sample], _CHILD] > 0
            count = still
        for sample in range(len(rows)):
            leaf = nodes[sample]
            votes[sample, links[tree, leaf, _FIRST]] += numbers[tree, leaf] / trees
            if classifies:
                votes[sample, links[tree, leaf, _SECOND]] += (1 - numbers[tree, leaf]) / trees


@kernel
def _restate(links: Links, numbers: Singles, factors: Floats, shifts: Floats, leaves: Floats) -> None:
    """Moves the thresholds to a new scale, and the leaves' numbers by the factor and shift in `leaves`."""
    for tree in range(len(links)):
        node, nodes = 0, 1
        while node < min(nodes, links.shape[1]):
            factor, shift = leaves[0], leaves[1]
            if links[tree, node, _CHILD]:
                factor, shift = factors[links[tree, node, _SLOT]], shifts[links[tree, node, _SLOT]]
                nodes += 2
            numbers[tree, node] = min(max(numbers[tree, node] * factor + shift, -LARGEST), LARGEST)
            node += 1


def _nodes(kept: int, capacity: int) -> int:
    return min(2 * kept, capacity)


class Forest:
    def __init__(self, trees: int, classifies: bool, seed: int) -> None:
        self._trees, self._classifies = trees, classifies
        self._links: Links = np.zeros((trees, 0, 3), np.uint32)
        self._numbers: Singles = np.zeros((trees, 0), np.float32)
        self._dice = np.array([seed], np.uint64)
        # How many trees have been grown, and the most nodes that one of them could have.
        self._counts = np.zeros(2, np.int64)
        # Each slot's share in what the latest trees' splits gained.
        self.importance = np.zeros(MAX_SLOTS)

    def regrow(self, window: Window, live: Integers, labels: int, trees: int) -> None:
        nodes = self._counts[1] = _nodes(window.kept, window.capacity)
        if nodes > self._numbers.shape[1]:
            shape = self._trees, room_for(nodes)
            self._links, self._numbers = enlarged(self._links, *shape, 3), enlarged(self._numbers, *shape)
        # Half of the lots go to all slots alike, and half to those that have mattered.
        lots = live.repeat((1 + self.importance[live] * len(live) + 0.5).astype(np.int64))
        rule = _Rule(lots, min(2 + math.isqrt(len(live)), _MOST_TRIES), self._dice)
        source = window.values, window.lessons, window.kept, labels * self._classifies
        gains = np.zeros(MAX_SLOTS)
        for _ in range(trees):
            tree = self._counts[0] % self._trees
            self._links[tree] = self._numbers[tree] = 0
            _grow(*source, rule, self._links[tree, :nodes], self._numbers[tree, :nodes], gains)
            self._counts[0] += 1
        self.importance += (gains / (gains.sum() + 1e-9) - self.importance) / 16

    def restate(self, factors: Floats, shifts: Floats, leaves: tuple[float, float]) -> None:
        _restate(self._links, self._numbers, factors, shifts, np.array(leaves))

    def vote(self, rows: Floats, votes: Floats) -> None:
        _vote(
            self._links, self._numbers, min(int(self._counts[0]), self._trees), rows, self._classifies, votes
        )

    def state(self) -> State:
        return {
            "links": self._links[:, : self._counts[1]].copy(),
            "numbers": self._numbers[:, : self._counts[1]].copy(),
            "dice": self._dice,
            "counts": self._counts,
            "importance": self.importance,
        }

    def restore(self, state: Any, window: Window, labels: int) -> None:
        self._dice = read_array(state, "dice", (1,), np.uint64)
        self._counts = read_array(state, "counts", (2,), np.int64, low=0, high=1 << 53)
        grown, nodes = self._counts.tolist()
        if nodes > _nodes(window.kept, window.capacity) or (grown and not nodes):
            raise BadState("the trees have too many nodes, or none")
        self._links = read_array(state, "links", (self._trees, nodes, 3), np.uint32)
        self._numbers = read_array(state, "numbers", (self._trees, nodes), np.float32)
        children, slots, seconds = np.moveaxis(self._links.astype(np.int64), 2, 0)
        # Children come after their parent, so no path can loop.
        branches = (np.arange(nodes) < children) & (children + 1 < nodes) & (slots < window.width)
        leaves = (slots < labels) & (seconds < labels)
        if self._classifies:
            leaves &= (self._numbers >= 0) & (self._numbers <= 1)
        if not np.where(children > 0, branches, leaves).all():
            raise BadState("a tree has a link that leads nowhere")
        self.importance = read_array(state, "importance", (MAX_SLOTS,), low=0, high=1)

    def memory(self, kept: int, capacity: int) -> int:
        return self._trees * room_for(_nodes(kept, capacity)) * _BYTES_PER_NODE + self.importance.nbytes + 24
