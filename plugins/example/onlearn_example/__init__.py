from onlearn.sdk import Extractor, Learner, hookimpl
from onlearn_example.letters import Letters
from onlearn_example.nearest_mean import NearestMean


@hookimpl
def onlearn_extractors() -> list[type[Extractor]]:
    return [Letters]


@hookimpl
def onlearn_learners() -> list[type[Learner]]:
    return [NearestMean]
