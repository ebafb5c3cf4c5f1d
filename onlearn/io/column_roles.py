"""Which part each column of a table plays, and how its cells become a sample."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from onlearn._text import option
from onlearn.client.batches import Sample
from onlearn.client.values import as_category
from onlearn.io.cells import (
    WHOLE_AS_FLOAT,
    CellReader,
    Kind,
    field_reader,
    id_in,
    may_number_rows,
    number_reader,
    numbers_rows,
)
from onlearn.io.dates import holds_dates
from onlearn.io.errors import BadRow, Note
from onlearn.io.fields import AS_FEEDBACK, SharedFields, find, require, usual_labels
from onlearn.io.numbers import Numbers
from onlearn.protocol.spelling import loosely


class ColumnRoles:
    """`last_is_label` is for tables whose names do not say where the label is. `rows` are the first ones."""

    def __init__(
        self,
        names: list[str],
        fields: SharedFields,
        note: Note,
        last_is_label: bool = False,
        rows: Sequence[Sequence[str]] = (),
    ) -> None:
        self.names, self._fields = names, fields
        if not names[0] and self._is_dated_index([row[0] for row in rows]):
            self.names = names = ["index", *names[1:]]
        reading, shape = fields.reading, fields.shape
        _check_names(names)
        self.id = None if reading.id is None else require(names, reading.id)
        if self.id is not None:
            fields.id_name = names[self.id] or "id"
        ids = [] if self.id is None else [row[self.id] for row in rows if row[self.id] not in fields.missing]
        self._ids_are_floats = bool(ids) and all(map(WHOLE_AS_FLOAT.fullmatch, ids))
        self.label = self._find_label(last_is_label)
        if self.label is not None and not (fields.needs_label or reading.label):
            note(f"leaving out column {names[self.label]!r} as the label; {option('label')} names another")
        self.as_text = {require(names, name) for name in reading.text}
        taken = {self.label, self.id, *(require(names, name) for name in reading.ignore)}
        if not names[0] and 0 not in taken:
            note("leaving out the first column, which has no name, as the rows' numbers")
            taken.add(0)
        for place, name in enumerate(names):
            if place not in taken | self.as_text and self._numbers_rows(name, [row[place] for row in rows]):
                note(f"leaving out {self.column(place)} as the rows' ids; {option('id')} keeps those")
                taken.add(place)
        if self.id is not None and fields.id_tells_time(
            names[self.id], [row[self.id] for row in rows], len(names) - len(taken - {None})
        ):
            taken.remove(self.id)
        self.unnamed = [place for place, name in enumerate(names) if not name and place not in taken]
        self.features = [place for place, name in enumerate(names) if name and place not in taken]
        given = [names[place] for place in self.features]
        if self.id is not None and given and fields.only_remark_on_samples(given):
            note(AS_FEEDBACK)
            self.features = []
        # Labels for samples that the model holds.
        self.is_feedback = not self.features
        if self.is_feedback and (self.id is None or not fields.teaches):
            cure = (
                f"; to label held samples, name their ids' column with {option('id')}"
                if fields.teaches
                else ""
            )
            raise BadRow(f"there is no column besides the label and the id{cure}")
        if shape is str and len(self.features) > 1:
            raise BadRow(
                f"this model takes one column of text besides the label, not {len(self.features)}; "
                f"leave the others out with {option('ignore')}"
            )
        if shape is list and self.features:
            order = fields.in_order([names[place] for place in self.features])
            self.features = [self.features[index] for index in order]
        beside = set(names)
        self._keys = {place: fields.spelled(names[place], beside) for place in self.features}
        if fields.kinds and not fields.needs_label and fields.kinds.keys().isdisjoint(self._keys.values()):
            note(f"none of its columns is among the model's fields ({', '.join(fields.kinds)[:200]})")

    def _is_dated_index(self, cells: list[str]) -> bool:
        """As pandas saves a series by day. It gets the name that the DataFrame's index would."""
        fields = self._fields
        if fields.shape is not dict or not fields.schema.recognises or find(self.names, "index") is not None:
            return False
        return (not fields.kinds or "index" in fields.kinds) and holds_dates("", cells)

    def read_id(self, cell: str) -> str:
        return id_in(cell, self._ids_are_floats)

    def _numbers_rows(self, name: str, cells: list[str]) -> bool:
        """Never a column that the model has learned from."""
        fields, schema = self._fields, self._fields.schema
        if not may_number_rows(name) or fields.spelled(name, ()) in fields.kinds:
            return False
        if fields.shape is list and schema.columns:
            is_extra = set(schema.columns) <= set(map(loosely, self.names))
            return loosely(name) not in schema.columns and (is_extra or numbers_rows(name, cells))
        is_settled = not schema.recognises or (fields.shape is list and bool(schema.labels or schema.recent))
        return not is_settled and bool(cells) and numbers_rows(name, cells)

    def settled_kind(self, place: int) -> Kind | None:
        """What a feature is, if the model, an option or an earlier file says so."""
        if self._fields.shape is not dict:
            return "number" if self._fields.shape is list else "text"
        return "text" if place in self.as_text else self._fields.kinds.get(self._keys[place])

    def prepare(
        self,
        kinds: dict[int, Kind | None],
        numbers: Numbers,
        times: Mapping[int, CellReader],
        declared_labels: bool = False,
    ) -> None:
        """Takes each feature's kind, and the readers of dates and durations. It precedes any `sample`."""
        self._readers: dict[int, CellReader] = {}
        for place, key in self._keys.items():
            if self._fields.shape is list:
                cure = (
                    "; for columns of text, use the extractor record, "
                    f"or leave them out with {option('ignore')}"
                )
                self._readers[place] = number_reader(numbers, cure)
            else:
                self._fields.remember(key, kinds[place])
                self._readers[place] = times.get(place) or field_reader(
                    self.names[place],
                    kinds[place],
                    numbers,
                    self._fields.schema.recognises,
                    self._fields.padded_width(key) if kinds[place] == "category" else 0,
                )
                if kinds[place] in ("category", "text") and self._fields.marks_categories(key):
                    self._readers[place] = partial(_read_category, key, self._readers[place])
        self.read_label = self._fields.label_reader(numbers, declared_labels or self.label in self.as_text)

    def sample(self, cells: Sequence[str], missing: set[str], weight: float | None = None) -> Sample:
        shape, y, id, place = self._fields.shape, None, None, 0
        blank = math.nan if shape is list else None
        values = []
        try:
            for place, read in self._readers.items():
                values.append(blank if cells[place] in missing else read(cells[place]))
            if self.label is not None and self._fields.needs_label:
                place = self.label
                y = self.read_label("" if cells[place] in missing else cells[place])
            if self.id is not None and cells[place := self.id] not in missing:
                id = self.read_id(cells[place])
        except BadRow as error:
            raise BadRow(str(error), self.column(place)) from None
        x: Any = values
        if self.is_feedback:
            if id is None:
                raise BadRow("the id is missing; fill it in or remove the row", self.column(self.id or 0))
            x = None
        elif shape is dict:
            x = {key: v for key, v in zip(self._keys.values(), values, strict=True) if v is not None}
        elif shape is str:
            x = values[0] or ""
        return Sample(x, y, id, weight)

    def column(self, place: int) -> str:
        name = self.names[place] if place < len(self.names) else ""
        return f"column {place + 1}" + (f" ({name[:40]!r})" if name else "")

    def _find_label(self, last_is_label: bool) -> int | None:
        names, given, needed = self.names, self._fields.reading.label, self._fields.needs_label
        if given is not None:
            return require(names, given) if needed or given.isdecimal() else find(names, given)
        found = usual_labels(names)
        if not needed:
            found = [place for place in found if names[place] not in self._fields.kinds]
        if last_is_label and (len(found) != 1 or names[found[0]].lower() == "y"):
            return len(names) - 1
        if len(found) > 1:
            choice = " or ".join(repr(names[place]) for place in found[:5])
            raise BadRow(f"the label could be column {choice}; say which with {option('label')}")
        if needed and not found:
            raise BadRow(
                "no column is called label, class or target; "
                f"name the label's column with {option('label')} ({', '.join(names)[:200]})"
            )
        return found[0] if found else None


def _read_category(name: str, read: CellReader, cell: str) -> Any:
    return as_category(name, read(cell))


def _check_names(names: list[str]) -> None:
    seen = set()
    for place, name in enumerate(names):
        if name and name in seen:
            raise BadRow(
                f"two columns are called {name[:40]!r}; give each its own name", f"column {place + 1}"
            )
        seen.add(name)
