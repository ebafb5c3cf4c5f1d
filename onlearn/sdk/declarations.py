"""Finds the slips in what a plugin declares, which would otherwise show late or not at all."""

import inspect
from collections.abc import Iterator
from typing import Any, get_args

from onlearn.sdk.batch_learner import BatchLearner
from onlearn.sdk.extractor import Extractor
from onlearn.sdk.features import Features, Sparse, Vectors
from onlearn.sdk.learner import Ability, Gives, Learner
from onlearn.sdk.plugin import Plugin, Settings
from onlearn.sdk.sample_learner import SampleLearner
from onlearn.sdk.transcriber import Transcriber

_KINDS = get_args(Features)
_METHODS = {name: name for name in ("take_back", "explain", "inspect", "fit", "observe")} | {
    "personalise": "forget_user",
    "cluster": "members",
}
_BATCH_METHODS = {"explain": "reasons", "inspect": "summary", "personalise": "forget_user"}


def fault_in(plugin: Any, *bases: type[Plugin]) -> str | None:
    """The first thing wrong with what should be a subclass of one of `bases`."""
    if not isinstance(plugin, type) or not issubclass(plugin, bases):
        return f"{plugin!r} is not a subclass of {' or '.join(base.__name__ for base in bases)}"
    return next((f"{plugin.__name__} {fault}" for fault in _faults(plugin)), None)


def _faults(plugin: Any) -> Iterator[str]:
    if not isinstance(getattr(plugin, "name", None), str):
        yield "needs a `name`"
    if inspect.isabstract(plugin):
        yield f"must define {', '.join(sorted(plugin.__abstractmethods__))}"
    owner = "BatchLearner." if issubclass(plugin, BatchLearner) else ""
    if not issubclass(plugin.Settings, BatchLearner.Settings if owner else Settings):
        yield f"needs `Settings` that subclass onlearn.sdk.{owner}Settings"
    if not issubclass(plugin, Extractor):
        yield from _learner_faults(plugin)
    elif getattr(plugin, "kind", None) not in _KINDS:
        yield "needs a `kind`: Vectors, Tokens, Records or Sequences"
    elif isinstance(plugin.recommends, str):
        yield f"needs `recommends` to be a tuple, such as ({plugin.recommends!r},)"


def _learner_faults(plugin: type[Learner]) -> Iterator[str]:
    if plugin.gives not in get_args(Gives):
        yield f"needs `gives` to be one of {', '.join(get_args(Gives))}"
    if not isinstance(plugin.takes, tuple) or not set(plugin.takes) <= {*_KINDS, Sparse}:
        yield "needs `takes` to be a tuple of kinds, such as (Vectors,)"
    if plugin.rehearses and plugin.takes != (Sparse,):
        yield "can take only Sparse, since it `rehearses`"
    if issubclass(plugin, SampleLearner) and plugin.takes != (Vectors,):
        yield "can take only Vectors, as a SampleLearner; subclass Learner for another kind"
    if not isinstance(plugin.abilities, set | frozenset) or not plugin.abilities <= set(get_args(Ability)):
        yield f"needs `abilities` to be a set out of {', '.join(get_args(Ability))}"
    if issubclass(plugin, Transcriber) != ("transcribe" in plugin.abilities):
        yield "must be a Transcriber if it has the ability transcribe, and not otherwise"
    base, methods = (
        (BatchLearner, _BATCH_METHODS) if issubclass(plugin, BatchLearner) else (Learner, _METHODS)
    )
    for ability, method in methods.items():
        if ability == "personalise" and plugin.personal is not Learner.personal:
            continue
        if ability in plugin.abilities and getattr(plugin, method) is getattr(base, method):
            yield f"has the ability {ability}, so it must define {method}"
