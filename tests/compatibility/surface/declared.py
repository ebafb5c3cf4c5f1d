"""What the code declares: requests, error codes, commands, settings, plugins and log events."""

import ast
import json
import re

import click
from msgspec import inspect as types

from onlearn import errors
from onlearn.cli.main import main
from onlearn.protocol.operations import REQUESTS
from onlearn.server.settings import BadSettings, DaemonSettings, read_settings
from tests.compatibility.built_in import EXTRACTORS, LEARNERS
from tests.compatibility.surface.facts import offer
from tests.support.daemons import ROOT

_LOGGING = re.compile(r"(log|.*get_logger\(\))\.(info|warning|error|exception)")


def facts():
    for op, request in REQUESTS.items():
        yield from _fields(f"request {op}", types.type_info(request))
    for kind in errors.OnlearnError.__subclasses__():
        yield f"error {kind.code}: is raised as {kind.__name__}"
    yield from _command("command onlearn", main)
    yield from _settings()
    yield from _plugins()
    for path in (ROOT / "onlearn").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield from _in_source(node)


def _fields(subject, struct):
    yield f"{subject}: exists"
    for field in struct.fields:
        yield offer(subject, field.encode_name, field.required)
        yield from _values(subject, field.encode_name, field.type)


def _values(subject, name, info):
    if isinstance(info, types.StructType):
        yield from _fields(f"{subject}.{name}", info)
    elif isinstance(info, types.LiteralType):
        yield from (f"{subject}: {name} takes {json.dumps(value)}" for value in info.values)
    elif isinstance(info, types.UnionType):
        for each in info.types:
            yield from _values(subject, name, each)
    else:
        for inner in {"type", "item_type", "value_type"}.intersection(info.__struct_fields__):
            yield from _values(subject, name, getattr(info, inner))


def _command(subject, command):
    yield f"{subject}: exists"
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for parameter in command.params:
        if parameter in arguments:
            name = parameter.name.upper()
            yield f"{subject}: argument {arguments.index(parameter) + 1} is {name}"
        else:
            name = max(parameter.opts, key=len)
            for other in {*parameter.opts, *parameter.secondary_opts} - {name}:
                yield offer(subject, other)
            yield f"{subject}: {name} takes {'no' if parameter.is_flag else 'a'} value"
        yield offer(subject, name, parameter.required)
        if parameter.multiple or parameter.nargs == -1:
            yield f"{subject}: {name} may be repeated"
        if parameter.envvar:
            yield f"{subject}: {name} is also ${parameter.envvar}"
        for choice in getattr(parameter.type, "choices", ()):
            yield f"{subject}: {name} takes {json.dumps(choice)}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _command(f"{subject} {name}", command.get_command(context, name))


def _settings():
    settings = types.type_info(DaemonSettings)
    yield from _fields("settings", settings)
    for field in settings.fields:
        inner = [f"{field.name}_{each.name}" for each in getattr(field.type, "fields", ())]
        for variable in (f"ONLEARN_{name.upper()}" for name in inner or [field.name]):
            try:
                read_settings(None, {variable: "1"}, {})
            except BadSettings as refusal:
                if "is not a setting" in str(refusal):
                    continue
            yield offer("environment", variable)


def _plugins():
    for noun, family in (("extractor", EXTRACTORS), ("learner", LEARNERS)):
        for name, plugin in family.items():
            yield from _fields(f"{noun} {name}", types.type_info(plugin.Settings))
            yield from (f"{noun} {name}: can {ability}" for ability in getattr(plugin, "abilities", ()))


def _in_source(node):
    """Most events need a fault to be seen, so they are read from the calls that log them."""
    match node:
        case ast.Call(args=[ast.Constant(value=event)]) if _LOGGING.fullmatch(ast.unparse(node.func)):
            yield f"log {event}: exists"
            for name in {each.arg for each in node.keywords} - {None}:
                yield offer(f"log {event}", "exception" if name == "exc_info" else name)
        case ast.Constant(value=str(text)) if re.fullmatch("ONLEARN_[A-Z_]+", text):
            yield offer("environment", text)
