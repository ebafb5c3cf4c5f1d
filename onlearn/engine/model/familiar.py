"""Holds a learner's `unfamiliar` to the labels that a request lets compete."""

from typing import Any

from onlearn.engine.model.labels import Labels
from onlearn.engine.model.predictions import FAMILIAR, Scores


def narrowed(scores: Scores, labels: Labels, among: list[Any] | None) -> Scores:
    """A sample is unfamiliar if it is like none of the labels `among`, however like another it is."""
    if among is None or (familiar := scores.extras.get(FAMILIAR)) is None:
        return scores
    wanted = set(map(labels.number, among))
    wanted.update([twin for twin, first in labels.twins.items() if first in wanted])
    unfamiliar = [None if numbers is None else wanted.isdisjoint(numbers) for numbers in familiar]
    return Scores(scores.values, {**scores.extras, "unfamiliar": unfamiliar}, scores.read)
