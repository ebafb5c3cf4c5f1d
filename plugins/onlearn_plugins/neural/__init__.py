"""Networks of units in layers."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.neural.backprop import Backprop


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [Backprop]
