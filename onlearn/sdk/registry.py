"""Finds the installed plugins."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Literal

import structlog

from onlearn.protocol.errors import UnknownPlugin, suggest
from onlearn.sdk.hooks import PROJECT, offered
from onlearn.sdk.plugin import Plugins

log = structlog.get_logger()

PluginKind = Literal["extractor", "learner"]


class Registry(Plugins):
    def __init__(self) -> None:
        """A plugin that fails to load is logged, and leaves the others working."""
        super().__init__({}, {})
        self.by_kind: dict[PluginKind, dict[str, type[Any]]] = {
            "extractor": self.extractors,
            "learner": self.learners,
        }
        self._sources: dict[tuple[PluginKind, str], str] = {}
        self._is_incomplete = False
        for source in entry_points(group=PROJECT):
            try:
                self.register(source.load(), source.value)
            except (Exception, SystemExit) as error:
                log.exception("plugin_not_loaded", plugin=source.name, source=source.value, cause=str(error))
                self._is_incomplete = True

    def register(self, module: object, source: str) -> None:
        offers: Sequence[list[type[Any]]] = offered(module)
        for (kind, classes), plugins in zip(self.by_kind.items(), offers, strict=True):
            for plugin in plugins:
                if (first := self._sources.get((kind, name := plugin.name))) is None:
                    classes[name], self._sources[kind, name] = plugin, source
                elif classes.get(name) is not plugin:
                    # Letting either win could hand a model's state to code that did not write it.
                    classes.pop(name, None)
                    log.error("plugin_name_clash", kind=kind, name=name, sources=[first, source])

    def find(self, kind: PluginKind, name: str) -> type[Any]:
        if plugin := self.by_kind[kind].get(name):
            return plugin
        if (kind, name) in self._sources:
            raise UnknownPlugin(
                f"two installed plugins offer the {kind} {name!r}; uninstall one and restart the daemon"
            )
        failure = (
            " (a plugin failed to load: see `plugin_not_loaded` in the log)" if self._is_incomplete else ""
        )
        raise UnknownPlugin(
            f"no {kind} named {name[:64]!r} is installed{failure}; {suggest(name, self.by_kind[kind])}"
        )


# For use outside a daemon, as in the conformance checks.
installed_plugins = cache(Registry)
