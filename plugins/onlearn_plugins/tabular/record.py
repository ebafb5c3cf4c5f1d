"""A map of named values, such as a row of a table."""

import math
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import Extractor, Features, Plugins, Records, Rejected, Samples, loosely, number_in
from onlearn_plugins.text.words import split_words

Value = float | str | tuple[str, ...]
FieldType = Literal["number", "category", "text", "ignore"]

# Names repeat in every record. The cache takes only short ones, to stay small.
_SHORT_NAME = 64
_loose = lru_cache(maxsize=4096)(loosely)


class Record(Extractor):
    """A map of names to numbers, text or booleans; fields may appear and vanish.

    Names and numbers are read as in files: see [Records](../protocol.md#records).
    """

    name = "record"
    sample_type = "record"
    kind = Records
    recommends = ("auto", "backprop", "widrow_hoff")
    examples = (
        {"outlook": "sunny", "temperature": 29.5, "windy": False},
        {"outlook": "rainy", "temperature": None, "visitors": 12},
        {},
    )

    class Settings(sdk.Settings, frozen=True):
        fields: Annotated[
            dict[str, FieldType],
            Meta(description="How to read a field, by name. Otherwise text and booleans are categories."),
        ] = msgspec.field(default_factory=dict)

    settings: Settings

    def __init__(self, settings: Settings, model_version: int | None = None, plugins: Plugins | None = None):
        super().__init__(settings, model_version, plugins)
        self._loose_names = {loosely(name): name for name in settings.fields}

    def extract(self, x: Any) -> Records:
        return Records([self._read(x, 0)])

    def extract_many(self, xs: Samples) -> Features:
        return Records([self._read(x, index) for index, x in enumerate(xs)])

    def reduce(self, x: Any) -> Any:
        fields = self.settings.fields
        if type(x) is not dict or "ignore" not in fields.values():
            return x
        return {name: value for name, value in x.items() if self._type_of(name, x) != "ignore"}

    def _type_of(self, name: Any, x: dict[Any, Any]) -> FieldType | None:
        """Also under another spelling of its name, unless that stands beside the declared one."""
        fields = self.settings.fields
        if name in fields or type(name) is not str:
            return fields.get(name)
        declared = self._loose_names.get(_loose(name) if len(name) <= _SHORT_NAME else loosely(name))
        if declared is None or (declared in x and fields[declared] != "ignore"):
            return None
        return fields[declared]

    def _read(self, x: Any, index: int) -> dict[str, Value]:
        if type(x) is not dict:
            raise Rejected("x must be a map of field names to values", index)
        fields = self.settings.fields
        row: dict[str, Value] = {}
        for name, value in x.items():
            if type(name) is not str:
                raise Rejected("the names of a record's fields must be text", index)
            field_type = self._type_of(name, x) if fields else None
            if field_type is None and type(value) is float and math.isfinite(value):
                row[name] = value
                continue
            if field_type == "ignore" or value is None:
                continue
            try:
                if (read := _read_value(value, field_type)) is not None:
                    row[name] = read
            except ValueError as problem:
                raise Rejected(f"field {name[:64]!r} {problem}", index) from None
        return row


def _read_value(value: Any, field_type: FieldType | None) -> Value | None:
    """None for a missing value. The message of a `ValueError` goes on from the field's name."""
    if isinstance(value, str):
        if field_type != "number":
            return tuple(split_words(value)) if field_type == "text" else value
        try:
            value = float(value) if (number := number_in(value)) is None else number
        except ValueError:
            raise ValueError("is set to be a number, but holds other text; send a number or nil") from None
    elif isinstance(value, bool):
        return float(value) if field_type == "number" else _read_value(str(value).lower(), field_type)
    elif not isinstance(value, float | int):
        raise ValueError("must be a number, text, a boolean or nil")

    if math.isinf(value):
        raise ValueError("holds infinity; send a finite number")
    if math.isnan(value):
        return None
    if field_type is None or field_type == "number":
        return float(value)
    # 7, 7.0 and "7" are one category, however a client's language writes them.
    return _read_value(str(int(value)) if value == int(value) else repr(float(value)), field_type)
