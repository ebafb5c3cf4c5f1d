"""Linear and kernel machines that train on a whole set."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.batch.gradient_descent import GradientDescent
from onlearn_plugins.batch.svm import Svm


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [GradientDescent, Svm]
