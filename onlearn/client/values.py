"""Turns the values of Python, numpy and pandas in a record, and ids of any kind, into what the wire has."""

from collections.abc import Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any
from uuid import UUID

from msgspec import Raw

from onlearn.protocol.errors import Invalid
from onlearn.protocol.spelling import is_code_name, may_be_number

PLAIN_TYPES = frozenset({str, float, int, bool, bytes, type(None)})
_PLAIN_IDS = frozenset({str, Raw, type(None)})


class Category(str):
    """Text that spells a number, but is known to be none. It is sent with an apostrophe in front."""

    __slots__ = ()


def as_category(name: str, value: Any) -> Any:
    """For a field of a record whose extractor recognises numbers in quotes."""
    is_doubtful = type(value) is str and may_be_number(value) and not is_code_name(name)
    return Category(value) if is_doubtful else value


def is_absent(value: Any) -> bool:
    """Whether it is pandas' NA or NaT."""
    return type(value).__name__ in ("NAType", "NaTType")


def plain_value(value: Any) -> Any:
    """A moment keeps the time on its own clock. A duration becomes seconds."""
    if type(value) in PLAIN_TYPES or type(value) is Category:
        return value
    if is_absent(value):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Enum):
        return plain_value(value.value)
    if isinstance(value, str | UUID):
        return str(value)
    if isinstance(value, Mapping):
        return {name: plain_value(each) for name, each in value.items()}
    if isinstance(value, list | tuple | Set):
        return list(map(plain_value, value))
    if hasattr(value, "start_time"):
        return plain_value(value.start_time)
    if kind := getattr(getattr(value, "dtype", None), "kind", None):
        # In nanoseconds, numpy would give a bare count.
        return plain_value((value.astype(f"{kind}8[us]") if kind in "Mm" else value).tolist())
    if isinstance(value, Real | Decimal):
        return int(value) if isinstance(value, Integral) else float(value)
    raise Invalid(f"a {type(value).__name__} cannot be sent; use numbers, text, dates, lists or dicts")


def plain_record(x: Any, **details: int) -> Any:
    """Any other sample stays as it is."""
    if type(x) is not dict or PLAIN_TYPES.issuperset(map(type, x.values())):
        return x
    record = {}
    for name, value in x.items():
        try:
            # An array of numbers is packed, for an extractor that takes maps of those.
            is_array = getattr(value, "ndim", 0) > 1
            record[name] = value if is_array else plain_value(value)
        except Invalid as error:
            raise Invalid(f"field {str(name)[:64]!r}: {error}", **details) from None
        except RecursionError:
            raise Invalid(f"field {str(name)[:64]!r} is nested too deeply", **details) from None
    return record


def plain_id(id: Any) -> Any:
    """An integer or a UUID is its text. So is 7.0, as pandas makes of 7 in a column with gaps."""
    if type(id) in _PLAIN_IDS or type(id := plain_value(id)) not in (int, float):
        return id
    return (
        None if id != id else str(int(id)) if (abs(id) < 2**53 and id == int(id)) or type(id) is int else id
    )


def plain_ids(ids: Any) -> Any:
    if hasattr(ids, "to_list") or hasattr(ids, "tolist"):
        ids = ids.to_list() if hasattr(ids, "to_list") else ids.tolist()
    if not isinstance(ids, list | tuple | range | Set) or _PLAIN_IDS.issuperset(map(type, ids)):
        return ids
    return list(map(plain_id, ids))


def plain_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Of a request, in place."""
    if type(x := fields.get("x")) is dict:
        fields["x"] = plain_record(x)
    elif type(xs := fields.get("xs")) in (list, tuple) and xs and type(xs[0]) is dict:
        fields["xs"] = [plain_record(x, index=index) for index, x in enumerate(xs)]
    if type(fields.get("id")) not in _PLAIN_IDS:
        fields["id"] = plain_id(fields["id"])
    if fields.get("ids") is not None:
        fields["ids"] = plain_ids(fields["ids"])
    return fields
