"""Finds the installed plugins, and turns a client's choice of one into a stored specification."""

import inspect
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

import msgspec
import structlog

from onlearn.engine.model.faults import plugin_code
from onlearn.protocol.errors import Invalid, TooLarge, Unavailable, UnknownPlugin, suggest
from onlearn.protocol.requests import PluginChoice
from onlearn.protocol.validation import checked
from onlearn.sdk import Extractor, Learner, Plugins, Settings, hooks
from onlearn.sdk.plugin import Plugin
from onlearn.store.records import PluginSpec

log = structlog.get_logger()

P = TypeVar("P", bound=Plugin)

_MAX_NESTING, _MAX_LISTED = 4, 64


class PluginTable(Generic[P]):
    """All extractors, or all learners, by name."""

    def __init__(self, noun: str, tables: "dict[str, PluginTable[Any]]") -> None:
        self.noun = noun
        self._families = tables
        tables[noun] = self
        self.classes: dict[str, type[P]] = {}
        self._sources: dict[str, str] = {}
        self._disputed: set[str] = set()
        self.is_incomplete = False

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

    def choose(self, choice: PluginChoice, depth: int = 0) -> PluginSpec:
        """The choice with every setting filled in, also those of the plugins that it is made of."""
        if depth > _MAX_NESTING:
            raise TooLarge(f"plugins may be nested {_MAX_NESTING} deep; use fewer levels")
        settings = dict(choice) if isinstance(choice, dict) else {"name": choice}
        name = settings.pop("name", None)
        if depth:
            settings.pop("version", None)
        if not isinstance(name, str):
            raise Invalid(f"the {self.noun} must be a name, or a map of `name` and settings")
        if name not in self.classes:
            raise UnknownPlugin(self._absence(name[:64]))
        plugin = self.classes[name]
        settings = msgspec.to_builtins(self._settings(plugin, settings))
        filled = self._nested(plugin, settings, partial(_chosen_within, depth=depth + 1))
        return PluginSpec(name, plugin.version, settings | filled)

    def installed(self, spec: PluginSpec, depth: int = 0) -> tuple[type[P], Settings]:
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
            typed = self._settings(plugin, settings)
            if _nested_choices(plugin.Settings):
                self._nested(plugin, msgspec.to_builtins(typed), partial(_installed_within, depth=depth + 1))
        except (Invalid, TooLarge) as error:
            raise Unavailable(f"its stored settings no longer fit: {error.message}") from None
        return plugin, typed

    def check_version(self, plugin: type[P], version: int) -> None:
        if version > plugin.version:
            raise Unavailable(
                f"it needs version {version} of the {self.noun} {plugin.name!r}, "
                f"and version {plugin.version} is too old; upgrade the plugin"
            )

    def filled_in(self, spec: PluginSpec) -> dict[str, Any]:
        """Today's form of a stored choice, as `choose` would spell it."""
        plugin, typed = self.installed(spec)
        settings = msgspec.to_builtins(typed)
        return {"name": spec.name, **settings, **self._nested(plugin, settings, _filled_within)}

    def _settings(self, plugin: type[P], settings: dict[str, Any]) -> Settings:
        return checked(settings, plugin.Settings, f"the {self.noun} {plugin.name!r}", "setting")

    def _nested(
        self,
        plugin: type[P],
        settings: dict[str, Any],
        each: "Callable[[PluginTable[Any], PluginChoice], Any]",
    ) -> dict[str, Any]:
        """`each` of the settings that are plugin choices."""
        results: dict[str, Any] = {}
        for name, noun in _nested_choices(plugin.Settings).items():
            family, value = self._families[noun], settings[name]
            if isinstance(value, list | tuple):
                if len(value) > _MAX_LISTED:
                    raise TooLarge(f"`{name}` may list {_MAX_LISTED} plugins; use fewer")
                results[name] = [each(family, choice) for choice in value]
            elif value is not None:
                results[name] = each(family, value)
        return results

    def _absence(self, name: str) -> str:
        if name in self._disputed:
            return (
                f"two installed plugins offer the {self.noun} {name!r}; uninstall one and restart the daemon"
            )
        failure = " (a plugin failed to load: see `plugin_not_loaded` in the log)" * self.is_incomplete
        return f"no {self.noun} named {name!r} is installed{failure}; {suggest(name, self.classes)}"


def _chosen_within(family: PluginTable[Any], choice: PluginChoice, depth: int) -> dict[str, Any]:
    spec = family.choose(choice, depth)
    return {"name": spec.name, "version": spec.version, **spec.settings}


def _filled_within(family: PluginTable[Any], choice: PluginChoice) -> dict[str, Any]:
    spec = _stored_within(choice, 0)
    return {**family.filled_in(spec), "version": family.classes[spec.name].version}


def _installed_within(family: PluginTable[Any], choice: PluginChoice, depth: int) -> None:
    family.installed(_stored_within(choice, depth), depth)


def _stored_within(choice: PluginChoice, depth: int) -> PluginSpec:
    settings = dict(choice) if isinstance(choice, dict) else {"name": choice}
    name, version = settings.pop("name", None), settings.pop("version", 1)
    if type(name) is not str or type(version) is not int or depth > _MAX_NESTING:
        raise Invalid("a plugin that it is made of is malformed")
    return PluginSpec(name, version, settings)


class Registry:
    def __init__(self, sources: Iterable[EntryPoint] | None = None) -> None:
        tables: dict[str, PluginTable[Any]] = {}
        self.extractors: PluginTable[Extractor] = PluginTable("extractor", tables)
        self.learners: PluginTable[Learner] = PluginTable("learner", tables)
        self.plugins = Plugins(self.extractors.classes, self.learners.classes)
        for source in entry_points(group=hooks.PROJECT) if sources is None else sources:
            try:
                self.register(source.load(), source.value)
            except (Exception, SystemExit) as error:
                log.exception("plugin_not_loaded", plugin=source.name, source=source.value, cause=str(error))
                self.extractors.is_incomplete = self.learners.is_incomplete = True

    def register(self, module: object, source: str) -> None:
        extractors, learners = hooks.offered(module)
        for extractor in extractors:
            self.extractors.add(extractor, source)
        for learner in learners:
            self.learners.add(learner, source)


@cache
def _nested_choices(settings: type[Settings]) -> dict[str, str]:
    """The settings that are plugin choices, or lists of them, each with its family."""

    def family(info: Any) -> str | None:
        if isinstance(info, msgspec.inspect.Metadata):
            return (info.extra or {}).get("plugin") or family(info.type)
        if isinstance(info, msgspec.inspect.UnionType):
            return next(filter(None, map(family, info.types)), None)
        return family(info.item_type) if isinstance(info, msgspec.inspect.CollectionType) else None

    fields: Any = msgspec.inspect.type_info(settings)
    return {field.encode_name: noun for field in fields.fields if (noun := family(field.type))}


def _schema(settings: type[Settings]) -> dict[str, Any]:
    """msgspec's schema, with the settings at the top instead of behind a reference."""
    schema = msgspec.json.schema(settings)
    definitions = schema["$defs"]
    top: dict[str, Any] = definitions[schema["$ref"].rpartition("/")[2]]
    return {**top, "$defs": definitions} if len(definitions) > 1 else top
