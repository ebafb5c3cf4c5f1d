"""The filters of a series, weighed by how each has done at each distance ahead.

It keeps the filters' means and weights from the last few dates. So every lesson also tests the forecasts
that they would have made for it then, which gives the weights, and the size of the error to expect.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from onlearn.sdk import BadState, Floats, Integers, State, kernel, read_array
from onlearn_plugins.forecast.filters import (
    FIELDS,
    FILTERS,
    LEVEL,
    SETTINGS,
    TERMS,
    advance,
    may_go_on_from,
    set_calendar,
    start,
    update,
)

# A lesson: its date in UTC and by the local clock, its value and weight, and the terms of its fields.
DAYS, LOCAL, VALUE, WEIGHT, FIRST_FIELD = range(5)
LESSON = FIRST_FIELD + TERMS - FIELDS
# An answer: the value, what it would be for the usual fields, the error to expect, and the factor by which
# the fields' effects are larger at that date than usual.
WHOLE, SEASONAL, SPREAD, FACTOR, ANSWER = range(5)

# The origins of forecasts are the ends of so many dates. One more is renewed every few steps within a day.
_ORIGINS, _FEW_STEPS, _FEW_HOURS = 32, 8, 0.35
# Test 0 is of the filters as they are, test 1 of that last origin, the next of so many dates ago, and the
# last of lessons that came late.
_LAGS = (0, 0, 1, 2, 4, 8, 14, 22, 31)
_TESTS, _PAST = len(_LAGS) + 1, len(_LAGS)
_COUNT, _DISTANCE, _ERROR = range(3)
# The filters' date, and its offset from UTC; the usual gap between dates, and how many of those there were;
# the lessons, and those at the latest date; the unit of the logarithms, the usual and the largest value;
# leaps ahead in a row; steps within days.
_NOW, _OFFSET, _STEP, _DATES, _LESSONS, _LATELY, _UNIT, _SIZE, _TOP, _LEAPS, _STEPS, _NOTES = range(12)
_LARGEST = 1e100
# Steps for which errors are remembered, and how sharply the weights tell the filters apart.
_MEMORY, _SHARPNESS = 150, 12
_SETTLED = 8
# Among so many lessons, too few errors are known to call one wild.
START = 2 * _SETTLED
# A filter whose errors, near and far, are so many times another's goes on from that one.
_LOST = 1.1


class Memory(NamedTuple):
    notes: Floats
    means: Floats
    covariances: Floats
    reach: Floats
    origins: Floats
    origin_days: Floats
    origin_weights: Floats
    losses: Floats
    weights: Floats
    tests: Floats
    usual_fields: Floats


_SHAPES = (
    (_NOTES,),
    (FILTERS, 2, TERMS),
    (FILTERS, TERMS, TERMS),
    (FILTERS, 2),
    (_ORIGINS + 1, FILTERS, 2, TERMS),
    (_ORIGINS + 1,),
    (_ORIGINS + 1, _TESTS, FILTERS, 2),
    (_TESTS, FILTERS, 2),
    (_TESTS, FILTERS, 2),
    (_TESTS, 3),
    (TERMS,),
)


@kernel
def _mix(means: Floats, weights: Floats, terms: Floats, used: Integers, notes: Floats, each: Floats) -> float:
    """Fills in `each` filter's value, in both views."""
    # Growth by a constant factor must not run away.
    highest, total = math.asinh(notes[_TOP] / notes[_UNIT]) + 5 if notes[_UNIT] else 0.0, 0.0
    for one in range(len(means)):
        plain = logarithm = 0.0
        for term in used:
            plain += means[one, 0, term] * terms[term]
            logarithm += means[one, 1, term] * terms[term]
        grown = math.exp(min(max(logarithm, -highest), highest))
        each[one, 0], each[one, 1] = (
            min(max(plain, -_LARGEST), _LARGEST),
            notes[_UNIT] * (grown - 1 / grown) / 2,
        )
        total += weights[one, 0] * each[one, 0] + weights[one, 1] * each[one, 1]
    return total


