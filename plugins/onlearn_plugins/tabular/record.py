"""A map of named values, such as a row of a table."""

import math
from functools import lru_cache
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta

from onlearn import sdk
from onlearn.sdk import DateOrder, Extractor, Features, Plugins, Records, Rejected, Samples, loosely
from onlearn_plugins.tabular.nesting import flattened, without
from onlearn_plugins.tabular.values import FieldType, Row, ValueReader, plain_below

# Names repeat in every record. The cache takes only short ones, to stay small.
_SHORT_NAME = 64
_loose = lru_cache(maxsize=4096)(loosely)
_MOST_BOUNDS, _LOWEST = 4096, -math.inf
_NUMBERS, _NESTED = (float, int), (dict, list)


class Record(Extractor):
    """A map of names to numbers, text, dates or booleans; fields may appear and vanish.

    It recognises dates, prices, codes and free text, and takes lists and further maps. See
    [Records](../records.md). For regression it recommends `forecast`.
    """

    name = "record"
    version = 2
    sample_type = "record"
    kind = Records
    recommends = ("auto", "backprop", "widrow_hoff")
    recommends_for: ClassVar = {"regress": ("forecast",)}
    examples = (
        {"outlook": "sunny", "temperature": 29.5, "windy": False},
        {"outlook": "rainy", "temperature": None, "visitors": 12},
        {},
        {"at": "2030-01-31T14:30", "note": "closed for the day", "till": {"sum": "$4.50", "tags": ["card"]}},
    )

    class Settings(sdk.Settings, frozen=True):
        fields: Annotated[
            dict[str, FieldType],
            Meta(description="How to read a field, by name. Otherwise its value decides."),
        ] = msgspec.field(default_factory=dict)
        recognise: Annotated[
            bool,
            Meta(description="Finds dates, prices, codes and free text. Without it, all text is a category."),
        ] = True
        dates: Annotated[
            DateOrder | None, Meta(description="How to read 03/04/2030, which is otherwise refused.")
        ] = None

    settings: Settings

    def __init__(self, settings: Settings, model_version: int | None = None, plugins: Plugins | None = None):
        super().__init__(settings, model_version, plugins)
        self._loose_names = {loosely(name): name for name in settings.fields}
        self._values = ValueReader(settings.recognise, settings.dates)
        # A cache of `plain_below`, for the undeclared fields that have held numbers.
        self._bounds: dict[str, float] = {}

    @classmethod
    def upgrade_settings(cls, version: int, settings: dict[str, Any]) -> dict[str, Any]:
        """Weights that were learned on dates and sentences as categories mean nothing on their parts."""
        return {**settings, "recognise": False}

    def extract(self, x: Any) -> Records:
        return Records([self._read(x, 0)])

    def extract_many(self, xs: Samples) -> Features:
        return Records([self._read(x, index) for index, x in enumerate(xs)])

    def reduce(self, x: Any) -> Any:
        if type(x) is not dict or "ignore" not in self.settings.fields.values():
            return x
        return without(x, self._is_ignored)

    def _is_ignored(self, name: Any, beside: dict[Any, Any]) -> bool:
        return self._type_of(name, beside) == "ignore"

    def _type_of(self, name: Any, x: dict[Any, Any]) -> FieldType | None:
        """Also under another spelling of its name, unless that stands beside the declared one."""
        fields = self.settings.fields
        if name in fields or type(name) is not str:
            return fields.get(name)
        declared = self._loose_names.get(_loose(name) if len(name) <= _SHORT_NAME else loosely(name))
        if declared is None or (declared in x and fields[declared] != "ignore"):
            return None
        return fields[declared]

    def _read(self, x: Any, index: int) -> Row:
        if type(x) is not dict:
            raise Rejected("x must be a map of field names to values", index)
        fields, bounds = self.settings.fields, self._bounds
        row: Row = {}
        for name, value in x.items():
            if type(value) in _NUMBERS and _LOWEST < value < bounds.get(name, _LOWEST):
                row[name] = float(value)
                continue
            if type(value) in _NESTED:
                return self._read(flattened(self.reduce(x), index), index)
            if type(name) is not str:
                raise Rejected("the names of a record's fields must be text", index)
            field_type = self._type_of(name, x) if fields else None
            if field_type == "ignore" or value is None:
                continue
            if type(value) in _NUMBERS and name not in bounds:
                self._note_bound(name)
            try:
                self._values.add(row, name, value, field_type)
            except ValueError as problem:
                raise Rejected(f"field {name[:64]!r} {problem}", index) from None
        return row

    def _note_bound(self, name: str) -> None:
        if (
            len(name) <= _SHORT_NAME
            and len(self._bounds) < _MOST_BOUNDS
            and loosely(name) not in self._loose_names
        ):
            self._bounds[name] = plain_below(name) if self.settings.recognise else math.inf
