"""Notices when a stream of hits and misses starts to miss more, and where that began.

Each of a few CUSUM tests (Page, 1954) adds up the log-likelihood ratio of "the odds of a miss have been
multiplied" against the usual rate, and starts over whenever the sum falls to zero. The sums for worse
odds raise the alarm. Those for better odds only renew the usual rate, so that a model's early mistakes
do not excuse later ones.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from onlearn.engine.saved import require, saved_array
from onlearn.sdk import Floats, Integers, kernel

_ODDS = np.array([2.0, 4.0, 16.0, 128.0, 0.4])
_LOG_ODDS = np.log(_ODDS)
_WORSE = 4
# On a steady stream, one test passes its threshold less than once in e^threshold samples.
_THRESHOLD, _BETTER_THRESHOLD = 17.0, 9.0
# A quick learner adapts to swapped labels within a few mistakes. So the last test for worse odds has a lower
# threshold while mistakes are rare. Where they are common, they come in runs by themselves.
_BURST_THRESHOLD, _RARE = 15.0, 0.1
# The usual rate needs this many samples, remembers about that many, and is taken anew at that interval.
_WARM_UP, _MEMORY, _REFRESH = 48, 5000.0, 16

# Row 0 of the state is the usual rate; each other row is a test.
_SEEN, _RATE, _TICK = range(3)
_SUM, _COST, _NEXT_COST, _START, _SAMPLES, _MISSES, _RATE_BEFORE = range(7)


class Drift(NamedTuple):
    # The last position before the change, and the rate of misses before and since.
    start: int
    before: float
    after: float


@kernel
def _watch(state: Floats, misses: Floats, positions: Integers, found: Floats) -> bool:
    usual, alarmed = state[0], False
    for sample in range(len(misses)):
        miss = misses[sample]
        if miss != miss:
            continue
        if usual[_SEEN] >= _WARM_UP:
            if usual[_TICK] == 0:
                # Two standard errors towards the alternative, since the usual rate is only an estimate.
                rate = (usual[_RATE] * usual[_SEEN] + 2) / (usual[_SEEN] + 4)
                doubt = 2 * math.sqrt(rate * (1 - rate) / usual[_SEEN])
                for number in range(len(_ODDS)):
                    bound = min(max(rate + (doubt if number < _WORSE else -doubt), 0.0), 1.0)
                    state[1 + number, _NEXT_COST] = math.log1p(bound * (_ODDS[number] - 1))
            usual[_TICK] = (usual[_TICK] + 1) % _REFRESH
            passed = -1
            for number in range(len(_ODDS)):
                test = state[1 + number]
                if test[_SUM] == 0:
                    test[_COST], test[_START] = test[_NEXT_COST], positions[sample] - 1
                    test[_SAMPLES], test[_MISSES], test[_RATE_BEFORE] = 0, 0, usual[_RATE]
                test[_SUM] = max(test[_SUM] + miss * _LOG_ODDS[number] - test[_COST], 0.0)
                test[_SAMPLES] += 1
                test[_MISSES] += miss
                threshold = _THRESHOLD if number < _WORSE else _BETTER_THRESHOLD
                if number == _WORSE - 1 and test[_RATE_BEFORE] < _RARE:
                    threshold = _BURST_THRESHOLD
                if test[_SUM] > threshold:
                    passed = number
            if passed >= 0:
                test = state[1 + passed]
                rate, seen = test[_MISSES] / max(test[_SAMPLES], 1.0), test[_SAMPLES]
                if passed < _WORSE:
                    if not alarmed:
                        found[0], found[1], found[2] = test[_START], test[_RATE_BEFORE], rate
                    alarmed = True
                else:
                    # The run that passed was picked for being lucky, so it counts for less than its length.
                    seen /= 4
                state[:] = 0
                usual[_SEEN], usual[_RATE] = min(seen, _MEMORY), rate
                continue
        usual[_SEEN] = min(usual[_SEEN] + 1, _MEMORY)
        usual[_RATE] += (miss - usual[_RATE]) / usual[_SEEN]
    return alarmed


class Detector:
    __slots__ = ("_found", "state")

    def __init__(self) -> None:
        self.state = np.zeros((1 + len(_ODDS), 7))
        self._found = np.zeros(3)

    def watch(self, misses: Floats, positions: Integers) -> Drift | None:
        """`misses` are 1, 0, or NaN to pass one over. Gives the first drift among them."""
        if not _watch(self.state, misses, positions, self._found):
            return None
        start, before, after = self._found.tolist()
        return Drift(int(start), before, after)

    def restore(self, state: Any, name: str) -> None:
        self.state = saved_array(state, name, np.float64, *self.state.shape)
        require((np.abs(self.state) < 2**53).all() and (self.state[0] >= 0).all(), name)
