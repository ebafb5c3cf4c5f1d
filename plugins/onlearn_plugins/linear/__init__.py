"""Learners with one weight per column and label."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.linear.logistic import Logistic
from onlearn_plugins.linear.passive_aggressive import PassiveAggressive
from onlearn_plugins.linear.perceptron import Perceptron
from onlearn_plugins.linear.widrow_hoff import WidrowHoff


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [WidrowHoff, Perceptron, Logistic, PassiveAggressive]
