"""The delta rule (Widrow and Hoff, 1960): `w += rate · (t − w·x) · x`, with targets of ±1.

With `adapt`, the step is divided by `x·x`, and `rate` is the share of the error that one lesson removes.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import (
    Context,
    Entries,
    Floats,
    Sparse,
    State,
    Vectors,
    inline_kernel,
    read_array,
    summing_kernel,
)
from onlearn_plugins.linear.base import LinearLearner
from onlearn_plugins.linear.responses import Columns, move, move_along_row, respond, respond_to_row, spread

_LESSONS, _IN_USE, _AGREEMENT, _POWER = range(4)
# The pace halves after this many lessons per column in use, and never falls below the least.
_PATIENCE, _LEAST_PACE = 5.0, 0.06
# How fast the agreement of successive errors is tracked, and how much pace it buys.
_TRACKING, _URGENCY = 0.005, 3.0
# Keeps the weights finite when a plain step is too long and the rule diverges.
_LARGEST_ERROR = 1e50


@summing_kernel
def _count_in_use(trend: Floats, last_seen: Floats, columns: Columns, is_whole: bool) -> float:
    """Counts a lesson, and returns how many columns have lately been in use.

    A column that comes back adds the lessons since its last one. That averages 1 per lesson however
    rare the column is, and 0 once it has vanished.
    """
    trend[_LESSONS] += 1
    now, gaps = trend[_LESSONS], 0.0
    for entry in range(len(columns)):
        column = np.uint64(entry) if is_whole else np.uint64(columns[entry])
        gaps += now - last_seen[column] if last_seen[column] > 0 else 0.0
        last_seen[column] = now
    trend[_IN_USE] += (gaps - trend[_IN_USE]) * max(1 / max(trend[_LESSONS] - 1, 1.0), _TRACKING)
    return float(max(trend[_IN_USE], len(columns)))


@inline_kernel
def _pace(trend: Floats, last_errors: Floats, errors: Floats, true: int, in_use: float) -> float:
    """The share of the rate to use: less with experience, more while each error resembles the last."""
    # Only the true label's error counts: those of many other labels would agree with no drift at all.
    error = min(max(errors[true], -2.0), 2.0)
    agreement, power = error * last_errors[true], error * error
    for label in range(len(errors)):
        last_errors[label] = min(max(errors[label], -2.0), 2.0)
    trend[_AGREEMENT] += (agreement - trend[_AGREEMENT]) * _TRACKING
    trend[_POWER] += (power - trend[_POWER]) * _TRACKING
    drift = _URGENCY * trend[_AGREEMENT] / (trend[_POWER] + 1e-12)
    experience = trend[_LESSONS] / (_PATIENCE * (in_use + 1))
    # Among many labels nearly every lesson is a negative one, which wears the rare positive ones away.
    calm = math.sqrt(2 / max(len(errors), 2)) / (1 + experience)
    return float(min(max(calm, drift, _LEAST_PACE), 1.0))


class _Learned(NamedTuple):
    trend: Floats
    w: Floats
    last_errors: Floats
    last_seen: Floats
    # The length of every sample if `w` has a row for each label. Otherwise −1.
    width: int
    # Room for one sample's errors, and for its row if it has missing values.
    errors: Floats
    spare_row: Floats


@inline_kernel
def _run(
    learned: _Learned,
    given: Entries,
    targets: Floats,
    weights: Floats,
    rate: float,
    adapt: bool,
    regress: bool,
    responses: Floats,
) -> None:
    """Answers every sample, and learns from as many as there are `targets`."""
    trend, w, last_errors, last_seen, width, errors, spare_row = learned
    offsets, labels = given.offsets, responses.shape[1]
    for sample in range(len(responses)):
        start, stop = offsets[sample], offsets[sample + 1]
        columns, x = given.columns[start:stop], given.values[start:stop]
        is_whole = len(x) == width
        row = x if is_whole else spare_row
        if width < 0:
            square = respond(w, columns, x, responses[sample])
        else:
            if not is_whole:
                spread(columns, x, row)
            square = respond_to_row(w, row, responses[sample])
        if sample >= len(targets):
            continue

        for label in range(labels):
            target = targets[sample] if regress else 1.0 if label == targets[sample] else -1.0
            errors[label] = min(max(target - responses[sample, label], -_LARGEST_ERROR), _LARGEST_ERROR)
        step = rate * weights[sample]
        if adapt:
            in_use = _count_in_use(trend, last_seen, columns, is_whole)
            share = rate * _pace(trend, last_errors, errors, 0 if regress else int(targets[sample]), in_use)
            if trend[_LESSONS] == 1:
                # Scaled, the first sample is all zeros. A full step would stay in the bias for good.
                square = max(square, len(x))
            # As far as that many repeats of the lesson would go, which is never past the target.
            step = (share if weights[sample] == 1 else 1 - (1 - share) ** weights[sample]) / square
        for label in range(labels):
            errors[label] *= step
        if width < 0:
            move(w, columns, x, errors)
        else:
            move_along_row(w, row, errors)


class WidrowHoff(LinearLearner):
    """The delta rule: a linear response per label, moved towards its target by each lesson.

    It suits streams that drift, and few labels. Targets are ±1, or the value in regression. By default the
    step is normalised, so it cannot diverge. After Widrow and Hoff (1960).

    The textbook rule is `{"adapt": false, "scale": false, "rate": 0.01}`.
    """

    name = "widrow_hoff"
    abilities = frozenset({"regress", "explain", "inspect"})
    gives = "margins"
    never_negative = ("last_seen",)

    class Settings(sdk.Settings, frozen=True):
        rate: Annotated[
            float,
            Meta(
                gt=0,
                le=1,
                description="The length of a step. With `adapt`, the largest share of an error removed.",
            ),
        ] = 0.5
        adapt: Annotated[
            bool,
            Meta(
                description="Divides the step by x·x. Also shortens it as the lessons outnumber the columns "
                "in use, and lengthens it again while successive errors have the same sign."
            ),
        ] = True
        scale: Annotated[
            bool,
            Meta(
                description="Standardises numbers and regression targets, and gives long and short texts "
                "the same weight."
            ),
        ] = True
        rehearse: sdk.Rehearse = None

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        # Some power to start with, so that the first few errors do not pass for drift.
        self._trend = np.array([0.0, 0.0, 0.0, 0.2])
        self._by_label = context.kind is Vectors and not self.regresses

    def shapes(self, labels: int, width: int) -> dict[str, tuple[int, ...]]:
        return {"weights": (width + 1, labels), "last_errors": (labels,), "last_seen": (width,)}

    def run(self, x: Sparse, targets: Floats, weights: Floats, answers: Floats) -> None:
        w, last_errors, last_seen = self.tables.arrays()
        width = -1
        if self._by_label:
            # This copies only a table that has just grown.
            self.tables["weights"].array = w = np.asfortranarray(w)
            w, width = w.T, self.tables["last_seen"].shape[0]
        room = np.empty(self.labels), np.empty(max(width, 0))
        learned = _Learned(self._trend, w, last_errors, last_seen, width, *room)
        rule = self.settings.rate, self.settings.adapt, self.regresses
        _run(learned, x.entries, targets, weights, *rule, answers)

    def state(self) -> State:
        return {**super().state(), "trend": self._trend}

    def restore(self, state: State, labels: int) -> None:
        super().restore(state, labels)
        self._trend = read_array(state, "trend", (4,))
