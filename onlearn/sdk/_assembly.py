"""Builds a model's learner, inside what it declares that it needs."""

from typing import Any

from onlearn.sdk._pipeline.pipeline import Pipeline, check_task
from onlearn.sdk._spreading.spreading import Spreading
from onlearn.sdk.learner import Context, Learner


def assemble(learner_class: type[Learner], settings: Any, context: Context) -> Pipeline:
    """A learner that takes features of `context.kind` and gives probabilities or values, or `Unsuitable`."""
    check_task(learner_class, context)
    learner = learner_class(settings, context)
    # The kept samples are everybody's, which would undo a learner's keeping its users apart.
    spreads = learner.spreads and context.task == "classify" and "personalise" not in learner.abilities
    return (Spreading if spreads else Pipeline)(learner, context)
