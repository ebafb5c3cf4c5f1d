"""The two hooks through which plugins register. They are called once, at start-up."""

import inspect
import sys
from collections.abc import Iterable
from typing import Any

import pluggy

from onlearn.sdk.extractor import Extractor
from onlearn.sdk.learner import Learner
from onlearn.sdk.plugin import Plugin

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


def offered(module: object) -> tuple[list[type[Extractor]], list[type[Learner]]]:
    # A manager each, so that one plugin's faulty hook does not stop the calls to the others.
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(sys.modules[__name__])
    manager.register(module)
    manager.check_pending()
    return (
        _complete(manager.hook.onlearn_extractors(), Extractor),
        _complete(manager.hook.onlearn_learners(), Learner),
    )


def _complete(answers: list[Iterable[Any]], base: type[Plugin]) -> list[Any]:
    plugins = [plugin for answer in answers for plugin in answer]
    for plugin in plugins:
        if not issubclass(plugin, base) or inspect.isabstract(plugin) or not isinstance(plugin.name, str):
            raise TypeError(f"{plugin!r} is not a complete {base.__name__} with a name")
    return plugins
