"""Learners that apply Bayes' rule to counts."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.bayes.full_bayes import Bayes
from onlearn_plugins.bayes.naive_bayes import NaiveBayes


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [NaiveBayes, Bayes]
