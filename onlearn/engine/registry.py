"""Finds the installed plugins, and turns a client's choice of one into a stored specification."""

import inspect
from collections.abc import Iterable
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

import msgspec
import pluggy
import structlog

from onlearn.engine.faults import plugin_code
from onlearn.sdk import Extractor, Learner, Settings, hooks
from onlearn.sdk.plugin import Plugin
from onlearn.store.records import PluginSpec
from onlearn.wire.checking import checked
from onlearn.wire.errors import Invalid, Unavailable, UnknownPlugin, suggest
from onlearn.wire.requests import PluginChoice

log = structlog.get_logger()

P = TypeVar("P", bound=Plugin)


class Family(Generic[P]):
    """All extractors, or all learners, by name."""

    def __init__(self, noun: str) -> None:
        self.noun = noun
        self.classes: dict[str, type[P]] = {}
        self._sources: dict[str, str] = {}
        self._disputed: set[str] = set()

    def add(self, plugin: type[P], source: str) -> None:
        name = plugin.name
        if name not in self._sources:
            self.classes[name], self._sources[name] = plugin, source
        elif self.classes.get(name) is not plugin:
            # Letting either win could hand a model's state to code that did not write it.
            self.classes.pop(name, None)
            self._disputed.add(name)
            log.error("plugin_name_clash", kind=self.noun, name=name, sources=[self._sources[name], source])

    def listing(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "version": plugin.version,
                "summary": (inspect.getdoc(plugin) or "").partition("\n")[0],
                "settings": _schema(plugin.Settings),
            }
            for name, plugin in sorted(self.classes.items())
        ]

    def choose(self, choice: PluginChoice) -> PluginSpec:
        """The choice with every setting filled in."""
        settings = dict(choice) if isinstance(choice, dict) else {"name": choice}
        name = settings.pop("name", None)
        if not isinstance(name, str):
            raise Invalid(f"the {self.noun} must be a name, or a map of `name` and settings")
        if name not in self.classes:
            raise UnknownPlugin(self._absence(name[:64]))
        plugin = self.classes[name]
        return PluginSpec(name, plugin.version, msgspec.to_builtins(self._settings(plugin, settings)))

    def installed(self, spec: PluginSpec) -> tuple[type[P], Settings]:
        """The class and today's form of the settings of a stored model's plugin."""
        plugin = self.classes.get(spec.name)
        if plugin is None:
            raise Unavailable(f"its plugin is missing: {self._absence(spec.name)}")
        self.check_version(plugin, spec.version)
        settings = spec.settings
        if spec.version < plugin.version:
            with plugin_code(plugin):
                settings = plugin.upgrade_settings(spec.version, dict(settings))
        try:
            return plugin, self._settings(plugin, settings)
        except Invalid as error:
            raise Unavailable(f"its stored settings no longer fit: {error.message}") from None

    def check_version(self, plugin: type[P], version: int) -> None:
        if version > plugin.version:
            raise Unavailable(
                f"it needs version {version} of the {self.noun} {plugin.name!r}, "
                f"and version {plugin.version} is too old; upgrade the plugin"
            )

    def filled_in(self, spec: PluginSpec) -> dict[str, Any]:
        return {"name": spec.name, **msgspec.to_builtins(self.installed(spec)[1])}

    def _settings(self, plugin: type[P], settings: dict[str, Any]) -> Settings:
        return checked(settings, plugin.Settings, f"the {self.noun} {plugin.name!r}", "setting")

    def _absence(self, name: str) -> str:
        if name in self._disputed:
            return (
                f"two installed plugins offer the {self.noun} {name!r}; uninstall one and restart the daemon"
            )
        return f"no {self.noun} named {name!r} is installed; {suggest(name, self.classes)}"


class Registry:
    def __init__(self, sources: Iterable[EntryPoint] | None = None) -> None:
        self.extractors: Family[Extractor] = Family("extractor")
        self.learners: Family[Learner] = Family("learner")
        for source in entry_points(group=hooks.PROJECT) if sources is None else sources:
            try:
                self.register(source.load(), source.value)
            except (Exception, SystemExit):
                log.exception("plugin_not_loaded", plugin=source.name, source=source.value)

    def register(self, module: object, source: str) -> None:
        # A manager each, so that one plugin's faulty hook does not stop the calls to the others.
        manager = pluggy.PluginManager(hooks.PROJECT)
        manager.add_hookspecs(hooks)
        manager.register(module)
        manager.check_pending()
        extractors = _offered(manager.hook.onlearn_extractors(), Extractor)
        learners = _offered(manager.hook.onlearn_learners(), Learner)
        for extractor in extractors:
            self.extractors.add(extractor, source)
        for learner in learners:
            self.learners.add(learner, source)


def _offered(answers: list[Iterable[Any]], base: type[Plugin]) -> list[Any]:
    plugins = [plugin for answer in answers for plugin in answer]
    for plugin in plugins:
        if not issubclass(plugin, base) or inspect.isabstract(plugin) or not isinstance(plugin.name, str):
            raise TypeError(f"{plugin!r} is not a complete {base.__name__} with a name")
    return plugins


def _schema(settings: type[Settings]) -> dict[str, Any]:
    """msgspec's schema, with the settings at the top instead of behind a reference."""
    schema = msgspec.json.schema(settings)
    definitions = schema["$defs"]
    top: dict[str, Any] = definitions[schema["$ref"].rpartition("/")[2]]
    return {**top, "$defs": definitions} if len(definitions) > 1 else top
