"""JSON Lines: an object a line. It has `x` and `y`, or is a flat row whose keys are its columns."""

import base64
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from onlearn._text import option
from onlearn.client.batches import Sample
from onlearn.client.values import as_category
from onlearn.io.cells import CellReader, Kind, kind_of
from onlearn.io.dates import holds_dates
from onlearn.io.durations import read_duration
from onlearn.io.errors import BadRow, Note, Unreadable
from onlearn.io.fields import AS_FEEDBACK, SharedFields, find, paths, usual_labels
from onlearn.io.lines import BOM, Lines
from onlearn.io.numbers import Numbers

_FORM = 'each line must be one JSON object, such as {"x": [1, 2], "y": "a"}'
_LIST_OF_OBJECTS = re.compile(r"\s*+\[\s*+(\{|$)")
_JUDGED_ROWS = 200
_ANOMALY_LABELS = ("true", "false", "1", "0", "1.0", "0.0", "none", "")


class JsonLines:
    def __init__(
        self,
        lines: Lines,
        fields: SharedFields,
        note: Note,
        preview: Callable[[], Iterator[str]],
        is_pipe: bool,
    ) -> None:
        self._preview, self._is_pipe = preview, is_pipe
        self._lines, self._fields, self._reading = lines, fields, fields.reading
        self._shape = fields.schema.row_type
        self._numbers = Numbers(fields.reading.decimal or ".", sure=bool(fields.reading.decimal))
        self._read_label = fields.label_reader(self._numbers, any_text=True)
        self._as_text = list(fields.reading.text)
        # The readers of dates and durations.
        self._times: dict[str, CellReader] = {}
        self._id_is_field = self._is_feedback = False
        if self._shape is dict:
            if self._reading.id is not None:
                self._judge_ids(self._reading.id, note)
            self._judge(note)

    def read(self) -> Sample | None:
        """None at the end."""
        if (line := self._lines.begin_row()) is None:
            return None
        sample = self._unwrapped(_parse(line))
        if not self._fields.needs_label:
            return sample._replace(x=self._tidied(sample.x), y=None)
        return sample._replace(x=self._tidied(sample.x), y=self._label(sample.y))

    def _is_flat(self, row: dict[str, Any]) -> bool:
        x = row.get("x", row.get("X"))
        is_coordinate = type(x) in (int, float) and self._shape in (list, dict)
        return (
            x is None
            or is_coordinate
            or (isinstance(x, str) and self._fields.schema.sample_type in ("vector", "record"))
        )

    def _unwrapped(self, row: dict[str, Any]) -> Sample:
        """Beside an `x`, other keys are passed over, so that `onlearn history --json` can be read."""
        if self._is_flat(row):
            return self._flat(row)
        x = row.get("x", row.get("X"))
        label = self._label_key(row, [key for key in ("y", "Y") if key in row])
        id_key = "id" if self._reading.id is None else self._key(row, self._reading.id)
        if id_key in row:
            self._fields.id_name = id_key
        return Sample(_with_bytes(x), row.get(label), _name(row, id_key), _weight(row), _name(row, "user"))

    def _features(self, row: dict[str, Any], label: str, id_key: str) -> dict[str, Any]:
        taken = {label, *(self._key(row, name) for name in self._reading.ignore)}
        if not self._id_is_field:
            taken.add(id_key)
        return {key: value for key, value in row.items() if key not in taken}

    def _flat(self, row: dict[str, Any]) -> Sample:
        label = self._label_key(row, [])
        id_key = "" if self._reading.id is None else self._key(row, self._reading.id)
        x: Any = self._features(row, label, id_key)
        if self._is_feedback and self._fields.only_remark_on_samples(dict(paths(x))):
            if (id := _name(row, id_key)) is None:
                raise BadRow("the id is missing; fill it in or remove the row")
            return Sample(None, row.get(label), id)
        if not x and self._fields.teaches and (id := _name(row, id_key)) is not None:
            return Sample(None, row.get(label), id)
        if self._shape is None:
            raise BadRow(f'there is no "x"; {_FORM}')
        if not x or (self._shape is not dict and any(isinstance(value, list | dict) for value in x.values())):
            raise BadRow(f'there is no "x", and this is no flat row of numbers and text; {_FORM}')
        if self._shape is list:
            values = list(x.values())
            x = [values[place] for place in self._fields.in_order(list(x))]
        elif self._shape is str:
            if len(x) > 1:
                raise BadRow(
                    f'there is no "x", and more than one other key; leave some out with {option("ignore")}'
                )
            (x,) = x.values()
        return Sample(x, row.get(label), _name(row, id_key))

    def _key(self, row: dict[str, Any], name: str) -> str:
        place = find(keys := list(row), name)
        return "" if place is None else keys[place]

    def _label_key(self, row: dict[str, Any], preferred: list[str]) -> str:
        if self._reading.label is not None:
            return self._key(row, self._reading.label)
        keys = list(row) if not preferred else []
        if self._fields.schema.finds_anomalies and self._shape is dict:
            # In a log, `class` and `target` name the code that wrote the line.
            keys = [key for key in keys if str(row[key]).lower() in _ANOMALY_LABELS]
        found = preferred[:1] or [keys[place] for place in usual_labels(keys)]
        if len(found) > 1:
            raise BadRow(f"the label could be {found[0]!r} or {found[1]!r}; say which with {option('label')}")
        return found[0] if found else ""

    def _label(self, y: Any) -> Any:
        if y is None:
            raise BadRow(
                f'there is no label; add "y", name its key with {option("label")}, '
                f"or give all rows one with {option('label_all')}"
            )
        try:
            if isinstance(y, str):
                return self._read_label(y.strip() or y)
        except BadRow as error:
            raise BadRow(str(error), "the label") from None
        regresses = self._fields.schema.label_type is float
        return int(y) if type(y) is float and y.is_integer() and not regresses else y

    def _tidied(self, x: Any) -> Any:
        """With numbers in place of quoted ones, and the model's spelling of each field."""
        if self._shape is list and type(x) is list and str in map(type, x):
            return [self._number(value, f"x[{place}]", "") for place, value in enumerate(x)]
        if self._shape is not dict or type(x) is not dict:
            return x
        fields, record = self._fields, {}
        ignored = {self._key(x, name) for name in self._reading.ignore}
        for written, value in x.items():
            if written in ignored:
                continue
            name = fields.spelled(written, x)
            if self._as_text and find(self._as_text, written) is not None:
                value = value if value is None or isinstance(value, str) else json.dumps(value)
            elif name in self._times and type(value) in (str, int, float):
                value = self._time(name, str(value).strip())
            elif written in fields.categories and type(value) in (int, float):
                value = value if fields.kinds.get(name) == "number" else str(value).removesuffix(".0")
            elif isinstance(value, str) and fields.kinds.get(name) == "number":
                cure = f"; if the field holds text, pass {option('text', repr(written[:40]))}"
                with suppress(BadRow) if fields.schema.finds_anomalies else nullcontext():
                    value = self._number(value, f"field {written[:40]!r}", cure)
            elif isinstance(value, str):
                value = None if value.strip() in fields.missing else value.strip()
            is_category = fields.kinds.get(name) == "category" or (
                self._as_text and find(self._as_text, written) is not None
            )
            record[name] = (
                as_category(name, value) if is_category and fields.marks_categories(name) else value
            )
        return record

    def _time(self, name: str, text: str) -> Any:
        try:
            return None if text in self._fields.missing else self._times[name](text)
        except BadRow as error:
            raise BadRow(str(error), f"field {name[:40]!r}") from None

    def _number(self, value: Any, where: str, otherwise: str) -> Any:
        if not isinstance(value, str):
            return value
        try:
            text = value.strip()
            number = math.nan if text in self._fields.missing else self._numbers.read(text, otherwise)
        except BadRow as error:
            raise BadRow(str(error), where) from None
        return None if math.isnan(number) else number

    def _judge_ids(self, id_name: str, note: Note) -> None:
        """The keys of the first flat rows stand for a table's header, since one row may leave some out."""
        ids, names = [], set[str]()
        for line in self._lines.ahead(_JUDGED_ROWS):
            with suppress(BadRow):
                if self._is_flat(row := _parse(line.lstrip(BOM))) and (key := self._key(row, id_name)):
                    names.update(dict(paths(self._features(row, self._label_key(row, []), key))))
                    ids.append(str(row[key]))
        self._id_is_field = bool(ids) and self._fields.id_tells_time(id_name, ids, len(names))
        if self._id_is_field:
            names.add(id_name)
        self._is_feedback = bool(names) and self._fields.only_remark_on_samples(names)
        if self._is_feedback:
            note(AS_FEEDBACK)

    def _judge(self, note: Note) -> None:
        """Finds the fields of dates, and of numbers, in which text is then a quoted number or a mistake."""
        fields = self._fields
        seen: defaultdict[str, list[Any]] = defaultdict(list)
        for name, value in self._values(self._lines.ahead(_JUDGED_ROWS)):
            seen[name].append(value)
        for name, values in seen.items():
            cells = [
                text
                for each in values
                if each is not None and (text := str(each).strip()) not in fields.missing
            ]
            if find(self._as_text, name) is None and self._holds_durations(name, cells):
                fields.remember(name, "number")
                self._times[name] = partial(read_duration, name=name)
            elif fields.kinds.get(name) is None and find(self._as_text, name) is None:
                is_date = fields.schema.recognises and holds_dates(name, cells)
                kind = "category" if name in fields.categories else _kind(values, fields.missing)
                fields.remember(name, kind := "date" if is_date else kind)
                if kind == "number" and not any(type(value) in (int, float) for value in values):
                    note(
                        f"reading the quoted numbers of field {name[:40]!r} as numbers; "
                        f"{option('text')} prevents it"
                    )
            if fields.kinds.get(name) == "date":
                try:
                    self._times[name] = fields.date_reader(cells, self._all_dates)
                except BadRow as error:
                    raise BadRow(str(error), f"field {name[:40]!r}") from None

    def _holds_durations(self, name: str, cells: list[str]) -> bool:
        def whole() -> Iterator[str]:
            return (str(value) for each, value in self._values(self._preview()) if each == name)

        try:
            return self._fields.holds_durations(
                name, self._fields.kinds.get(name), cells, whole, self._is_pipe
            )
        except BadRow as error:
            raise BadRow(str(error), f"field {name[:40]!r}") from None

    def _all_dates(self) -> Iterator[str]:
        kinds = self._fields.kinds
        return (str(value) for name, value in self._values(self._preview()) if kinds.get(name) == "date")

    def _values(self, lines: Iterable[str]) -> Iterator[tuple[str, Any]]:
        for line in lines:
            with suppress(BadRow):
                x = self._unwrapped(_parse(line.lstrip(BOM))).x
                for name, value in x.items() if type(x) is dict else ():
                    yield self._fields.spelled(name, x), value


