"""Rosenblatt's perceptron (1958), for many labels by Kesler's construction.

On a mistake, `x` is added to the true label's weights and taken from those of its strongest rival.
The answers come from an average of all the weights so far, in which the n-th lesson counts n times.
The latest weights keep a fixed share of it, or an old model would not react to a correction.
"""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Context, Entries, Floats, Integers, Sparse, State, inline_kernel, read_array
from onlearn_plugins.linear.base import LinearLearner
from onlearn_plugins.linear.responses import Columns, respond

_LATEST_SHARE = 0.25


@inline_kernel
def _add(w: Floats, columns: Columns, x: Floats, label: int, step: float) -> None:
    w[0, label] += step
    for entry in range(len(x)):
        w[np.uint32(columns[entry] + 1), np.uint32(label)] += step * x[entry]


class _Learned(NamedTuple):
    w: Floats
    lag: Floats
    lessons: Floats
    # Room for one sample's responses from `w` and from `lag`.
    room: Floats


@inline_kernel
def _run(
    learned: _Learned,
    entries: Entries,
    targets: Floats,
    weights: Floats,
    margin: float,
    steps: int,
    average: bool,
    answers: Floats,
) -> None:
    """Answers every sample, and learns from as many as there are `targets`.

    The average is `w − lag / clock`: `lag` holds each change times the clock at which it was made.
    """
    w, lag, lessons, room = learned
    offsets, labels = entries.offsets, answers.shape[1]
    responses, lagging = room[0], room[1]
    for sample in range(len(answers)):
        start, stop = offsets[sample], offsets[sample + 1]
        columns, x = entries.columns[start:stop], entries.values[start:stop]
        clock = lessons[0] * (lessons[0] + 1) / 2
        square = respond(w, columns, x, responses)
        if average:
            respond(lag, columns, x, lagging)
        for label in range(labels):
            answers[sample, label] = responses[label] - (1 - _LATEST_SHARE) * lagging[label] / max(clock, 1.0)
        if sample >= len(targets):
            continue

        lessons[0] += 1
        true, rival = int(targets[sample]), -1
        for label in range(labels):
            if label != true and (rival < 0 or responses[label] > responses[rival]):
                rival = label
        lead = responses[true] - responses[rival]
        for _ in range(steps):
            if rival < 0 or lead > margin * square:
                break
            lead += 2 * weights[sample] * square
            for label, step in ((true, weights[sample]), (rival, -weights[sample])):
                _add(w, columns, x, label, step)
                if average:
                    _add(lag, columns, x, label, step * clock)


class Perceptron(LinearLearner):
    """The perceptron: linear weights that change only after a mistake, averaged over time.

    A mistake changes the weights of the true label and of the best-scoring other one. It suits steady data
    with many labels. It converges where a straight boundary exists, and cannot learn XOR. After Rosenblatt
    (1958) and Kesler.

    The textbook rule is `{"average": false, "margin": 0, "steps": 1, "scale": false}`.
    """

    name = "perceptron"
    gives = "margins"

    class Settings(sdk.Settings, frozen=True):
        average: Annotated[
            bool,
            Meta(description="Answers with an average of the weights so far, which favours the later ones."),
        ] = True
        margin: Annotated[
            float,
            Meta(
                ge=0,
                le=1000,
                description="It counts as a mistake too if the true label's score leads by at most this "
                "times x·x.",
            ),
        ] = 0.3
        steps: Annotated[
            int, Meta(ge=1, le=100, description="The most steps per lesson, while it is still a mistake.")
        ] = 2
        scale: Annotated[
            bool, Meta(description="Standardises numbers, and gives long and short texts the same weight.")
        ] = True
        rehearse: sdk.Rehearse = None

    settings: Settings

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        self._lessons = np.zeros(1)

    def shapes(self, labels: int, width: int) -> dict[str, tuple[int, ...]]:
        return {"weights": (width + 1, labels), "lag": (width + 1, labels * self.settings.average)}

    def run(self, x: Sparse, targets: Floats, weights: Floats, answers: Floats) -> None:
        w, lag = self.tables.arrays()
        learned = _Learned(w, lag, self._lessons, np.zeros((2, self.labels)))
        rule = self.settings.margin, self.settings.steps, self.settings.average
        _run(learned, x.entries, targets, weights, *rule, answers)

    def answering_weights(self, rows: Integers) -> Floats:
        weights = super().answering_weights(rows)
        if self.settings.average:
            clock = max(self._lessons[0] * (self._lessons[0] + 1) / 2, 1.0)
            weights -= (1 - _LATEST_SHARE) * self.tables["lag"].array[rows, : self.labels] / clock
        return weights

    def state(self) -> State:
        return {**super().state(), "lessons": self._lessons}

    def restore(self, state: State, labels: int) -> None:
        super().restore(state, labels)
        self._lessons = read_array(state, "lessons", (1,), low=0, high=2.0**53)
