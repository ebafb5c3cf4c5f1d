"""Reading whole lines of handwriting."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.lines.learner import Ctc


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [Ctc]