@kernel
def _size(memory: Memory, value: float) -> float:
    """Errors grow with the value, as far as the logarithms are the better view."""
    usual = memory.notes[_SIZE]
    return (
        float(((abs(value) / usual + 0.1) / 1.1) ** memory.weights[0, :, 1].sum()) if usual > 1e-100 else 1.0
    )


@kernel
def _test(memory: Memory, test: int, each: Floats, miss: float, value: float, distance: float) -> None:
    losses, weights, own = memory.losses[test], memory.weights[test], memory.tests[test]
    own[_COUNT] += 1
    # The first errors are large and say little, so they fade soon.
    pace = max(3 / (own[_COUNT] + 2), 1 / (_MEMORY * max(memory.notes[_LATELY], 1.0)))
    cap = 6 * own[_ERROR] if own[_COUNT] > _SETTLED and own[_ERROR] > 1e-6 * memory.notes[_SIZE] else _LARGEST
    own[_DISTANCE] += (distance - own[_DISTANCE]) * pace
    size = _size(memory, value + miss)
    own[_ERROR] += (min(abs(miss) / size, cap) - own[_ERROR]) * pace
    least = math.inf
    for one in range(len(each)):
        for view in range(2):
            losses[one, view] += (
                min(abs(each[one, view] - value) / size, 2 * cap) - losses[one, view]
            ) * pace
            # Errors far ahead run in streaks, so a filter's next-step errors steady its record.
            weights[one, view] = (
                losses[one, view] + (memory.losses[0, one, view] if test < _PAST else 0) + 1e-200
            )
            least = min(least, weights[one, view])
    for one in range(len(each)):
        for view in range(2):
            weights[one, view] = (least / weights[one, view]) ** (2 * _SHARPNESS)
    weights /= weights.sum()


@kernel
def _answer(memory: Memory, terms: Floats, days: float, local: float, each: Floats, answer: Floats) -> None:
    notes, tests = memory.notes, memory.tests
    ahead, near, far = days - notes[_NOW], 0, 0
    for test in range(1, _PAST):
        if tests[test, _COUNT] >= _SETTLED and tests[far, _DISTANCE] < ahead:
            near, far = far, test
    low, high = tests[near, _DISTANCE], tests[far, _DISTANCE]
    if ahead < -notes[_STEP] and tests[_PAST, _COUNT] >= _SETTLED:
        best, spread = _PAST, tests[_PAST, _ERROR]
    elif ahead > high:
        # Beyond all tests, as between a random walk's errors and those of a wrong slope.
        rise = max(tests[far, _ERROR] - tests[0, _ERROR], 0.1 * tests[0, _ERROR])
        best, spread = (
            far,
            tests[far, _ERROR]
            + rise * ((ahead / max(high, notes[_STEP])) ** 0.75 - 1) * (ahead > notes[_STEP]),
        )
    else:
        share = min(max((ahead - low) / (high - low), 0.0), 1.0) if high > low else 0.0
        best = far if share > 0.5 else near
        # It is variances that add up.
        spread = math.sqrt((1 - share) * tests[near, _ERROR] ** 2 + share * tests[far, _ERROR] ** 2)
    set_calendar(terms, local, ahead, notes[_STEP])
    answer[SEASONAL] = answer[WHOLE] = _mix(
        memory.means, memory.weights[best], terms, terms.nonzero()[0], notes, each
    )
    answer[SPREAD] = spread * _size(memory, answer[WHOLE])
    if len(terms) > FIELDS:
        usual = memory.usual_fields[: len(terms)].copy()
        usual[:FIELDS] = terms[:FIELDS]
        answer[SEASONAL] = _mix(memory.means, memory.weights[best], usual, usual.nonzero()[0], notes, each)
    answer[FACTOR] = _size(memory, answer[SEASONAL])


@kernel
def _rescue(memory: Memory, settings: Floats) -> None:
    """After a break, a slow filter would never catch up, although what follows may suit it best."""
    losses = np.minimum(memory.losses[0, :, 0], memory.losses[0, :, 1])
    far = np.minimum(memory.losses[_PAST - 1, :, 0], memory.losses[_PAST - 1, :, 1])
    for one in range(len(settings)):
        best = one
        for other in range(len(settings)):
            if losses[other] < losses[best] and may_go_on_from(settings[one], settings[other]):
                best = other
        if losses[one] > _LOST * losses[best] and far[one] > _LOST * far[best]:
            memory.means[one], memory.covariances[one] = memory.means[best], memory.covariances[best]
            memory.origins[:, one], memory.reach[one] = memory.origins[:, best], memory.reach[best]
            memory.losses[:, one] = memory.losses[:, best] * (1 + (_LOST - 1) / 2)


