"""Notices when a stream of hits and misses starts to miss more, and where that began.

Each of a few CUSUM tests (Page, 1954) adds up the log-likelihood ratio of "the odds of a miss have been
multiplied" against the usual rate, and starts over whenever the sum falls to zero. The sums for worse
odds raise the alarm. Those for better odds only renew the usual rate, so that a model's early mistakes
do not excuse later ones.

A lesson is held to its own label's rate where that is higher, or still in doubt. So neither a run of a hard
label nor the first lessons of a new one are drift. A label's rate starts over when it loses to a newer label.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from onlearn.engine.model.saved import require, saved_array
from onlearn.sdk import Floats, Integers, State, kernel

_ODDS = np.array([2.0, 4.0, 16.0, 128.0, 0.4])
_LOG_ODDS = np.log(_ODDS)
_WORSE = 4
# On a steady stream, one test passes its threshold less than once in e^threshold samples.
_THRESHOLD, _BETTER_THRESHOLD = 17.0, 9.0
# A quick learner adapts to swapped labels within a few mistakes, so the last test for worse odds has a lower
# threshold. Where mistakes are not rare, each unsettles the learner and they come in runs by themselves.
_BURST_THRESHOLD, _UNSETTLED_THRESHOLD, _RARE = 15.0, 24.0, 0.1
# The usual rate needs this many samples, remembers about that many, and is taken anew at that interval.
_WARM_UP, _MEMORY, _REFRESH = 48, 5000.0, 16
# With so many lessons, a label's rate is about as sure as the usual one.
_SETTLED = _MEMORY / 4
# A label is newer than another's rate if it missed this share of the time for which that was measured.
_LATE = 0.05
# Within a long run of a label that may be hard, mistakes hang together, so each tells only this much.
_LONG_RUN, _WEIGHT_IN_RUN = 8, 0.4
# The samples that passed a test were picked for their misses, so their rate is put so many deviations low.
_CAUTION = 2.5

# Row 0 of the state has the usual rate, the samples of all time and the latest run. The others are tests.
_SEEN, _RATE, _TICK, _CLOCK, _LAST_LABEL, _RUN = range(6)
_SUM, _COST, _NEXT_COST, _START, _SAMPLES, _MISSES, _RATE_BEFORE = range(7)
# A label has a rate like the usual one, the times at which it came and at which that began, and its costs.
_BORN, _SINCE, _COSTS = range(3, 6)
_OF_LABEL = _COSTS + _WORSE
_NO_LABELS = np.zeros(0)
# In place of a miss: the lesson only shows that its label has come.
TOO_EARLY = -1.0


class Drift(NamedTuple):
    # The last position before the change, the rate of misses before, and a lower bound on it since.
    start: int
    before: float
    after: float


@kernel
def _cost(rate: Floats, odds: float, errors: float) -> float:
    """So many standard errors towards the alternative, since a rate is only an estimate."""
    middle = (rate[_RATE] * rate[_SEEN] + 2) / (rate[_SEEN] + 4)
    doubt = errors * math.sqrt(middle * (1 - middle) / max(rate[_SEEN], 1.0))
    return math.log1p(min(max(middle + (doubt if odds > 1 else -doubt), 0.0), 1.0) * (odds - 1))


@kernel
def _follow(rate: Floats, miss: float) -> None:
    rate[_SEEN] = min(rate[_SEEN] + 1, _MEMORY)
    rate[_RATE] += (miss - rate[_RATE]) / rate[_SEEN]


@kernel
def _watch(
    state: Floats,
    labels: Floats,
    misses: Floats,
    positions: Integers,
    targets: Floats,
    guesses: Floats,
    weight_in_run: float,
    found: Floats,
) -> bool:
    usual, alarmed = state[0], False
    for sample in range(len(misses)):
        miss = misses[sample]
        if miss != miss:
            continue
        usual[_CLOCK] += 1
        now, own = usual[_CLOCK], labels[int(targets[sample]) if len(targets) else 0]
        if miss == TOO_EARLY:
            own[_BORN] = own[_SINCE] = now
            continue
        is_settled, weight = own[_SEEN] >= _SETTLED, 1.0
        if len(targets):
            usual[_RUN] = usual[_RUN] * (targets[sample] == usual[_LAST_LABEL]) + 1
            usual[_LAST_LABEL] = targets[sample]
            if usual[_RUN] >= _LONG_RUN and (own[_RATE] >= _RARE or not is_settled):
                weight = weight_in_run
            rival = labels[int(guesses[sample]), _BORN] if miss and guesses[sample] >= 0 else 0.0
            if not own[_BORN] or rival - own[_SINCE] > _LATE * (now - own[_SINCE]):
                own[_BORN], own[_SINCE], own[_SEEN] = own[_BORN] or now, now, 0
            # While evidence is coming in, a known rate is not moved by it.
            if own[_SEEN] < _WARM_UP or (own[_TICK] == 0 and state[1, _SUM] < _THRESHOLD / 4):
                for number in range(_WORSE):
                    own[_COSTS + number] = _cost(own, _ODDS[number], 1.0 if is_settled else 2.0)
            own[_TICK] = (own[_TICK] + 1) % _REFRESH
            _follow(own, miss)
        if usual[_SEEN] >= _WARM_UP:
            if usual[_TICK] == 0:
                for number in range(len(_ODDS)):
                    state[1 + number, _NEXT_COST] = _cost(usual, _ODDS[number], 2.0)
            usual[_TICK] = (usual[_TICK] + 1) % _REFRESH

            passed, own_rate = -1, own[_RATE] if is_settled else 0.0
            for number in range(len(_ODDS)):
                test = state[1 + number]
                if test[_SUM] == 0:
                    test[_COST], test[_START] = test[_NEXT_COST], positions[sample] - 1
                    test[_SAMPLES], test[_MISSES], test[_RATE_BEFORE] = 0, 0, usual[_RATE]
                cost = max(test[_COST], own[_COSTS + number]) if number < _WORSE else test[_COST]
                test[_SUM] = max(test[_SUM] + weight * (miss * _LOG_ODDS[number] - cost), 0.0)
                test[_SAMPLES] += 1
                test[_MISSES] += miss
                threshold = _THRESHOLD if number < _WORSE else _BETTER_THRESHOLD
                if number < _WORSE and max(test[_RATE_BEFORE], own_rate) >= _RARE:
                    threshold = _UNSETTLED_THRESHOLD
                elif number == _WORSE - 1:
                    threshold = _BURST_THRESHOLD
                if test[_SUM] > threshold:
                    passed = number
            if passed >= 0:
                test = state[1 + passed]
                rate, seen = test[_MISSES] / max(test[_SAMPLES], 1.0), test[_SAMPLES]
                if passed < _WORSE:
                    if not alarmed:
                        found[0], found[1], found[2], found[3] = test[_START], test[_RATE_BEFORE], rate, seen
                    alarmed = True
                else:
                    # The run that passed was picked for being lucky, so it counts for less than its length.
                    seen /= 4
                state[:] = 0
                usual[_SEEN], usual[_RATE], usual[_CLOCK] = min(seen, _MEMORY), rate, now
                for label in range(len(labels)):
                    labels[label, _SEEN] = min(labels[label, _SEEN], _WARM_UP)
                continue
        _follow(usual, miss)
    return alarmed


class Detector:
    __slots__ = ("_found", "_labels", "_state", "_weight_in_run")

    def __init__(self, sees_every_label: bool = True) -> None:
        self._weight_in_run = _WEIGHT_IN_RUN if sees_every_label else 1.0
        self._state = np.zeros((1 + len(_ODDS), 7))
        self._labels = np.zeros((1, _OF_LABEL))
        self._found = np.zeros(4)

    @property
    def memory(self) -> int:
        return self._state.nbytes + self._labels.nbytes

    def grow(self, labels: int) -> None:
        self._labels = np.pad(self._labels, ((0, max(labels - len(self._labels), 0)), (0, 0)))

    def watch(
        self, misses: Floats, positions: Integers, targets: Floats = _NO_LABELS, guesses: Floats = _NO_LABELS
    ) -> Drift | None:
        """`misses` are 1, 0, `TOO_EARLY`, or NaN to pass one over. Gives the first drift among them."""
        lessons = misses, positions, targets, guesses
        if not _watch(self._state, self._labels, *lessons, self._weight_in_run, self._found):
            return None
        start, before, after, samples = self._found.tolist()
        return Drift(int(start), before, max(_at_least(after, samples), before))

    def state(self) -> State:
        return {"tests": self._state, "labels": self._labels}

    def restore(self, state: Any) -> None:
        self._state = saved_array(state, "tests", np.float64, *self._state.shape)
        self._labels = saved_array(state, "labels", np.float64, *self._labels.shape)
        rates = np.append(self._labels[:, _RATE], self._state[0, _RATE])
        require((np.abs(self._state) < 2**53).all() and (self._state[0] >= 0).all(), "alarms")
        require(((self._labels >= 0) & (self._labels < 2**53)).all() and (rates <= 1).all(), "alarms")


def _at_least(rate: float, samples: float) -> float:
    """Wilson's lower bound."""
    pull = _CAUTION**2 / samples
    return (rate + pull / 2 - math.sqrt(pull * (rate * (1 - rate) + pull / 4))) / (1 + pull)
