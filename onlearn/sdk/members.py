"""Builds the plugins that another plugin is made of, such as an ensemble's members."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, cast

import msgspec
from msgspec import Meta

from onlearn.protocol.requests import parse_choice
from onlearn.sdk._pipeline.pipeline import Pipeline, check_task, upgrade
from onlearn.sdk.batch_learner import BatchLearner
from onlearn.sdk.errors import BadState, ModelTooLarge, Unsuitable
from onlearn.sdk.extractor import Extractor
from onlearn.sdk.learner import Context, Learner, State
from onlearn.sdk.plugin import Plugins
from onlearn.sdk.registry import installed_plugins

# The types of settings that are plugin choices. `create` checks those, and fills in their defaults.
LearnerChoice = Annotated[str | dict[str, Any], Meta(extra={"plugin": "learner"})]
ExtractorChoice = Annotated[str | dict[str, Any], Meta(extra={"plugin": "extractor"})]

_MAX_COPIES = 10_000


def build_learner(choice: LearnerChoice, context: Context, copies: int = 1) -> Learner:
    """A learner that takes `context.kind` and gives probabilities or values, or `Unsuitable`.

    Pass the owner's context, with `dataclasses.replace` for another seed or kind. `copies` is how many
    members the owner has, so that ensembles of ensembles are refused before they are built.
    """
    return Member(_bare_learner(choice, context, copies), context)


def build_batch_learner(choice: LearnerChoice, context: Context, copies: int = 1) -> BatchLearner | None:
    """As `build_learner`, for an owner that calls `train` itself, after `share_fit`.

    None if the learner has no `train`.
    """
    learner = _bare_learner(choice, context, copies)
    return learner if isinstance(learner, BatchLearner) else None


def _bare_learner(choice: LearnerChoice, context: Context, copies: int) -> Learner:
    if (copies := context.copies * copies) > _MAX_COPIES:
        raise ModelTooLarge(f"these settings need over {_MAX_COPIES} members in all; use fewer, or nest less")
    plugin, settings, _ = _chosen((context.plugins or installed_plugins()).learners, choice)
    check_task(plugin, context)
    return cast(Learner, plugin(settings, replace(context, copies=copies)))


def build_extractor(choice: ExtractorChoice, plugins: Plugins | None) -> Extractor:
    """The extractor that a setting names, for one that is made of others.

    `plugins` is what the owner's `__init__` was given.
    """
    plugin, settings, version = _chosen((plugins or installed_plugins()).extractors, choice)
    return cast(Extractor, plugin(settings, version, plugins))


class Member(Pipeline):
    """Its state carries its plugin's version, since the model stores only its owner's."""

    def state(self) -> State:
        return {**super().state(), "version": self.learner.version}

    def restore(self, state: State, labels: int) -> None:
        version = state.get("version") if isinstance(state, dict) else None
        if type(version) is not int or not 1 <= version <= self.learner.version:
            raise BadState(f"a member needs another version of {self.learner.name}")
        older = version < self.learner.version
        super().restore(upgrade(type(self.learner), version, state) if older else state, labels)


def _chosen(classes: Mapping[str, type[Any]], choice: str | dict[str, Any]) -> tuple[type[Any], Any, int]:
    name, settings = parse_choice(choice)
    if name not in classes:
        raise Unsuitable(f"it is made of {name!r}, which is not installed")
    plugin = classes[name]
    if (version := settings.pop("version", plugin.version)) < plugin.version:
        settings = plugin.upgrade_settings(version, settings)
    return plugin, msgspec.convert(settings, plugin.Settings), version
