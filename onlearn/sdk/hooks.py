"""The two hooks through which plugins register. They are called once, at start-up."""

from collections.abc import Iterable

import pluggy

from onlearn.sdk.extractor import Extractor
from onlearn.sdk.learner import Learner

PROJECT = "onlearn"

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def onlearn_extractors() -> Iterable[type[Extractor]]:
    """The extractor classes that this plugin offers."""
    raise NotImplementedError


@_hookspec
def onlearn_learners() -> Iterable[type[Learner]]:
    """The learner classes that this plugin offers."""
    raise NotImplementedError