@kernel
def _keep_origin(memory: Memory, place: int) -> None:
    memory.origins[place], memory.origin_weights[place] = memory.means, memory.weights
    memory.origin_days[place] = memory.notes[_NOW]


@kernel
def _move_on(memory: Memory, settings: Floats, width: int, days: float) -> None:
    """Keeps the means of each date that ends, though of no more than one a day."""
    notes, dates = memory.notes, int(memory.notes[_DATES])
    if math.floor(days) > math.floor(notes[_NOW]):
        gap = math.floor(days) - math.floor(notes[_NOW])
        _keep_origin(memory, dates % _ORIGINS)
        notes[_DATES] += 1
        if dates > 2 * _ORIGINS:
            _rescue(memory, settings)
        pace = max(1 / notes[_DATES], 0.05)
        notes[_STEP] += ((min(gap, 3 * notes[_STEP]) if dates else gap) - notes[_STEP]) * pace
        notes[_LATELY] += (notes[_LESSONS] / notes[_DATES] - notes[_LATELY]) * pace
    else:
        notes[_STEPS] += 1
        if notes[_STEPS] % _FEW_STEPS == 0:
            _keep_origin(memory, _ORIGINS)
    advance(memory.means, memory.covariances, settings, width, days - notes[_NOW], notes[_STEP])
    notes[_NOW] = days


@kernel
def _learn(memory: Memory, settings: Floats, terms: Floats, lesson: Floats, each: Floats) -> None:
    notes, days, value = memory.notes, lesson[DAYS], lesson[VALUE]
    if not notes[_LESSONS]:
        notes[_NOW] = days
    # One mistyped year must not make all later lessons late.
    is_leap = notes[_DATES] >= _SETTLED and days - notes[_NOW] > max(300.0, 20 * notes[_STEP])
    notes[_LEAPS] = notes[_LEAPS] + 1 if is_leap else 0
    if 0 < notes[_LEAPS] < 3:
        return
    if not notes[_UNIT] and abs(value) > 1e-100:
        notes[_UNIT] = abs(value) / 20
    is_late, dates = days < notes[_NOW] - notes[_STEP], int(notes[_DATES])
    for test in range(_TESTS if notes[_LESSONS] else 0):
        means, origin, weights = memory.means, notes[_NOW], memory.weights[test]
        if is_late != (test == _PAST):
            continue
        if 0 < test < _PAST:
            # The date that this lesson ends is not among the origins yet.
            place = (dates - _LAGS[test]) % _ORIGINS if _LAGS[test] else _ORIGINS
            means, origin = memory.origins[place], memory.origin_days[place]
            if dates < _LAGS[test] or not (_LAGS[test] or 0 < days - origin < _FEW_HOURS):
                continue
            # Today's weights know how those forecasts turned out, and would make their errors seem small.
            weights = memory.origin_weights[place, test]
        set_calendar(terms, lesson[LOCAL], days - origin, notes[_STEP])
        mixed = _mix(means, weights, terms, terms.nonzero()[0], notes, each)
        _test(memory, test, each, mixed - value, value, days - origin)
    if days > notes[_NOW]:
        _move_on(memory, settings, len(terms), days)
    if days == notes[_NOW]:
        notes[_OFFSET] = lesson[LOCAL] - days
    notes[_LESSONS] += 1
    pace = max(1 / notes[_LESSONS], 1 / (_MEMORY * max(notes[_LATELY], 1.0)))
    tame = min(abs(value), 10 * notes[_SIZE]) if notes[_LESSONS] > _SETTLED and notes[_SIZE] else abs(value)
    notes[_SIZE] += (tame - notes[_SIZE]) * pace
    notes[_TOP] = max(notes[_TOP], abs(value))
    for term in range(FIELDS, len(terms)):
        memory.usual_fields[term] += (terms[term] - memory.usual_fields[term]) / notes[_LESSONS]
    seen = np.array([value, math.asinh(value / notes[_UNIT]) if notes[_UNIT] else 0.0])
    if notes[_LESSONS] == 1:
        memory.means[:, 0, LEVEL], memory.means[:, 1, LEVEL] = seen[0], seen[1]
    if notes[_LESSONS] <= START:
        memory.reach[:] *= 2
    set_calendar(terms, lesson[LOCAL], days - notes[_NOW], notes[_STEP])
    age = (notes[_NOW] - days) / notes[_STEP]
    used = terms.nonzero()[0]
    update(memory.means, memory.covariances, settings, terms, used, seen, memory.reach, (lesson[WEIGHT], age))


