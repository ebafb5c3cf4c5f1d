"""Learners made of learners."""

from onlearn.sdk import Learner, hookimpl
from onlearn_plugins.ensembles.adaboost import AdaBoost
from onlearn_plugins.ensembles.bagging import Bagging
from onlearn_plugins.ensembles.ecoc import Ecoc
from onlearn_plugins.ensembles.one_vs_one import OneVsOne
from onlearn_plugins.ensembles.one_vs_rest import OneVsRest
from onlearn_plugins.ensembles.selection import Select
from onlearn_plugins.ensembles.stacking import Stacking


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [OneVsRest, OneVsOne, Ecoc, Bagging, AdaBoost, Stacking, Select]