def _kind(values: list[Any], missing: set[str]) -> Kind | None:
    texts = [value.strip() for value in values if isinstance(value, str) and value.strip() not in missing]
    # A program that writes "007" means a code.
    if any(text[0] == "0" and text[1:2].isdigit() for text in texts):
        return "category"
    return kind_of(texts + ["1" for value in values if type(value) in (int, float)])


def _parse(line: str) -> dict[str, Any]:
    if _LIST_OF_OBJECTS.match(line):
        raise Unreadable(f"this is one JSON list, which `jq -c '.[]'` turns into lines; {_FORM}")
    try:
        row = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise BadRow(f"this is not JSON ({error.msg}); {_FORM}", f"column {error.pos + 1}") from None
    except (RecursionError, ValueError):
        raise BadRow("the JSON is nested too deeply or holds too long a number") from None
    if not isinstance(row, dict):
        raise BadRow(f'there is no "x"; {_FORM}')
    return row


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise BadRow("an object has the same key twice; keep one")
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _with_bytes(x: Any) -> Any:
    if not (isinstance(x, dict) and x.keys() == {"base64"}):
        return x
    try:
        return base64.b64decode(x["base64"], validate=True)
    except (ValueError, TypeError):
        raise BadRow('"base64" must hold the bytes of x in Base64') from None


def _name(row: dict[str, Any], key: str) -> str | None:
    value = row.get(key) if key else None
    if value is not None and type(value) not in (str, int):
        raise BadRow(f'"{key}" must be text or an integer')
    return None if value is None else str(value)


def _weight(row: dict[str, Any]) -> float | None:
    weight: float | None = row.get("weight")
    if weight is not None and type(weight) not in (int, float):
        raise BadRow('"weight" must be a number')
    return weight
