"""DataFrames of pandas and polars, their rows, and SciPy's sparse matrices, as a model's samples.

They are told by their modules' names, so none of those libraries is imported. What a row becomes depends on
the model, which is asked first.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from onlearn.client.batches import BATCH_SAMPLES, WIDEST_FILLED_RECORD, Sample, TableRows
from onlearn.client.plans import Plan
from onlearn.client.values import PLAIN_TYPES, as_category, plain_ids, plain_value
from onlearn.protocol.errors import Forbidden, Invalid, TooLarge, suggest
from onlearn.protocol.limits import MOST_COLUMNS, Limits
from onlearn.protocol.spelling import loosely

# Rows of numbers are learned so fast that smaller batches would mostly wait for the disk.
_BATCH_ROWS, _BATCH_NUMBERS = 32_768, 1 << 19


class Shape(NamedTuple):
    """What a model takes. It has fields of a reply to `describe`, by the same names."""

    sample_type: str | None
    columns: list[str] | None = None
    task: str | None = None
    extractor: dict[str, Any] | None = None


@lru_cache(maxsize=256)
def _kind(of: type) -> str | None:
    for each in of.__mro__:
        library, name = each.__module__.partition(".")[0], each.__name__
        if library in ("pandas", "polars") and name == "DataFrame":
            return "frame"
        if (library, name) == ("pandas", "Series"):
            return "row"
        if library == "scipy" and name in ("sparray", "spmatrix"):
            return "sparse"
    return None


def is_table(xs: Any) -> bool:
    return _kind(xs.__class__) in ("frame", "sparse")


def is_row(x: Any) -> bool:
    return _kind(x.__class__) is not None


def has_table(fields: dict[str, Any]) -> bool:
    return is_row(fields["x"]) if "x" in fields else is_table(fields.get("xs"))


def has_row(item: Any) -> bool:
    """For an item of a stream."""
    return is_row(item[0] if isinstance(item, tuple | list) and item else item)


def shape_plan(model: str) -> Plan:
    try:
        about = yield {"op": "describe", "model": model}
        return {name: about[name] for name in Shape._fields}
    except Forbidden:
        # A key that may only predict finds out by trying.
        for sample_type, x in (("record", {}), ("text", "")):
            try:
                yield {"op": "predict", "model": model, "x": x}
            except Invalid:
                continue
            return {"sample_type": sample_type}
        return {"sample_type": "vector"}


def table_plan(op: str, fields: dict[str, Any]) -> Plan:
    """For a request that `has_table`."""
    shape = Shape(**(yield from shape_plan(fields.get("model", ""))))
    if "x" in fields:
        return (yield {**fields, "op": op, "x": plain_row(fields["x"], shape)})
    table = SampleTable(fields["xs"], shape, fields.get("ys"))
    with table.naming_rows():
        rows = table.rows(0, len(table))
        fields = {**fields, "op": op, "xs": rows.xs}
        if "ys" in fields:
            fields |= {"ys": rows.ys, "columns": fields.get("columns") or table.columns}
        try:
            return (yield fields)
        except TooLarge as error:
            stream = "learn_stream" if "ys" in fields else "predict_stream"
            raise TooLarge(f"{error}; `{stream}` takes a table of any length", **error.details) from None


def plain_row(x: Any, shape: Shape) -> Any:
    if _kind(x.__class__) == "row":
        x = x.to_frame().T
    elif len(x.shape) == 1:
        x = x.reshape(1, -1)
    if x.shape[0] != 1:
        if shape.sample_type in ("record", "text"):
            raise Invalid(
                f"`x` is one row, and this table has {x.shape[0]}; give it as `xs` to a batch or a stream"
            )
        # It may be an image.
        return x.toarray() if hasattr(x, "toarray") else x.to_numpy()
    return SampleTable(x, shape).rows(0, 1).xs[0]


def with_plain_row(item: Any, shape: Shape) -> Any:
    if isinstance(item, Sample):
        return item._replace(x=plain_row(item.x, shape))
    return (
        (plain_row(item[0], shape), *item[1:]) if isinstance(item, tuple | list) else plain_row(item, shape)
    )


class SampleTable:
    """`label` and `id` each name a column, which is then no feature, or have a value per row."""

    def __init__(self, table: Any, shape: Shape, label: Any = None, id: Any = None) -> None:
        self._shape, self._is_sparse = shape, hasattr(table, "tocsr")
        self._table = table.tocsr() if self._is_sparse else table
        self._index = getattr(table, "index", None)
        self._features: dict[str, Any] = {}
        if not self._is_sparse:
            if len(set(map(str, table.columns))) < len(table.columns):
                raise Invalid("two of the table's columns have one name; give each its own")
            self._features = {str(name): table[name] for name in table.columns}
        self._ys, self._ids = self._column("label", label), self._column("id", id)
        if self._is_column(self._ys):
            # Given as table["late"], the labels would otherwise be among the features too.
            self._features.pop(str(self._ys.name))
        self._recognises = shape.sample_type == "record" and bool((shape.extractor or {}).get("recognise"))
        if self._recognises and isinstance(id, str) and _holds_dates(self._ids):
            # A series by day is best told apart by its dates, and is nothing without them.
            self._features[id] = self._ids
        # The names by which a model of vectors is to know the order.
        self.columns: list[str] | None = None
        if shape.sample_type == "record" and type(self._index).__name__ in ("DatetimeIndex", "PeriodIndex"):
            self._features.setdefault(str(table.index.name or "index"), table.index)
        elif shape.sample_type == "vector" and not self._is_sparse:
            self._put_in_order(all(isinstance(name, str) for name in table.columns))
        elif shape.sample_type == "text" and len(self._features) != 1:
            raise Invalid(f"this model takes one column of text, not {len(self._features)}; select it")

    def __len__(self) -> int:
        return int(self._table.shape[0])

    def _column(self, role: str, given: Any) -> Any:
        if isinstance(given, str):
            if given not in self._features:
                raise Invalid(f"the table has no column {given!r}; {suggest(given, self._features)[:200]}")
            return self._features.pop(given)
        if is_table(given) and not hasattr(given, "tocsr") and len(given.columns) == 1:
            given = given[given.columns[0]]
        if given is not None and len(given) != len(self):
            raise Invalid(f"the table has {len(self):,} rows, but there are {len(given):,} {role}s")
        return given if given is None or hasattr(given, "__getitem__") else list(given)

    def _is_column(self, values: Any) -> bool:
        own = self._features.get(str(getattr(values, "name", None)))
        return own is not None and type(own) is type(values) and bool(own.equals(values))

    def _put_in_order(self, is_named: bool) -> None:
        loose, known = {loosely(name): name for name in self._features}, self._shape.columns
        if not is_named or len(loose) < len(self._features):
            return
        if known is None:
            is_fit = 0 < len(loose) <= MOST_COLUMNS and all(
                0 < len(n) <= 256 and n.isprintable() for n in loose
            )
            self.columns = list(loose) if is_fit else None
        elif set(known) == loose.keys():
            self._features = {loose[name]: self._features[loose[name]] for name in known}
        elif any(name in known and known[place : place + 1] != [name] for place, name in enumerate(loose)):
            raise Invalid(f"the table's columns differ from the model's ({', '.join(known)[:200]})")

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        try:
            yield
        except (Invalid, TooLarge) as error:
            if (row := error.details.get("index")) is None or row >= len(self):
                raise
            name = row if self._index is None else plain_value(self._index[row])
            place = f"row {row}" if name == row else f"row {row} (index {name!r:.64})"
            raise type(error)(f"{place}: {error}", **error.details) from None

    def batches(self, most: int | None, limits: Limits) -> Iterator[TableRows]:
        """All the rows before one that cannot be sent come before its error."""
        width = self._table.shape[1] + 1
        if self._shape.sample_type == "vector":
            size = min(most or _BATCH_ROWS, limits.batch_samples, _BATCH_NUMBERS // width + 1)
        else:
            is_wide = self._is_sparse and width > WIDEST_FILLED_RECORD
            size = min(
                most or BATCH_SAMPLES,
                limits.request_values
                // (2 * (self._table.nnz // (len(self) + 1) + 1 if is_wide else width) + 4),
            )
        for start in range(0, len(self), size := max(size, 1)):
            yield from self._sendable(start, min(start + size, len(self)))

    def _sendable(self, start: int, stop: int) -> Iterator[TableRows]:
        """Columns are read one by one, so a later one may have an earlier fault."""
        try:
            yield self.rows(start, stop)
        except Invalid as error:
            if (bad := error.details.get("index", start)) > start:
                yield from self._sendable(start, bad)
            raise

    def rows(self, start: int, stop: int) -> TableRows:
        ys = None if self._ys is None else _values("the label", self._ys, start, stop)
        if ys and self._shape.task in ("classify", "regress"):
            for place, y in enumerate(ys):
                if y is None or y != y:
                    raise Invalid("the label is missing; fill it in or drop the row", index=start + place)
        if ys and self._shape.task == "classify" and float in map(type, ys):
            # One gap turns a column of pandas' integers into floats.
            ys = [int(y) if type(y) is float and y.is_integer() else y for y in ys]
        ids = None if self._ids is None else plain_ids(_cut(self._ids, start, stop))
        return TableRows(self._xs(start, stop), ys, ids)

    def _xs(self, start: int, stop: int) -> Any:
        import numpy as np

        sample_type, features = self._shape.sample_type, self._features
        if self._is_sparse:
            return (
                _sparse_records(self._table[start:stop])
                if sample_type == "record"
                else self._table[start:stop].toarray()
            )
        if sample_type == "text":
            ((name, column),) = features.items()
            return [
                text if isinstance(text, str) else "" if text is None or text != text else str(text)
                for text in _values(f"field {name!r}", column, start, stop)
            ]
        if sample_type == "record":
            columns = [
                _field(name, column, start, stop, self._recognises) for name, column in features.items()
            ]
            return [dict(zip(features, row)) for row in zip(*columns)] if columns else [{}] * (stop - start)  # noqa: B905
        matrix = np.empty((stop - start, len(features)))
        for place, (name, column) in enumerate(features.items()):
            numbers = _cut(column, start, stop).to_numpy()
            matrix[:, place] = (
                numbers if numbers.dtype.kind in "fiub" else _numbers(name, column, start, stop)
            )
        return matrix


def _holds_dates(column: Any) -> bool:
    # Its patterns would slow the start of every client.
    from onlearn.protocol.dates import moment_in

    first = _values("the id", column, 0, 1)
    try:
        return bool(first) and type(first[0]) is str and moment_in(first[0]) is not None
    except ValueError:
        return False


def _cut(column: Any, start: int, stop: int) -> Any:
    return getattr(column, "iloc", column)[start:stop]


def _values(what: str, column: Any, start: int, stop: int) -> list[Any]:
    part = _cut(column, start, stop)
    values = (
        part.to_list()
        if hasattr(part, "to_list")
        else part.tolist()
        if hasattr(part, "tolist")
        else list(part)
    )
    if not PLAIN_TYPES.issuperset(map(type, values)):
        for place, value in enumerate(values):
            try:
                values[place] = str(value) if type(value).__name__ == "Interval" else plain_value(value)
            except Invalid as error:
                raise Invalid(f"{what}: {error}", index=start + place) from None
    return values


def _field(name: str, column: Any, start: int, stop: int, recognises: bool) -> list[Any]:
    values = _values(f"field {name[:64]!r}", column, start, stop)
    if not str(column.dtype).lower().startswith(("categor", "enum")):
        return values
    # Numbers that were declared categories must not be learned as quantities.
    values = [
        value
        if type(value) not in (int, float)
        else None
        if value != value
        else str(value).removesuffix(".0")
        for value in values
    ]
    return [as_category(name, value) for value in values] if recognises else values


def _numbers(name: str, column: Any, start: int, stop: int) -> list[Any]:
    values = _values(f"field {name[:64]!r}", column, start, stop)
    for place, value in enumerate(values):
        if value is not None and type(value) not in (int, float, bool):
            raise Invalid(
                f"field {name[:64]!r} is no number; for such fields, use the extractor record",
                index=start + place,
            )
    return values


def _sparse_records(matrix: Any) -> list[dict[str, Any]]:
    """A field is named by its column's number."""
    matrix.sum_duplicates()
    width, ends = matrix.shape[1], matrix.indptr.tolist()
    zeros = dict.fromkeys(map(str, range(width)), 0.0) if width <= WIDEST_FILLED_RECORD else {}
    entries = list(zip(map(str, matrix.indices.tolist()), matrix.data.astype(float).tolist(), strict=True))
    return [zeros | dict(entries[start:stop]) for start, stop in pairwise(ends)]