@kernel
def _run(
    memory: Memory, settings: Floats, lessons: Floats, widths: Integers, learns: bool, answers: Floats
) -> None:
    """Only lessons are answered for which there is room in `answers`."""
    each = np.empty((len(settings), 2))
    for at in range(len(lessons)):
        lesson, terms = lessons[at], np.empty(FIELDS + widths[at])
        terms[FIELDS:] = lesson[FIRST_FIELD : FIRST_FIELD + widths[at]]
        is_dated = not math.isnan(lesson[DAYS])
        if at < len(answers) and memory.notes[_LESSONS]:
            now = memory.notes[_NOW]
            days, local = (lesson[DAYS], lesson[LOCAL]) if is_dated else (now, now + memory.notes[_OFFSET])
            _answer(memory, terms, days, local, each, answers[at])
        if learns and is_dated:
            _learn(memory, settings, terms, lesson, each)


def wild_at_start(lessons: Floats) -> Integers:
    """The places of first values far from the others, which the filters would trust."""
    values = lessons[:START, VALUE]
    if len(values) < START:
        return np.zeros(0, np.int64)
    low, high = np.sort(values)[[2, -3]]
    size = max(abs(low), abs(high))
    return np.flatnonzero((np.abs(values) > 20 * size) & (size > 0))


class Series:
    def __init__(self) -> None:
        self._memory = Memory(*map(np.zeros, _SHAPES))
        self._memory.notes[_STEP] = 1
        self._memory.weights[:] = 1 / (2 * FILTERS)
        start(self._memory.means, self._memory.covariances, SETTINGS)

    def run(self, lessons: Floats, widths: Integers, learns: bool) -> Floats:
        """An answer for each, from before it is learned; NaN before the first. One with no date is for now.

        `widths` says how many terms of fields are in use at each.
        """
        answers = np.full((len(lessons), ANSWER), np.nan)
        _run(self._memory, SETTINGS, lessons, widths, learns, answers)
        return answers

    def in_order(self, lessons: Floats, width: int) -> "Series":
        """What it would be had these come by date, with no wild start. It keeps its record on late ones."""
        fresh, ordered = Series(), lessons[lessons[:, DAYS].argsort(kind="stable")]
        ordered = np.delete(ordered, wild_at_start(ordered), axis=0)
        _run(fresh._memory, SETTINGS, ordered, np.full(len(ordered), width), True, np.zeros((0, ANSWER)))
        for name in ("losses", "weights", "tests"):
            getattr(fresh._memory, name)[_PAST] = getattr(self._memory, name)[_PAST]
        return fresh

    def summary(self) -> dict[str, Any]:
        memory = self._memory
        return {
            "days": float(memory.notes[_NOW] + memory.notes[_OFFSET]),
            "step": float(memory.notes[_STEP]),
            "errors": [
                [distance, error] for count, distance, error in memory.tests[:_PAST].tolist() if count
            ],
        }

    def state(self) -> State:
        return self._memory._asdict()

    def restore(self, state: Any) -> None:
        shapes = zip(Memory._fields, _SHAPES, strict=True)
        self._memory = Memory(*(read_array(state, name, shape) for name, shape in shapes))
        notes = self._memory.notes
        if notes[_STEP] < 1 or (notes[_STEP:] < 0).any() or max(notes[_DATES], abs(notes[_NOW])) > 2**53:
            raise BadState("the series' counts are out of range")

    @staticmethod
    def memory() -> int:
        return 8 * sum(map(math.prod, _SHAPES))
