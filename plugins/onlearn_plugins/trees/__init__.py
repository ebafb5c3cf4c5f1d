"""Decision trees and rules."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.trees.one_r import OneR
from onlearn_plugins.trees.prism import Prism
from onlearn_plugins.trees.tree import Tree


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [Tree, OneR, Prism]
