"""Anomalies and clusters, learned from samples without labels."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.unsupervised.communities import Communities
from onlearn_plugins.unsupervised.outliers import Outliers


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [Outliers, Communities]
