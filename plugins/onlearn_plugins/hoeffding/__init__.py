"""Decision trees that grow from a stream."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.hoeffding.tree import HoeffdingTree


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [HoeffdingTree]
