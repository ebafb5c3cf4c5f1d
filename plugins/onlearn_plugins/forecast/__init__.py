"""Regression that carries trends and seasons forward."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.forecast.learner import Forecast


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [Forecast]
