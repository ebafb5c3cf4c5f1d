"""Kalman filters of one structural model (Harvey, 1989), which differ in how fast they expect change.

A value is a level, a slope, a disturbance that fades, and a weighted sum of terms: the calendar's, then the
record's other fields. All variances are in units of the noise's, so a filter's gains do not depend on the
values, and one covariance serves both its views: of the values as they are, and of their logarithms.
"""

import math
from itertools import product

import numpy as np

from onlearn.sdk import Floats, Integers, kernel, summing_kernel
from onlearn_plugins.tabular.calendar import FIRST_WEEKDAY, YEAR_DAYS

LEVEL, SLOPE, FADING, WEEK = range(4)
_YEAR_WAVES, _DAY_WAVES = 6, 4
YEAR = WEEK + 7
DAY = YEAR + 2 * _YEAR_WAVES
FIELDS = DAY + 2 * _DAY_WAVES
TERMS = 64
# What is left of the disturbance after a step.
_PERSISTENCE = 0.8
_VAGUE = 1e6

# Per step: how much the level and the slope wander, and the weights. Then the variance of the disturbance
# and of the first slope.
_PACES = (
    (0, 0, 0, 0, 0.1),
    (1e-4, 1e-8, 1e-5, 0.3, 0.1),
    (0, 1e-6, 1e-5, 0, 0.1),
    (0, 3e-5, 0, 0, 0.1),
    (1e-2, 0, 1e-4, 1, 0),
    (0.05, 0, 1e-4, 0, 0.1),
    (0.1, 1e-4, 1e-2, 0, 1),
    (0.3, 0, 1e-3, 0, 0),
    (0.1, 1e-6, 1e-3, 10, 0.1),
    (3, 1e-4, 1e-2, 0, 1),
    (30, 0, 0, 0, 0),
    (1, 0, 0, 30, 0),
)
# A row per filter: its pace, and the variance of the first yearly wave.
SETTINGS = np.array([(*pace, year) for pace, year in product(_PACES, (0, 3))], np.float64)
_WANDER, _BEND, _SHIFT, _DISTURBANCE, _FIRST_SLOPE, _SEASON = range(6)
FILTERS = len(SETTINGS)


@kernel
def set_calendar(terms: Floats, days: float, ahead: float, step: float) -> None:
    """For local `days` that lie `ahead` of the filters' own. `step` is the usual gap between dates."""
    terms[:FIELDS] = 0
    terms[LEVEL], terms[SLOPE], terms[FADING] = 1, ahead, _PERSISTENCE ** min(abs(ahead) / step, 500.0)
    # In a series by weeks or months, a date's weekday means nothing.
    if step < 6:
        terms[WEEK + int(math.floor(days) + FIRST_WEEKDAY) % 7] = 1
    for wave in range(_YEAR_WAVES):
        angle = math.tau * (wave + 1) * days / YEAR_DAYS
        terms[YEAR + 2 * wave], terms[YEAR + 2 * wave + 1] = math.sin(angle), math.cos(angle)
    for wave in range(_DAY_WAVES):
        angle = math.tau * (wave + 1) * (days - math.floor(days))
        # Both are 0 at midnight, so dates without a time leave them alone.
        terms[DAY + 2 * wave], terms[DAY + 2 * wave + 1] = math.sin(angle), math.cos(angle) - 1


@kernel
def may_go_on_from(one: Floats, other: Floats) -> bool:
    """Only among the filters of smooth trends. The rest keep their own memory."""
    are_smooth = min(one[_BEND], other[_BEND]) > 0 and max(one[_WANDER], other[_WANDER]) < 0.01
    return bool(are_smooth and one[_SEASON] == other[_SEASON])


@kernel
def start(means: Floats, covariances: Floats, settings: Floats) -> None:
    means[:], covariances[:] = 0, 0
    for each in range(len(settings)):
        covariance, own = covariances[each], settings[each]
        for term in range(TERMS):
            covariance[term, term] = 3.0 if term < FIELDS else 30.0
        # A filter that expects the level to jump expects seasons on that scale too.
        size = 1 + own[_WANDER] + own[_DISTURBANCE]
        for wave in range(2 * _YEAR_WAVES):
            covariance[YEAR + wave, YEAR + wave] = own[_SEASON] * size / (1 + wave // 2) ** 2
        covariance[LEVEL, LEVEL], covariance[SLOPE, SLOPE] = _VAGUE, own[_FIRST_SLOPE]
        covariance[FADING, FADING] = own[_DISTURBANCE]


@kernel
def advance(
    means: Floats, covariances: Floats, settings: Floats, width: int, days: float, step: float
) -> None:
    steps = days / step
    left = _PERSISTENCE ** min(steps, 500.0)
    for each in range(len(settings)):
        covariance, own = covariances[each], settings[each]
        for view in range(2):
            means[each, view, LEVEL] += days * means[each, view, SLOPE]
            means[each, view, FADING] *= left
        for term in range(width):
            covariance[LEVEL, term] += days * covariance[SLOPE, term]
            covariance[FADING, term] *= left
        for term in range(width):
            covariance[term, LEVEL] += days * covariance[term, SLOPE]
            covariance[term, FADING] *= left
        covariance[LEVEL, LEVEL] += own[_WANDER] * steps
        covariance[SLOPE, SLOPE] += own[_BEND] * steps / step**2
        covariance[FADING, FADING] += own[_DISTURBANCE] * (1 - left * left)
        for term in range(WEEK, width):
            if not YEAR <= term < DAY:
                covariance[term, term] += own[_SHIFT] * steps
            elif own[_SEASON]:
                # A year's shape is seen once a year, however many steps that takes.
                covariance[term, term] += (
                    own[_SHIFT] * steps * min(step / 100, 0.3) / (1 + (term - YEAR) // 2)
                )


@summing_kernel
def update(
    means: Floats,
    covariances: Floats,
    settings: Floats,
    terms: Floats,
    used: Integers,
    seen: Floats,
    reach: Floats,
    weight_and_age: tuple[float, float],
) -> None:
    """`used` lists the terms that are not 0, and `seen` has the value in both views.

    An error counts up to its `reach`, in units of the noise. A lesson from `age` steps ago says less about
    today to a filter that expects more change.
    """
    weight, age = weight_and_age
    width = len(terms)
    gain = np.empty(width)
    for each in range(len(settings)):
        covariance, own = covariances[each], settings[each]
        gain[:] = 0
        for term in used:
            for other in range(width):
                gain[other] += covariance[term, other] * terms[term]
        noise = 1 / weight + own[_WANDER] * age + own[_BEND] * age**3 / 3
        noise += own[_DISTURBANCE] * (1 - terms[FADING] ** 2)
        variance = 0.0
        for term in used:
            variance += gain[term] * terms[term]
        variance = max(variance, 0.0) + noise
        for view in range(2):
            error = seen[view]
            for term in used:
                error -= means[each, view, term] * terms[term]
            error /= math.sqrt(variance)
            bound = reach[each, view]
            if bound > 0:
                error = min(max(error, -bound), bound)
            # The reach is four times the usual error, and doubles within two errors that pass it.
            pace = 0.2 if abs(error) >= bound else 0.03
            reach[each, view] += (4 * abs(error) - bound) * pace
            for other in range(width):
                means[each, view, other] += gain[other] * error / math.sqrt(variance)
        for other in range(width):
            gain[other] /= math.sqrt(variance)
        for term in range(width):
            if gain[term] != 0:
                for other in range(width):
                    covariance[term, other] -= gain[term] * gain[other]
