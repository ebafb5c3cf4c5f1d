"""Turns plain values into a typed struct, with errors that name the cause and the cure."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from onlearn.protocol.errors import Invalid, suggest

T = TypeVar("T")

_UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*?)`(?: - at `\$\.(.*)`)?\Z", re.DOTALL)
_BAD_NAME = re.compile(r"Expected `str` matching regex .* - at", re.DOTALL)


def checked(value: Any, kind: type[T], subject: str, noun: str = "field") -> T:
    """`value` as a `kind`. `subject` says whose fields these are, such as "learn"."""
    try:
        return msgspec.convert(value, kind, builtin_types=(bytes,))
    except msgspec.ValidationError as error:
        problem = str(error)
    if unknown := _UNKNOWN_FIELD.match(problem):
        name, parent = unknown.groups()
        cure = suggest(name, _field_names(inspect.type_info(kind), parent.split(".") if parent else []))
        raise Invalid(f"{subject} has no {noun} {name[:64]!r}{f' in {parent}' if parent else ''}; {cure}")
    problem = _BAD_NAME.sub("Expected text without control characters - at", problem)
    raise Invalid(f"{subject}: {problem.replace('`$.', '`').replace('Object missing', 'missing')[:400]}")


def _field_names(info: inspect.Type, path: list[str]) -> list[str]:
    if isinstance(info, inspect.UnionType):
        return [name for member in info.types for name in _field_names(member, path)]
    if isinstance(info, inspect.Metadata):
        return _field_names(info.type, path)
    if not isinstance(info, inspect.StructType):
        return []
    if not path:
        return [field.encode_name for field in info.fields]
    inner = [field.type for field in info.fields if field.encode_name == path[0]]
    return _field_names(inner[0], path[1:]) if inner else []
