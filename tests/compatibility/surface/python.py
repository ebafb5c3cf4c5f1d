"""Python's names and signatures. Annotations are left out: their text depends on Python and on numpy."""

import ast
import importlib
import inspect
import typing
from functools import cache

from msgspec import Struct

from onlearn.sdk import hooks
from onlearn.testing import Daemon, pytest_plugin
from tests.compatibility.surface.facts import offer

_MODULES = (
    "onlearn",
    "onlearn.io",
    "onlearn.evaluate",
    "onlearn.testing",
    "onlearn.sdk",
    "onlearn.sdk.conformance",
)
_PROTOCOLS = {f"__{name}__" for name in ("enter", "exit", "aenter", "aexit", "call", "len", "getitem")}
# What the manual says of the fixture's value.
_OF_THE_DAEMON_FIXTURE = ("endpoint", "kill", "start", "logs")
_INTERNAL = {"to_wire"}


def facts():
    for name in _MODULES:
        yield from _module(name, importlib.import_module(name))
    for name, function in vars(hooks).items():
        if hasattr(function, f"{hooks.PROJECT}_spec"):
            yield from signature_facts(f"hook {name}", function)
    yield offer("entry points", hooks.PROJECT)
    for node in ast.parse(inspect.getsource(pytest_plugin)).body:
        if any("fixture" in ast.unparse(each) for each in getattr(node, "decorator_list", ())):
            yield f"fixture {node.name}: exists"
    for name in _members(Daemon).intersection(_OF_THE_DAEMON_FIXTURE):
        yield offer("fixture onlearn_daemon", name)


def exported(module):
    """`onlearn.errors` offers its exceptions."""
    errors = (name for name, value in vars(module).items() if inspect.isclass(value) and _is_ours(value))
    return getattr(module, "__all__", None) or list(errors)


def _module(path, module):
    for name in exported(module):
        value = getattr(module, name)
        yield offer(f"python {path}", name)
        if inspect.ismodule(value):
            yield from _module(f"{path}.{name}", value)
        elif _is_ours(value):
            yield from _class(f"python {path}.{name}", value)
        elif inspect.isfunction(value):
            yield from signature_facts(f"python {path}.{name}", value)


def _class(subject, cls):
    yield f"{subject}: exists"
    for base in cls.__mro__[1:]:
        if base in _public_classes() or base is Exception:
            yield f"{subject}: is a kind of {base.__name__}"
    # Otherwise the signature is Python's, which varies.
    if issubclass(cls, Struct) or any({"__init__", "__new__"} & vars(base).keys() for base in _ours(cls)):
        yield from signature_facts(subject, cls)
    # What it only inherits from a public class is pinned there.
    inherited = {name for base in cls.__mro__[1:] if base in _public_classes() for name in _members(base)}
    for name in _members(cls) - (inherited - _declared(cls)):
        yield offer(subject, name, name in getattr(cls, "__abstractmethods__", ()))
        member = getattr(cls, name, None)
        if name not in _PROTOCOLS and (inspect.isfunction(member) or inspect.ismethod(member)):
            yield from signature_facts(f"{subject}.{name}", member)


def signature_facts(name, function):
    subject = f"{name}()"
    yield f"{subject}: exists"
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, parameter in enumerate(parameters, 1):
        if parameter.kind is parameter.VAR_KEYWORD:
            yield from _keywords(subject, parameter.annotation)
        elif parameter.kind is parameter.VAR_POSITIONAL:
            yield f"{subject}: takes any number of arguments"
        else:
            yield offer(subject, parameter.name, parameter.default is parameter.empty)
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{subject}: argument {place} is {parameter.name}"


def _keywords(subject, annotation):
    if typing.get_origin(annotation) is not typing.Unpack:
        yield f"{subject}: takes any keywords"
        return
    (keywords,) = typing.get_args(annotation)
    for name in keywords.__required_keys__ | keywords.__optional_keys__:
        yield offer(subject, name, name in keywords.__required_keys__)


def _members(cls):
    names = {name for base in _ours(cls) for name in _declared(base)} - _INTERNAL
    return {name for name in names if name in _PROTOCOLS or not name.startswith("_")}


@cache
def _declared(cls):
    """From the source, since `dir` lacks the attributes of instances and has whatever Python adds."""
    (definition,) = ast.parse(inspect.getsource(cls)).body
    names = set()
    for node in definition.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            names |= {each.id for each in _assigned(node) if isinstance(each, ast.Name)}
        elif hasattr(node, "name"):
            names.add(node.name)
            attributes = [each for each in _assigned(node) if isinstance(each, ast.Attribute)]
            names |= {each.attr for each in attributes if ast.unparse(each.value) == "self"}
    return names


def _assigned(node):
    return [each for each in ast.walk(node) if isinstance(getattr(each, "ctx", None), ast.Store)]


def _is_ours(value):
    return isinstance(value, type) and value.__module__.startswith("onlearn.")


def _ours(cls):
    return filter(_is_ours, cls.__mro__)


@cache
def _public_classes():
    modules = map(importlib.import_module, _MODULES)
    return set(filter(_is_ours, (getattr(module, name) for module in modules for name in exported(module))))
