"""The two hooks through which plugins register. They are called once, at start-up."""

import sys
from collections.abc import Iterable
from typing import Any

import pluggy

from onlearn.sdk.declarations import fault_in
from onlearn.sdk.extractor import Extractor
from onlearn.sdk.learner import Learner
from onlearn.sdk.plugin import Plugin

PROJECT = "onlearn"

# Marks the functions by which a module offers its extractors and learners.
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


def offered(module: object) -> tuple[list[type[Extractor]], list[type[Learner]]]:
    # A manager each, so that one plugin's faulty hook does not stop the calls to the others.
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(sys.modules[__name__])
    manager.register(module)
    manager.check_pending()
    extractors, learners = manager.hook.onlearn_extractors(), manager.hook.onlearn_learners()
    if not extractors and not learners:
        raise TypeError(
            "it offers nothing; it needs a function onlearn_extractors or onlearn_learners "
            "that is marked with @hookimpl and returns a list of classes"
        )
    return _complete(extractors, Extractor), _complete(learners, Learner)


def _complete(answers: list[Iterable[Any]], base: type[Plugin]) -> list[Any]:
    if not all(isinstance(answer, Iterable) for answer in answers):
        raise TypeError(f"onlearn_{base.__name__.lower()}s must return a list of classes")
    plugins = [plugin for answer in answers for plugin in answer]
    for plugin in plugins:
        if fault := fault_in(plugin, base):
            raise TypeError(fault)
    return plugins
