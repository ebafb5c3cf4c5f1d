"""Lays a record's maps and lists out flat. A field within another is named by its path: `card.country`."""

from collections.abc import Callable
from typing import Any

from onlearn.sdk import Rejected, is_code_name

_NUMBERS = (int, float)
# Paths repeat their beginnings, so without a bound a small request could unfold into gigabytes.
_LONGEST_PATH = 256


def flattened(x: dict[Any, Any], index: int) -> dict[Any, Any]:
    """A list of text becomes a tuple of tags, and one of numbers a field per place.

    A list of maps is summed up: its length, each number's total, and all other values as tags.
    """
    flat: dict[Any, Any] = {}

    def put(path: Any, value: Any) -> None:
        if type(value) in (dict, list) and (type(path) is not str or len(path) > _LONGEST_PATH):
            raise Rejected(
                f"the name of a list or a map must be text of up to {_LONGEST_PATH} characters", index
            )
        if type(value) is dict:
            for name, inner in value.items():
                put(f"{path}.{name}", inner)
        elif type(value) is list:
            for name, inner in _spread(path, value):
                put(name, inner)
        elif flat.setdefault(path, value) is not value:
            raise Rejected(f"the record has the field {path[:64]!r} twice, once within another", index)

    for name, value in x.items():
        put(name, value)
    return flat


def _spread(path: str, items: list[Any]) -> list[tuple[str, Any]]:
    given = [item for item in items if item is not None]
    if not given:
        return []
    if all(type(item) is dict for item in given):
        columns: dict[Any, list[Any]] = {}
        for item in given:
            for name, value in item.items():
                if value is not None and value == value:
                    columns.setdefault(name, []).extend(value if type(value) is list else [value])
        totals = {
            name: sum(values) if _are_quantities(str(name), values) else values
            for name, values in columns.items()
        }
        return [(f"{path}@count", len(given)), (path, totals)]
    if _are_quantities(path, given) or any(type(item) in (dict, list) for item in given):
        return [(f"{path}[{place}]", item) for place, item in enumerate(items)]
    return [(path, tuple(given))]


def _are_quantities(name: str, values: list[Any]) -> bool:
    return all(type(value) in _NUMBERS for value in values) and not is_code_name(name.removesuffix("s"))


def without(x: Any, is_ignored: Callable[[Any, dict[Any, Any]], bool], path: str = "") -> Any:
    if type(x) is list:
        return [without(item, is_ignored, path) for item in x]
    if type(x) is not dict or len(path) > _LONGEST_PATH:
        return x
    return {
        name: without(value, is_ignored, f"{path}{name}.") if type(value) in (dict, list) else value
        for name, value in x.items()
        if not is_ignored(f"{path}{name}" if path else name, x)
    }
