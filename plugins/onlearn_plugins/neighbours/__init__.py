"""Learners that keep examples."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.neighbours.centroid import Centroid
from onlearn_plugins.neighbours.knn import Knn


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [Knn, Centroid]
