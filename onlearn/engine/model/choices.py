"""Turns a client's choice of a plugin into a stored specification, and that back into a class."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec

from onlearn.engine.model.faults import plugin_code
from onlearn.protocol.errors import Invalid, TooLarge, Unavailable, UnknownPlugin
from onlearn.protocol.operations.daemon import PluginEntry
from onlearn.protocol.requests import PluginChoice, parse_choice
from onlearn.protocol.validation import checked
from onlearn.sdk import Settings
from onlearn.sdk.plugin import Plugin
from onlearn.sdk.registry import PluginKind, Registry
from onlearn.store.records import PluginSpec

_MAX_NESTING, _MAX_LISTED = 4, 64


def listing(registry: Registry, kind: PluginKind) -> list[PluginEntry]:
    return [
        {
            "name": name,
            "version": plugin.version,
            "summary": (inspect.getdoc(plugin) or "").partition("\n")[0],
            "settings": _schema(plugin.Settings),
        }
        for name, plugin in sorted(registry.by_kind[kind].items())
    ]


def choose(registry: Registry, kind: PluginKind, choice: PluginChoice, depth: int = 0) -> PluginSpec:
    """The choice with every setting filled in, also those of the plugins that it is made of."""
    if depth > _MAX_NESTING:
        raise TooLarge(f"plugins may be nested {_MAX_NESTING} deep; use fewer levels")
    name, settings = parse_choice(choice)
    if depth:
        settings.pop("version", None)
    if not isinstance(name, str):
        raise Invalid(f"the {kind} must be a name, or a map of `name` and settings")
    plugin = registry.find(kind, name)
    settings = msgspec.to_builtins(_typed(kind, plugin, settings))
    with plugin_code(plugin):
        settings = plugin.pin(settings)

    def member(kind: PluginKind, choice: PluginChoice) -> dict[str, Any]:
        spec = choose(registry, kind, choice, depth + 1)
        return {"name": spec.name, "version": spec.version, **spec.settings}

    return PluginSpec(name, plugin.version, settings | _members(plugin, settings, member))


def installed(
    registry: Registry, kind: PluginKind, spec: PluginSpec, depth: int = 0
) -> tuple[type[Any], Settings]:
    """The class and today's form of the settings of a stored model's plugin."""
    try:
        plugin = registry.find(kind, spec.name)
    except UnknownPlugin as absence:
        raise Unavailable(f"its plugin is missing: {absence}") from None
    check_version(kind, plugin, spec.version)
    settings = spec.settings
    if spec.version < plugin.version:
        with plugin_code(plugin):
            settings = plugin.upgrade_settings(spec.version, dict(settings))
    try:
        typed = _typed(kind, plugin, settings)
        if _nested_choices(plugin.Settings):
            _members(
                plugin,
                msgspec.to_builtins(typed),
                lambda kind, choice: installed(registry, kind, _stored(choice, depth + 1), depth + 1),
            )
    except (Invalid, TooLarge) as error:
        raise Unavailable(f"its stored settings no longer fit: {error.message}") from None
    return plugin, typed


def check_version(kind: PluginKind, plugin: type[Plugin], version: int) -> None:
    if version > plugin.version:
        raise Unavailable(
            f"it needs version {version} of the {kind} {plugin.name!r}, "
            f"and version {plugin.version} is too old; upgrade the plugin"
        )


def filled_in(registry: Registry, kind: PluginKind, spec: PluginSpec) -> dict[str, Any]:
    """Today's form of a stored choice, as `choose` would spell it."""
    plugin, typed = installed(registry, kind, spec)
    settings = msgspec.to_builtins(typed)

    def member(kind: PluginKind, choice: PluginChoice) -> dict[str, Any]:
        own = _stored(choice, 0)
        return {**filled_in(registry, kind, own), "version": registry.find(kind, own.name).version}

    return {"name": spec.name, **settings, **_members(plugin, settings, member)}


def _typed(kind: PluginKind, plugin: type[Plugin], settings: dict[str, Any]) -> Settings:
    return checked(settings, plugin.Settings, f"the {kind} {plugin.name!r}", "setting")


def _members(
    plugin: type[Plugin], settings: dict[str, Any], each: Callable[[PluginKind, PluginChoice], Any]
) -> dict[str, Any]:
    """`each` of the settings that are plugin choices."""
    results: dict[str, Any] = {}
    for name, kind in _nested_choices(plugin.Settings).items():
        if isinstance(value := settings[name], list | tuple):
            if len(value) > _MAX_LISTED:
                raise TooLarge(f"`{name}` may list {_MAX_LISTED} plugins; use fewer")
            results[name] = [each(kind, choice) for choice in value]
        elif value is not None:
            results[name] = each(kind, value)
    return results


def _stored(choice: PluginChoice, depth: int) -> PluginSpec:
    name, settings = parse_choice(choice)
    version = settings.pop("version", 1)
    if type(name) is not str or type(version) is not int or depth > _MAX_NESTING:
        raise Invalid("a plugin that it is made of is malformed")
    return PluginSpec(name, version, settings)


@cache
def _nested_choices(settings: type[Settings]) -> dict[str, PluginKind]:
    """The settings that are plugin choices, or lists of them, each with its kind."""

    def kind_of(info: Any) -> Any:
        if isinstance(info, msgspec.inspect.Metadata):
            return (info.extra or {}).get("plugin") or kind_of(info.type)
        if isinstance(info, msgspec.inspect.UnionType):
            return next(filter(None, map(kind_of, info.types)), None)
        return kind_of(info.item_type) if isinstance(info, msgspec.inspect.CollectionType) else None

    fields: Any = msgspec.inspect.type_info(settings)
    return {field.encode_name: noun for field in fields.fields if (noun := kind_of(field.type))}


def _schema(settings: type[Settings]) -> dict[str, Any]:
    """msgspec's schema, with the settings at the top instead of behind a reference."""
    schema = msgspec.json.schema(settings)
    definitions = schema["$defs"]
    top: dict[str, Any] = definitions[schema["$ref"].rpartition("/")[2]]
    return {**top, "$defs": definitions} if len(definitions) > 1 else top
