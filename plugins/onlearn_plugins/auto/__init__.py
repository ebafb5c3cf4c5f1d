"""A default that needs no tuning."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.auto.learner import Auto


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [Auto]
