"""Networks of units in layers."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.neural.backprop import Backprop
from onlearn_plugins.neural.mlp import Mlp
from onlearn_plugins.neural.threshold_network import ThresholdNetwork


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [Backprop, Mlp, ThresholdNetwork]
