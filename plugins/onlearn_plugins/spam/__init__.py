"""Spam filters."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.spam.fusion import Spam
from onlearn_plugins.spam.graham import Graham


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [Spam, Graham]
