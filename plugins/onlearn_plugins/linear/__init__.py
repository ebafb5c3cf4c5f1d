"""Learners with one weight per column and label."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.linear.perceptron import Perceptron
from onlearn_plugins.linear.widrow_hoff import WidrowHoff


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [WidrowHoff, Perceptron]
