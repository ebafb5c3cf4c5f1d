"""What files that belong together must agree on, with each other and with what the model has learned."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

from onlearn._text import option
from onlearn.io.cells import CellReader, Kind
from onlearn.io.dates import holds_dates, is_date, judge_order, read_date
from onlearn.io.durations import holds_durations, is_duration
from onlearn.io.errors import BadRow, Note
from onlearn.io.label_cells import LabelReader, Spellings
from onlearn.io.numbers import Numbers
from onlearn.io.reading import Reading
from onlearn.io.schema import Schema
from onlearn.protocol.dates import moment_of_number
from onlearn.protocol.durations import duration_in
from onlearn.protocol.errors import suggest
from onlearn.protocol.limits import MOST_COLUMNS
from onlearn.protocol.spelling import NO_VALUE, amount_in, loosely

_USUAL_LABELS = ("label", "class", "target")
# A stream may bring new names for ever.
_MOST_NAMES = 100_000
AS_FEEDBACK = "taking the ids and labels as feedback, since no other column is among the model's fields"


def find(names: Sequence[str], name: str) -> int | None:
    if name in names:
        return names.index(name)
    wanted = loosely(name)
    return next((place for place, other in enumerate(names) if loosely(other) == wanted), None)


def require(names: Sequence[str], name: str) -> int:
    """The place of a column that is given by its name or its number."""
    if (place := find(names, name)) is not None:
        return place
    if name.isdecimal() and len(name) < 10 and 0 < int(name) <= len(names):
        return int(name) - 1
    raise BadRow(f"there is no column {name!r}; {suggest(name, filter(None, names))[:200]}")


def usual_labels(names: Sequence[str]) -> list[int]:
    loose = [loosely(name) for name in names]
    found = [place for place, name in enumerate(loose) if name in _USUAL_LABELS]
    # Beside an x, a y is more likely a coordinate.
    return found or [place for place, name in enumerate(loose) if name == "y" and "x" not in loose]


def paths(record: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """With a field within another under its path, such as `card.country`."""
    maps = [("", record)]
    while maps:
        above, inner = maps.pop()
        for name, value in inner.items():
            if type(value) is dict and value:
                maps.append((f"{above}{name}.", value))
            else:
                yield f"{above}{name}", value


def _is_within(path: str, loose_names: Collection[str]) -> bool:
    """Whether it, or a map that holds it, is among the names."""
    return any(loosely(each) in loose_names for each in accumulate(path.split("."), "{}.{}".format))


class SharedFields:
    def __init__(
        self,
        schema: Schema,
        reading: Reading,
        needs_label: bool,
        warn: Note,
        on_columns: Callable[[list[str]], None],
        teaches: bool,
    ) -> None:
        """What `teaches` needs no label in its rows if all get the same one."""
        self.teaches, self.id_name = teaches, reading.id
        self.schema, self.reading, self.needs_label = schema, reading, needs_label
        self._warn, self._on_columns = warn, on_columns
        self.missing = {"", *reading.missing}
        self._order: list[str] = []
        # The columns that the file being read declares to hold categories.
        self.categories: frozenset[str] = frozenset()
        # For LIBSVM, whose rows do not say.
        self.width, self.zero_based = reading.width, reading.zero_based

    @cached_property
    def shape(self) -> type:
        """What a row becomes."""
        if self.schema.row_type is None:
            raise BadRow(self.schema.no_tables or "a table's rows cannot be such samples")
        return self.schema.row_type

    @cached_property
    def kinds(self) -> dict[str, Kind | None]:
        """The record fields that the model declares or has met lately, and those of the files so far."""
        if self.schema.row_type is not dict:
            return {}
        kinds: dict[str, Kind | None] = {}
        for x in self.schema.recent:
            for name, value in x.items():
                kind = self._kind(name, value)
                # Among numbers, what looks like a time of day was learned as a duration.
                if kinds.get(name) == "number" and duration_in(str(value), name, sure=True) is not None:
                    continue
                kinds[name] = kind if kinds.get(name, kind) == kind else None
        for name, declared in self.schema.fields.items():
            kinds[name] = "number" if declared == "number" else "date" if declared == "date" else "text"
        return kinds

    @cached_property
    def _recent_paths(self) -> Counter[str]:
        return Counter(path for x in self.schema.recent for path, value in paths(x) if value is not None)

    def only_remark_on_samples(self, names: Iterable[str]) -> bool:
        """A list of disputes has columns of its own, which must not take the place of the held samples."""
        if not self.teaches or self.shape is not dict:
            return False
        usual = [path for path, count in self._recent_paths.items() if 2 * count > len(self.schema.recent)]
        if not usual:
            return False
        given = set(map(loosely, names))
        if not any(_is_within(path, given) for path in (*self.kinds, *self._recent_paths)):
            return True
        if 2 * len(absent := [path for path in usual if not _is_within(path, given)]) > len(usual):
            raise BadRow(
                f"the rows lack most of the model's fields ({', '.join(absent)[:200]}), and would replace "
                f"held samples that have them; to give only labels, leave the other columns out with "
                f"{option('ignore')}; to learn the rows as they are, add the lacking columns, empty"
            )
        return False

    def id_tells_time(self, name: str, cells: list[str], features: int) -> bool:
        """A series by day is best told apart by its dates, and is nothing without them."""
        if self.shape is not dict or not name or not self.schema.recognises:
            return False
        if not self.kinds:
            return holds_dates(name, cells)
        # Ids and labels alone are feedback, unless the date is all that a sample has.
        is_feedback = self.teaches and not features and len(self.kinds) > 1
        return self.kinds.get(self.spelled(name, ())) == "date" and not is_feedback

    def padded_width(self, name: str) -> int:
        """Of a field whose learned codes have one width and some a leading zero, as 02134 does. Else 0."""
        codes = [code.removeprefix("'") for x in self.schema.recent if type(code := x.get(name)) is str]
        is_padded = all(map(str.isdecimal, codes)) and any(code[0] == "0" for code in codes)
        return len(codes[0]) if is_padded and self.schema.recognises and len(set(map(len, codes))) == 1 else 0

    def _kind(self, name: str, value: Any) -> Kind | None:
        if value is None or (isinstance(value, str) and value in NO_VALUE and self.schema.recognises):
            return None
        if type(value) in (int, float):
            return "date" if self.schema.recognises and moment_of_number(value, name) else "number"
        if self.schema.recognises and isinstance(value, str):
            if amount_in(value) is not None or is_duration(value, name):
                return "number"
            if is_date(value):
                return "date"
        return "category"

    def marks_categories(self, name: str) -> bool:
        """Whether the model could take this field's text for numbers, since it does not know it yet."""
        may_take = self.shape is dict and self.schema.recognises
        return may_take and name not in self._recent_paths and name not in self.schema.fields

    def holds_durations(
        self,
        name: str,
        kind: Kind | None,
        first: Sequence[str],
        whole: Callable[[], Iterable[str]],
        is_pipe: bool,
    ) -> bool:
        """For a column of a record, of which `kind` is what is settled."""
        may_be = self.shape is dict and self.schema.recognises and kind in (None, "number")
        return may_be and holds_durations(name, first, whole, kind == "number", is_pipe)

    def date_reader(self, first: Sequence[str], whole: Callable[[], Iterable[str]]) -> CellReader:
        """For a column with these `first` cells, in a table with the `whole` of dates."""
        return partial(read_date, order=self.reading.dates or self.schema.dates or judge_order(first, whole))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {loosely(name): name for name in self.kinds}

    @cached_property
    def _label_spellings(self) -> Spellings:
        return Spellings(self.schema.labels, self._warn)

    def label_reader(self, numbers: Numbers, any_text: bool = False) -> LabelReader:
        return LabelReader(self.schema, self._label_spellings, numbers, any_text)

    def spelled(self, name: str, beside: Collection[str]) -> str:
        """The name by which the model knows this field, unless that is one of the names `beside` it."""
        if name in self.kinds:
            return name
        known = self._spellings.get(loosely(name), name)
        return name if known in beside else known

    def remember(self, name: str, kind: Kind | None) -> None:
        if len(self.kinds) < _MOST_NAMES:
            self.kinds[name] = kind
            self._spellings.setdefault(loosely(name), name)

    def in_order(self, names: list[str]) -> list[int]:
        """A vector's numbers are known by their place, so the model's first table sets the order."""
        if not self._order:
            self._order = names if self.reading.no_header else self._models_order(names)
        if names == self._order:
            return list(range(len(names)))
        places = {loosely(name): place for place, name in enumerate(names)}
        if sorted(places) != sorted(map(loosely, self._order)) or len(places) < len(names):
            raise BadRow(f"the columns differ from those that came first ({', '.join(self._order)[:200]})")
        return [places[loosely(name)] for name in self._order]

    def _models_order(self, names: list[str]) -> list[str]:
        known, loose = self.schema.columns, list(map(loosely, names))
        if known is None and len(set(loose)) == len(loose) <= MOST_COLUMNS and all(map(_is_name, loose)):
            self._on_columns(loose)
        if known is None or len(known) != len(names):
            return names
        # Columns may have been renamed where they stand, but one that has moved must take all along.
        places = {name: place for place, name in enumerate(known)}
        return names if all(places.get(name, place) == place for place, name in enumerate(loose)) else known


def _is_name(text: str) -> bool:
    return 0 < len(text) <= 256 and text.isprintable()
