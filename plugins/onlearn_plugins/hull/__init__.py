"""Recognition by the local hull of near examples."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.hull.nearest_hull import NearestHull
from onlearn_plugins.hull.shared_hull import SharedHull


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [NearestHull, SharedHull]
